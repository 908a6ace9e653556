package bell

import (
	"os"
	"strings"
	"testing"
	"time"

	"supervisor/internal/policy"
)

func TestListenSaysWhatItCannotHear(t *testing.T) {
	secret := func(name string) policy.Secret {
		return policy.Secret{Name: name, Source: policy.SecretSource{Kind: policy.FromKeyring, Where: name}}
	}
	folder, heard, blocked := t.TempDir(), secret("HEARD"), secret("BLOCKED")
	file := folder + "/" + nameOf(blocked.Source)
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	rung, stop, deaf := Listen(folder, []policy.Secret{blocked, heard})
	defer stop()
	if len(deaf) != 1 || !strings.Contains(deaf[0].Error(), "BLOCKED") || !strings.Contains(deaf[0].Error(), "not a FIFO") {
		t.Errorf("got %v", deaf)
	}
	if Ring(folder, blocked.Source) || !Ring(folder, heard.Source) {
		t.Error("only the FIFO has a listener")
	}
	select {
	case <-rung:
	case <-time.After(time.Minute):
		t.Error("the other secret is not followed")
	}
	inherited := policy.Secret{Name: "FIXED", Source: policy.SecretSource{Kind: policy.FromEnv, Where: "FIXED"}}
	for folder, cause := range map[string]string{"": "no home folder", file: "not a directory"} {
		_, stop, deaf := Listen(folder, []policy.Secret{heard, inherited})
		if stop(); len(deaf) != 1 || !strings.Contains(deaf[0].Error(), cause) {
			t.Errorf("%q: got %v", folder, deaf)
		}
	}
}
