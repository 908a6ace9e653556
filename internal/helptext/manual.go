package helptext

import (
	_ "embed" // for the frame
	"slices"
	"strings"
)

//go:embed supervisor.1.in
var frame string

// Manual returns the manual page, in roff.
func Manual(version string, source Source) string {
	var out strings.Builder
	// Several commands take the flags of a jail, which are described once.
	described := map[Row]string{}
	var describe func(words []string, summary string)
	describe = func(words []string, summary string) {
		page, name := Parse(source(words...)), strings.Join(words, " ")
		if len(words) > 0 && len(page.Commands) == 0 {
			out.WriteString(".SS " + roff(name) + "\n" + roff(page.Usage) + "\n.PP\n" + roff(strings.ToUpper(summary[:1])+summary[1:]) + ".\n")
			describeFlags(&out, page.Flags, name, described)
		}
		for _, command := range page.Commands {
			describe(append(slices.Clip(words), command.Name), command.Help)
		}
	}
	describe(nil, "")
	return strings.NewReplacer("@VERSION@", roff(version), "@COMMANDS@\n", out.String()).Replace(frame)
}

func describeFlags(out *strings.Builder, flags []Row, command string, described map[Row]string) {
	const many = 8
	if own := slices.DeleteFunc(slices.Clone(flags), func(f Row) bool { return described[f] != "" }); len(flags)-len(own) >= many {
		shared := flags[slices.IndexFunc(flags, func(f Row) bool { return described[f] != "" })]
		out.WriteString("It takes the flags of\n.BR " + roff(described[shared]) + " .\n")
		flags = own
	}
	for _, f := range flags {
		if described[f] == "" {
			described[f] = command
		}
		out.WriteString(".TP\n\\fB" + roff(f.Name) + "\\fR \\fI" + roff(f.Operands) + "\\fR\n" + roff(f.Help) + "\n")
	}
}

// roff escapes one line of text.
func roff(line string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, `"`, `\(dq`, "'", `\(aq`, "~", `\(ti`).Replace(line)
}
