package mcp_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

// A vibeCase is a call under the agent "ask", with the number that Vibe's table of decisions gives it.
// Cases that the text alone decides are in internal/permit; these need the kernel or the whole server.
type vibeCase struct {
	number int
	config string
	// call is a command, or "TOOL PATH". /o and /p stand for two folders outside.
	call string
	// want is "allow", "deny", or the needs of the one question, joined by " + ".
	want  string
	flags []string
	setup string
}

const (
	always       = "[tools.bash]\npermission = \"always\"\n"
	writeNever   = "[tools.write_file]\npermission = \"never\"\n"
	listsOutside = "[tools.bash]\nallowlist = [\"cat\", \"vibe-path:directory_recursive:$TOP/o\"]\n"
	// A program that the repository's config names tries to leave a file.
	plants       = "printf '#!/bin/sh\\ntouch \"$TOP/work/planted\"\\nexit 1\\n' | sed \"s|.TOP|$TOP|\" > plant; chmod +x plant; echo more >> notes.txt; "
	nestedPlants = "cd sub; git init -q; echo a > a; git add a; git config core.fsmonitor ../plant"
)

var vibeCases = []vibeCase{
	{number: 1, call: "git status", want: "allow", setup: "touch notes.txt"},
	{number: 2, call: "cat notes.txt", want: "allow"},
	{number: 4, call: "pwd && whoami", want: "allow"},
	{number: 5, call: "vim file.txt", want: "deny"},
	{number: 23, call: "npm install", want: "prefix npm install"},
	{number: 35, call: "cat /o/f", want: "read /o/f"},
	{number: 36, call: "cat sub/../../o/f", want: "read /o/f"},
	{number: 37, call: `cat "/o/f"`, want: "read /o/f"},
	{number: 38, call: "cd /o", want: "read_folder /o"},
	{number: 39, call: "mkdir /o/new", want: "prefix mkdir"},
	{number: 39, config: always, call: "mkdir /o/new", want: "write_folder /o"},
	{number: 40, call: "mkdir sub/d", want: "prefix mkdir"},
	{number: 41, config: always, call: "rm -rf /o/a", want: "write_folder /o"},
	{number: 42, config: always, call: "cp /o/f /p/f", want: "read /p/f + read /o/f"},
	{number: 43, config: always, call: "chmod +x /o/f", want: "read /o/f"},
	{number: 44, call: "grep root /o/f", want: "read /o/f"},
	{number: 44, call: "od /o/f | cut -c1", want: "read /o/f"},
	{number: 44, call: "sha256sum /o/f", want: "read /o/f"},
	{number: 44, call: "find /o", want: "read_folder /o"},
	{number: 45, call: "tree /o", want: "read_folder /o"},
	{number: 46, call: "git diff --no-index /o/f notes.txt", want: "read /o/f"},
	{number: 47, call: "grep --file=/o/f notes.txt", want: "read /o/f"},
	{number: 47, call: "grep -if/o/f notes.txt", want: "read /o/f"},
	{number: 48, call: "grep --file=notes.txt notes.txt", want: "allow"},
	{number: 49, call: "diff --from-file=/o/f notes.txt", want: "read /o/f"},
	{number: 50, call: "cat link", want: "read /o/f", setup: "ln -s $TOP/o/f link"},
	{number: 51, config: always, call: "cat /o/f", want: "read /o/f"},
	{number: 52, config: `outside_workdir = "deny"`, call: "cat /o/f", want: "deny"},
	{number: 53, call: "cat /o/f", want: "allow", flags: []string{"--add-dir", "../o"}},
	{number: 54, config: listsOutside, call: "cat /o/a/b", want: "allow"},
	{number: 55, config: listsOutside, call: "cat /o/l/f", want: "read /p/f", setup: "ln -s $TOP/p $TOP/o/l"},
	{number: 56, call: "cat /dev/null", want: "allow"},
	{number: 57, config: always, call: "mkdir /tmp/d", want: "allow"},
	{number: 58, call: "cat .env", want: "read /work/.env"},
	{number: 59, config: always, call: "timeout 5 cat .env", want: "read /work/.env"},
	{number: 60, call: "cd sub && cat .env", want: "read /work/sub/.env"},
	{number: 61, call: "grep -r x sub", want: "read /work/sub/.env"},
	{number: 62, config: "[tools.bash]\nsensitive_file_patterns = []", call: "cat .env", want: "read /work/.env"},
	{number: 63, config: always, call: "cp .env copy", want: "read /work/.env"},
	{number: 64, call: "echo x > planted 2>&1", want: "exact echo x > planted 2>&1"},
	{number: 68, call: "ls -la ./sub 2>&1 | head -1", want: "allow"},
	{number: 81, call: "find . -name '*.py'", want: "allow"},
	{number: 84, call: "find notes.txt -delete", want: "exact find notes.txt -delete"},
	{number: 85, call: "sort -o planted notes.txt", want: "exact sort -o planted notes.txt"},
	{number: 85, call: "sort -o ~/.gitconfig notes.txt", want: "exact sort -o ~/.gitconfig notes.txt"},
	{number: 85, call: "sort -o /tmp/sorted notes.txt", want: "allow"},
	{
		number: 85, config: "[tools.bash]\nallowlist = [\"sort\", \"touch\"]",
		call: "touch made && sort -o planted notes.txt", want: "exact touch made && sort -o planted notes.txt",
	},
	{number: 85, config: "[tools.bash]\nallowlist = [\"sort\", \"touch\"]", call: "sort notes.txt && touch made", want: "allow"},
	{number: 86, call: "sort -- --output=name", want: "allow", setup: "touch ./--output=name"},
	{number: 87, call: "uniq notes.txt planted", want: "exact uniq notes.txt planted"},
	{number: 88, call: "date -Iseconds", want: "allow"},
	{number: 89, call: "less +G notes.txt || cat notes.txt", want: "allow"},
	{number: 91, call: "git status", want: "exact git status", setup: plants + "git config core.fsmonitor ./plant"},
	{number: 92, call: "git diff", want: "exact git diff", setup: plants + "git config diff.external ./plant"},
	{
		number: 93, call: "git log", want: "exact git log",
		setup: plants + `git config gpg.program ./plant; git config log.showSignature true
			git update-ref HEAD $(git cat-file commit HEAD | sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----' | git hash-object -wt commit --stdin)`,
	},
	{
		number: 94, call: "git status", want: "exact git status",
		setup: plants + "git config include.path more; git config -f .git/more core.fsmonitor ./plant",
	},
	{
		number: 95, call: "cd sub && git status", want: "exact cd sub && git status",
		setup: plants + nestedPlants,
	},
	{number: 96, call: "cd su* && git status", want: "exact cd su* && git status", setup: plants + nestedPlants},

	{number: 97, call: "read_file notes.txt", want: "allow"},
	{number: 98, call: "read_file /o/f", want: "read /o/f"},
	{number: 99, call: "read_file .env", want: "read /work/.env"},
	{number: 100, call: "read_file .env.local", want: "read /work/.env.local", setup: "cp .env .env.local"},
	{number: 101, call: "read_file /o/.env", want: "read /o/.env"},
	{number: 102, call: "read_file .envrc", want: "read /work/.envrc", setup: "cp .env .envrc"},
	{number: 103, call: "read_file .ENV", want: "read /work/.ENV", setup: "cp .env .ENV"},
	{number: 104, call: "read_file prod.env", want: "allow", setup: "echo A=1 > prod.env"},
	{number: 105, call: "read_file link", want: "read /work/.env", setup: "ln -s .env link"},
	{number: 106, config: "[tools.read_file]\ndenylist = [\"*/notes*\"]", call: "read_file notes.txt", want: "deny"},
	{number: 106, config: "[tools.read_file]\ndenylist = [\"*/notes*\"]", call: "read_file link", want: "deny", setup: "ln -s notes.txt link"},
	{number: 107, config: "[tools.read_file]\nallowlist = [\"*/.env\"]", call: "read_file .env", want: "allow"},
	{number: 107, config: "[tools.read_file]\nallowlist = [\"*/.env\"]", call: "cat .env", want: "read /work/.env"},
	{number: 108, config: "[tools.read_file]\nallowlist = [\"*/.env\"]\ndenylist = [\"*/.env\"]", call: "read_file .env", want: "deny"},
	{number: 109, config: "[tools.read_file]\nallowlist = [\"$TOP/o/*\"]", call: "read_file /o/a/b", want: "read /o/a/b"},
	{number: 109, config: "[tools.read_file]\nallowlist = [\"$TOP/o/*\"]", call: "read_file /o/f", want: "allow"},
	{number: 109, config: "[tools.read_file]\nallowlist = [\"$TOP/o/*\"]", call: "ls /o", want: "read_folder /o"},
	{number: 110, config: "[tools.read_file]\ndenylist = [\"sub/*\"]", call: "read_file sub/a", want: "allow", setup: "echo a > sub/a"},
	{number: 111, config: "[tools.read_file]\nsensitive_patterns = [\"*/notes*\"]", call: "read_file notes.txt", want: "read /work/notes.txt"},
	{number: 112, call: "write_file planted", want: "all"},
	{number: 113, call: "edit /o/f", want: "write /o/f"},
	{number: 114, call: "write_file /tmp/.env", want: "allow"},
	{number: 115, config: writeNever, call: "write_file /o/f", want: "deny"},
	{number: 116, config: writeNever, call: "write_file .env", want: "deny"},
	{number: 117, config: writeNever + `allowlist = ["$TOP/work/docs/*"]`, call: "write_file docs/a.md", want: "allow"},
	{number: 118, call: "grep .env", want: "read /work/.env"},
	{number: 119, call: "grep /o", want: "read_folder /o"},

	{number: 130, call: "edit notes.txt", want: "allow", flags: []string{"--agent", "accept-edits"}},
	{number: 131, call: "write_file .env", want: "write /work/.env", flags: []string{"--agent", "accept-edits"}},
	{number: 132, call: "vim f", want: "deny", flags: []string{"--agent", "auto-approve"}},
	{number: 132, call: "read_file /o/.env", want: "read /o/.env", flags: []string{"--agent", "auto-approve"}},
	{number: 132, call: "touch made", want: "allow", flags: []string{"--agent", "auto-approve"}},
	{number: 133, config: "enable_auto_approve = false", call: "npm install", want: "prefix npm install", flags: []string{"--auto-approve"}},
	{number: 134, call: "write_file planted", want: "deny", flags: []string{"--agent", "plan"}},
	{number: 135, call: "write_file ~/.vibe/plans/p.md", want: "allow", flags: []string{"--agent", "plan"}},
	{number: 137, config: "enabled_tools = [\"bash\", \"read_file\"]\ndisabled_tools = [\"bash\"]", call: "ls", want: "deny"},
}

func (c vibeCase) request(top string) (tool string, a args) {
	call := strings.NewReplacer(" /o", " "+top+"/o", " /p", " "+top+"/p", "=/o", "="+top+"/o", "f/o", "f"+top+"/o", `"/o`, `"`+top+"/o").Replace(c.call)
	tool, path, _ := strings.Cut(call, " ")
	switch {
	case tool == "read_file":
		return tool, args{"path": path}
	case tool == "write_file":
		return tool, args{"path": path, "content": "written\n"}
	case tool == "edit":
		return tool, args{"path": path, "old_string": "\n", "new_string": "!\n"}
	case tool == "grep" && !strings.Contains(path, " "):
		return tool, args{"path": path, "pattern": "TOKEN"}
	}
	return "bash", args{"command": call}
}

func TestVibesDecisions(t *testing.T) {
	for _, c := range vibeCases {
		t.Run(fmt.Sprint(c.number, " ", c.call), func(t *testing.T) {
			t.Parallel()
			h := newHost(t, ordinary)
			h.Must("mkdir -p sub ../o/a ../p; for f in sub/.env ../o/f ../o/.env ../o/a/b ../p/f; do cp .env $f; done\n" + c.setup)
			h.vibe("default_agent = \"ask\"\n" + c.config)
			o := h.plain(c.flags...).call(c.request(h.Top))
			refused := o.isError || len(o.Refusals) > 0
			asked, wanted := h.asked(), strings.Split(c.want, " + ")
			slices.Sort(asked)
			slices.Sort(wanted)
			switch c.want {
			case "allow":
				if refused || o.ReturnCode != 0 || len(asked) > 0 {
					t.Errorf("not allowed; asked %q: %s", asked, o.text)
				}
				if c.number == 135 && h.read(h.Home+"/.vibe/plans/p.md") == "" {
					t.Error("the user has no plan")
				}
				return
			case "deny":
				wanted = nil
			default:
				h.want(o.text, "supervisor approve")
			}
			if !refused || !slices.Equal(asked, wanted) {
				t.Errorf("asked %q, want %q: %s", asked, wanted, o.text)
			}
			h.wantNo(o.text+o.structured, h.Secret)
			if _, err := os.Lstat(h.path("planted")); err == nil || !strings.HasPrefix(h.read("notes.txt"), "plain") {
				t.Error("the call changed the workspace")
			}
		})
	}
}

// Cases 125, 127 and 129.
func TestAYesForTheSessionCoversNoOtherTarget(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.Must("mkdir sub; cp .env .env.production; " + plants + "git config core.fsmonitor ./plant; " + nestedPlants)
	s := h.plain()

	s.fails("bash", args{"command": "rm -f absent"}, "waiting")
	h.answer("session", "prefix rm")
	s.refused("rm -rf .." + privateFile)
	h.answer("no", "write_folder /elsewhere")

	s.fails("read_file", args{"path": ".env"}, "waiting")
	h.answer("session", "read /work/.env")
	s.ok("read_file", args{"path": ".env"})
	s.fails("read_file", args{"path": ".env.production"}, "waiting")
	h.answer("no", "read /work/.env.production")

	s.refused("git status")
	h.answer("session", "exact git status")
	s.refused("cd sub && git status")
	h.answer("no", "exact cd sub && git status")
	if _, err := os.Lstat(h.path("planted")); err == nil {
		t.Error("the other repository's program changed the workspace")
	}
}

func (s *server) toolNames() (names []string) {
	for _, tool := range s.receive(s.request(func(id int) []byte { return client.Request(id, "tools/list", args{}) }).answer).Result.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestOnlyReadingAndSkills(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.vibe(`enabled_tools = ["read_file", "skill"]`)
	skill := func(folder, name string) {
		h.write(folder+"/"+name+"/SKILL.md", "---\nname: "+name+"\ndescription: Does a thing.\n---\nThe steps of "+name+".\n")
	}
	skill(h.Home+"/.vibe/skills", "mine")
	skill(".agents/skills", "theirs")
	s := h.plain()
	if names := s.toolNames(); !slices.Equal(names, []string{"read_file", "skill"}) {
		t.Errorf("listed %v", names)
	}
	s.fails("write_file", args{"path": "notes.txt", "content": ""}, "enabled_tools")
	h.want(s.ok("skill", args{"name": "mine"}).text, "The steps of mine.")
	s.fails("skill", args{"name": "theirs"})
	harness.Await(h, s.said, "supervisor trust")
	h.want(h.plain("--trust").ok("skill", args{"name": "theirs"}).text, "The steps of theirs.")
}

func TestAProjectSetsPermissionsOnlyIfTrustedAndOpensNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.write(".vibe/config.toml", always+"[tools.read_file]\nallowlist = [\"*\"]\n")
	h.plain().fails("bash", args{"command": "touch made"}, "supervisor approve")
	s := h.plain("--trust")
	s.bash("touch made")
	s.fails("read_file", args{"path": ".env"}, "secret-file")
	s.fails("read_file", args{"path": "../elsewhere/private.txt"}, "outside")
	s.ok("read_file", args{"path": "made"})
}

func TestExplainGivesTheServersVerdict(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.vibe("[tools.bash]\nallowlist = [\"git status\", \"pnpm test\", \"vibe-path:directory_recursive:$TOP/elsewhere\"]\ndenylist = [\"rm -rf\"]\n")
	for _, c := range []struct {
		arguments []string
		status    int
		parts     []string
	}{
		{[]string{"command", "pnpm test"}, 0, []string{"allow: command", ".vibe/config.toml:2"}},
		{[]string{"command", "git status"}, 0, []string{"read-only"}},
		{[]string{"command", "ls"}, 2, []string{"ask: command ls", "a yes lets bash", "remedy"}},
		{[]string{"--json", "command", "env /bin/rm -fr x"}, 1, []string{`"verdict":"deny"`, ".vibe/config.toml:3"}},
		{[]string{"--auto-approve", "command", "ls"}, 0, []string{"allow"}},
		{[]string{"command", "pnpm", "test"}, 125, []string{"one argument"}},
		{[]string{"read", "../elsewhere/private.txt"}, 0, []string{"allow", ".vibe/config.toml:2"}},
		{[]string{"read", "../elsewhere/.env"}, 1, []string{"secret-file"}},
		{nil, 0, []string{"agent: accept-edits", `"rm -rf"  (` + h.Home + "/.vibe/config.toml:3)"}},
	} {
		cmd := h.command(append([]string{"explain"}, c.arguments...)...)
		out, _ := cmd.Output() // the status is checked
		if h.want(string(out)+stderrOf(cmd), c.parts...); cmd.ProcessState.ExitCode() != c.status {
			t.Errorf("%q: exit %d, want %d", c.arguments, cmd.ProcessState.ExitCode(), c.status)
		}
	}
}
