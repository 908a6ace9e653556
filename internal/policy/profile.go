package policy

import (
	"maps"
	"slices"
	"strings"

	"supervisor/internal/text"
)

// Profile is a plugin's agent. It can only take away, and the zero value takes everything.
type Profile struct {
	Name, Origin, Instructions string
	// Tools are the built-in tools that stay.
	Tools []string
	// Writes keeps the roots writable, and WritesGit their git folders.
	Writes, WritesGit bool
	// HasHosts keeps the allowed hosts and published ports, and HasSecrets the secrets and the ssh-agent.
	HasHosts, HasSecrets bool
}

func (l *loader) profiles() []Profile {
	if l.from.Profiles == nil {
		return nil
	}
	return l.from.Profiles()
}

// findProfile returns nil if no plugin has the agent. Only a name of the form PLUGIN_AGENT costs a look at the plugins.
func (l *loader) findProfile(name string) *Profile {
	if strings.Contains(name, "_") {
		for _, profile := range l.profiles() {
			if profile.Name == name {
				return &profile
			}
		}
	}
	return nil
}

// restrict applies the profile in force, if there is one, to the layers and to the flags that are still to come.
//
// Invariant: the policy opens nothing that it would not open under askAgent. Checked by TestAProfileOnlyTakesAway.
func (l *loader) restrict() {
	p, profile := l.policy, l.policy.Profile
	if profile == nil {
		return
	}
	set := func(key, value string) {
		at := slot{key: key}
		l.settings[at] = Setting{Key: key, Origin: profile.Origin, Values: append(slices.Clip(l.settings[at].Values), Entry{Value: value, Origin: profile.Origin})}
	}
	if profile.Instructions != "" {
		set(keyInstructions, text.Prose(profile.Instructions))
	}
	for _, tool := range ownTools {
		if !slices.Contains(profile.Tools, tool) {
			set(keyDisabledTools, tool)
		}
	}
	p.Servers = nil
	if !profile.Writes {
		p.ReadOnly = append(p.ReadOnly, Entry{Value: "true", Origin: profile.Origin})
	}

	given := len(l.from.AllowHosts) + len(l.from.Publish) + len(l.from.Secrets)
	if !profile.HasHosts {
		maps.DeleteFunc(l.settings, func(at slot, _ Setting) bool {
			return at.key == keyAllowHosts || at.key == keyPublish || at.key == grantsPrefix+string(GrantHost)
		})
		l.from.AllowHosts, l.from.Publish = nil, nil
	}
	// A secret's host is an allowed one.
	isTaken := func(use string) bool { return !profile.HasSecrets || (!profile.HasHosts && strings.Contains(use, "@")) }
	p.UsedSecrets = slices.DeleteFunc(slices.Clone(p.UsedSecrets), func(use Entry) bool { return isTaken(use.Value) })
	l.from.Secrets = slices.DeleteFunc(slices.Clone(l.from.Secrets), isTaken)
	if given > len(l.from.AllowHosts)+len(l.from.Publish)+len(l.from.Secrets) || (l.from.SSHAgent && !profile.HasSecrets) {
		l.warn("some flags are ignored: the agent %s has hosts only with network.access, and secrets only with credentials.read", profile.Name)
	}
	if len(p.GuestKeys) > 0 && (!profile.HasSecrets || !profile.HasHosts) {
		l.warn("%s: guest.keys is ignored: the agent %s would need network.access and credentials.read", p.GuestKeys[0].Origin, profile.Name)
		p.GuestKeys = nil
	}
	if !profile.HasSecrets {
		p.SSHAgent, l.from.SSHAgent = nil, false
		p.GuestState = nil // it holds a login
	}
}
