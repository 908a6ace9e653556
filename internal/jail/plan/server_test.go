package plan

import (
	"os"
	"path/filepath"
	"testing"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

func TestAServersOwnFoldersOpenNothingAroundThem(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	state := top + "/home/.local/state/supervisor"
	for _, folder := range []string{top + "/work", state + "/files", state + "/data", state + "/others"} {
		must(os.MkdirAll(folder, 0o700))
	}
	host := NewHost()
	host.Env = []string{"HOME=" + top + "/home"}
	workspace, err := FindWorkspace(host, top+"/work", nil)
	must(err)
	shell, err := policy.Load(policy.Sources{})
	must(err)
	compile := func() (*Plan, error) {
		pol, err := shell.ForServer(&policy.Server{Origin: "a plugin", OwnFiles: state + "/files", OwnData: state + "/data", Readable: []string{"~/.local"}})
		must(err)
		return Compile(host, workspace, pol)
	}
	p, err := compile()
	must(err)
	rules := pathguard.NewRules(p.Rules)
	for name, want := range map[string][2]bool{"files": {true, false}, "data": {true, true}, "others": {}, "..": {true, false}} {
		allows := func(op pathguard.Op) bool {
			return rules.Judge(op, filepath.Join(state, name, "file"), pathguard.File).Effect == pathguard.Allow
		}
		if got := [2]bool{allows(pathguard.Read), allows(pathguard.Write)}; got != want {
			t.Errorf("in %s, read and write are %v", name, got)
		}
	}
	shell.Hidden = append(shell.Hidden, policy.Entry{Value: "~/.local/state", Origin: "config.toml:1"})
	if _, err := compile(); err == nil {
		t.Error("the user's own hidden path is opened")
	}
}
