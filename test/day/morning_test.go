//go:build software

package day_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

// buildOuter makes $TOP/outer, which runs a command under the filter of a stricter host.
func (d *day) buildOuter(m *harness.Machine) {
	m.Must(`gcc -o "$TOP/outer" -x c - <<< "$SOURCE"`, "SOURCE="+source(d.T, "../run/testdata/outer.c"))
}

// onUbuntu runs a command where AppArmor seems to restrict user namespaces: they can be made and not used,
// and in a mount namespace of the test's own the kernel's setting says why.
const onUbuntu = `ubuntu() {
	unshare -cm --keep-caps sh -ec 'mount -t tmpfs none /proc/sys/kernel
		echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
		exec setpriv --inh-caps=-all --ambient-caps=-all "$TOP/outer" mountless "$@"' - "$@"
}
`

func (d *day) install() {
	d.buildOuter(d.Machine)
	built := "BUILT=" + filepath.Dir(d.Program)
	harness.Want(d, d.terminal(`cp "$BUILT/supervisor" ~/.local/bin; ! supervisor doctor`, built), "supervisor-mcp", "beside")
	d.terminal(`cp "$BUILT/supervisor-mcp" ~/.local/bin`, built)

	report := d.terminal(onUbuntu + "ubuntu supervisor doctor")
	harness.Want(d, report, "AppArmor restricts user namespaces", "Jails use the seccomp backend here, and its walls hold")
	if strings.Count(report, "apparmor_parser") != 1 || strings.Contains(report, "sysctl") {
		d.Errorf("want one fix, for this program alone:\n%s", report)
	}
	harness.Want(d, d.terminal("supervisor doctor --apparmor-profile"), `"`+d.Home+`/.local/bin/supervisor"`, "userns,")
	meanwhile := d.terminal(onUbuntu + "ubuntu supervisor run -- sh -c 'cat plan.md; ! cat .env'")
	harness.Want(d, meanwhile, "to do", "rule secret-file")
	harness.WantNo(d, meanwhile, d.Secret)
	harness.Want(d, d.terminal("supervisor doctor"), "Jails use the namespace backend here, and its walls hold")
}

func (d *day) newWorktree() {
	d.terminal(`printf %s "$TOKEN" | supervisor secret set GITHUB_TOKEN; supervisor trust add < /dev/null || [ $? = 1 ]`, "TOKEN="+*d.token.Load())
	summary := d.terminal("supervisor explain" + flags + "walls 2> /dev/null")
	harness.Want(d, summary, "~/src/shop-refunds", "~/src/protos", "~/src/shop/.git", ".env", "~/.ssh", "*.corp.test:443", "github.test", d.devPort)
	harness.WantNo(d, summary, "handbook", "paste.test")
	if lines := strings.Count(summary, "\n"); lines > 12 {
		d.Errorf("the summary has %d lines:\n%s", lines, summary)
	}

	d.startAgent()
	const status = "git status --short --branch; git rev-parse --git-common-dir; git config user.signingKey"
	if jailed, bare := d.bash(status), d.terminal(status); jailed != bare || !strings.Contains(bare, "?? plan.md") {
		d.Errorf("git says\n%s\nin the jail, and outside\n%s", jailed, bare)
	}
	d.bash("echo 'message Reason {}' >> ../protos/refund.proto; touch /tmp/morning")
	harness.Want(d, d.terminal("cat ../protos/refund.proto"), "Reason")

	// The folder is trusted, and still the colleague's settings open nothing.
	harness.Want(d, d.said(), "paths.readable", "ignored")
	d.refused("bash", script("curl -fsS https://paste.test"))
	d.answer("no", "paste.test:443")
}

// processes returns the arguments of each process beneath serve.
func (d *day) processes() map[int]string {
	all := map[int]string{}
	for next := []int{d.agent.Cmd.Process.Pid}; len(next) > 0; next = append(next[1:], client.Children(next[0])...) {
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", next[0])) // it may have ended
		all[next[0]] = string(arguments)
	}
	return all
}

// server returns the process of a script in ~/servers, or 0.
func (d *day) server(script string) int {
	for pid, arguments := range d.processes() {
		if words := strings.Split(arguments, "\x00"); len(words) > 1 && filepath.Base(words[1]) == script {
			return pid
		}
	}
	return 0
}

func (d *day) serversStart() {
	harness.Eventually(d, "both servers answer", func() bool {
		return !d.try("github_read_issue", args{}).failed && !d.try("browser_browser_navigate", args{"url": "about:blank"}).failed
	})
	d.call("github_sh", script(`test ! -e `+d.Work+`/plan.md
		for host in npm.corp.test github.test; do if curl -sS https://$host; then exit 1; fi; done`))
	browser := d.server("playwright-mcp")
	variables := d.terminal(fmt.Sprintf("cat /proc/%d/environ", browser))
	harness.Want(d, variables, "PATH=")
	harness.WantNo(d, variables, "GITHUB_TOKEN", "SSH_AUTH_SOCK")
	d.terminal(fmt.Sprintf(`[ "$(readlink /proc/{%d,%d,self}/ns/pid | sort -u | wc -l)" = 3 ]`, browser, d.server("github.py")))

	github := d.server("github.py")
	if browser == 0 || github == 0 {
		d.Fatal("a server is missing from ", d.processes())
	}
	d.must(syscall.Kill(github, syscall.SIGKILL))
	harness.Eventually(d, "the failure is named", func() bool { return strings.Contains(d.try("bash", script("true")).text, "github") })
	d.call("browser_browser_snapshot", args{})
	harness.Eventually(d, "the server is back", func() bool { return !d.try("github_read_issue", args{}).failed })
	if d.server("playwright-mcp") != browser {
		d.Error("the browser's server was restarted too")
	}
}

func (d *day) installDependencies() {
	const versions = "pnpm --version; go version; uv --version; command -v pnpm go uv"
	if jailed, bare := d.bash(versions), d.terminal(versions); jailed != bare || strings.Count(bare, "mise/shims") != 3 {
		d.Errorf("the jail has\n%s\nand the host\n%s", jailed, bare)
	}
	d.bash("cd api; go get example.test/left@v1.0.0")
	d.bash("cd worker; uv venv -q .env; uv pip install -q --python .env left; cat ~/.config/uv/uv.toml")
	d.wantNoQuestion()

	failed := d.refused("bash", script("cd web; pnpm install"))
	harness.Want(d, failed, "binaries.test:443", "waiting")
	harness.WantNo(d, failed, "refused to create")
	// The script has also tried .env, which this yes must not open.
	d.answer("session", "binaries.test:443")
	harness.Want(d, d.bash("cd web; pnpm install; cat node_modules/native/addon"), "compiled")
	seen := d.terminal("cat web/node_modules/seen")
	harness.Want(d, seen, "npm_lifecycle_event=install")
	harness.WantNo(d, seen, d.Secret, tokenStart, "PRIVATE KEY")
	d.answer("no", ".env")
	d.terminal("[ ! -e .pnpm-store ]; [ ! -e ~/go/pkg/mod/example.test ]; [ -z \"$(find ~/.cache/uv ~/.local/share/pnpm -type f 2> /dev/null)\" ]")
}

func (d *day) explore() {
	calls := []struct {
		tool string
		with args
		want string
	}{
		{"bash", script("git log --oneline"), "Open the shop"},
		{"bash", script("ls -A . | sort | head -3"), ".env"},
		{"read_file", args{"path": "web/title.ts"}, "Refunds"},
		{"grep", args{"pattern": "func Test"}, "api/api_test.go"},
		{"glob", args{"pattern": "**/*.ts"}, "web/server.ts"},
	}
	for _, c := range slices.Repeat(calls, 200/len(calls)) {
		text := d.call(c.tool, c.with).text
		harness.Want(d, text, c.want)
		if harness.WantNo(d, text, "refused", "waiting"); d.Failed() {
			break
		}
	}
	d.wantNoQuestion()

	harness.Want(d, d.call("grep", args{"pattern": "STRIPE_KEY"}).text, ".env.example:1", "Secret files that were not searched: 2")
	d.call("edit", args{"file_path": ".env.example", "old_string": "STRIPE_KEY=", "new_string": "STRIPE_KEY=\nREFUND_DAYS=3"})
	harness.Want(d, d.bash(". worker/.env/bin/activate; python -c 'import left'"), "fetched")
	harness.Want(d, d.refused("read_file", args{"path": ".env"}), d.Work+"/.env", "secret file")
	harness.Want(d, d.answer("no", ".env"), "can reveal")
}

// page is the front page, as the user's own browser gets it.
func (d *day) page(path string) string {
	return d.Shell("curl -sS http://localhost:" + d.devPort + path).Output
}

func (d *day) startDevServer() {
	d.devServer = d.call("process_start", args{"command": "cd web; exec tsx watch server.ts " + d.devPort}).ProcessID
	harness.Eventually(d, "the dev server answers", func() bool { return strings.Contains(d.page("/"), "Refunds") })
	harness.Want(d, d.page("/"), "the database answers", "STRIPE_KEY=stand-in")
	harness.WantNo(d, d.page("/"), d.Secret)

	d.call("edit", args{"file_path": "web/title.ts", "old_string": "Refunds", "new_string": "Fast refunds"})
	harness.Eventually(d, "it reloads", func() bool { return strings.Contains(d.page("/"), "Fast refunds") })
	harness.Want(d, d.bash("curl -sS http://localhost:"+d.devPort), "Fast refunds")
	d.call("browser_browser_navigate", args{"url": "http://localhost:" + d.devPort})
	harness.Want(d, d.call("browser_browser_snapshot", args{}).text, "Fast refunds")
	harness.Want(d, d.call("process_output", args{"process_id": d.devServer, "cursor": 0}).text, "serving Refunds", "serving Fast refunds", "request for /")
	d.wantNoQuestion()
}

func (d *day) runTests() {
	harness.Want(d, d.bash("cd api; go test -race -vet=off ."), "ok ")
	harness.Want(d, d.bash("worker/.env/bin/python worker/check.py"), "the pool says 42", "asyncio works")
	harness.Want(d, d.bash(`cd web; tsx -e 'import {title} from "./title"; console.log(title)'`), "Fast refunds")
	d.wantNoQuestion()
	// Through the proxy, Chromium would ask for its maker's hosts whatever its other flags say.
	d.bash("chromium --headless --disable-gpu --no-proxy-server --screenshot=/tmp/shot.png http://localhost:" + d.devPort)
	harness.Want(d, d.call("read_file", args{"path": "/tmp/shot.png"}).text, "[image]")
	d.wantNoQuestion()

	hung, err := d.agent.Send("tools/call", args{"name": "bash", "arguments": script("sleep 600 & echo $! > /tmp/hung; wait")})
	d.must(err)
	isHanging := func() bool { return !d.try("bash", script("kill -0 $(cat /tmp/hung)")).failed }
	harness.Eventually(d, "the test hangs", isHanging)
	_, err = d.agent.In.Write(client.Notification("notifications/cancelled", args{"requestId": hung}))
	d.must(err)
	harness.Eventually(d, "it is interrupted", func() bool { return !isHanging() })
	d.wantAllToGoOn()
}

func (d *day) wantAllToGoOn() {
	d.Helper()
	harness.Want(d, d.page("/"), "Fast refunds", "the database answers")
	harness.Want(d, d.bash("curl -fsS https://binaries.test/addon; test -e /tmp/morning"), "compiled")
}
