package run_test

import (
	"strings"
	"testing"

	"supervisor/test/harness"
)

func TestSetupShowsTheChangeAndAsks(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	const look = "ls ~/.claude.json\n"
	s.press("supervisor setup claude --print\n", "mcpServers.supervisor.command", "stay outside", "outer> ")
	s.press("supervisor setup claude < /dev/null\n", "add --yes", "outer> ")
	s.press("supervisor setup claude --yes -- --auto-aprove\n", "did you mean", "outer> ")
	s.press("supervisor setup claude\n", "permissions.deny gains", "[y/N] ")
	s.press("\n", "nothing was changed", "outer> ")
	s.press(look, "No such file", "outer> ")
	s.press("supervisor setup claude\n", "[y/N] ")
	s.press("y\n", "Done", "outer> ")
	s.press("supervisor setup claude\n", "set up already", "outer> ")
	s.press("supervisor setup claude --undo\n", "(deleted)", "[y/N] ")
	s.press("y\n", "Undone", "outer> ")
	s.press(look, "No such file", "outer> ")
}

func TestSetupRegistersNoProgramThatAJailCanReplace(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(`mkdir -p bin ~/.local/bin; cp "$(command -v supervisor)"* bin; cp bin/* ~/.local/bin; git init -q ~`)
	for _, before := range []string{"true", "supervisor run -- true; cd"} {
		if got := m.Shell(before + `; $TOP/work/bin/supervisor setup gemini --yes`); got.Status != 125 || !strings.Contains(got.Output, "could replace it") {
			t.Errorf("after %s: %+v", before, got)
		}
	}
	m.Must(`[ ! -e ~/.gemini ]
		for folder in . ~ ~/.local/bin; do cd $folder; ~/.local/bin/supervisor setup gemini --print; done`)
}

func TestSetupRegistersNoFlagsThatServeRefuses(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	for flags, want := range map[string]string{
		"--agent acept-edits": "accept-edits", "--backend docker": "no such backend", "--policy nosuch": "nosuch",
		"--allow-host http://x/y": "http://x/y", "--add-dir /absent": "no such folder", "--secret TOKEN": "only placeholders",
		"--backend container": "needs an image", "--add-dir ~": "home", "--worktree ../x": "no name for a branch",
		"--add-dir ../elsewhere": "write " + m.Top + "/elsewhere", "--policy team.toml": "in each project",
	} {
		for _, folder := range []string{".", "~"} {
			if got := m.Shell("cd " + folder + "; supervisor setup claude --yes -- " + flags); got.Status != 125 || !strings.Contains(got.Output, want) {
				t.Errorf("%s in %s: %+v", flags, folder, got)
			}
		}
	}
	m.Must(`[ ! -e ~/.claude.json ]; cd; supervisor setup claude --yes -- --agent plan --secret TOKEN@api.example.test --worktree later`)
	harness.Want(t, m.Must("mkdir ~/lib; supervisor setup claude --yes -- --add-dir ~/lib; rmdir ~/lib; supervisor setup claude 2>&1"), "no such folder")
}
