package permit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

// option changes the default policy, whose agent here is "ask".
type option func(*policy.Calls)

func list(values ...string) policy.List {
	entries := policy.List{}
	for i, value := range values {
		entries = append(entries, policy.Entry{Value: value, Origin: fmt.Sprintf("config.toml:%d", i+1)})
	}
	return entries
}

func table(name string, change func(*policy.Tool)) option {
	return func(c *policy.Calls) {
		tool := c.Tools[name]
		change(&tool)
		c.Tools[name] = tool
	}
}

func permission(tool, value string) option {
	return table(tool, func(t *policy.Tool) { t.Permission = list(value)[0] })
}

func allow(tool string, entries ...string) option {
	return table(tool, func(t *policy.Tool) { t.Allowlist = list(entries...) })
}

func alsoAllow(entries ...string) option {
	return table("bash", func(t *policy.Tool) { t.Allowlist = slices.Concat(t.Allowlist, list(entries...)) })
}

func deny(tool string, entries ...string) option {
	return table(tool, func(t *policy.Tool) { t.Denylist = list(entries...) })
}

func enabled(entries ...string) option { return func(c *policy.Calls) { c.Enabled = list(entries...) } }
func disabled(entries ...string) option {
	return func(c *policy.Calls) { c.Disabled = list(entries...) }
}

func autoApprove(c *policy.Calls) { c.AutoApprove = policy.Entry{Origin: "--auto-approve"} }

var always = permission("bash", policy.Always)

func build(options ...option) (*Rules, error) {
	pol, err := policy.Load(policy.Sources{Agent: "ask"})
	if err != nil {
		return nil, err
	}
	pol.Calls.Tools = maps.Clone(pol.Calls.Tools)
	for _, change := range options {
		if change != nil {
			change(&pol.Calls)
		}
	}
	return New(pol)
}

func rules(t interface{ Fatal(...any) }, options ...option) *Rules {
	r, err := build(options...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func prefix(target string) policy.Grant {
	return policy.Grant{Tool: "bash", Kind: policy.GrantPrefix, Target: target}
}

// outcome is a decision in short: "deny", "allow all", "ask prefix(npm install)" or "ask whole".
func outcome(d Decision, text string) string {
	words := []string{d.Verdict.String()}
	if d.Verdict == Allow {
		words = append(words, map[pathguard.Restraint]string{
			pathguard.RestrainAll: "read-only", pathguard.RestrainMarked: "marked", pathguard.RestrainNone: "free",
		}[d.Restraint])
	}
	for _, need := range d.Needs {
		if need.Grant == exact(text) {
			words = append(words, "whole")
		} else {
			words = append(words, fmt.Sprintf("%s(%s)", need.Grant.Kind, need.Grant.Target))
		}
	}
	return strings.Join(words, " ")
}

// decide also checks what must hold for every decision.
func decide(t interface{ Fatalf(string, ...any) }, r *Rules, text string, grants ...policy.Grant) Decision {
	d := r.Command("bash", text, grants)
	if d.Reason == "" || strings.ContainsAny(d.Reason+d.Remedy, "\n\x1b\x00") || (d.Remedy == "") != (d.Verdict == Allow) ||
		(len(d.Needs) > 0) != (d.Verdict == Ask) || len(d.Words) > maxPaths || len(d.Writes) > maxPaths+1 {
		t.Fatalf("%q: malformed %+v", text, d)
	}
	if d.Verdict != Deny && (d.Script == text) == (d.Restraint == pathguard.RestrainMarked) {
		t.Fatalf("%q: script %q under restraint %d", text, d.Script, d.Restraint)
	}
	if d.Verdict == Ask {
		for _, need := range d.Needs {
			grants = append(slices.Clip(grants), need.Grant)
		}
		if then := r.Command("bash", text, grants); then.Verdict != Allow || then.Script != d.Script || then.Restraint != d.Restraint {
			t.Fatalf("%q: asked %+v, and with its needs granted %+v", text, d, then)
		}
	}
	return d
}

func expect(t *testing.T, r *Rules, want string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if d := decide(t, r, text); !strings.HasPrefix(outcome(d, text), want) {
			t.Errorf("%q: got %s, want %s: %s", text, outcome(d, text), want, d.Reason)
		}
	}
}
