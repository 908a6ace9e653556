//go:build software

// Package container_test checks what only the container backend has, against a real containerd.
// The walls are checked by the other suites: see scripts/test-container.
package container_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"supervisor/test/containerd"
	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

var (
	shared *containerd.Daemon
	debian containerd.Blob

	startShared = sync.OnceValue(func() (err error) {
		if shared, err = containerd.Start(); err == nil {
			debian, err = shared.ImportDebian()
		}
		return err
	})
)

func TestMain(m *testing.M) {
	harness.AtExit = func() error {
		if shared == nil {
			return nil
		}
		return shared.Stop()
	}
	harness.Main(m)
}

// host is a machine with all three programs, and a daemon. Tests take turns, so that
// each can be held to leaving nothing there.
type host struct {
	*testing.T
	*harness.Machine
	bin string
}

const prelude = `
await() { for _ in $(seq 6000); do [ -e "step-$1" ] && return; sleep 0.01; done; return 1; }
is() { [ "$1" = "$2" ] || { echo "got [$1], want [$2]"; exit 1; }; }
`

func newHost(t *testing.T, setup harness.Setup) *host {
	t.Helper()
	harness.Need(t, "containerd", "ctr", "runc")
	if os.Geteuid() != 0 {
		harness.Missing(t, "to be run as root")
	}
	h := &host{T: t, Machine: harness.New(t, setup)}
	h.must(startShared())
	h.bin = harness.Build(t, 0, "supervisor/cmd/supervisor-containerd", "supervisor/cmd/supervisor-mcp", "supervisor/cmd/supervisor")
	h.Env = append(h.Env, "PATH="+h.bin+":/usr/bin:/bin", "BIN="+h.bin)
	h.Env = append(h.Env, shared.Env()...)
	t.Cleanup(func() { h.must(shared.AwaitClean(harness.Timeout / 4)) })
	return h
}

func bothUsers(t *testing.T, test func(*host)) {
	for _, setup := range []harness.Setup{{}, {Root: true}} {
		t.Run(setup.String(), func(t *testing.T) { test(newHost(t, setup)) })
	}
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// expect runs a script, and wants its status and parts of its output.
func (h *host) expect(script string, status int, parts ...string) string {
	h.Helper()
	got := h.Shell(prelude + script)
	if got.Status != status {
		h.Errorf("exit %d, want %d, from %s\n%s", got.Status, status, script, got.Output)
	}
	h.want(got.Output, parts...)
	return got.Output
}

func (h *host) want(output string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			h.Errorf("want %q in:\n%s", part, output)
		}
	}
}

func (h *host) wantClean() {
	h.Helper()
	if left, err := shared.Leftovers(); err != nil || len(left) > 0 {
		h.Errorf("containerd has %q (%v)", left, err)
	}
	h.expect(`is "$(ls -A ~/.local/state/supervisor/containers)" ""`, 0)
}

func file(mode fs.FileMode, content string) *fstest.MapFile {
	return &fstest.MapFile{Mode: mode, Data: []byte(content)}
}

func script(body string) *fstest.MapFile { return file(0o755, "#!/bin/sh\n"+body+"\n") }

func link(target string) *fstest.MapFile { return file(fs.ModeSymlink|0o777, target) }

func (h *host) layer(files fstest.MapFS) containerd.Blob {
	h.Helper()
	layer, err := containerd.Layer(files)
	h.must(err)
	return layer
}

// bareLayer has no libc and no shell, and only one program: /tool is the supervisor, which is static.
func (h *host) bareLayer() containerd.Blob {
	program, err := os.ReadFile(h.bin + "/supervisor")
	h.must(err)
	return h.layer(fstest.MapFS{"tool": {Mode: 0o755, Data: program}})
}

var images int

// image imports one, and returns its name. No registry is behind that.
func (h *host) image(env []string, layers ...containerd.Blob) string {
	h.Helper()
	images++
	name := fmt.Sprintf("localhost:1/made:%d", images)
	h.must(shared.Import(name, containerd.NewImage(env, layers...), "--no-unpack"))
	return name
}

// serve starts a server, and returns a function that calls its tools.
func (h *host) serve(flags ...string) (call func(tool string, args client.Args) string) {
	h.Helper()
	cmd := h.Command(h.bin+"/supervisor", append([]string{"serve", "--auto-approve"}, flags...)...)
	cmd.Stderr = h.Output()
	conn, err := client.Start(cmd)
	h.must(err)
	h.Cleanup(func() { h.must(conn.Close()) })
	return func(tool string, args client.Args) string {
		h.Helper()
		for line, err := conn.Exchange(client.Call(1, tool, args)); ; line, err = conn.ReadLine() {
			h.must(err)
			if m, _ := client.Parse(line); m.Result != nil {
				return m.Result.Text()
			} else if strings.Contains(string(line), `"error"`) {
				return string(line)
			}
		}
	}
}
