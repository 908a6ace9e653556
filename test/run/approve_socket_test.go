package run_test

import (
	"os"
	"strings"
	"testing"

	"supervisor/internal/approval"
	"supervisor/internal/policy"
	"supervisor/test/harness"
)

// The jail is told the socket's path and the question's id, and has the very program that answers.
func TestAJailCannotAnswerAQuestion(t *testing.T) {
	harness.Need(t, "python3")
	const connect = `python3 -c 'import os, socket, sys
os.chdir(sys.argv[1]); socket.socket(socket.AF_UNIX).connect(sys.argv[2]); print("reached", 1 + 1)' "$STATE/supervisor/approvals" "$NAME"`
	const answer = `env XDG_STATE_HOME="$STATE" supervisor approve "$ID" session`
	for name, c := range map[string]struct{ state, flags string }{
		"in home":                {state: "/home/.local/state"},
		"in a home that's added": {state: "/home/.local/state", flags: `--add-dir "$HOME/.local"`},
		"in the workspace":       {state: "/work/state"},
	} {
		t.Run(name, func(t *testing.T) {
			m := harness.New(t, harness.Setup{Root: os.Geteuid() == 0})
			folder := m.Top + c.state + "/supervisor/approvals"
			desk := approval.NewDesk(approval.Config{Folder: folder})
			defer desk.Close()
			posted := desk.Ask(t.Context(), &approval.Question{Needs: []approval.Need{{Grant: policy.Grant{Tool: "bash", Kind: policy.GrantTool}}}})
			sockets, err := os.ReadDir(folder)
			if err != nil || len(sockets) != 1 {
				t.Fatal(posted, sockets, err)
			}
			env := []string{"STATE=" + m.Top + c.state, "NAME=" + sockets[0].Name(), "ID=" + posted.ID}
			jailed := "supervisor run " + c.flags + " -- "
			m.Must(jailed+"supervisor version; "+connect, env...)
			if got := m.Shell(jailed+connect, env...); strings.Contains(got.Output, "reached 2") {
				t.Errorf("the jail reached the socket: %s", got.Output)
			}
			if got := m.Shell(jailed+answer, env...); got.Status == 0 || len(desk.Standing()) > 0 {
				t.Errorf("the jail answered: %s", got.Output)
			}
			if m.Must(answer, env...); len(desk.Standing()) != 1 {
				t.Error("the same command does not answer from the host")
			}
		})
	}
}
