package policy

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func loadGuest(t *testing.T, content string, secrets ...string) (*Policy, error) {
	file := t.TempDir() + "/policy.toml"
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Sources{Policy: file, Secrets: secrets})
}

func TestOnlyTheGuestGetsItsArguments(t *testing.T) {
	p, err := loadGuest(t, "[guest]\nprogram = 'agent'\narguments = ['-s', '']")
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{"agent go": "agent -s  go", "/bin/agent": "/bin/agent -s ", "bash agent": "bash agent"} {
		if got := strings.Join(p.GuestCommand(strings.Fields(command)), " "); got != want {
			t.Errorf("%s: got %q", command, got)
		}
	}
}

func TestASecretThatIsAskedForIsNotOptional(t *testing.T) {
	p, err := loadGuest(t, "guest.keys = ['A@one.example', 'B@one.example', 'A@two.example']", "B")
	if err != nil {
		t.Fatal(err)
	}
	if keys := p.OptionalSecrets(); len(keys) != 1 || keys[0].Name != "A" || len(keys[0].Hosts) != 2 {
		t.Errorf("got %v", keys)
	}
	if wider := p.WithSecrets(p.OptionalSecrets()); len(wider.Secrets) != 2 || len(p.Secrets) != 1 || wider.OptionalSecrets() != nil {
		t.Errorf("got %v from %v", wider.Secrets, p.Secrets)
	}
}

func TestBadGuests(t *testing.T) {
	for content, want := range map[string]string{
		"extends = ['claude', 'codex']":         "the policy is for claude already",
		"guest.state = ['~/.a']":                "name it in guest.program",
		"guest.program = '../a'":                "without its folder",
		"guest.state = ['A=/etc']":              `starts with "~/"`,
		"guest.seeds = ['~/.a/../.ssh']":        "a plain path",
		"guest.keys = ['A']":                    "NAME@HOST",
		"guest.keys = ['LD_PRELOAD@a.example']": "decides how programs start",
	} {
		if _, err := loadGuest(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestEachSeedOfAPresetLiesInItsState(t *testing.T) {
	for _, name := range Presets() {
		p, err := Load(Sources{Policy: name})
		if err != nil {
			t.Fatal(err)
		}
		for _, seed := range p.GuestSeeds {
			if !slices.ContainsFunc(p.GuestState, func(state Entry) bool {
				_, inHome := SplitState(state.Value)
				return strings.HasPrefix(seed.Value, "~/"+inHome+"/")
			}) {
				t.Errorf("%s: %s", seed.Origin, seed.Value)
			}
		}
	}
}
