package approval

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"supervisor/internal/policy"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

// A question must fit in front of a person. Whatever these bounds leave out is counted where it would have been.
const (
	maxCallBytes = 4000
	maxCallLines = 40
	maxTextBytes = 1000
	maxNeeds     = 12
	maxGroups    = 8
)

// Choices explains the answers in one line.
const Choices = "once: this call only; session: until this supervisor ends; always: saved for later sessions too; no: refuse"

// Text words the question for a person, in lines without a final newline. Nothing in it can drive a
// terminal, and no line that starts at the margin starts with what the jail chose.
func (q *Question) Text() string {
	var out strings.Builder
	if q.isAcceptance() {
		fmt.Fprintf(&out, "Accept these new or changed tools of the MCP server %s?", short(q.Tool))
	} else {
		fmt.Fprintf(&out, "Allow this call of %s?", short(q.Tool))
	}
	writeCall(&out, q.Call)
	if q.Note != "" {
		out.WriteString("\nNote: " + short(q.Note))
	}
	if len(q.Needs) > 0 {
		out.WriteString("\nA yes lets:")
	}
	shown := min(len(q.Needs), maxNeeds)
	for _, need := range q.Needs[:shown] {
		out.WriteString("\n  - " + Describe(need.Grant))
		if kind := need.Grant.Kind; kind == policy.GrantTool || kind == policy.GrantPrefix {
			out.WriteString(" (with once, only the call above)")
		}
		writeReason(&out, need.Reason)
	}
	if unshown := q.Needs[shown:]; len(unshown) > 0 {
		fmt.Fprintf(&out, "\nA yes also gives %d more, which are NOT SHOWN one by one:", len(unshown))
		writeSummary(&out, unshown)
	}
	return out.String()
}

func (q *Question) isAcceptance() bool {
	return len(q.Needs) == 1 && q.Needs[0].Grant.Kind == policy.GrantDefinition
}

func writeReason(out *strings.Builder, reason string) {
	if reason != "" {
		out.WriteString("\n    asked because " + short(reason))
	}
}

// writeCall keeps both ends of a long call.
func writeCall(out *strings.Builder, call string) {
	quote := func(part string) {
		for line := range strings.SplitSeq(part, "\n") {
			out.WriteString("\n  | " + text.Safe(line))
		}
	}
	if len(call) <= maxCallBytes && strings.Count(call, "\n") < maxCallLines {
		if call != "" {
			quote(call)
		}
		return
	}
	head, tail := ends(call, min(len(call), maxCallBytes)/2)
	if lines := strings.Split(head, "\n"); len(lines) > maxCallLines/2 {
		head = strings.Join(lines[:maxCallLines/2], "\n")
	}
	if lines := strings.Split(tail, "\n"); len(lines) > maxCallLines/2 {
		tail = strings.Join(lines[len(lines)-maxCallLines/2:], "\n")
	}
	quote(head)
	fmt.Fprintf(out, "\n  [%d bytes of the call are NOT SHOWN here, and a yes allows them too]", len(call)-len(head)-len(tail))
	quote(tail)
}

// ends returns at most n bytes from each end of s, in whole characters.
func ends(s string, n int) (head, tail string) {
	end, start := n, len(s)-n
	for i := 1; i < utf8.UTFMax && end > 0 && !utf8.RuneStart(s[end]); i++ {
		end--
	}
	for i := 1; i < utf8.UTFMax && start < len(s) && !utf8.RuneStart(s[start]); i++ {
		start++
	}
	return s[:end], s[start:]
}

func shorten(s string, show func(string) string) string {
	if len(s) <= maxTextBytes {
		return show(s)
	}
	head, tail := ends(s, maxTextBytes/2)
	return fmt.Sprintf("%s [%d bytes NOT SHOWN] %s", show(head), len(s)-len(head)-len(tail), show(tail))
}

func short(s string) string { return shorten(s, text.Safe) }

// target is quoted unless it is one plain word, so that a name cannot pass for the words around it.
func target(s string) string {
	return shorten(s, func(part string) string {
		if text.ShellWord(part) == part {
			return part
		}
		return strconv.Quote(part)
	})
}

// Describe says in one safe line what a grant lets its tool do.
func Describe(g policy.Grant) string {
	tool, what := short(g.Tool), target(g.Target)
	switch g.Kind {
	case policy.GrantTool:
		return tool + " run with any arguments"
	case policy.GrantPrefix:
		return tool + " run any command that starts with " + what
	case policy.GrantExact:
		return tool + " run exactly " + what
	case policy.GrantRead:
		return tool + " read " + what
	case policy.GrantWrite:
		return tool + " read and write " + what
	case policy.GrantReadFolder:
		return tool + " read the whole folder " + what
	case policy.GrantWriteFolder:
		return tool + " read and write the whole folder " + what
	case policy.GrantHost:
		return "the jail connect to " + what
	case policy.GrantDefinition:
		return tool + " offer these tools as they are now (any yes is saved)"
	case policy.GrantCall:
		return tool + " run with the very arguments that were asked about"
	}
	return tool + " have " + short(string(g.Kind)) + " " + what
}

// A group is the needs of one kind that are asked for one reason.
type group struct {
	kind   policy.GrantKind
	reason string
	count  int
	// folder holds every target. It is empty unless all are paths.
	folder string
}

// writeSummary groups by reason, so that one secret file stands out among a thousand ordinary ones.
func writeSummary(out *strings.Builder, needs []Need) {
	const mixed = "of other rules, which are NOT SHOWN"
	var groups []*group
	for _, need := range needs {
		g := need.Grant
		find := func(reason string) int {
			return slices.IndexFunc(groups, func(have *group) bool { return have.kind == g.Kind && have.reason == reason })
		}
		reason := need.Reason
		if find(reason) < 0 && len(groups) >= maxGroups {
			reason = mixed
		}
		i := find(reason)
		if i < 0 {
			i, groups = len(groups), append(groups, &group{kind: g.Kind, reason: reason, folder: g.Target})
		}
		groups[i].add(g)
	}
	for _, g := range groups {
		fmt.Fprintf(out, "\n  - %d of the kind %q", g.count, short(string(g.kind)))
		if g.folder != "" {
			out.WriteString(", at or under " + target(g.folder))
		}
		writeReason(out, g.reason)
	}
}

func (g *group) add(grant policy.Grant) {
	g.count++
	if !path.IsAbs(grant.Target) || grant.Kind == policy.GrantPrefix || grant.Kind == policy.GrantExact {
		g.folder = ""
	}
	for g.folder != "" && g.folder != "/" && !sys.Within(grant.Target, g.folder) {
		g.folder = path.Dir(g.folder)
	}
}
