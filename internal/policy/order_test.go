package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// staysApproved reports whether the approval of one config of a project covers another.
func staysApproved(t *testing.T, before, after string) bool {
	t.Helper()
	w := newWorld(t, files{projectConfig: before})
	asked := w.load(t).Unapproved
	if len(asked) != 1 {
		t.Fatalf("%s: asked about %q", before, asked)
	}
	w.IsApproved = func(now Widening) bool { return now.IsCoveredBy(asked[0].Lines) }
	w.write(t, files{projectConfig: after})
	return len(w.load(t).Unapproved) == 0
}

func TestANewOrderNeedsApprovalWhereItCounts(t *testing.T) {
	for _, c := range []struct {
		form, one, other string
		counts           bool
	}{
		{"guest.arguments = [%s]", "'--deny'", "'x'", true},
		{"guest.program = 'a'\nguest.state = [%s]", "'A=~/.a'", "'A=~/.b'", true},
		{"env.set = [%s]", "'A=1'", "'A=2'", true},
		{"env.unattended = [%s]", "'A=1'", "'A=2'", true},
		{"env.moved_home = [%s]", "'A=1'", "'A=2'", true},
		{"secret_files.values = [%s]", "'A=1'", "'A=2'", true},
		{"secret_files.guesses = [%s]", "'A*=1'", "'*B=2'", true},
		{"network.env = [%s]", "'A= -x'", "'A= -y'", true},
		{"network.system_authorities = [%s]", "'/a.pem'", "'/b.pem'", true},
		{"agent_paths = [%s]", "'a'", "'b'", true},
		{"providers.p.extra_headers = {%s}", "X-A = '1'", "x-a = '2'", true},

		{"env.set = [%s]", "'A=1'", "'B=2'", false},
		{"paths.writable = [%s]", "'/a'", "'/b'", false},
		{"network.allow = [%s]", "'a.example'", "'b.example'", false},
		{"extends = [%s]", "'ci'", "'read-only'", false},
		{"providers.p.extra_headers = {%s}", "X-A = '1'", "X-B = '2'", false},
	} {
		first, second := fmt.Sprintf(c.form, c.one+", "+c.other), fmt.Sprintf(c.form, c.other+", "+c.one)
		if !staysApproved(t, first, "# a note\n"+first) {
			t.Errorf("%s: a comment needs approval", first)
		}
		if staysApproved(t, first, second) == c.counts {
			t.Errorf("%s: a new order needs approval: %t", first, !c.counts)
		}
	}
}

func TestARepeatedArgumentNeedsApproval(t *testing.T) {
	for _, after := range []string{`['-a', '-a']`, `['-a", "-a']`} {
		if staysApproved(t, "guest.arguments = ['-a']", "guest.arguments = "+after) {
			t.Errorf("%s is approved", after)
		}
	}
}

// Approvals are stored as these lines.
func TestEntriesThatDoNotCompeteKeepALineEach(t *testing.T) {
	w := newWorld(t, files{projectConfig: "env.set = ['B=2', 'C=3', 'A=1', 'C=0']\nagent_paths = ['more']"})
	want := []string{`agent_paths = "more"`, `env.set = "A=1"`, `env.set = "B=2"`, `env.set = "C=3", "C=0"`}
	if got := w.load(t).Unapproved[0].Lines; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnApprovalOfTheFirstReleaseStillHolds(t *testing.T) {
	stored := []string{`agent_paths = "a"`, `agent_paths = "b"`, `env.set = "A=1"`, `env.set = "A=2"`}
	for config, holds := range map[string]bool{
		"agent_paths = ['b', 'a']\nenv.set = ['A=1', 'A=2', 'A=1']": true,
		"agent_paths = ['b', 'a']\nenv.set = ['A=1', 'A=3']":        false,
		"agent_paths = ['a']\nenv.set = ['A=1', 'A=2']":             false,
	} {
		w := newWorld(t, files{projectConfig: config})
		w.IsApproved = func(now Widening) bool { return now.IsCoveredBy(stored) }
		if got := len(w.load(t).Unapproved) == 0; got != holds {
			t.Errorf("%s: approved: %t", config, got)
		}
	}
}

// An approval of "extends" holds in any order, so no two presets may compete.
func TestPresetsMeanTheSameInAnyOrder(t *testing.T) {
	meaning := func(names ...string) (all []string) {
		p, err := loadGuest(t, "extends = ['"+strings.Join(names, "', '")+"']")
		if err != nil {
			return nil // two guests
		}
		for _, s := range p.Effective() {
			k := (&parser{}).find(s.Key)
			if k == nil {
				k = &key{name: s.Key}
			}
			if s.Key != extendsKey {
				all = append(all, lines([]clause{{key: k, values: slices.Clone(s.Values)}})...)
			}
		}
		slices.Sort(all)
		return all
	}
	names := append(Presets(), "groups/servers", "groups/servers-cached", "groups/servers-offline")
	for i, one := range names {
		for _, other := range names[:i] {
			if a, b := meaning(one, other), meaning(other, one); !slices.Equal(a, b) {
				t.Errorf("%s and %s: %q or %q", one, other, missingFrom(b, slices.Clone(a)), missingFrom(a, b))
			}
		}
	}
}
