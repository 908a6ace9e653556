package setup

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/configfile"
	"supervisor/internal/jail/plan"
	"supervisor/internal/permit"
	"supervisor/internal/policy"
)

const (
	program = `/opt/my "tools"/supervisor`
	token   = "made-up-token"
)

// theirs are settings as people have them, with values in the way of ours.
var theirs = map[string]map[string]string{
	"claude": {
		".claude.json":          "{\n  \"mcpServers\": {\n    \"supervisor\": {\"command\": \"" + token + "\", \"args\": [\"serve\", \"--env\", \"A=" + token + "\"]}\n  },\n  \"key\": \"" + token + "\"\n}",
		".claude/settings.json": "{\n\t\"permissions\": {\n\t\t\"deny\": [\"Read\", \"Bash(rm *)\"],\n\t\t\"allow\": null\n\t}\n}\n",
	},
	"codex":  {".codex/config.toml": "#:schema x\n\nweb_search = '" + token + "' # mine\n\n[features]\nshell_tool = true\n\n[mcp_servers.other]\nenv = {A = \"" + token + "\"}\n"},
	"gemini": {".gemini/settings.json": "// mine\n{\n    \"mcpServers\": {}, /* none */\n    \"key\": \"" + token + "\", // last\n}\n"},
	"opencode": {
		".config/opencode/opencode.jsonc": "{\n  // mine\n  \"permission\": \"allow\",\n  \"mcp\": {\"supervisor\": {\"command\": [\"supervisor\", \"serve\", \"" + token + "\"]}}\n}\n",
	},
	"vibe": {".vibe/config.toml": "mcp_servers = []\ndisabled_tools = [\n    \"todo\", # mine\n]\n\n[tools.bash]\npermission = \"ask\"\n"},
}

type home struct {
	*testing.T
	path string
	env  []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHome has a stand-in for "codex debug models" on PATH.
func newHome(t *testing.T, files map[string]string) *home {
	bin, h := t.TempDir(), &home{T: t, path: t.TempDir()}
	script := "#!/bin/sh\n: > \"$CODEX_HOME/litter\"\necho '{\"models\": [{\"apply_patch_tool_type\": \"freeform\"}, {\"apply_patch_tool_type\": \"x\"}]}'"
	must(t, os.WriteFile(bin+"/codex", []byte(script), 0o700))
	h.env = []string{"HOME=" + h.path, "PATH=" + bin, "XDG_STATE_HOME=" + t.TempDir()}
	for name, content := range files {
		h.write(name, content)
	}
	return h
}

func (h *home) write(name, content string) {
	must(h.T, os.MkdirAll(filepath.Dir(h.path+"/"+name), 0o755))
	must(h.T, os.WriteFile(h.path+"/"+name, []byte(content), 0o640))
}

// state has every name in home, with its mode and content.
func (h *home) state() map[string]string {
	state := map[string]string{}
	must(h.T, filepath.WalkDir(h.path, func(path string, entry fs.DirEntry, err error) error {
		info, _ := entry.Info()
		data, _ := os.ReadFile(path)
		state[strings.TrimPrefix(path, h.path+"/")] = info.Mode().String() + " " + string(data)
		return err
	}))
	return state
}

func (h *home) read(name string) string {
	data, err := os.ReadFile(h.path + "/" + name)
	must(h.T, err)
	return string(data)
}

func (h *home) host() *plan.Host { return &plan.Host{Env: h.env} }

func (h *home) recipe(agent string) *Recipe {
	r, err := Find(agent)
	must(h.T, err)
	return r
}

func (h *home) apply(c *Change, err error) string {
	h.Helper()
	must(h.T, err)
	must(h.T, c.Apply())
	shown := strings.Join(c.Lines(), "\n")
	if strings.Contains(shown, token) {
		h.Errorf("a token is shown:\n%s", shown)
	}
	return shown
}

func (h *home) install(agent string, flags ...string) string {
	h.Helper()
	return h.apply(h.recipe(agent).Install(h.host(), program, flags))
}

func (h *home) undo(agent string) string {
	h.Helper()
	return h.apply(h.recipe(agent).Undo(h.host()))
}

func (h *home) check(folder string) ([]string, []Conflict) {
	return Check(h.host(), program, folder, func([]string) error { return nil })
}

func (h *home) value(name string, path ...string) string {
	doc, err := configfile.Parse(configfile.FormatOf(name), []byte(h.read(name)))
	if must(h.T, err); doc.Root.Find(path...) == nil {
		return ""
	}
	return configfile.JSON.Encode(doc.Root.Find(path...))
}

func (h *home) expect(got, want string) {
	h.Helper()
	if got != want {
		h.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func (h *home) expectState(want map[string]string) {
	h.Helper()
	if got := h.state(); !maps.Equal(got, want) {
		h.Errorf("home has:\n%q\nwant:\n%q", got, want)
	}
}

func TestSetupIsIdempotentAndUndoRestoresEveryByte(t *testing.T) {
	for _, agent := range Agents() {
		windows := maps.Clone(theirs[agent])
		for name, content := range windows {
			windows[name] = "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")
		}
		for kind, files := range map[string]map[string]string{"fresh": nil, "used": theirs[agent], "windows": windows} {
			t.Run(agent+"/"+kind, func(t *testing.T) {
				h := newHome(t, files)
				before := h.state()
				change, err := h.recipe(agent).Install(h.host(), program, nil)
				h.expectState(before)
				if shown := h.apply(change, err); !strings.Contains(shown, `\"tools\"/supervisor`) {
					t.Errorf("the program is not registered:\n%s", shown)
				}
				for name := range windows {
					if kind == "windows" && strings.Count(h.read(name), "\n") != strings.Count(h.read(name), "\r\n") {
						t.Errorf("mixed line endings: %q", h.read(name))
					}
				}
				after := h.state()
				h.expect(h.install(agent), "")
				h.expectState(after)
				h.install(agent, "--agent", "ask")
				if agents, conflicts := h.check(h.path); !slices.Equal(agents, []string{agent}) || conflicts != nil {
					t.Errorf("got %v, %v", agents, conflicts)
				}
				h.undo(agent)
				h.expectState(before)
				if agents, _ := h.check(h.path); agents != nil {
					t.Errorf("still set up: %v", agents)
				}
			})
		}
	}
}

func TestWhatIsWritten(t *testing.T) {
	h := newHome(t, theirs["claude"])
	h.install("claude")
	h.expect(h.value(".claude.json", "mcpServers", "supervisor", "args"), `["serve", "--env", "A=`+token+`"]`)
	h.expect(h.value(".claude/settings.json", "permissions", "allow"), `["mcp__supervisor"]`)
	h.expect(h.value(".claude/settings.json", "permissions", "deny")[:32], `["Read", "Bash(rm *)", "Bash", "`)
	h.install("codex")
	h.expect(h.value(".codex/config.toml", "mcp_servers", "supervisor", "args"), `["serve", "--auto-approve"]`)
	h.expect(h.value(".codex/config.toml", "model_catalog_json"), `"`+h.path+`/.codex/supervisor-models.json"`)
	h.expect(h.value(".codex/supervisor-models.json", "models"), `[{"apply_patch_tool_type": null}, {"apply_patch_tool_type": null}]`)
	h.expect(h.state()[".codex/config.toml"][:10], "-rw-------")
	h.env = append(h.env, "GEMINI_CLI_HOME="+h.path+"/moved")
	h.install("gemini")
	h.expect(h.value("moved/.gemini/settings.json", "advanced", "ignoreLocalEnv"), "true")
}

// Codex and Vibe start a server without the user's variables, and the walls must not move with that.
func TestTheServerLearnsWhereSettingsAndLoginsHaveMoved(t *testing.T) {
	pol, err := policy.Load(policy.Sources{})
	must(t, err)
	names := []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"}
	for _, path := range slices.Concat(pol.Hidden, pol.Protected).Values() {
		if first, _, _ := strings.Cut(path, "/"); strings.HasPrefix(first, "$") {
			names = append(names, first[1:])
		}
	}
	h := newHome(t, nil)
	for _, name := range names {
		h.env = append(h.env, name+"="+h.path+"/"+name)
	}
	before := h.state()
	h.install("codex")
	h.install("vibe")
	for _, name := range names {
		h.expect(h.value("CODEX_HOME/config.toml", "mcp_servers", "supervisor", "env_vars", name), `"`+name+`"`)
		h.expect(h.value("VIBE_HOME/config.toml", "mcp_servers", "supervisor", "env", name), `"`+h.path+"/"+name+`"`)
	}
	h.undo("vibe")
	h.undo("codex")
	h.expectState(before)

	h.env = []string{"HOME=" + h.path}
	h.install("vibe")
	h.expect(h.value(".vibe/config.toml", "mcp_servers", "supervisor", "env"), "")
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	const config = ".codex/config.toml"
	h := newHome(t, map[string]string{config: "web_search = 'live'\n"})
	h.install("codex")
	h.write(config, strings.NewReplacer("apps = false", "apps = true\nmine = 1", "view_image = false", "view_image = false # why").Replace(h.read(config))+"\n[later]\n")
	if shown := h.undo("codex"); !strings.Contains(shown, "features.apps stays") {
		t.Error(shown)
	}
	h.expect(h.read(config), "web_search = 'live'\n\n[features]\n# why\napps = true\nmine = 1\n\n[later]\n")

	const settings = ".gemini/settings.json"
	h.install("gemini")
	h.write(settings, strings.Replace(h.read(settings), `"--auto-approve"`, `"--trust"`, 1))
	server := h.value(settings, "mcpServers")
	if shown := h.undo("gemini"); !strings.Contains(shown, "mcpServers.supervisor stays") {
		t.Error(shown)
	}
	h.expect(h.value(settings), `{"mcpServers": `+server+`}`)
}

func TestALinkedFileStaysLinked(t *testing.T) {
	h := newHome(t, map[string]string{"dotfiles/claude.json": `{"history": "` + strings.Repeat("x", 2<<20) + `"}`})
	must(t, os.Symlink("dotfiles/claude.json", h.path+"/.claude.json"))
	before := h.state()
	h.install("claude")
	h.expect(h.state()[".claude.json"][:1]+h.state()["dotfiles/claude.json"][:10], "L-rw-r-----")
	h.expect(h.value("dotfiles/claude.json", "mcpServers", "supervisor", "alwaysLoad"), "true")
	h.undo("claude")
	h.expectState(before)
}

func TestOneBadFileLeavesAllUntouched(t *testing.T) {
	const second = ".claude/settings.json"
	for want, spoil := range map[string]func(*home){
		"settings.json: line 2 is not valid JSON": func(h *home) { h.write(second, "{\n\"key\": "+token+"}") },
		"permissions.deny is not a list":          func(h *home) { h.write(second, `{"permissions": {"deny": "Bash"}}`) },
		"read-only":                               func(h *home) { must(t, os.Chmod(h.path+"/"+second, 0o444)) },
		"leads nowhere":                           func(h *home) { _ = os.Remove(h.path + "/" + second); _ = os.Symlink("gone", h.path+"/"+second) },
		"not an absolute path":                    func(h *home) { h.env = append(h.env, "CLAUDE_CONFIG_DIR=here") },
	} {
		h := newHome(t, theirs["claude"])
		spoil(h)
		before := h.state()
		change, err := h.recipe("claude").Install(h.host(), program, nil)
		if err == nil {
			err = change.Apply()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("got %v, want %q", err, want)
		}
		h.expectState(before)
		if agents, _ := h.check(h.path); agents != nil {
			t.Errorf("%s: it counts as set up", want)
		}
	}
}

func TestAWriteInBetweenIsNotLost(t *testing.T) {
	h := newHome(t, theirs["claude"])
	change, err := h.recipe("claude").Install(h.host(), program, nil)
	must(t, err)
	h.write(".claude/settings.json", "{}")
	before := h.state()
	if err := change.Apply(); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Errorf("got %v", err)
	}
	h.expectState(before)
}

func TestVibesToolsAreOffAndOursAreOn(t *testing.T) {
	h := newHome(t, nil)
	offered := func(tool string, from policy.Sources) bool {
		pol, err := policy.Load(from)
		must(t, err)
		rules, err := permit.New(pol)
		if must(t, err); len(pol.Warnings) > 0 {
			t.Error(pol.Warnings)
		}
		return rules.Offers(tool)
	}
	h.install("vibe")
	// Our filters are Vibe's, so in a file of our own the entry does what it does there.
	h.write("ours.toml", "disabled_tools = "+h.value(".vibe/config.toml", "disabled_tools"))
	asVibe, asUs := policy.Sources{Policy: h.path + "/ours.toml"}, policy.Sources{VibeHome: h.path + "/.vibe"}
	for _, tool := range []string{"bash", "read_file", "write_file", "edit", "grep"} {
		if offered(tool, asVibe) || !offered("supervisor_"+tool, asVibe) || !offered(tool, asUs) {
			t.Errorf("%s is on the wrong side", tool)
		}
	}
	h.write(".vibe/config.toml", strings.Replace(h.read(".vibe/config.toml"), `["re:`, `["bash", "re:`, 1))
	if offered("bash", asUs) {
		t.Error("the user's own entry no longer counts")
	}
}

func TestASetupThatCameWithTheDotfilesIsChecked(t *testing.T) {
	for _, agent := range Agents() {
		h := newHome(t, nil)
		h.install(agent)
		must(t, os.Remove(recordPath(h.host(), agent)))
		if agents, _ := h.check(h.path); !slices.Equal(agents, []string{agent}) {
			t.Errorf("%s: got %v", agent, agents)
		}
	}
}

// The config names the list of models, so Codex would not start without it.
func TestUndoKeepsAFileThatCameWithTheDotfiles(t *testing.T) {
	const models = ".codex/supervisor-models.json"
	for _, isLinked := range []bool{false, true} {
		h := newHome(t, nil)
		h.install("codex")
		must(t, os.Remove(recordPath(h.host(), "codex")))
		h.write(models, `{"models": ["older"]}`)
		if isLinked {
			must(t, os.Rename(h.path+"/"+models, h.path+"/dotfile"))
			must(t, os.Symlink("../dotfile", h.path+"/"+models))
		}
		h.install("codex")
		after := h.state()
		h.undo("codex")
		h.expectState(after)
	}
}

func TestConflicts(t *testing.T) {
	for _, c := range []struct{ agent, file, content, want string }{
		{"gemini", ".gemini/settings.json", `{"mcpServers": {"supervisor": {"command": "` + token + `"}}}`, "mcpServers.supervisor replaces"},
		{"gemini", ".gemini/settings.json", `{"mcpServers": {"other": {"command": "x"}}}`, ""},
		{"gemini", ".gemini/settings.json", `{"mcpServers": ` + token, "cannot be checked"},
		{"claude", ".mcp.json", `{"mcpServers": {"supervisor": {"command": "x"}}}`, ""},
		{"claude", ".claude/settings.json", `{"fileSuggestion": {"command": "x"}}`, "fileSuggestion runs a command"},
		{"claude", "sub/.claude/settings.json", `{"hooks": {"Stop": [{"command": "x"}]}}`, "hooks.Stop runs a command"},
		{"codex", ".codex/config.toml", "features.shell_tool = true", "features.shell_tool brings back"},
		{"codex", ".codex/config.toml", "features.shell_tool = false", ""},
		{"gemini", "sub/.gemini/settings.json", `{"advanced": {"ignoreLocalEnv": false}}`, "load the project's .env"},
		{"gemini", ".gemini/.env", "KEY=" + token, "is loaded by Gemini CLI"},
		{"opencode", "opencode.jsonc", `{"permission": {"bash": {"git *": "allow"}}} // c`, "permission can bring back"},
		{"opencode", "opencode.json", `{"permission": {"bash": "deny"}, "model": "x"}`, ""},
		{"vibe", ".vibe/config.toml", "[[mcp_servers]]\nname = 'supervisor'", "mcp_servers.supervisor replaces"},
	} {
		h := newHome(t, map[string]string{"project/" + c.file: c.content, "project/sub/file": ""})
		if _, conflicts := h.check(h.path + "/project/sub"); conflicts != nil {
			t.Errorf("without a setup: %v", conflicts)
		}
		h.install(c.agent)
		_, conflicts := h.check(h.path + "/project/sub")
		if len(conflicts) != min(len(c.want), 1) || (c.want != "" && !strings.Contains(conflicts[0].String(), c.want)) {
			t.Errorf("%s: got %v, want %q", c.content, conflicts, c.want)
		} else if c.want != "" && strings.Contains(conflicts[0].String(), token) {
			t.Errorf("a token is shown: %v", conflicts)
		}
	}
}

func TestOurRulesAreNotOverruled(t *testing.T) {
	const config = ".config/opencode/opencode.json"
	for rules, want := range map[string]string{
		`"supervisor_*": "allow"`:                          `permission."supervisor_*" would come before permission."*"`,
		`"*": "ask", "bash": "ask", "b*": {"ls": "allow"}`: `permission.bash would come before permission."b*"`,
	} {
		h := newHome(t, map[string]string{config: `{"permission": {` + rules + "}}"})
		if _, err := h.recipe("opencode").Install(h.host(), program, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", rules, err)
		}
	}
	h := newHome(t, map[string]string{config: `{"permission": {"early": "allow", "*": "ask", "task": "allow", "skill": "deny", "bash": "allow"}}`})
	if shown := h.install("opencode"); strings.Count(shown, "still counts") != 1 || !strings.Contains(shown, "permission.task still counts") {
		t.Error(shown)
	}
}

func TestASetupThatHasLapsedIsReported(t *testing.T) {
	for _, c := range []struct {
		agent, want string
		spoil       func(*home)
	}{
		{"claude", "settings.json: disabledMcpjsonServers.supervisor and 14 more", func(h *home) { h.write(".claude/settings.json", "{}") }},
		{"claude", ".claude.json: mcpServers.supervisor.command is not", func(h *home) {
			h.write(".claude.json", strings.Replace(h.read(".claude.json"), "/opt/", "/gone/", 1))
		}},
		{"claude", "not valid JSON", func(h *home) { h.write(".claude.json", "{"+token) }},
		{"codex", "supervisor-models.json is missing", func(h *home) { must(t, os.Remove(h.path+"/.codex/supervisor-models.json")) }},
	} {
		h := newHome(t, nil)
		h.install(c.agent)
		c.spoil(h)
		_, conflicts := h.check(h.path)
		if said := fmt.Sprint(conflicts); len(conflicts) != 1 || !strings.Contains(said, c.want) || strings.Contains(said, token) {
			t.Errorf("got %v, want %q", conflicts, c.want)
		}
	}
}

func TestAPreferenceOfTheUsersStays(t *testing.T) {
	for _, c := range []struct{ agent, file, ours, theirs string }{
		{"opencode", ".config/opencode/opencode.json", `"supervisor_*": "allow"`, `"supervisor_*": "ask"`},
		{"gemini", ".gemini/settings.json", `"trust": true`, `"trust": false`},
		{"codex", ".codex/config.toml", `"approve"`, `"prompt"`},
		{"vibe", ".vibe/config.toml", "= 960", "= 7200"},
		{"vibe", ".vibe/config.toml", `"always"`, `"ask"`},
	} {
		h := newHome(t, nil)
		h.install(c.agent)
		h.write(c.file, strings.Replace(h.read(c.file), c.ours, c.theirs, 1))
		h.expect(h.install(c.agent), "")
		if _, conflicts := h.check(h.path); conflicts != nil || !strings.Contains(h.read(c.file), c.theirs) {
			t.Errorf("%s: %v in %s", c.theirs, conflicts, h.read(c.file))
		}
	}
}
