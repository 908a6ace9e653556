// Package permit decides whether a tool call may run. It reads names and text and
// touches no file, so it is a convenience: the walls hold whatever it says.
//
// Invariant: a denial comes before anything that allows, and no verdict depends on the order of rules.
package permit

import (
	"fmt"
	"slices"

	"supervisor/internal/approval"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/text"
)

const (
	bashTool    = "bash"
	processTool = "process_start"
)

// Verdict is the answer for one call.
type Verdict uint8

// The verdicts. The zero value refuses.
const (
	Deny Verdict = iota
	Ask
	Allow
)

func (v Verdict) String() string { return [...]string{"deny", "ask", "allow"}[v] }

// Decision is a verdict with its grounds. Its sentences are safe to print.
type Decision struct {
	Verdict Verdict
	// Reason is part of a sentence, and cites the rule with its file and line.
	Reason string
	// Origin is that file and line, or a flag. It is empty for a grant and for a tool that no layer names.
	Origin string
	// Remedy is the smallest change that would allow the call.
	Remedy string
	// Needs are the smallest grants that together turn Ask into Allow.
	Needs []approval.Need

	// Script is what bash must run, under Restraint. For Ask, both are as they will be once the needs are granted.
	Script    string
	Restraint pathguard.Restraint
	// Words are a command's literal arguments and redirect targets that may be paths, unquoted
	// and with a known `cd` applied. A leading "~" is the home folder.
	Words []string
	// Writes are the targets of its writing redirects, likewise. One that cannot be placed is empty.
	Writes []string
}

// Rules are a policy's rules for calls, indexed. They are safe for concurrent use.
//
// Only the grants that are passed with a call count, so that one can be revoked: the
// caller includes the policy's own.
type Rules struct {
	calls    *policy.Calls
	filter   filter
	files    map[string]fileRules
	programs programs
	allowed  prefixes[allowance]
	shells   map[string]shellRules
}

// New indexes the rules. An error names the entry and its origin.
func New(pol *policy.Policy) (*Rules, error) {
	r := &Rules{calls: &pol.Calls, filter: filter{profile: pol.Profile}}
	if err := r.filter.init(pol.Calls.Enabled, pol.Calls.Disabled); err != nil {
		return nil, err
	}
	var err error
	if r.files, err = newFileRules(pol.Calls.Tools); err != nil {
		return nil, err
	}
	if r.programs, err = newPrograms(pol); err != nil {
		return nil, err
	}
	bash := pol.Calls.Tools[bashTool]
	r.allowed = newAllowlist(bash.Allowlist, pol.ReadOnlyCommands)
	r.shells = map[string]shellRules{}
	for name, tables := range map[string][]policy.Tool{bashTool: {bash}, processTool: {bash, pol.Calls.Tools[processTool]}} {
		if r.shells[name], err = newShellRules(tables, r.programs.synonyms); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Other decides a call of a tool that takes neither a command nor a path.
func (r *Rules) Other(tool string, grants []policy.Grant) Decision {
	if d, hidden := r.hidden(tool); hidden {
		return d
	}
	return r.byPermission(tool, grants)
}

// byPermission is the decision that holds where no list says more.
func (r *Rules) byPermission(tool string, grants []policy.Grant) Decision {
	permission, whole := r.calls.Tools[tool].Permission, policy.Grant{Tool: tool, Kind: policy.GrantTool}
	name, rule := text.Safe(tool), cite("tools."+text.Safe(tool)+".permission", permission.Origin)
	switch {
	case permission.Value == policy.Never:
		return Decision{Reason: name + " is never allowed " + rule, Origin: permission.Origin, Remedy: `change that permission to "ask"`}
	case permission.Value == policy.Always:
		return Decision{Verdict: Allow, Reason: name + " is always allowed " + rule, Origin: permission.Origin}
	case r.autoApproves():
		origin := r.calls.AutoApprove.Origin
		return Decision{Verdict: Allow, Reason: "calls run without a question " + cite("auto-approve", origin), Origin: origin}
	case slices.Contains(grants, whole):
		return Decision{Verdict: Allow, Reason: "a person allowed every call of " + name}
	}
	reason := name + " needs approval " + rule
	return Decision{
		Verdict: Ask, Reason: reason, Origin: permission.Origin, Needs: []approval.Need{{Grant: whole, Reason: reason}},
		Remedy: `set permission = "always" in [tools.` + name + "]",
	}
}

func (r *Rules) autoApproves() bool { return r.calls.AutoApprove.Origin != "" }

func cite(rule, origin string) string {
	if origin == "" {
		return "(rule " + rule + ", by default)"
	}
	return "(rule " + rule + ", " + text.Safe(origin) + ")"
}

// quote shows text that a model may have written, cut to what a sentence can carry.
func quote(s string) string {
	const most = 120
	if len(s) > most {
		s = s[:most] + "..."
	}
	return "`" + text.Safe(s) + "`"
}

// listed denies a call for an entry of a list.
func listed(what, rule string, entry policy.Entry) Decision {
	return Decision{
		Reason: what + " matches " + quote(entry.Value) + " " + cite(rule, entry.Origin), Origin: entry.Origin,
		Remedy: "set " + rule + " to a list without " + quote(entry.Value),
	}
}

func badEntry(key string, entry policy.Entry, err error) error {
	return fmt.Errorf("%s: %q in %s: %w", entry.Origin, entry.Value, key, err)
}
