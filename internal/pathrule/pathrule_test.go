package pathrule

import (
	"errors"
	"path"
	"strings"
	"testing"

	"supervisor/internal/sys"
)

func matches(rule Rule, absolute string) bool { return List{rule}.Match(absolute) != nil }

func TestEntriesMatchAsInVibe(t *testing.T) {
	for _, c := range []struct {
		entry, path    string
		allows, denies bool
	}{
		{"*/secret*", "/w/secret.key", true, true},
		{"*/.env", "/w/.env", true, true},
		{"*/.env", "/w/prod.env", false, false},
		{"**/.env.*", "/w/a/.env.local", true, true},
		{"*/credentials*", "/w/credentials.json", true, true},
		{"/o/*", "/o/a", true, true},
		{"/o/*", "/o/a/b", false, true},
		{"/o/*", "/o", false, false},
		{"/o?a", "/o/a", false, true},
		{"/w/docs/*", "/w/docs/a.md", true, true},
		{"/w/docs/*", "/w/docs2/a.md", false, false},
		{"/o/[!a]", "/o/b", true, true},
		{"/o/[!a]", "/o/a", false, false},
		{"/o/[[]a]", "/o/[a]", true, true},
		{`/o/a\*`, `/o/a\b`, true, true},
		{"/o/f/", "/o/f", true, true},
		{"/o/f", "/o/f/g", false, false},
		{ExactPrefix + "/o/*", "/o/a", false, false},
		{ExactPrefix + "/o/*", "/o/*", true, true},
		{RecursivePrefix + "/o", "/o/a/b", true, true},
		{RecursivePrefix + "/o", "/other", false, false},
	} {
		allowing, err := Allowing(c.entry, "")
		denying, err2 := Denying(c.entry, "")
		if err != nil || err2 != nil || matches(allowing, c.path) != c.allows || matches(denying, c.path) != c.denies {
			t.Errorf("%+v: %v, %v", c, err, err2)
		}
	}
}

func TestFaultyEntriesAreRefused(t *testing.T) {
	for entry, neverMatches := range map[string]bool{
		"src/*": true, "~/a": true, "": true, "/a[": false, "*/a*[": false, ExactPrefix + "a": false, "vibe-path:other:/a": false,
	} {
		if _, err := Denying(entry, ""); err == nil || errors.Is(err, ErrNeverMatches) != neverMatches {
			t.Errorf("%q: %v", entry, err)
		}
	}
}

func TestAProgramIsNoPath(t *testing.T) {
	for entry, want := range map[string]bool{"/o/*": true, RecursivePrefix + "/o": true, "/bin/ls": false, "/bin/ls *.go": false, "ls": false} {
		if IsPath(entry) != want {
			t.Errorf("%q: want %v", entry, want)
		}
	}
}

// An entry on both lists must be denied, and a match must lie beneath the rule's base.
func FuzzRule(f *testing.F) {
	f.Add("/o/*/[!a]?", "/o/x/bc")
	f.Add(RecursivePrefix+"/o/..", "/a")
	f.Fuzz(func(t *testing.T, entry, target string) {
		target = path.Clean("/" + target)
		allowing, err := Allowing(entry, "")
		if err != nil || strings.ContainsRune(entry+target, 0) || !matches(allowing, target) {
			return
		}
		if base := allowing.Base(); base != "" && !sys.Within(target, base) {
			t.Fatalf("%q is not beneath %q", target, base)
		}
		// A range can span the "/" that only a deny rule hides.
		if denying, err := Denying(entry, ""); !strings.Contains(entry, "[") && (err != nil || !matches(denying, target)) {
			t.Fatalf("it is not denied: %v", err)
		}
	})
}
