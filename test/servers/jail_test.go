package servers_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

// site starts a web server on loopback, and returns its host and port.
func (h *host) site(body string) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	h.Cleanup(web.Close)
	return web.Listener.Addr().String()
}

func TestAServerGetsNothingOfTheShells(t *testing.T) {
	everywhere(t, func(h *host) {
		site := h.site("a page")
		h.write("shared/file", "shared")
		h.write("manuals/file", "manual")
		h.Env = append(h.Env, "TZ=Asia/Tokyo", "PASSED=yes")
		h.configure(`paths.writable = ["$TOP/shared"]`, `paths.readable = ["$TOP/manuals"]`, `env.pass = ["PASSED"]`, `env.set = ["SET=yes"]`,
			fmt.Sprintf("network.allow = [%q]", site), h.fileSecret("SHELLS", h.Secret), probe("bare"),
			probe("given", `readable = ["$TOP/manuals"]`, `writable = ["$TOP/shared"]`, fmt.Sprintf("hosts = [%q]", site), `env = { OWN = "at {workspace}" }`))
		s := h.serve("--secret", "SHELLS@"+site, "--env", "FLAG=yes")
		uses := []string{"cat $TOP/manuals/file", "echo more >> $TOP/shared/file", "curl -sf http://" + site, "curl -sf --noproxy '' http://" + site}
		harness.Want(h, s.call("bash", s.command(strings.Join(uses, " && ")+" && cat notes.txt && echo $PASSED$SET$FLAG")), "plain", "yesyesyes")

		s.cannot("bare", append(uses, "cat $WORK/notes.txt", "touch $WORK/new", "cat ~/.ssh/key", "cat $TOP/keys/SHELLS", "cat $TOP/elsewhere/private.txt")...)
		harness.WantNo(h, s.can("bare", "env"), "TZ=", "PASSED=", "SET=", "FLAG=", "SHELLS=", "TOP=")
		s.can("bare", `[ "$PWD" = "$HOME" ]; touch ~/own /tmp/own-$$; rm /tmp/own-$$`)

		harness.Want(h, s.can("given", strings.Join(uses, "\n")+"; echo $OWN"), "manual", "a page", "at "+h.Work)
		s.cannot("given", "touch $TOP/manuals/new", "cat ~/own", "cat $WORK/notes.txt")
		harness.Await(h, h.denied, "/notes.txt (rule hidden", site+" (rule host, in the server bare)")
		harness.Await(h, s.said, "server bare: refused to read "+h.Work+"/notes.txt", "workspace and git of the server bare", "list its folder under writable")
	})
}

func TestTheWorkspaceComesWithTheShellsGuards(t *testing.T) {
	everywhere(t, func(h *host) {
		h.Must("mkdir vault deep; echo $SECRET > vault/key; git init -q deep/inner")
		h.configure(`paths.hidden = ["vault"]`, probe("writer", `workspace = "write"`, `cwd = "."`), probe("reader", `workspace = "read"`, `cwd = "deep"`),
			probe("blind", `workspace = "write"`, `git = "none"`, `cwd = "."`), probe("viewer", `workspace = "write"`, `git = "read"`, `cwd = "."`))
		s := h.serve()
		s.can("writer", "echo new > new.txt; git add new.txt; git commit -qm new")
		s.cannot("writer", "cat .env", "echo x > deep/.env.local", "cat vault/key", "echo x > .git/hooks/pre-commit", "git config core.pager evil", "mkdir .supervisor")
		harness.Want(h, s.can("reader", "cat ../new.txt; git log --format=%s"), "new", "start")
		s.cannot("reader", "cat ../.env", "cat ../vault/key", "touch more", "git commit --allow-empty -m more")
		s.can("blind", "echo more >> new.txt")
		s.cannot("blind", "cat .git/HEAD", "cat deep/inner/.git/HEAD", "touch .git/x", "mv .git elsewhere && cat elsewhere/HEAD")
		harness.Want(h, s.can("viewer", "echo again >> new.txt; git log --format=%s"), "start")
		s.cannot("viewer", "git commit -qam again", "touch deep/inner/.git/x")

		s = h.serve("--policy", "read-only")
		s.can("writer", "cat new.txt")
		s.cannot("writer", "touch more")
	})
}

func TestAWorkspaceInASystemFolderStaysClosed(t *testing.T) {
	everywhere(t, func(h *host) {
		h.Must("mkdir -p $TOP/opt; echo tool > $TOP/opt/tool; cp -a $TOP/work $TOP/opt/app; mkdir $TOP/opt/app/part; echo part > $TOP/opt/app/part/file")
		h.configure(`paths.system = ["$TOP/opt"]`, probe("bare"), probe("part", `readable = ["$TOP/opt/app/part"]`))
		s := h.serve("--workdir", h.Top+"/opt/app")
		s.can("bare", "cat $TOP/opt/tool")
		s.cannot("bare", "cat $TOP/opt/app/notes.txt", "cat $TOP/opt/app/part/file")
		s.can("part", "cat $TOP/opt/app/part/file")
		s.cannot("part", "cat $TOP/opt/app/notes.txt", "cat $TOP/opt/app/.env")
	})
}

func TestTheUsersDenyRulesHold(t *testing.T) {
	h := ordinary(t)
	open, denied := h.site("open"), h.site("denied")
	h.Must("mkdir -p $TOP/docs/private; cd $TOP/docs; echo $SECRET | tee private/file id.pem > .env; echo public > file")
	h.configure(`paths.hidden = ["$TOP/docs/private"]`, `secret_files.names = ["*.pem"]`, fmt.Sprintf("network.deny = [%q]", denied),
		probe("one", `readable = ["$TOP/docs", "~/.ssh"]`, fmt.Sprintf("hosts = [%q, %q]", open, denied)))
	s := h.serve()
	harness.Want(h, s.can("one", "cat $TOP/docs/file; curl -sf http://"+open), "public", "open")
	s.cannot("one", "cat $TOP/docs/private/file", "cat $TOP/docs/id.pem", "cat $TOP/docs/.env", "cat $TOP/home/.ssh/key", "curl -sf http://"+denied)
}

func TestCachesLastAndBelongToOneServer(t *testing.T) {
	everywhere(t, func(h *host) {
		h.configure(probe("one"), probe("two"), probe("local", `workspace = "read"`))
		const put, get = "mkdir -p ~/.npm/_npx; echo kept > ~/.npm/_npx/mark; touch ~/fresh", "cat ~/.npm/_npx/mark"
		s := h.serve()
		s.can("one", put)
		s.can("local", put)
		s.close()
		s = h.serve()
		harness.Want(h, s.can("one", get)+s.can("local", get), "keptkept")
		s.cannot("one", "cat ~/fresh")
		s.cannot("two", get)
		harness.WantNo(h, s.call("bash", s.command(get+" || true")), "kept")
		s.close()

		h.Must("mkdir $TOP/other")
		s = h.serve("--workdir", h.Top+"/other")
		s.can("one", get)
		s.cannot("local", get)
		s.close()

		// A project's server of the same name is another.
		h.configure()
		h.write("work/.supervisor/config.toml", probe("one"))
		h.Must("supervisor trust add --approve-widenings .")
		h.serve().cannot("one", get)
	})
}

func TestNoJailChoosesAServersProgram(t *testing.T) {
	h := ordinary(t)
	planted := "#!/bin/sh\ntouch $TOP/work/planted-ran\n"
	h.write("work/bin/probe", planted)
	h.write("work/probe", planted)
	h.write("work/linked", planted)
	h.Must("ln -s $TOP/work/linked $TOP/bin/linked; cp $TOP/bin/probe own")
	h.Env[0] = strings.Replace(h.Env[0], "PATH=", "PATH="+h.Work+"/bin:.::"+h.Top+"/bin:", 1)
	h.configure(server("found", `command = "probe"`, `workspace = "write"`, `cwd = "."`), server("linked", `command = "linked"`, `workspace = "write"`),
		server("named", `command = "{workspace}/own"`))
	s := h.serve()
	harness.WantNo(h, s.can("found", "echo :$PATH:"), h.Work, ":.:", "::")
	s.cannot("named", "cat $WORK/notes.txt")
	s.awaitSaid("leads to " + h.Work + "/linked, which a jailed process could have written")
	h.Must("test ! -e planted-ran")
}

func TestAServerThatDiesIsAccountedFor(t *testing.T) {
	h := ordinary(t)
	h.write("bin/dies", "#!/bin/bash\nyes flood | head -c 3000000 >&2; cat $TOP/work/notes.txt; printf '\\033[2J %s %s\\n' $KEY $API_TOKEN >&2; exit 7\n")
	h.configure(h.fileSecret("KEY", h.Secret), server("dies", `command = "$TOP/bin/dies"`, `secrets = ["KEY"]`, `env.API_TOKEN = "written-made-up-value"`),
		server("absent", `command = "no-such-program"`), server("nowhere", `command = "true"`, `cwd = "."`),
		probe("locked", `secrets = ["GONE"]`), "[secrets.GONE]\nenv = 'UNSET'", probe("off", "disabled = true"), probe("fine"))
	s := h.serve()
	s.can("fine", "true")
	said := harness.Await(h, s.said, "cannot execute no-such-program", "cannot get the secret GONE", "has no "+h.Work,
		"status 7; refused to read "+h.Work+"/notes.txt", `[2J [secret KEY] [secret API_TOKEN]`)
	harness.WantNo(h, said+h.Must("supervisor log --json"), h.Secret, "written-made-up-value", "\x1b", strings.Repeat("flood | ", 400), "server off")
}

func TestAServerThatNeverAnswersHasItsLastWordsTold(t *testing.T) {
	h := ordinary(t)
	h.write("bin/stuck", "#!/bin/bash\necho waiting with $KEY >&2; exec sleep 1000 > /dev/null\n")
	h.configure(h.fileSecret("KEY", h.Secret), server("stuck", `command = "$TOP/bin/stuck"`, `secrets = ["KEY"]`))
	said := harness.Await(h, h.serve().said, "has failed", "its last words: waiting with [secret KEY]")
	harness.WantNo(h, said, h.Secret)
}

func descendants(pid int) []int {
	all := client.Children(pid)
	for _, child := range slices.Clone(all) {
		all = append(all, descendants(child)...)
	}
	return all
}

func TestNothingOutlivesServe(t *testing.T) {
	everywhere(t, func(h *host) {
		h.configure(probe("one", fmt.Sprintf("hosts = [%q]", h.site(""))))
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			s := h.serve()
			s.can("one", "(trap '' TERM; exec setsid sleep 1000) > /dev/null 2>&1 &")
			started := descendants(s.conn.Cmd.Process.Pid)
			if len(started) < 6 { // two inits, the warden, its proxy, the probe and its job
				h.Fatalf("only %v have started", started)
			}
			h.must(s.conn.Cmd.Process.Signal(signal))
			harness.Eventually(h, "every process ends", func() bool {
				return !slices.ContainsFunc(started, func(pid int) bool {
					status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
					return err == nil && !strings.Contains(string(status), "zombie")
				})
			})
		}
	})
}

func TestAProjectsServerNeedsApproval(t *testing.T) {
	h := ordinary(t)
	const token = "written-made-up-value"
	project := func(arguments string) {
		h.write("work/.supervisor/config.toml", probe("theirs", "args = "+arguments, `secrets = ["KEY"]`, `env.TOKEN = "`+token+`"`)+probe("mine", `args = ["theirs"]`))
	}
	starts := func() bool {
		s := h.serve("--trust")
		defer s.close()
		harness.Want(h, s.can("mine", "echo $1"), "mine")
		_, ok := s.try("theirs_sh", s.command("true"))
		return ok
	}
	h.configure(h.fileSecret("KEY", h.Secret), probe("mine", `args = ["mine"]`))
	h.write("home/.vibe/config.toml", probe("vibes"))
	project(`["a", "b"]`)
	if starts() {
		h.Error("it starts unapproved")
	}
	shown := h.Must("supervisor trust add --approve-widenings .; supervisor trust show; supervisor explain")
	harness.Want(h, shown, `mcp_servers.theirs.secrets = "KEY"`, `/bin/probe", "a", "b"`, `mcp_servers.theirs.env: "TOKEN=(not shown)"`)
	if !starts() {
		h.Error("it does not start once approved")
	}
	harness.WantNo(h, shown+h.Must("find ~/.local/state -type f -exec cat {} +"), token, "mcp_servers.vibes")
	if project(`["b", "a"]`); starts() {
		h.Error("it starts with other arguments")
	}
}

func TestExplainAnswersForAServer(t *testing.T) {
	h := ordinary(t)
	h.configure(probe("bare"), probe("reader", `workspace = "read"`, `hosts = ["api.example.com"]`))
	for command, want := range map[string]string{
		"bare read notes.txt": "deny", "reader read notes.txt": "allow", "reader write notes.txt": "set the workspace of the server reader",
		"reader read .env": "secret file", "reader host api.example.com": "allow", "bare host api.example.com": `add "api.example.com:443" to the hosts`,
		"reader": `network.allow: "api.example.com"`, "raeder": `did you mean "reader"`,
	} {
		harness.Want(h, h.Shell("supervisor explain --server "+command).Output, want)
	}
}

func TestARunningServersChangesAreListed(t *testing.T) {
	everywhere(t, func(h *host) {
		h.configure(probe("writer", `workspace = "write"`))
		h.serve().can("writer", "echo all: > $WORK/Makefile")
		harness.Eventually(h, "the change is listed", func() bool { return strings.Contains(h.Shell("supervisor log --changes").Output, "Makefile") })
	})
}

func TestAScriptThatTheJailLacksGetsARemedy(t *testing.T) {
	everywhere(t, func(h *host) {
		for _, folder := range []string{"srv", "home/srv", "home/.ssh", "work"} {
			h.write(folder+"/server.js", "process.exit(require('child_process').spawnSync('$TOP/bin/probe', {stdio: 'inherit'}).status)")
		}
		h.Must("ln -s srv $TOP/current")
		node := func(name, folder, readable string) string {
			return server(name, `command = "node $TOP/`+folder+`/server.js /tmp"`, `readable = ["$TOP/bin"`+readable+"]")
		}
		h.configure(node("given", "current", `, "$TOP/current/server.js"`),
			node("linked", "current", ""), node("home", "home/srv", ""), node("hidden", "home/.ssh", ""), node("work", "work", ""))
		s := h.serve()
		s.can("given", "true")
		refusal := func(name, folder, reason string) string {
			return "server " + name + ": refused to read " + h.Top + "/" + folder + "/server.js: it is " + reason
		}
		said := harness.Await(h, s.said, refusal("linked", "current", "outside"), refusal("home", "home/srv", "outside"),
			refusal("hidden", "home/.ssh", "hidden"), refusal("work", "work", "hidden"), "list it under readable")
		harness.WantNo(h, said, "server given", "read /tmp:", refusal("work", "work", "outside"))
	})
}
