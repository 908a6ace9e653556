package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const wideProject = `default_agent = "ask"
extends = ["ci"]
active_model = "m"
allowed_models = []
outside_workdir = "ask"
agent_paths = ["more"]
[paths]
hidden = ["keys"]
writable = ["/b"]
[tools.bash]
permission = "always"
allowlist = ["make", "/data/*"]
[tools.edit]
allowlist = ["*/.env"]
[[grants]]
tool = "bash"
all = true
[[providers]]
name = "mistral"
api_base = "https://other.invalid"
`

func TestAProjectWidensOnlyWithApproval(t *testing.T) {
	wantLines := []string{
		`active_model = "m"`, `agent_paths = "more"`, `allowed_models = []`, `extends = "ci"`, `grants.bash.all = true`,
		`outside_workdir = "ask"`, `paths.writable = "/b"`,
		`providers.mistral.api_base = "https://other.invalid"`, `providers.mistral.name = "mistral"`,
		`tools.bash.allowlist = "/data/*"`, `tools.edit.allowlist = "*/.env"`,
	}
	withheld := values{
		"default_agent": "ask", "tools.bash.permission": Always, "tools.bash.allowlist": "make", "tools.edit.allowlist": "",
		"paths.writable": "", "grants.bash.all": "", "providers.mistral.api_base": "https://api.mistral.ai/v1",
	}
	isReported := func(p *Policy) bool {
		return len(p.Unapproved) == 1 && slices.Equal(p.Unapproved[0].Lines, wantLines) && len(own(p.Hidden)) == 1
	}
	const review = `review it with "supervisor trust"`
	const locked = "read_only = true\npaths.readable = ['/a']"
	play(t, map[string]scene{
		"unapproved": {files: files{projectConfig: wideProject}, want: withheld, check: isReported, warnings: []string{review}},
		"an agent":   {files: files{projectAgents + "accept-edits.toml": wideProject}, want: withheld, check: isReported, warnings: []string{review}},
		"a user's config in a root": {
			files: files{userConfig: wideProject}, flags: func(s *Sources) { s.UserConfigInRoot = true },
			want: withheld, check: isReported, warnings: []string{review},
		},
		"approved": {
			files: files{projectConfig: wideProject, "shop/more/ask.toml": "instructions = 'a'"}, flags: approveAll,
			want:  values{"tools.bash.allowlist": "make|/data/*", "paths.writable": "/b", "instructions": "a"},
			check: func(p *Policy) bool { return slices.Equal(p.Calls.Grants, []Grant{{"bash", GrantTool, ""}}) },
		},
		"untrusted, in a root": {
			files: files{
				vibeConfig: "tools.glob.permission = 'never'",
				userConfig: "default_agent = 'auto-approve'\n[tools]\nglob.permission = 'ask'\ngrep.permission = 'ask'\nbash.sensitive_patterns = ['doas']",
			},
			flags:    func(s *Sources) { s.UserConfigInRoot, s.Trusted = true, false; approveAll(s) },
			want:     values{"default_agent": "accept-edits", "tools.glob.permission": Never, "tools.grep.permission": Ask, "tools.bash.sensitive_patterns": "sudo|doas"},
			warnings: []string{"may only tighten"},
		},
		"choosing the user's agent": {
			files: files{projectConfig: "default_agent = 'wide'", userAgents + "wide.toml": "paths.writable = ['/b']"},
			want:  values{"paths.writable": ""}, warnings: []string{review},
		},
		"choosing another than the user's": {
			files: files{userConfig: "default_agent = 'locked'", userAgents + "locked.toml": locked, projectConfig: "default_agent = 'ask'"},
			check: func(p *Policy) bool { return len(p.ReadOnly) == 1 && len(own(p.Readable)) == 0 },
		},
		"hiding the user's agent": {
			files: files{userAgents + "locked.toml": locked, projectAgents + "locked.toml": ""}, flags: agentFlag("locked"),
			want: values{"read_only": "true"},
		},
	})
}

func TestALinkedProjectFileIsNeverQuoted(t *testing.T) {
	for _, name := range []string{projectVibe, projectConfig, projectAgents + "accept-edits.toml"} {
		for _, secret := range []string{"made_up = 1", "made_up = 1\nmade_up = 2", "[made_up]", "enabled_tools = ['made_up(']"} {
			w := newWorld(t, files{"secret": secret, name: ""})
			must(t, os.Remove(w.path(name)))
			must(t, os.Symlink(w.path("secret"), w.path(name)))
			p, err := Load(w.Sources)
			if err == nil && !slices.Contains(p.Files.Values(), w.path(name)) {
				t.Errorf("%s: what it leads to is not protected", name)
			}
			said := fmt.Sprint(err)
			if err == nil {
				said = fmt.Sprint(p.Warnings, p.Unapproved)
			}
			if strings.Contains(said, "made_up") {
				t.Errorf("%s: %s", name, said)
			}
		}
	}
}

func TestAProjectFileThatIsNoFileStopsTheStart(t *testing.T) {
	w := newWorld(t, files{projectConfig: ""})
	must(t, unix.Mkfifo(w.path("fifo"), 0o600))
	for _, target := range []string{w.path("fifo"), w.path("shop"), w.path("gone"), "config.toml"} {
		must(t, os.Remove(w.path(projectConfig)))
		must(t, os.Symlink(target, w.path(projectConfig)))
		if _, err := Load(w.Sources); err == nil || !strings.Contains(err.Error(), w.path(projectConfig)) {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestWhatIsLookedForIsProtected(t *testing.T) {
	w := newWorld(t, files{userConfig: "agent_paths = ['more']"})
	got := w.load(t).Files.Values()
	for _, name := range []string{vibeConfig, userConfig, vibeAgents, userAgents, "home/.config/supervisor/more"} {
		if !slices.Contains(got, w.path(name)) {
			t.Errorf("%s is not among %q", name, got)
		}
	}
}

func TestAProjectsChoiceOfAgentMovesNoWall(t *testing.T) {
	const locked, wide = "read_only = true", "paths.writable = ['/b']"
	smart := func(s *Sources) { s.SmartApprove = true }
	scenes := map[string]scene{
		"the plans stay closed": {
			files: files{projectConfig: "default_agent = 'plan'"},
			want:  values{"tools.edit.permission": Never, "tools.edit.allowlist": "", "tools.read_file.allowlist": ""},
		},
		"in place of the flag's agent": {
			files: files{projectConfig: "default_agent = 'ask'", userAgents + "smart-approve.toml": locked}, flags: smart,
			want: values{"read_only": "true"},
		},
	}
	for _, choice := range []string{"default_agent = 'ask'", "disabled_agents = ['accept-edits']", "enabled_agents = ['ask']"} {
		scenes[choice+" sheds nothing"] = scene{
			files: files{projectConfig: choice, userAgents + "accept-edits.toml": locked}, want: values{"read_only": "true"},
		}
		scenes[choice+" opens nothing"] = scene{
			files: files{projectConfig: choice, userAgents + "ask.toml": wide},
			want:  values{"paths.writable": ""}, warnings: []string{"until you approve"},
		}
	}
	play(t, scenes)
}

func TestAnAgentInAProjectsPathsIsApprovedWhole(t *testing.T) {
	const paths, bold = "agent_paths = ['more']\n", "bypass_tool_permissions = true\nread_only = true"
	onlyConfig := func(s *Sources) {
		s.IsApproved = func(w Widening) bool { return strings.HasSuffix(w.File, configName) }
	}
	play(t, map[string]scene{
		"unapproved, it only tightens": {
			files: files{projectConfig: paths, "shop/more/accept-edits.toml": bold}, flags: onlyConfig,
			want: values{"read_only": "true"}, check: switches(false, false), warnings: []string{"may only tighten"},
		},
		"an empty one replaces nothing": {
			files: files{projectConfig: paths + "default_agent = 'plan'", "shop/more/plan.toml": ""}, flags: onlyConfig,
			want: values{"tools.edit.permission": Never}, warnings: []string{"may only tighten"},
		},
		"its name stops no start": {
			files: files{projectConfig: paths + "default_agent = 'a'", "shop/more/a.toml": bold},
			check: switches(false, false), warnings: []string{"until you approve", "the agent is ask"},
		},
		"approved": {files: files{projectConfig: paths, "shop/more/accept-edits.toml": bold}, flags: approveAll, check: switches(true, false)},
	})
}

func TestAnUntrustedFileCannotBlindTheDenylist(t *testing.T) {
	w := newWorld(t, files{userConfig: "commands.wrappers = ['env !rm']\ncommands.grant_words = ['git push 1']\ncommands.shells = ['git']"})
	w.UserConfigInRoot, w.Trusted = true, false
	if p := w.load(t); len(own(p.Wrappers))+len(own(p.GrantWords))+len(own(p.Shells)) > 0 {
		t.Errorf("got %v, %v and %v", own(p.Wrappers), own(p.GrantWords), own(p.Shells))
	}
}

func TestAProjectCanOnlyAddToTheClientsEnvFiles(t *testing.T) {
	play(t, map[string]scene{
		"emptied": {files: files{projectConfig: "smart_approve.env_files = []"}, flags: approveAll, want: values{"smart_approve.env_files": ".env|.gemini/.env"}},
		"added":   {files: files{projectConfig: "smart_approve.env_files = ['a']"}, want: values{"smart_approve.env_files": ".env|.gemini/.env|a"}},
		"outside": {files: files{projectConfig: "smart_approve.env_files = ['../a']"}, err: "inside its folder"},
	})
}
