package permit

import (
	"cmp"
	"slices"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/shell"
)

// tally sorts the commands of a text by what they may change.
type tally struct {
	// readers are programs that run only because a read-only entry matched. Their words are
	// not dynamic, so none holds another.
	readers []*shell.Command
	// free says that some program may write, and granted that a builtin has more than a read-only entry.
	free, granted bool
}

func (t *tally) add(command *shell.Command, builtin, readOnly bool) {
	switch {
	case builtin:
		t.granted = t.granted || !readOnly
	case readOnly:
		t.readers = append(t.readers, command)
	default:
		t.free = true
	}
}

// restrain returns the script to run and how. Builtins stay in the shell, where `cd` has its effect.
func (t *tally) restrain(text string) (string, pathguard.Restraint) {
	switch {
	case len(t.readers) == 0 && (t.free || t.granted):
		return text, pathguard.RestrainNone
	case !t.free:
		return text, pathguard.RestrainAll
	}
	slices.SortFunc(t.readers, func(a, b *shell.Command) int { return cmp.Compare(a.Start, b.Start) })
	var script strings.Builder
	done := 0
	for _, reader := range t.readers {
		// The braces keep "$(" from becoming "$((", and bash from miscounting the lines of a pipe.
		script.WriteString(text[done:reader.Start] + "{ ( " + pathguard.MarkCommand + " && " + text[reader.Start:reader.End] + " ); }")
		done = reader.End
	}
	script.WriteString(text[done:])
	return script.String(), pathguard.RestrainMarked
}
