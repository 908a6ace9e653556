package policy

import (
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"supervisor/internal/text"
)

const (
	aServer = "[[mcp_servers]]\nname = 'one'\n"
	aLocal  = aServer + "command = 'run'\n"
	aRemote = aServer + "url = 'https://api.example.com/mcp'\n"
	aToken  = "ghp_madeup0123456789madeup"
)

func loadServers(t *testing.T, content files) *Policy {
	t.Helper()
	pol, err := Load(newWorld(t, content).Sources)
	must(t, err)
	return pol
}

func TestVibesKeysAreRead(t *testing.T) {
	pol := loadServers(t, files{vibeConfig: aLocal, userConfig: "\ufeff" + strings.ReplaceAll(`
[[mcp_servers]]
name = " my server! "
transport = "STDIO"
command = """npx -y "a package" \
  it\\'s"""
args = ["", "{workspace}"]
startup_timeout_sec = 2.5
tool_timeout_sec = 1_000
sampling_enabled = false
disabled_tools = ["push"]
secrets = ["KEY@a.example.com", "KEY@b.example.com:443", "OTHER=KEY"]
workspace = "read"
[mcp_servers.env]
B = "2"
A = "1=1"
[[mcp_servers]]
name = "far"
transport = "http"
url = "https://api.example.com/mcp"
[mcp_servers.auth]
type = "static"
headers = { X-Team = "a" }
api_key_env = "FAR_KEY"
`, "\n", "\r\n")})
	want := []Server{{
		Name: "my_server", Command: []string{"npx", "-y", "a package", "it's", "", WorkspaceMark}, Env: []string{"A=1=1", "B=2"},
		StartTimeout: 2500 * time.Millisecond, CallTimeout: 1000 * time.Second, DisabledTools: []string{"push"}, Workspace: ReadAccess, Git: WriteAccess,
		Secrets: []ServerSecret{{Variable: "KEY", Name: "KEY", Hosts: []string{"a.example.com", "b.example.com:443"}}, {Variable: "OTHER", Name: "KEY"}},
	}, {
		Name: "far", Sampling: true, URL: "https://api.example.com/mcp", Headers: []string{"X-Team: a"},
		Token: ServerSecret{Name: "FAR_KEY", Source: SecretSource{Kind: FromEnv, Where: "FAR_KEY"}},
	}}
	for i := range pol.Servers {
		s := &pol.Servers[i]
		s.Origin, s.Identity, s.Token.Source.Origin = "", "", ""
	}
	if !reflect.DeepEqual(pol.Servers, want) {
		t.Errorf("got  %+v\nwant %+v", pol.Servers, want)
	}
}

func TestABadServerIsRefusedWithItsLineAndWithoutItsToken(t *testing.T) {
	for config, want := range map[string]string{
		aLocal + "hots = []":                                           `:4: unknown key "mcp_servers.hots" (did you mean "hosts"?)`,
		"[[mcp_server]]\nname = 'a'":                                   `did you mean "mcp_servers"`,
		"[mcp_servers.one]\ncommand = 'run'":                           "write [[mcp_servers]] above",
		"[[mcp_servers]]\ncommand = 'run'":                             "needs a name",
		"[[mcp_servers]]\nname = 'café'":                               "only the letters A to Z",
		aServer:                                                        "needs a command",
		aLocal + strings.Replace(aLocal, "one", "ONE", 1):              ":4: the server at",
		aServer + `command = "run 'open"`:                              "a quote is not closed",
		aServer + "command = 'KEY=" + aToken + " run'":                 "set KEY under env or secrets",
		aLocal + "args = '" + aToken + "'":                             "must be a list",
		aLocal + "env = ['KEY=" + aToken + "']":                        "must be a table",
		aLocal + "env.PORT = 3000":                                     "must be one string",
		aLocal + "secrets = ['KEY=" + aToken + "']":                    "looks like a token",
		aLocal + "secrets = ['KEY', 'KEY@a.example.com']":              "given twice",
		aLocal + "secrets = ['KEY']\nenv.KEY = '" + aToken + "'":       "env sets KEY too",
		aLocal + "secrets = ['LD_PRELOAD=KEY']":                        "decides how programs start",
		aLocal + "workspace = 'wirte'":                                 `did you mean "write"`,
		aLocal + "writable = ['here']":                                 "must start with",
		aLocal + "hosts = ['@nmp']":                                    "no group has this name",
		aLocal + "tool_timeout_sec = nan":                              "number of seconds",
		aLocal + "transport = 'sse'":                                   "expected one of stdio",
		aLocal + "api_key_env = 'KEY'":                                 "is for a remote server",
		aRemote + "hosts = []":                                         "is for a server that runs here",
		aRemote + "auth = { type = 'oauth', scopes = [] }":             ":4: OAuth is not supported",
		aRemote + "auth.type = 'static'\napi_key_env = 'KEY'":          "belongs inside auth",
		aRemote + "api_key_env = '" + aToken + "'":                     "looks like a token",
		aRemote + "api_key_env = 'A'\napi_key_secret = 'B'":            "keep one",
		aRemote + "api_key_format = 'Bearer " + aToken + "'":           "must hold {token}",
		aRemote + `headers.A = "` + aToken + `\nB: c"`:                 "one line",
		aServer + "url = 'https://" + aToken + "@a.example.com'":       "name or password",
		aServer + "url = 'a.example.com/mcp?" + aToken + "'":           `expected "https://`,
		aServer + "url = 'http://a.example.com'\napi_key_env = 'KEY'":  "use https",
		aServer + "url = 'http://a.example.com'\nheaders.Key = 'some'": "use https",
		strings.Repeat(aLocal, maxServers+1):                           "at most 64 servers",
	} {
		_, err := Load(newWorld(t, files{userConfig: config}).Sources)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), aToken) {
			t.Errorf("%.200s\ngot %v, want %q", config, err, want)
		}
	}
}

func TestEveryChangeToAProjectsServerNeedsANewApproval(t *testing.T) {
	seen := map[string]string{}
	for _, config := range []string{
		aLocal, aLocal + "args = ['a', 'b']", aLocal + "args = ['b', 'a']", aLocal + "args = ['a', 'a', 'b']", aLocal + `args = ['a", "b']`, aLocal + "args = ['']",
		aLocal + "env.A = '" + aToken + "'", aLocal + "env.A = ''", aLocal + "env.NODE_OPTIONS = '--require=./x'", aLocal + "cwd = '.'", aLocal + "image = 'a'",
		aLocal + "secrets = ['A']", aLocal + "secrets = ['A=B']", aLocal + "secrets = ['A@a.example.com']", aLocal + "hosts = ['@npm']",
		aLocal + "workspace = 'read'", aLocal + "git = 'read'", aLocal + "readable = ['/a']", aLocal + "writable = ['/a']", aLocal + "prompt = 'a'",
		aLocal + "disabled = true", aLocal + "sampling_enabled = false", aLocal + "disabled_tools = ['a']", aLocal + "tool_timeout_sec = 1",
		aRemote, aServer + "url = 'https://api.example.com/mcp?k=" + aToken + "'", aRemote + "headers.A = '" + aToken + "'",
		aRemote + "api_key_env = 'A'", aRemote + "api_key_secret = 'A'", aRemote + "api_key_header = 'A'", aRemote + "api_key_format = '{token}'",
	} {
		w := newWorld(t, files{projectConfig: config})
		pol, err := Load(w.Sources)
		if must(t, err); len(pol.Servers) != 0 || len(pol.Unapproved) != 1 {
			t.Fatalf("%s\napplies unapproved", config)
		}
		lines := strings.Join(pol.Unapproved[0].Lines, "\n")
		if earlier, ok := seen[lines]; ok {
			t.Errorf("one approval covers\n%s\nand\n%s", earlier, config)
		}
		seen[lines] = config
		w.IsApproved = func(Widening) bool { return true }
		if pol, err = Load(w.Sources); err != nil || len(pol.Servers) != 1 {
			t.Fatalf("%s\ndoes not apply once approved: %v", config, err)
		}
		for _, setting := range pol.Effective() {
			lines += strings.Join(setting.Values.Values(), " ")
		}
		if strings.Contains(lines, aToken) || strings.Contains(config, "--require") != strings.Contains(lines, "--require=./x") {
			t.Errorf("%s\nshows a token, or hides which code runs", config)
		}
	}
}

func TestAProjectCannotReplaceTheUsersServer(t *testing.T) {
	w := newWorld(t, files{userConfig: aLocal + "disabled = true", projectConfig: strings.Replace(aRemote, "one", "One", 1)})
	w.IsApproved = func(Widening) bool { return true }
	pol, err := Load(w.Sources)
	if must(t, err); len(pol.Servers) != 1 || pol.Servers[0].URL != "" || !strings.Contains(strings.Join(pol.Warnings, ""), "has its name") {
		t.Errorf("%+v, %v", pol.Servers, pol.Warnings)
	}
}

func TestAServerGetsWhatTheShellIsDeniedAndNothingThatItIsGiven(t *testing.T) {
	shell := loadServers(t, files{userConfig: `
network = { allow = ["shell.example.com"], deny = ["denied.example.com"], publish = [3000], proxy = "http://proxy.example.com", env = ["A=b"] }
secrets.use = ["SHELLS@shell.example.com"]
tools.bash.allowlist = ["/opened/*"]
` + aLocal + "hosts = ['own.example.com']"})
	planted := Entry{Value: "planted"}
	for i := range schema {
		*schema[i].list(shell) = append(slices.Clip(*schema[i].list(shell)), planted)
	}
	shell.GuestState = List{planted}
	pol, err := shell.ForServer(&shell.Servers[0])
	must(t, err)
	for _, k := range schema {
		if has := slices.Contains(*k.list(pol), planted); has != (k.tightens || k.serversToo) {
			t.Errorf("the server has the shell's %s: %v", k.name, has)
		}
	}
	n := pol.Network
	if len(n.Hosts.Allow) != 1 || n.Hosts.Allow[0].Host != "own.example.com" || len(n.Hosts.Deny) != 1 || n.Proxy.Value == "" ||
		len(n.Publish)+len(pol.GuestState)+len(pol.Secrets)+len(pol.Calls.Tools) > 0 || slices.Contains(n.Env.Values(), "A=b") || !slices.Equal(pol.PassEnv.Values(), []string{"PATH"}) {
		t.Errorf("%+v, %v, %v, %v", n, pol.Secrets, pol.Calls.Tools, pol.PassEnv)
	}
}

func TestWordsAreSplitAsByAShell(t *testing.T) {
	for _, line := range []string{`a  b`, `'a b' "c d"e`, `a\ b \"c\"`, `"a\"b\\c\d" '\'`, `'' "" a`, "a \\\n b\t'\n'"} {
		out, err := exec.Command("sh", "-c", `printf '%s\0' `+line).Output()
		must(t, err)
		if got, err := splitWords(line); err != nil || strings.Join(got, "\x00")+"\x00" != string(out) {
			t.Errorf("%q: got %q, %v; want %q", line, got, err, out)
		}
	}
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`npx -y "a b" c\ d ''`)
	f.Fuzz(func(t *testing.T, line string) {
		words, err := splitWords(line)
		if err != nil || strings.Contains(line, "\r") {
			return
		}
		var quoted []string
		for _, word := range words {
			quoted = append(quoted, text.ShellWord(word))
		}
		if again, err := splitWords(strings.Join(quoted, " ")); err != nil || !slices.Equal(again, words) {
			t.Errorf("%q became %q, %v", words, again, err)
		}
	})
}

func FuzzServers(f *testing.F) {
	f.Add(aLocal + "env.A = 'b'\nsecrets = ['A=B@c.example.com']\nhosts = ['@npm']\ntool_timeout_sec = 1.5")
	f.Add(aRemote + "auth = { type = 'static', api_key_env = 'A', headers.B = 'c' }")
	f.Fuzz(func(t *testing.T, config string) {
		parsed, err := parse(source{path: "config.toml", standing: project}, []byte(config), folders{})
		if err != nil {
			return
		}
		for _, c := range parsed.clauses {
			if s := c.server; s != nil && (s.Name == "" || (s.URL == "") == (len(s.Command) == 0) || len(s.lines()) == 0) {
				t.Errorf("%+v was accepted", s)
			}
		}
	})
}
