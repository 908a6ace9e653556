package policy_test

import (
	"os"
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
