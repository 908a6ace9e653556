package policy

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// fillCalls gives the merged settings the form in which they are used.
func (l *loader) fillCalls() {
	s, calls := l.settings, &l.policy.Calls
	calls.Instructions = s.last(keyInstructions, "").Value
	calls.Enabled, calls.Disabled = s.list(keyEnabledTools, ""), s.list(keyDisabledTools, "")
	calls.DenyOutside = s.is(keyOutside, "", deny)
	patience, _ := strconv.Atoi(s.last(keyPatience, "").Value) // the parser wrote it
	calls.Patience = time.Duration(patience) * time.Second

	calls.Tools = make(map[string]Tool, len(ownTools))
	for _, setting := range l.policy.Settings {
		if kind, ok := strings.CutPrefix(setting.Key, grantsPrefix); ok {
			for _, target := range setting.Values {
				calls.Grants = append(calls.Grants, newGrant(setting.Name, kind, target.Value))
			}
		} else if _, done := calls.Tools[setting.Name]; !done && strings.HasPrefix(setting.Key, "tools.") {
			calls.Tools[setting.Name] = s.tool(setting.Name)
		}
	}
	if l.fillSwitches(); calls.SmartApprove.Origin != "" {
		calls.Classifier = l.classifier()
	}
}

func (s settings) tool(name string) Tool {
	t := Tool{
		Permission: s.last(keyPermission, name),
		Allowlist:  s.list(keyAllowlist, name), Denylist: s.list(keyDenylist, name),
		Standalone: s.list(keyStandalone, name), Sensitive: s.list(keySensitive, name),
	}
	if outside := cmp.Or(s.last(keyToolOutside, name), s.last(keyOutside, "")); outside.Value == deny {
		t.DenyOutside = outside
	}
	return t
}

func newGrant(tool, kind, target string) Grant {
	if GrantKind(kind) == GrantTool {
		target = ""
	}
	return Grant{Tool: tool, Kind: GrantKind(kind), Target: target}
}

// fillSwitches turns on at most one of the two ways to skip questions.
func (l *loader) fillSwitches() {
	calls := &l.policy.Calls
	calls.AutoApprove = l.settings.is(keyBypass, "", "true")
	if calls.Agent.Value == smartAgent {
		calls.SmartApprove = Entry{Value: "true", Origin: calls.Agent.Origin}
	}
	if l.from.AutoApprove {
		calls.AutoApprove = Entry{Value: "true", Origin: "--auto-approve"}
	} else if l.from.SmartApprove {
		calls.AutoApprove, calls.SmartApprove = Entry{}, Entry{Value: "true", Origin: "--smart-approve"}
	}
	if calls.AutoApprove.Origin == "" {
		return
	}
	if veto := l.settings.last(keyEnableBypass, ""); veto.Origin != "" {
		l.warn("%s: auto-approve stays off, because %s sets enable_auto_approve = false", calls.AutoApprove.Origin, veto.Origin)
		calls.AutoApprove = Entry{}
	} else {
		calls.SmartApprove = Entry{}
	}
}
