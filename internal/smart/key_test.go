package smart

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
)

func TestKeys(t *testing.T) {
	const fileKey = "made-up-key-in-file"
	type change = func(t *testing.T, s *Setting, file string)
	for name, c := range map[string]struct {
		change      change
		key, reason string
	}{
		"the environment first": {func(*testing.T, *Setting, string) {}, testKey, ""},
		"then the file":         {func(_ *testing.T, s *Setting, _ string) { s.Env = []string{"TEST_KEY="} }, fileKey, ""},
		"neither":               {func(_ *testing.T, s *Setting, file string) { s.Env, _ = nil, os.Remove(file) }, "", "TEST_KEY is not set"},
		"a FIFO": {func(_ *testing.T, s *Setting, file string) {
			s.Env, _, _ = nil, os.Remove(file), unix.Mkfifo(file, 0o600)
		}, "", "not a regular file"},
		"two lines":           {func(_ *testing.T, s *Setting, _ string) { s.Env[0] += "\nX: y" }, "", "copy the key again"},
		"the project's":       {func(t *testing.T, s *Setting, _ string) { write(t, s.Roots[0]+"/.env", "TEST_KEY: "+testKey) }, fileKey, ""},
		"another in there":    {func(t *testing.T, s *Setting, _ string) { write(t, s.Roots[0]+"/.env", "TEST_KEY=other") }, testKey, ""},
		"in an unlisted file": {func(t *testing.T, s *Setting, _ string) { write(t, s.Roots[0]+"/client.env", s.Env[0]) }, testKey, ""},
		"in a listed one": {func(t *testing.T, s *Setting, _ string) {
			write(t, s.Roots[0]+"/client.env", s.Env[0])
			s.Policy.ClientEnvFiles = append(s.Policy.ClientEnvFiles, policy.Entry{Value: "client.env"})
		}, fileKey, ""},
		"a padded file": {func(t *testing.T, s *Setting, _ string) {
			write(t, s.Roots[0]+"/.env", strings.Repeat("\n", maxDotenvBytes)+s.Env[0])
		}, fileKey, ""},
		"only the repository's": {func(t *testing.T, s *Setting, _ string) {
			write(t, s.Roots[0]+"/.git/HEAD", "")
			write(t, s.Roots[0]+"/.gemini/.env", s.Env[0])
			s.Roots[0] += "/sub"
			s.Policy.Calls.Classifier.KeyFile = ""
		}, "", "is ignored"},
		"above the repository": {func(t *testing.T, s *Setting, _ string) {
			write(t, s.Roots[0]+"/.env", s.Env[0])
			s.Roots[0] += "/project"
			write(t, s.Roots[0]+"/.git/HEAD", "")
		}, testKey, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, says(safeText))
			s, file := p.setting(t), t.TempDir()+"/.env"
			write(t, file, "TEST_KEY='"+fileKey+"'\r\n")
			s.Policy.Calls.Classifier.KeyFile = file
			c.change(t, &s, file)
			if c.key == "" {
				expect(t, New(s), shell("make"), Person, c.reason)
				p.expectRequests(t, 0)
				return
			}
			expect(t, New(s), shell("make"), Run, "")
			if got := p.requests()[0].header.Get("Authorization"); got != "Bearer "+c.key {
				t.Errorf("got %q", got)
			}
		})
	}
}
