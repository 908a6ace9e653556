package gitfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// places accepts the paths under /ok and the harmless ones, and records what it was asked.
type places struct{ harmless, asked []string }

func (p *places) Worktree(path string) bool { return p.LocalRemote(path) }

func (p *places) LocalRemote(path string) bool {
	p.asked = append(p.asked, path)
	return strings.HasPrefix(path, "/ok/") || slices.Contains(p.harmless, path)
}

func testRules(t testing.TB) Rules {
	rules := Rules{Removable: []string{"branch.*"}}
	for _, text := range []string{
		"user.name = <any>", "core.fsmonitor = <bool>", "core.worktree = <worktree>", "gc.auto = <int>",
		"pull.rebase = <bool> | merges", "remote.*.url = <remote>", "remote.*.fetch = <any>",
		"branch.*.remote = <remote>", "branch.*.merge = <word>", "diff.*.x* = <any>",
	} {
		s, err := ParseSetting(text)
		if err != nil {
			t.Fatal(err)
		}
		rules.Settable = append(rules.Settable, s)
	}
	return rules
}

func TestParseSettingRefuses(t *testing.T) {
	for _, text := range []string{"a.b", "a = x", "a. = x", "a.b =", "a.b = x |", "a.b = <boolean>", "a.b = <bool"} {
		if _, err := ParseSetting(text); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

func TestCheckChange(t *testing.T) {
	const badValue = " has a value that the jail may not set"
	for _, c := range []struct{ before, after, want string }{
		{"[core]pager=a", "# c\n[CORE]\n\tPager = \"a\"\n[user]name=É\\t\\n", ""},
		{"", "[pull]rebase\nrebase=Merges\n[gc]auto=-1k\n[core]worktree=/ok/a", ""},
		{"[branch \"b\"]other=1\nremote=o", "", ""},
		{"[core]fsmonitor=cmd\nfsmonitor=no", "[core]fsmonitor=no\nfsmonitor=cmd\nfsmonitor=no", ""},
		{"", "[core]pager=a", "core.pager " + notSettable},
		{"[core]pager=a", "[core]pager=a\npager=a", "core.pager " + notSettable},
		{"[core]pager", "[core]pager=", "core.pager " + notSettable},
		{"[core]pager=a\\tb", "[core]pager=a\tb", "core.pager " + notSettable},
		{"[core]pager=a", "", "core.pager is not a key that the jail may remove"},
		{"[core]pager=a\npager=b", "[core]pager=b\npager=a", "core.pager is not a key that the jail may move"},
		{"[core]fsmonitor=a\nfsmonitor=b", "[core]fsmonitor=b\nfsmonitor=a", "core.fsmonitor" + badValue},
		{"[core]fsmonitor=a\n[include]path=p", "[include]path=p\n[core]fsmonitor=a", "core.fsmonitor" + badValue},
		{"[branch.b]other=1", "[branch.b]other=1\nother=1", "branch.b.other " + notSettable},
		{"", "[core]fsmonitor=falſe", "core.fsmonitor" + badValue},
		{"", "[core]worktree=/etc", "core.worktree" + badValue},
		{"", "[user]name=\x1b", "user.name" + badValue},
		{"", "[gc]auto=k", "gc.auto" + badValue},
		{"", "[branch.b]merge=-x", "branch.b.merge" + badValue},
		{"", "[user \"s\"]name=a", "user.s.name " + notSettable},
		{"", "[diff \"a.x\"]command=a", "diff.a.x.command " + notSettable},
		{"", "[a \"\x1b\"]k", `a.\x1b.k ` + notSettable},
		{"", "[url \"https://made-up@a.test\"]insteadOf=a", "url.*.insteadof " + notSettable},
		{"", "[", "the new config is not valid: line 1: bad section header"},
	} {
		got := ""
		if err := testRules(t).CheckChange([]byte(c.before), []byte(c.after), &places{}); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q -> %q: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestRemoteValues(t *testing.T) {
	check := func(format string, want bool, values ...string) {
		t.Helper()
		for _, v := range values {
			err := testRules(t).CheckChange(nil, fmt.Appendf(nil, format, v), &places{})
			if (err == nil) != want {
				t.Errorf(format+": got %v", v, err)
			}
		}
	}
	const url, branch = `[remote "origin"]url=%s`, `[branch "b"]remote=%s`
	check(url, true, ".", "https://u:p%2F@a.test:8443/r.git", "ssh://git@[::1]:22/r", "git://a.test/r",
		"git@a.test:o/r.git", "a.test:~/r", "git@[::1]:r", "/ok/a:b", "file:///%6fk/a")
	check(url, false, "", "origin", "other", "/etc/r", "file:///etc/r", "file://", "file://h/ok/a", "ext::cmd", "::a",
		"https::a", "hg://a", "HTTPS://a.test", "-x", "-x:r", "a.test:-x", "u@-x:r", "ssh://-x/r", "ssh://%2dx/r",
		"ssh://[-x]/r", "ssh://a.test/@[-x]/r", "ssh://`x`/r", "ssh://a.test/%0a", "[:r", "/ok/@[a]/etc", "~/r")
	check(url[:len(url)-2]+".\n"+branch, true, "origin")
	check(branch, true, ".", "https://a.test/r")
	check(branch, false, "origin", "..", "~", "../r", "-x", "ext::cmd")
}

func TestUnchangedEntriesAreNotJudged(t *testing.T) {
	before, p := "[remote.a]url=/etc/r\nurl=ext::cmd\n[core]worktree=/w\n", &places{}
	if err := testRules(t).CheckChange([]byte(before), []byte("[user]name=n\n"+before), p); err != nil || p.asked != nil {
		t.Errorf("got %v after asking about %q", err, p.asked)
	}
}

func TestTheNameOfARemovedRemoteIsJudgedAsAPath(t *testing.T) {
	const before = "[remote.r]url=https://a.test/r\nurl=https://b.test/r\n"
	for after, isLost := range map[string]bool{"": true, "[remote.r]fetch=a": true, "[remote.s]url=https://a.test/r": true, "[remote.r]url=https://b.test/r": false} {
		if err := testRules(t).CheckChange([]byte(before), []byte(after), &places{}); (err != nil) != isLost {
			t.Errorf("%q: got %v", after, err)
		}
		if err := testRules(t).CheckChange([]byte(before), []byte(after), &places{harmless: []string{"r"}}); err != nil {
			t.Errorf("%q, with nothing at that path: got %v", after, err)
		}
	}
}

func TestOrdinaryGitCommandsAreAccepted(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init")
	for _, command := range []string{
		"remote add origin https://a.test/r", "config branch.main.remote origin", "config user.name N",
		"remote rename origin up", "remote set-url --add up git@a.test:r", "remote remove up",
	} {
		before := read(t, dir, ".git/config")
		git(t, dir, strings.Fields(command)...)
		if err := testRules(t).CheckChange(before, read(t, dir, ".git/config"), &places{harmless: []string{"origin", "up"}}); err != nil {
			t.Errorf("git %s: %v", command, err)
		}
	}
}
