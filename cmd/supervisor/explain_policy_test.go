package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"supervisor/internal/policy"
)

func TestThePolicyIsShownWithSourcesAndWithoutSecrets(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.toml")
	content := "env.pass = ['A']\n[tools.bash]\nallowlist = []\ndenylist = ['a', \"b\\u001b\"]"
	if err := os.WriteFile(config, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	pol, err := policy.Load(policy.Sources{UserConfig: config, Env: []string{"KEY=made-up"}, SmartApprove: true})
	if err != nil {
		t.Fatal(err)
	}
	pol.Unapproved = []policy.Widening{{File: "/shop/config.toml", Lines: []string{`env.set = "A=made-up"`, `env.set = "B=made-up"`}}}
	report := reportOn(pol)
	for _, want := range []string{
		"smart-approve: on  (--smart-approve)\n",
		"classifier: mistral-small-latest at mistral",
		"approves it: env.set  (/shop/config.toml)\n",
		"  \"A\"  (" + config + ":1)\n",
		"tools.bash.allowlist: none  (" + config + ":3)\n",
		`tools.bash.denylist: "a", "b\x1b"  (` + config + ":4)\n",
	} {
		if !strings.Contains(report.String(), want) {
			t.Errorf("%q is missing from\n%s", want, report)
		}
	}
	if asJSON, err := json.Marshal(report); err != nil || strings.Contains(string(asJSON)+report.String(), "made-up") {
		t.Errorf("%v: %s", err, asJSON)
	}
}
