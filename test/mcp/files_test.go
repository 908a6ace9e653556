package mcp_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestWritesKeepWhatTheModelCannotSee(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write("file", "\uFEFFone\r\ncaf\xe9\r\n")
		h.must(os.Chmod(h.path("file"), 0o750))
		s := h.serve()
		s.ok("edit", args{"file_path": "file", "old_string": "one\n", "new_string": "one\ntwo\n"})
		s.ok("write_file", args{"path": "file", "content": s.ok("read_file", args{"path": "file"}).Content + "three\n"})
		info, err := os.Stat(h.path("file"))
		if h.must(err); info.Mode() != 0o750 || h.read("file") != "\uFEFFone\r\ntwo\r\ncaf\xe9\r\nthree\r\n" {
			h.Errorf("got %v %q", info.Mode(), h.read("file"))
		}
	})
}

func TestParallelEditsLoseNothing(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write("file", "END\n")
		h.must(os.Symlink("file", h.path("link")))
		s := h.serve()
		var calls []pending
		for i := range 200 {
			calls = append(calls, s.begin("edit", args{"path": []string{"file", "link"}[i%2], "old_string": "END", "new_string": fmt.Sprintf("<%d>\nEND", i)}))
		}
		for i, p := range calls {
			s.await(p)
			h.want(h.read("file"), fmt.Sprintf("<%d>", i))
		}
	})
}

func TestFullDiskLeavesTheOldFile(t *testing.T) {
	h := newHost(t, ownUser)
	cmd := h.command("serve", "--auto-approve", "--workdir", h.Work)
	cmd.Args = append([]string{"sh", "-c", `mount -t tmpfs -o size=256k small "$PWD" && exec "$@"`, "sh"}, cmd.Args...)
	cmd.Path = "/bin/sh"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	s := h.start(cmd)
	large := strings.Repeat("x", 1<<20)
	s.ok("write_file", args{"path": "file", "content": "old\n"})
	s.fails("write_file", args{"path": "file", "content": large}, "no space", "nothing was changed")
	s.fails("edit", args{"path": "file", "old_string": "old", "new_string": large}, "no space")
	if got := s.bash("ls -A; cat file").Stdout; got != "file\nold\n" {
		t.Errorf("got %.100q", got)
	}
}

func TestKillLeavesAWholeFile(t *testing.T) {
	h := newHost(t, ordinary)
	const size = 4 << 20
	s := h.serve()
	for range 3 {
		s.ok("write_file", args{"path": "file", "content": strings.Repeat("a", size)})
		var calls []pending
		for _, letter := range []string{"b", "c", "d"} {
			calls = append(calls, s.begin("write_file", args{"path": "file", "content": strings.Repeat(letter, size)}))
		}
		h.must(syscall.Kill(s.initPID(), syscall.SIGKILL))
		for _, p := range calls {
			s.await(p)
		}
		if got := h.read("file"); got == "" || got != strings.Repeat(got[:1], size) {
			t.Fatalf("the file has %d bytes, or mixes two writes", len(got))
		}
		s.call("glob", args{"pattern": "*"}) // it may still meet the dying jail
	}
}
