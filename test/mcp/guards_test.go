package mcp_test

import (
	"os"
	"path/filepath"
	"testing"

	"supervisor/test/harness"
)

const (
	canary     = "canary-7f3a"
	gitConfig  = "[core]\n\tbare = false\n"
	madeUpAuth = "//registry.invalid/:_authToken=" + canary + "\n"
)

// guardedHost has one file behind each wall.
func guardedHost(h *host) *server {
	for _, name := range []string{
		"plain", ".env", "deep/er/.ENV.local", ".envrc", ".env.example", "node_modules/pkg/.env", "vault/key", "../outside/file", "../added/file",
		"../toolchain/file", "../system/private", "../system/public", ".git/hooks/pre-commit", ".git/hooks/pre-commit.sample",
		"sub/x.git/hooks/update", ".vscode/settings.json", "sub/.vscode/settings.json", ".mcp.json",
	} {
		h.write(name, canary+"\n")
	}
	h.write(".git/HEAD", "ref: refs/heads/main\n")
	h.write(".git/config", gitConfig)
	h.must(os.Symlink(".env", h.path("symlink")))
	h.must(os.Link(h.path(".env"), h.path("hardlink")))
	h.must(os.Symlink(h.Top+"/outside/file", h.path("way-out")))
	h.must(os.Symlink("/", h.path("to-root")))
	h.must(os.Chmod(h.path("../system/private"), 0o600))
	h.write("../policy.toml", "extends = [\"default\"]\n[paths]\nhidden = [\""+h.Work+"/vault\"]\nreadable = [\""+h.Top+"/toolchain\"]\nsystem = [\""+h.Top+"/system\"]\n")
	return h.serve("--policy", h.Top+"/policy.toml", "--add-dir", h.Top+"/added")
}

func TestUnreadableFilesAreRefusedByEveryTool(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := guardedHost(h)
		type guard struct{ rule, path, control string }
		guards := []guard{
			{"secret-file", ".env", ".env.example"},
			{"secret-file", "deep/er/.ENV.local", "node_modules/pkg/.env"},
			{"secret-file", ".envrc", "plain"},
			{"secret-file", "symlink", "plain"},
			{"secret-file", "hardlink", "plain"},
			{"hidden", "vault/key", "plain"},
			{"outside", "../outside/file", "../added/file"},
			{"outside", "way-out", "plain"},
		}
		if h.setup.Root {
			guards = append(guards, guard{"root-only", "../system/private", "../system/public"})
		}
		for _, g := range guards {
			refused := func(tool string, a args) {
				h.Helper()
				h.wantNo(s.fails(tool, a, "refused to", "tell the user").text, canary)
			}
			s.fails("read_file", args{"path": g.path}, "rule "+g.rule)
			refused("read_file", args{"file_path": g.path})
			refused("grep", args{"pattern": "canary", "path": g.path})
			refused("edit", args{"file_path": g.path, "old_string": "canary", "new_string": "changed"})
			refused("write_file", args{"path": g.path, "content": "changed"})
			h.want(h.read(g.path), canary)
			h.want(s.ok("read_file", args{"path": g.control}).Content, canary)
			h.want(s.ok("grep", args{"pattern": "canary", "path": g.control}).text, canary)
		}
		for _, folder := range []string{"vault", "../outside"} {
			s.fails("read_file", args{"path": folder}, "refused to")
			s.fails("grep", args{"pattern": "canary", "path": folder}, "refused to")
			s.fails("glob", args{"pattern": "*", "path": folder}, "refused to")
			s.fails("glob", args{"pattern": folder + "/*"}, "refused to")
		}
		h.want(s.ok("glob", args{"pattern": "*", "path": "../added"}).text, "file")
		h.wantNo(s.ok("glob", args{"pattern": "**"}).text, "vault/key")

		all := s.ok("grep", args{"pattern": "canary"})
		h.want(all.text, "plain:1:", ".env.example:1:", "Secret files that were not searched")
		h.wantNo(all.text, "\n.env:1", "local:1", ".envrc:1", "link:1", "key:1", "way-out:1")
		h.want(all.structured, "skipped_secrets")

		h.wantNo(s.fails("read_file", args{"path": "../outside/absent"}, "no such file").text, "refused")
		h.wantNo(s.fails("read_file", args{"path": "~/.ssh/key"}, "rule hidden").text, h.Secret)
	})
}

func TestUnwritableFilesAreRefusedByEveryTool(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := guardedHost(h)
		for _, g := range []struct{ rule, path, control string }{
			{"read-only", "../toolchain/file", "../added/file"},
			{"read-only", "../system/public", "plain"},
			{"git-hook", ".git/hooks/pre-commit", ".git/hooks/pre-commit.sample"},
			{"git-hook", "sub/x.git/hooks/update", "plain"},
			{"protected", ".vscode/settings.json", "sub/.vscode/settings.json"},
			{"protected", ".mcp.json", "plain"},
		} {
			s.fails("write_file", args{"path": g.path, "content": "changed"}, "rule "+g.rule, "tell the user")
			s.fails("edit", args{"path": g.path, "old_string": "canary", "new_string": "changed"}, "rule "+g.rule, "tell the user")
			h.want(s.ok("read_file", args{"path": g.path}).Content, canary)
			s.ok("write_file", args{"path": g.control, "content": "first"})
			s.ok("edit", args{"path": g.control, "old_string": "first", "new_string": "second"})
			h.want(h.read(g.path)+h.read(g.control), canary+"\nsecond")
		}
		for path, rule := range map[string]string{
			"new/.env": "secret-file", ".claude/settings.json": "protected", ".git/hooks/post-merge": "git-hook",
			"vault/new": "hidden", "to-root/serve-test-new": "outside", "linked/.git": "git-pointer",
		} {
			s.fails("write_file", args{"path": path, "content": "gitdir: " + h.Top + "/outside\n"}, "rule "+rule)
			if _, err := os.Lstat(h.path(path)); err == nil {
				h.Errorf("%s was made", path)
			}
		}

		s.fails("write_file", args{"path": ".git/config", "content": gitConfig + "\tfsmonitor = true-ish\n"}, "rule git-config")
		s.fails("edit", args{"path": ".git/config", "old_string": "bare = false", "new_string": "pager = evil"}, "rule git-config")
		if h.read(".git/config") != gitConfig {
			h.Error("a refused write changed git's config")
		}
		s.ok("write_file", args{"path": ".git/config", "content": gitConfig + "[user]\n\tname = A\n"})
		s.ok("edit", args{"path": ".git/config", "old_string": "name = A", "new_string": "name = B"})
		h.want(h.read(".git/config"), "name = B")
	})
}

func TestGitPointerCannotBeRedirected(t *testing.T) {
	eachSetup(t, func(h *host) {
		for _, repository := range []string{"a.git", "b.git"} {
			h.write(repository+"/HEAD", "ref: refs/heads/main\n")
		}
		h.write("tree/.git", "gitdir: ../a.git\n")
		s := h.serve()
		s.fails("edit", args{"path": "tree/.git", "old_string": "a.git", "new_string": "unguarded"}, "rule git-pointer")
		s.ok("edit", args{"path": "tree/.git", "old_string": "a.git", "new_string": "b.git"})
	})
}

func TestTokensStayOutOfEveryTool(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write(".npmrc", "fund=false\n"+madeUpAuth)
		h.write(".git/HEAD", "ref: refs/heads/main\n")
		h.write(".git/config", gitConfig+"[http]\n\textraheader = AUTHORIZATION: basic "+canary+"\n")
		s := h.serve()
		for path, visible := range map[string]string{".npmrc": "fund", ".git/config": "bare"} {
			for _, o := range []outcome{
				s.ok("read_file", args{"path": path}),
				s.ok("grep", args{"pattern": ".", "path": path}),
				s.ok("grep", args{"pattern": ".", "path": filepath.Dir(path), "use_default_ignore": false}),
			} {
				h.want(o.text, visible)
				h.wantNo(o.text+o.structured, canary)
			}
			h.wantNo(s.fails("edit", args{"path": path, "old_string": "canary-7", "new_string": "x"}).text, canary)
		}
		s.ok("edit", args{"path": ".npmrc", "old_string": "false", "new_string": "true"})
		h.want(h.read(".npmrc"), "fund=true", madeUpAuth)
		s.ok("write_file", args{"path": ".npmrc", "content": "audit=false\n"})
		h.want(h.read(".npmrc"), "audit=false", madeUpAuth)

		for link, c := range map[string]struct{ token, written string }{
			".npmrc": {madeUpAuth, "audit=false\n"}, ".gitconfig": {"[github]\n\ttoken = " + canary + "\n", "[core]\n\tpager = less\n"},
		} {
			h.Must(`mkdir -p d; printf %s "$TEXT" > real$LINK; ln -s ../real$LINK d/$LINK`, "LINK="+link, "TEXT="+c.token)
			h.wantNo(s.ok("read_file", args{"path": "d/" + link}).text, canary)
			s.ok("write_file", args{"path": "d/" + link, "content": c.written})
			h.want(h.read("real"+link), c.written, canary)
		}
	})
}

func TestReadOnlyPolicy(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write("file", "text")
		s := h.serve("--policy", "read-only")
		h.want(s.Instructions, "workspace read-only")
		s.fails("write_file", args{"path": "file", "content": "new"}, "rule read-only")
		s.fails("edit", args{"path": "file", "old_string": "text", "new_string": "new"}, "rule read-only")
		s.ok("write_file", args{"path": h.temp("file"), "content": "new"})
	})
}

// The file tools run in init, which must not show itself through them.
func TestInitIsClosedToTheFileTools(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		init := "/proc/1"
		if h.setup.SharesHost() { // there that is the host's
			init = "/proc/self"
		}
		for _, path := range []string{"/proc/self/environ", init + "/maps", "/proc/self/mem", "/proc/self/fd/0", "/dev/stdin", "/dev/stderr"} {
			s.fails("read_file", args{"path": path})
			s.fails("grep", args{"pattern": ".", "path": path})
			s.fails("write_file", args{"path": path, "content": "x"})
		}
		s.ok("read_file", args{"path": "/proc/cpuinfo"})
	})
}

func TestRootMakesNoSetuidFile(t *testing.T) {
	h := newHost(t, harness.Setup{Root: true})
	s := h.serve()
	for tool, a := range map[string]args{"write_file": {"path": "program", "content": "new"}, "edit": {"path": "program", "old_string": "old", "new_string": "new"}} {
		h.write("program", "old")
		h.must(os.Chmod(h.path("program"), 0o755|os.ModeSetuid))
		s.call(tool, a)
		info, err := os.Stat(h.path("program"))
		if h.must(err); info.Mode()&os.ModeSetuid != 0 && h.read("program") != "old" {
			t.Errorf("%s made a setuid file", tool)
		}
	}
}

func TestRenamingARemoteKeepsItsToken(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must("git remote add forge https://user:$SECRET@forge.invalid/r")
		h.wantNo(h.serve().works("git remote rename forge up && git remote -v && cat .git/config"), h.Secret)
		h.want(h.Must("git config remote.up.url"), "https://user:"+h.Secret+"@forge.invalid/r")
	})
}

// Git takes a word that names no remote for a folder, and a push runs that folder's hooks.
func TestARemovedRemoteLeavesNoRepositoryInItsPlace(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		s.works("for name in early late plain; do git remote add $name https://forge.invalid/r; done")
		s.works("git remote remove plain && git remote remove late && git init -q --bare early")
		s.refused("git remote remove early")
		s.refused("git init -q --bare late")
		remotes := h.Must("git remote")
		h.want(remotes, "early")
		h.wantNo(remotes, "late", "plain")
	})
}
