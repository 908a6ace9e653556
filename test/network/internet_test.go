// Package network_test runs real clients in a jail against servers on loopback. Their made-up
// names lead somewhere only through the test's upstream proxy, which knows no others.
package network_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

const prelude = `
fails() { if "$@"; then echo "should have failed: $*"; exit 1; fi; }
is() { [ "$1" = "$2" ] || { echo "got [$1], want [$2]"; exit 1; }; }
has() { case $1 in *"$2"*) ;; *) echo "no [$2] in [$1]"; exit 1 ;; esac; }
`

// internet is a machine behind a company's proxy, whose user has the secret TOKEN.
type internet struct {
	*harness.Machine
	*servers.Proxy
	t *testing.T
	// token is the canary. Only the supervisor's environment and the servers may have it.
	token string
}

// each runs a test as an ordinary user and as root, with and without namespaces.
func each(t *testing.T, test func(*testing.T, *internet)) {
	t.Helper()
	for _, setup := range slices.Concat([]harness.Setup{{}, {Root: true}}, sharedSetups) {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newInternet(t, setup))
		})
	}
}

func newInternet(t *testing.T, setup harness.Setup) *internet {
	t.Helper()
	n := &internet{Machine: harness.New(t, setup), Proxy: servers.NewProxy(t), t: t}
	n.token = "canary_" + strings.ToLower(strings.TrimPrefix(n.Secret, "made-up-"))
	n.Must(`mkdir -p ~/.config/supervisor; echo "$PEM" > ~/company.pem; echo "$CONFIG" > ~/.config/supervisor/config.toml`,
		"PEM="+string(n.Authority.PEM),
		fmt.Sprintf("CONFIG=[network]\nproxy = %q\nauthorities = [%q]\n[secrets.TOKEN]\nenv = \"RUNNER_TOKEN\"",
			n.URL, n.Home+"/company.pem"))
	t.Cleanup(n.searchFiles)
	return n
}

// jail runs a script that has to succeed in a jail with some flags, and returns its output.
func (n *internet) jail(flags, script string) string {
	n.t.Helper()
	return n.host(`supervisor run `+flags+` -- bash -ec "$SCRIPT"`, "SCRIPT="+prelude+script)
}

func (n *internet) host(script string, env ...string) string {
	n.t.Helper()
	output := n.Must(script, append(env, "RUNNER_TOKEN="+n.token)...)
	if n.leaks([]byte(output)) {
		n.t.Errorf("the secret was printed:\n%s", output)
	}
	return output
}

// logged checks that a line of the audit log is of some kind and has some text.
func (n *internet) logged(kind, text string) {
	n.t.Helper()
	log := n.host("supervisor log")
	for line := range strings.Lines(log) {
		if strings.Contains(line, " "+kind+" ") && strings.Contains(line, text) {
			return
		}
	}
	n.t.Errorf("no %s of %s in:\n%s", kind, text, log)
}

// leaks reports whether data holds the canary, plainly or anywhere in base64.
func (n *internet) leaks(data []byte) bool {
	for skip := range 3 {
		whole := n.token[skip : len(n.token)-(len(n.token)-skip)%3]
		if bytes.Contains(data, base64.StdEncoding.AppendEncode(nil, []byte(whole))) {
			return true
		}
	}
	return bytes.Contains(data, []byte(n.token))
}

// searchFiles covers the workspace, the caches that persist and the audit log.
func (n *internet) searchFiles() {
	err := filepath.WalkDir(n.Top, func(path string, entry fs.DirEntry, err error) error {
		if entry != nil && entry.IsDir() {
			return os.Chmod(path, 0o700) // an overlay leaves closed folders
		}
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if n.leaks(data) {
			n.t.Errorf("the secret is in %s", path)
		}
		return err
	})
	if err != nil {
		n.t.Error(err)
	}
}
