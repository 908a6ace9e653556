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
		servers := []*server{h.serve(), h.serve()}
		var calls []pending
		for i := range 200 {
			calls = append(calls, servers[i/2%2].begin("edit", args{"path": []string{"file", "link"}[i%2], "old_string": "END", "new_string": fmt.Sprintf("<%d>\nEND", i)}))
		}
		for i, p := range calls {
			servers[i/2%2].await(p)
			h.want(h.read("file"), fmt.Sprintf("<%d>", i))
		}
	})
}

func TestEditKeepsWhoMayUseTheFile(t *testing.T) {
	h := newHost(t, ordinary)
	s := h.serve() // first, since it hands the files to the user, which clears a setgid bit
	h.Must(`mkdir team; python3 - <<'PY'
import os, struct
def acl(*entries): return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
other = acl((1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1))
os.setxattr("team", "system.posix_acl_default", other)
for name in ("own", "shared", "team/file", "program"): open(name, "w").write("old")
os.setxattr("own", "system.posix_acl_access", acl((1, 6, -1), (2, 6, os.getuid()), (4, 0, -1), (16, 6, -1), (32, 0, -1)))
os.setxattr("own", "user.note", b"kept"); os.setxattr("shared", "system.posix_acl_access", other)
os.chmod("program", 0o2755); os.link("program", "twin")
PY`)
	const describe = `python3 -c 'import os
for f in ("own", "shared", "team/file", "program"): print(oct(os.stat(f).st_mode), [(n, os.getxattr(f, n)) for n in sorted(os.listxattr(f))])'`
	before := h.Must(describe)
	edit := func(path string) args { return args{"path": path, "old_string": "old", "new_string": "new"} }
	s.ok("edit", edit("own"))
	s.ok("edit", edit("team/file"))
	h.want(s.ok("edit", edit("program")).text, "other hard links")
	if h.setup.SharesHost() { // it can name other users
		s.ok("edit", edit("shared"))
	} else {
		s.fails("edit", edit("shared"), "access list")
	}
	if after := h.Must(describe); after != before {
		t.Errorf("got\n%s\nwant\n%s", after, before)
	}
	h.Must(`printf 'a\r\n' > dos`)
	h.want(s.ok("write_file", args{"path": "dos", "content": "a\n"}).text, "keeps its own line endings")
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
