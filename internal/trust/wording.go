package trust

import (
	"fmt"
	"strings"

	"supervisor/internal/text"
)

const (
	noFoldersFile = FoldersName + " counts only where no jail can write it; set VIBE_HOME to a folder outside the workspace, or pass --trust"
	// NoApprovalsFile is the cause and the remedy when approvals cannot be kept.
	NoApprovalsFile = "approvals count only where no jail can write them; set XDG_STATE_HOME to a folder outside the workspace"
)

// Paths returns the absolute paths of the project's Files.
func (p Project) Paths() []string { return p.paths(p.Files) }

func (p Project) paths(names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = p.Folder + "/" + name
	}
	return paths
}

// Warning names what would have been loaded with more trust, and the remedy. It is empty if there is nothing.
func (v *Survey) Warning() string {
	var parts []string
	for _, p := range v.Projects {
		if p.Status != Trusted && p.loaded != nil {
			parts = append(parts, fmt.Sprintf("ignoring %s in %s: %s", strings.Join(p.loaded, ", "), p.Folder, v.whyIgnored(p)))
		}
	}
	return strings.Join(parts, "; also ")
}

func (v *Survey) whyIgnored(p Project) string {
	cause, remedy := "the folder is not trusted", `review them and run "supervisor trust add `+text.ShellWord(p.Folder)+`"`
	if p.Status == Unseen {
		cause = "a jail in " + p.WritableFrom + " could have written them"
	}
	switch {
	case v.FoldersFile == "":
		return noFoldersFile
	case p.Status == Unseen && v.ApprovalsFile == "":
		remedy = NoApprovalsFile
	case p.Status == Unseen && p.Problem != "":
		remedy = p.Problem + "; mend that"
	}
	if p.Folder == v.Workdir {
		remedy += ", or pass --trust for one run"
	}
	return cause + "; " + remedy
}

// Lines shows every line of a change, since an approval covers them all.
func (c Change) Lines() []string {
	heading := c.File + " would open more than your own config does:"
	if c.Approved {
		heading = c.File + " opens this, as approved:"
	} else if len(c.Gone)+len(c.Kept) > 0 {
		heading = c.File + " has changed what it opens since you approved it:"
	}
	lines := []string{heading}
	for _, group := range [...]struct {
		label string
		lines []string
	}{{"    ", c.Kept}, {"gone", c.Gone}, {"new ", c.New}} {
		for _, line := range group.lines {
			lines = append(lines, "  "+group.label+"  "+line)
		}
	}
	return lines
}
