package tools

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/session"
	"supervisor/internal/skills"
)

// skillPageBytes keeps a page and the list of files within what read_file returns in one call.
const skillPageBytes = 48_000

// skillTools returns no tool for a library that is empty or nil.
func skillTools(library *skills.Library) []tool {
	var catalogue strings.Builder
	for _, s := range library.Skills() {
		catalogue.WriteString("\n- " + s.Name + ": " + s.Description)
	}
	if catalogue.Len() == 0 {
		return nil
	}
	return []tool{{
		name: "skill", title: "Load a skill", effect: readsFiles, output: mcp.WithOutputSchema[skillResult](),
		newRequest: func() request { return &skillRequest{library: library} },
		description: "Load a skill: instructions for one kind of task, and the list of files that come with them. Load one before you start a " +
			"task that it describes. Other tools may not see a skill's folder; then read a script with this tool and write it to /tmp. " +
			"The skills:" + catalogue.String(),
	}}
}

type skillResult struct {
	Name       string   `json:"name"`
	Folder     string   `json:"folder"`
	Content    string   `json:"content"`
	Files      []string `json:"files,omitempty"`
	NextOffset *int     `json:"next_offset,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

type skillRequest struct {
	library    *skills.Library
	name, file string
	offset     int
}

func (r *skillRequest) parameters() []parameter {
	return []parameter{
		nameParameter("name", &r.name, maxPathBytes, "use a name from the list", "The skill's name.").needed(),
		nameParameter("file", &r.file, maxPathBytes, "use a shorter path", "A text file of the skill, relative to its folder. Default: its instructions."),
		integerParameter("offset", 0, unbounded, intoInt(&r.offset), "Where to continue a long text, as the last result said."),
	}
}

func (r *skillRequest) target() session.Target {
	return session.Target{Name: strings.TrimSuffix(r.name+"/"+r.file, "/")}
}

func (r *skillRequest) run(context.Context, *session.Session, *session.Call) (*result, error) {
	d, err := r.library.Read(r.name, r.file)
	if err != nil {
		return nil, err
	}
	if r.offset > len(d.Text) || (r.offset < len(d.Text) && !utf8.RuneStart(d.Text[r.offset])) {
		return nil, fmt.Errorf("no character starts at offset %d of this text, which has %s; start again without offset", r.offset, count(len(d.Text), "byte"))
	}
	out := &skillResult{Name: d.Name, Folder: d.Folder, Content: skillPage(d.Text[r.offset:])}
	var notes []string
	if d.Text == "" {
		notes = append(notes, "no text")
	}
	if next := r.offset + len(out.Content); next < len(d.Text) {
		out.NextOffset, notes = &next, append(notes, fmt.Sprintf("continue with offset=%d", next))
	}
	if r.offset == 0 && len(d.Files) > 0 {
		out.Files, notes = d.Files, append(notes, "files in "+d.Folder+": "+strings.Join(d.Files, ", "))
	}
	if r.offset == 0 && d.MoreFiles {
		out.Warnings = append(out.Warnings, "The skill has more files than are listed; they can be read by name.")
	}
	return &result{text: withNotes(out.Content, notes...), structured: out, warnings: &out.Warnings}, nil
}

// skillPage returns the start of valid UTF-8, in whole lines where it can.
func skillPage(text string) string {
	if len(text) <= skillPageBytes {
		return text
	}
	if end := strings.LastIndexByte(text[:skillPageBytes], '\n'); end >= 0 {
		return text[:end+1]
	}
	return strings.ToValidUTF8(text[:skillPageBytes], "")
}
