package policy_test

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/policy"
)

func TestAProfileOnlyTakesAway(t *testing.T) {
	config := t.TempDir() + "/config.toml"
	if err := os.WriteFile(config, []byte(`
		disabled_tools = ["grep"]
		network.allow = ["a.example.com"]
		secrets.use = ["PLAIN", "SENT@b.example.com"]
		ssh.agent = true
		grants = [{tool = "bash", host = "c.example.com:443"}]
		mcp_servers = [{name = "mine", command = "true"}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	for bits := range 8 {
		profile := policy.Profile{Name: "p_a", Origin: "the plugin p", Tools: []string{"bash", "grep"}, Writes: bits&1 != 0, HasHosts: bits&2 != 0, HasSecrets: bits&4 != 0}
		pol, err := policy.Load(policy.Sources{
			UserConfig: config, Agent: "p_a", AllowHosts: []string{"d.example.com"}, Publish: []string{"3000"}, SSHAgent: true,
			Profiles: func() []policy.Profile { return []policy.Profile{profile} },
		})
		if err != nil {
			t.Fatal(err)
		}
		var secrets []string
		for _, s := range pol.Secrets {
			secrets = append(secrets, s.Name)
		}
		disabled := pol.Calls.Disabled.Values()
		for what, holds := range map[string]bool{
			"read-only": (len(pol.ReadOnly) == 0) == profile.Writes,
			"hosts":     len(pol.Network.Hosts.Allow)+len(pol.Network.Publish)+len(pol.Calls.Grants) == map[bool]int{true: 4}[profile.HasHosts],
			"secrets":   slices.Contains(secrets, "PLAIN") == profile.HasSecrets && slices.Contains(secrets, "SENT") == (profile.HasSecrets && profile.HasHosts),
			"ssh-agent": (len(pol.SSHAgent) > 0) == profile.HasSecrets,
			"tools":     slices.Contains(disabled, "grep") && slices.Contains(disabled, "edit") && !slices.Contains(disabled, "bash"),
			"edits ask": pol.Calls.Tools["edit"].Permission.Value != policy.Always,
			"servers":   len(pol.Servers) == 0,
			"warning":   (len(pol.Warnings) == 0) == (profile.HasHosts && profile.HasSecrets),
		} {
			if !holds {
				t.Errorf("%+v: %s", profile, what)
			}
		}
	}
	_, err := policy.Load(policy.Sources{Agent: "p_b", Profiles: func() []policy.Profile { return []policy.Profile{{Name: "p_a"}} }})
	if err == nil || !strings.Contains(err.Error(), `did you mean "p_a"`) {
		t.Errorf("an unknown agent: %v", err)
	}
}

// loadProfile loads a policy with files beneath one folder, and with the agent p_a, which has only bash.
func loadProfile(t *testing.T, from policy.Sources, files map[string]string) (*policy.Policy, error) {
	top := t.TempDir()
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(path.Dir(top+"/"+name), 0o700), os.WriteFile(top+"/"+name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	from.UserConfig, from.Projects, from.Trusted = top+"/user/config.toml", []string{top + "/work"}, true
	from.Profiles = func() []policy.Profile {
		return []policy.Profile{{Name: "p_a", Origin: "the plugin p", Tools: []string{"bash"}}}
	}
	return policy.Load(from)
}

func TestAProfileStartsFromTheUsersOwnAskAgent(t *testing.T) {
	files := map[string]string{"user/agents/ask.toml": "paths.hidden = ['private']\ntools.bash.denylist = ['ls']"}
	pol, err := loadProfile(t, policy.Sources{Agent: "p_a"}, files)
	if err != nil || !slices.Contains(pol.Hidden.Values(), "private") || !slices.Contains(pol.Calls.Tools["bash"].Denylist.Values(), "ls") || pol.Calls.Agent.Value != "p_a" {
		t.Errorf("the rules of ask.toml are lost: %v", err)
	}
	files["work/.supervisor/agents/ask.toml"] = ""
	if pol, err = loadProfile(t, policy.Sources{Agent: "p_a"}, files); err != nil || !slices.Contains(pol.Hidden.Values(), "private") {
		t.Errorf("a project's ask.toml has moved a wall: %v", err)
	}
	files["user/agents/p_a.toml"] = ""
	if _, err = loadProfile(t, policy.Sources{Agent: "p_a"}, files); err == nil || !strings.Contains(err.Error(), "p_a.toml and the plugin p") {
		t.Errorf("two agents of one name: %v", err)
	}
}

func TestAProjectCannotReplaceTheProfileThatAPersonChose(t *testing.T) {
	files := map[string]string{"user/config.toml": "default_agent = 'p_a'", "work/.supervisor/config.toml": "default_agent = 'accept-edits'"}
	for flag, isKept := range map[string]bool{"": true, "ask": false} {
		if pol, err := loadProfile(t, policy.Sources{Agent: flag}, files); err != nil || (len(pol.ReadOnly) > 0) != isKept {
			t.Errorf("--agent %q: %v", flag, err)
		}
	}
}

func TestAProfileWithoutSecretsHasNoKeyOrLoginOfAGuest(t *testing.T) {
	for agent, has := range map[string]bool{"ask": true, "p_a": false} {
		pol, err := loadProfile(t, policy.Sources{Policy: "claude", Agent: agent}, nil)
		if err != nil || (len(pol.OptionalSecrets()) > 0) != has || (len(pol.GuestState) > 0) != has {
			t.Errorf("%s: %v", agent, err)
		}
	}
}
