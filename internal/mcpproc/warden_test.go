package mcpproc

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
)

func TestTheRemedyFitsAPluginsCommand(t *testing.T) {
	for _, c := range []struct {
		command string
		errno   unix.Errno
		want    string
	}{
		{"python3 s.py", unix.ENOENT, "in args"}, {"./absent", unix.ENOENT, "add that file"}, {"./s.py", unix.EACCES, "chmod +x"}, {"absent", unix.ENOENT, "on PATH"},
	} {
		if got := execRemedy(c.errno, &policy.Server{Command: []string{c.command}, OwnFiles: "/package"}); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.command, got)
		}
	}
}
