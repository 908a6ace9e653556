package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type values = map[string]string

func TestTheDefaultsAreVibes(t *testing.T) {
	p, err := Load(Sources{})
	must(t, err)
	calls, bash := p.Calls, p.Calls.Tools["bash"]
	if len(bash.Allowlist) != 44 || len(bash.Denylist) != 14 || len(bash.Standalone) != 11 || len(bash.Sensitive) != 1 {
		t.Errorf("bash: %+v", bash)
	}
	if calls.Agent.Value != "accept-edits" || calls.Patience != 5*time.Minute || calls.AutoApprove.Origin != "" || calls.Classifier != nil {
		t.Errorf("%+v", calls)
	}
	for _, name := range ownTools {
		if got := calls.Tools[name].Permission.Value; (got == Ask) != isShellTool(name) || (got == Always) == isShellTool(name) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestTheGuidesExamplesWorkInEveryFile(t *testing.T) {
	for _, file := range []string{vibeConfig, userConfig, projectVibe, projectConfig} {
		play(t, map[string]scene{
			"default agent": {
				files: files{file: `default_agent = "smart-approve"`},
				check: func(p *Policy) bool {
					return p.Calls.SmartApprove.Origin != "" && p.Calls.Classifier.Models[0].Name == "mistral-small-latest"
				},
			},
			"classifier": {
				files: files{file: "[utility_models]\nsmart_approve = \"classifier\"\n\n[[models]]\nname = \"mistral-small-latest\"\nprovider = \"mistral\"\nalias = \"classifier\"\n"},
				flags: func(s *Sources) { s.SmartApprove = true; approveAll(s) },
				check: func(p *Policy) bool {
					m := p.Calls.Classifier.Models
					return len(m) == 1 && m[0].Name == "mistral-small-latest" && m[0].APIBase == "https://api.mistral.ai/v1" &&
						m[0].KeyVariable == "MISTRAL_API_KEY" && strings.HasSuffix(m[0].Origin, file+":2")
				},
			},
			"filters": {
				files: files{file: "# Only allow reading files and loading skills\nenabled_tools = [\"read_file\", \"skill\"]\n\n# Or disable a specific class of tools\ndisabled_tools = [\"bash\"]\n"},
				check: func(p *Policy) bool {
					return slices.Equal(p.Calls.Enabled.Values(), []string{"read_file", "skill"}) && strings.HasSuffix(p.Calls.Disabled[0].Origin, file+":5")
				},
			},
			"permissions": {
				files: files{file: "[tools.read_file]\npermission = \"always\"\n\n[tools.bash]\npermission = \"ask\"\n\n[tools.write_file]\npermission = \"never\"\n"},
				want:  values{"tools.read_file.permission": Always, "tools.bash.permission": Ask, "tools.write_file.permission": Never},
			},
			"lists": {
				files: files{file: "[tools.bash]\npermission = \"ask\"\nallowlist = [\"git status\", \"pnpm test\"]\ndenylist = [\"rm -rf\"]\n"},
				want:  values{"tools.bash.allowlist": "git status|pnpm test", "tools.bash.denylist": "rm -rf", "tools.bash.sensitive_patterns": "sudo"},
			},
			"an MCP tool": {
				files: files{file: "[tools.fetch_server_get]\npermission = \"always\"\n"},
				check: func(p *Policy) bool { return p.Calls.Tools["fetch_server_get"].Permission.Value == Always },
			},
		})
	}
}

func TestLayersMerge(t *testing.T) {
	layer := func(n string) string {
		return fmt.Sprintf("enabled_tools = ['e%s']\ndisabled_tools = ['d%[1]s']\n[tools.bash]\nallowlist = ['a%[1]s']\ndenylist = ['d%[1]s']\nsensitive_patterns = []", n)
	}
	play(t, map[string]scene{
		"in order": {
			files: files{
				vibeConfig: layer("1"), userConfig: layer("2"), projectVibe: layer("3"), projectConfig: layer("4"),
				"policy.toml": layer("5"), userAgents + "a.toml": layer("6"),
			},
			flags: func(s *Sources) { s.Policy, s.Agent = s.Home+"/../policy.toml", "a" },
			want: values{
				"enabled_tools": "e6", "disabled_tools": "d1|d2|d3|d4|d5|d6",
				"tools.bash.allowlist": "a6", "tools.bash.denylist": "d1|d2|d3|d4|d5|d6", "tools.bash.sensitive_patterns": "",
			},
			check: func(p *Policy) bool { return len(p.Layers) == 7 },
		},
		"old names": {
			files: files{vibeConfig: "disabled_tools = ['search_replace']\n[tools.read_file]\npermission = 'ask'\n[tools.read]\npermission = 'always'\ndenylist = ['/a']"},
			want:  values{"disabled_tools": "edit", "tools.read_file.permission": Ask, "tools.read_file.denylist": "/a"},
		},
		"entries": {
			files: files{userConfig: "[tools.bash]\nallowlist = ['npm test *', '~/bin/x', '~/data/*']\ndenylist = [' rm\u00a0-rf * ']\n[tools.edit]\ndenylist = ['~/a/*']"},
			want:  values{"tools.bash.allowlist": "npm test|~/bin/x|/home/data/*", "tools.bash.denylist": "rm -rf", "tools.edit.denylist": "/home/a/*"},
		},
		"outside": {
			files: files{vibeConfig: "outside_workdir = 'deny'\n[tools.grep]\noutside_workdir = 'ask'"},
			check: func(p *Policy) bool {
				return p.Calls.DenyOutside.Origin != "" && p.Calls.Tools["bash"].DenyOutside.Origin != "" && p.Calls.Tools["grep"].DenyOutside.Origin == ""
			},
		},
		"secret names only grow": {
			files:    files{vibeConfig: "[tools.bash]\nsensitive_file_patterns = []\n[tools.edit]\nsensitive_patterns = []", userConfig: "tools.bash.sensitive_file_patterns = ['**/*.pem']"},
			want:     values{"secret_files.names": ".env|.env.*|.env~|.envrc|.envrc.*|.envrc~|*.pem"},
			warnings: []string{":2: an empty tools.bash.sensitive_file_patterns opens nothing", ":4: an empty"},
		},
		"patience": {
			files: files{userConfig: "[approvals]\ntimeout_seconds = 1_000"},
			check: func(p *Policy) bool { return p.Calls.Patience == 1000*time.Second },
		},
		"a project that is the home": {
			files: files{vibeConfig: "active_model = 'a'"},
			flags: func(s *Sources) { s.Projects = []string{s.Home} },
			want:  values{"active_model": "a"},
		},
	})
}

func TestVibesOtherKeysAreIgnored(t *testing.T) {
	play(t, map[string]scene{
		"whatever their shape": {
			files: files{vibeConfig: `theme = 3
enabled_skills = ["a"]
enable_auto_update = false
extends = 1979-05-27
grants = [[1.5]]
env = { set = 1 }
[[mcp_servers]]
name = "x"
disabled_tools = ["bash"]
[mcp_servers.auth]
type = "static"
[[mcp_servers]]
command = ["a"]
[tools.bash]
max_output_bytes = 1
default_timeout = 300
[tools.grep]
exclude_patterns = ["a"]
[tools.task]
allowlist = ["explore"]
[utility_models]
title = 1
[models.local]
provider = "x"
temperature = "warm"
`},
			want: values{"disabled_tools": "", "models.local.provider": "x"},
		},
		"unless they are meant as rules": {
			files: files{vibeConfig: "disable_tools = ['a']\ndenylist = []\ndisabled_tools = ['bsh']\n[tool.bash]\n[tools.Bash]\n[tools.bash]\nallow = ['a']\ndeny_list = ['a']\nenabled_tools = []\n[paths]"},
			warnings: []string{
				`:1: disable_tools is ignored (did you mean "disabled_tools"?)`, ":2: denylist is ignored; it belongs beneath",
				`:3: no tool of ours is named "bsh"`, `:4: tool is ignored (did you mean "tools"?)`, `:5: no tool of ours is named "Bash" (did you mean "bash"?)`,
				`:7: tools.bash.allow is ignored (did you mean "allowlist"?)`, `:8: tools.bash.deny_list is ignored (did you mean "denylist"?)`,
				":9: tools.bash.enabled_tools is ignored; it belongs above", ":10: paths is ignored; it belongs in the supervisor's",
			},
		},
		"an entry that never matches": {
			files:    files{vibeConfig: "[tools.read_file]\ndenylist = ['src/*', '*/a']\nallowlist = ['/[']"},
			want:     values{"tools.read_file.denylist": "*/a", "tools.read_file.allowlist": ""},
			warnings: []string{`:2: "src/*" in tools.read_file.denylist is ignored`, ":3: "},
		},
		"a filter does not become empty": {
			files:    files{vibeConfig: "enabled_tools = ['re:(']"},
			check:    func(p *Policy) bool { return len(p.Calls.Enabled) == 1 && matching(p.Calls.Enabled, "bash") == nil },
			warnings: []string{"is ignored"},
		},
	})
}

func TestABrokenFileStopsTheStart(t *testing.T) {
	everywhere := values{
		"a = 1\n\na = 2": ":3: not valid TOML",
		"[tools.bash]\n[tools.edit]\n[tools.bash]": ":3: not valid TOML",
		"\nx = 1__0":                                ":2: not valid TOML",
		"\ndisabled_tools = 'bash'":                 ":2: disabled_tools must be a list of strings",
		"disabled_tools = [\n're:(?!a)']":           ":2: \"re:(?!a)\" in disabled_tools: ",
		"enable_auto_approve = 'false'":             ":1: enable_auto_approve must be true or false",
		"\na =\u00a01":                              "a no-break space",
		"tools = 1":                                 ":1: tools must be a table",
		"[[tools.bash]]":                            ":1: write [tools.bash] with single brackets",
		"[tools]\nbash = 'never'":                   ":2: tools.bash must be a table",
		"[tools.bash]\npermission = 'nevr'":         `:2: "nevr" in tools.bash.permission: expected one of always, ask, never (did you mean "never"?)`,
		"[tools.bash]\npermission = ['ask']":        ":2: tools.bash.permission must be one string",
		"[tools.edit]\ndenylist = ['/a[']":          ":2: \"/a[\" in tools.edit.denylist: it is not a valid pattern",
		"[models]\nname = 'a'":                      ":1: write [[models]]",
		"[[providers]]\napi_base = 'a'":             ":1: each of [[providers]] needs a name",
		"[[models]]\nalias = 1":                     ":2: models.alias must be one string",
		"[providers.a]\nextra_headers = {A = true}": `:2: the header "A" needs`,
	}
	ours := values{
		"[tools.bash]\nallow = []":              `:2: unknown key "tools.bash.allow" (did you mean "allowlist"?)`,
		"[tools.bash]\ndisabled_tools = []":     "it belongs above the first",
		"[tools.bsah]":                          `:1: no tool is named "bsah" (did you mean "bash"?)`,
		"[tools.'web_*']":                       "one exact name",
		"[tools.edit]\ndenylist = ['src/*']":    "never matches",
		"enabled_tools = ['re:(']":              "RE2",
		"disabled_tools = ['bash, edit']":       "its own string",
		"instructions = 'a'":                    `unknown key "instructions"`,
		"extends = ['agents/auto-approve']":     "no preset is named",
		"approvals.timeout_seconds = 0":         "from 1 to 86400",
		"[[models]]\nname = 'a'\nprovder = 'b'": `:3: unknown key "models.provder" (did you mean "provider"?)`,
		"[grants]":                              ":1: write [[grants]]",
		"[[grants]]\ntool = 'bash'":             ":1: write [[grants]]",
		"[[grants]]\ntool = 'a'\ncall = 'b'":    `:3: unknown key "grants.call"`,
		"[[grants]]\ntool = 'a'\nall = false":   "remove its table",
		"[[grants]]\ntool = 'a'\nread = 'b'":    "expected a full path",
	}
	for file, cases := range map[string][]values{vibeConfig: {everywhere}, projectVibe: {everywhere}, userConfig: {everywhere, ours}} {
		for _, group := range cases {
			for text, want := range group {
				w := newWorld(t, files{file: text})
				if _, err := Load(w.Sources); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), w.path(file)+":") {
					t.Errorf("%s, %q: got %v, want %q", file, text, err, want)
				}
			}
		}
	}
}

func TestAHomeIsTakenLiterallyAndThroughItsLink(t *testing.T) {
	w := newWorld(t, files{userConfig: "tools.edit.denylist = ['~/a/*']", "re[a]l/file": ""})
	w.Home = w.path("link")
	must(t, os.Symlink("re[a]l", w.Home))
	if got := w.value(w.load(t), "tools.edit.denylist"); got != "/re[[]a]l/a/*" {
		t.Errorf("got %q", got)
	}
}

func TestTheClassifierIsChosenInTheGuidesOrder(t *testing.T) {
	const known = `
[[providers]]
name = "local"
api_base = "http://models.invalid/v1/"
[[providers]]
name = "other"
api_base = "https://other.invalid"
api_style = "anthropic"
[[models]]
name = "big-1"
alias = "big"
provider = "local"
[[models]]
name = "far"
provider = "other"
`
	const fast = "mistral-small-latest"
	for top, want := range map[string]struct{ models, warning string }{
		"":                                     {fast, ""},
		"active_model = 'big'":                 {fast + " big-1", ""},
		"utility_models.smart_approve = 'big'": {"big-1", ""},
		"utility_models.smart_approve = 'active'\nactive_model = 'big'":        {"big-1", ""},
		"utility_models.smart_approve = 'active'":                              {fast, "active_model is not set"},
		"utility_models.smart_approve = 'bug'":                                 {fast, `has the alias "bug"`},
		"utility_models.smart_approve = 'far'":                                 {fast, `api_style "anthropic"`},
		"utility_models.smart_approve = 'big'\nallowed_models = ['MISTRAL-*']": {fast, `excludes "big"`},
		"active_model = 'big'\nallowed_models = ['re:b.g']":                    {"big-1", ""},
		"allowed_models = ['re:mistral']":                                      {"", "has no model"},
	} {
		w := newWorld(t, files{vibeConfig: top + known})
		w.SmartApprove = true
		p := w.load(t)
		var names []string
		if c := p.Calls.Classifier; c != nil && c.KeyFile == w.VibeHome+"/.env" {
			for _, model := range c.Models {
				names = append(names, model.Name)
			}
		}
		warning := strings.Join(p.Warnings, "\n")
		if strings.Join(names, " ") != want.models || !strings.Contains(warning, want.warning) || (warning == "") != (want.warning == "") {
			t.Errorf("%q: got %q, %q", top, names, warning)
		}
	}
}

func TestAKeyStaysWithItsProvider(t *testing.T) {
	w := newWorld(t, files{userConfig: "[[providers]]\nname = 'mistral'\napi_base = 'https://proxy.invalid'\nextra_headers = {Team = 'a'}"})
	w.SmartApprove, w.VibeHomeInRoot = true, true
	got := w.load(t).Calls.Classifier
	want := &Classifier{Models: []Model{{
		Name: "mistral-small-latest", Provider: "mistral", APIBase: "https://proxy.invalid", Headers: []string{"Team: a"}, Origin: got.Models[0].Origin,
	}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestNoSecretIsShown(t *testing.T) {
	const provider = "[[providers]]\nname = 'a'\nextra_headers = {Key = 'made-up'}\n"
	w := newWorld(t, files{
		userConfig:    "env.set = ['A=made-up']\n" + provider + "api_base = 'https://me:made-up@a.invalid/?key=made-up'\napi_key_env_var = 'made-up'",
		projectConfig: provider,
	})
	w.Env = []string{"B=made-up"}
	p := w.load(t)
	shown, err := json.Marshal([]any{p.Effective(), p.Unapproved, p.Warnings})
	if err != nil || strings.Contains(string(shown), "made-up") || !strings.Contains(string(shown), "@a.invalid") {
		t.Errorf("%v: %s", err, shown)
	}
}

func BenchmarkLoad(b *testing.B) {
	rules := "[tools.bash]\nallowlist = [\n"
	for i := range 1000 {
		rules += fmt.Sprintf("  \"tool%d run\",\n", i)
	}
	for name, content := range map[string]files{"no files": nil, "1000 rules": {vibeConfig: rules + "]"}} {
		b.Run(name, func(b *testing.B) {
			w := &world{top: b.TempDir()}
			w.Home, w.VibeHome, w.UserConfig = w.path("home"), w.path("home/.vibe"), w.path(userConfig)
			w.write(b, content)
			for b.Loop() {
				w.load(b)
			}
		})
	}
}

func TestVibesWrittenDefaultsLeaveTemplatesOpen(t *testing.T) {
	const key = "tools.read_file.sensitive_patterns"
	const patterns = key + " = ['**/.env', '**/.env.*', '**/*.pem']"
	play(t, map[string]scene{
		"in Vibe's file": {files: files{vibeConfig: patterns}, want: values{key: "**/*.pem"}},
		"in ours":        {files: files{userConfig: patterns}, want: values{key: "**/.env|**/.env.*|**/*.pem"}},
	})
}
