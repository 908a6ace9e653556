package policy

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Setting is the value of one key after all layers.
type Setting struct {
	// In Key, a "*" stands for Name, which is a tool, a model's alias or a provider.
	Key, Name string
	// Origin is the last place that set the key.
	Origin string
	Values List
}

type slot struct{ key, name string }

type settings map[slot]Setting

func (s settings) list(key, name string) List { return s[slot{key, name}].Values }

// last returns the value of a key that has one, or nothing.
func (s settings) last(key, name string) Entry {
	if list := s.list(key, name); len(list) > 0 {
		return list[len(list)-1]
	}
	return Entry{}
}

// is returns the value of a key if it is the given one, or nothing.
func (s settings) is(key, name, value string) Entry {
	if entry := s.last(key, name); entry.Value == value {
		return entry
	}
	return Entry{}
}

// sorted puts the plain keys first, and keeps those of one table together.
func (s settings) sorted() []Setting {
	table := func(s *Setting) string { return s.Key[:strings.IndexByte(s.Key, '*')+1] }
	all := slices.AppendSeq(make([]Setting, 0, len(s)), maps.Values(s))
	slices.SortFunc(all, func(a, b Setting) int {
		return cmp.Or(strings.Compare(table(&a), table(&b)), strings.Compare(a.Name, b.Name), strings.Compare(a.Key, b.Key))
	})
	return all
}

// add lays a file's clauses over the policy so far.
func (l *loader) add(file source, clauses []clause) error {
	for _, c := range clauses {
		if c.key.name != extendsKey {
			continue
		}
		for _, name := range c.values {
			if err := l.preset(name.Value); err != nil {
				return err
			}
		}
	}
	for _, c := range clauses {
		switch {
		case c.key.name == extendsKey:
		case c.server != nil:
			l.addServer(c.server)
		case c.key.list != nil:
			list := c.key.list(l.policy)
			*list = append(*list, c.values...)
		case strings.HasPrefix(c.key.name, sourcesPrefix):
			l.setSource(c)
		case isLimit(c.key):
			l.addLimit(file, c)
		case c.key.name == keySensitiveFiles:
			l.policy.SecretNames = append(l.policy.SecretNames, c.values...)
		case c.key.name == keyPermission && file.standing == shipped && l.settings.last(keyPermission, c.name).Value == Never:
			// The default agent accepts edits, and must not undo a person's "never" unasked.
		case c.key.name == keySensitive && file.isVibes && isFileTool(c.name):
			// Vibe writes its defaults out. As a tool's own patterns they would close the templates too.
			c.values = slices.DeleteFunc(slices.Clone(c.values), l.repeatsSecretName)
			l.settings.merge(file.standing, c)
		default:
			l.note(file, c)
			l.settings.merge(file.standing, c)
		}
	}
	return nil
}

func (l *loader) repeatsSecretName(pattern Entry) bool {
	return slices.ContainsFunc(l.policy.SecretNames, func(name Entry) bool { return name.Preset && pattern.Value == "**/"+name.Value })
}

// note keeps what the search for the agent must know about who set a key.
func (l *loader) note(file source, c clause) {
	switch c.key.name {
	case keyAgentPaths:
		for _, entry := range c.values {
			folder := source{path: filepath.Clean(entry.Value), standing: file.standing, isVibes: file.isVibes, needsApproval: file.standing == project}
			if !filepath.IsAbs(folder.path) {
				folder.path = filepath.Join(file.top, folder.path)
			}
			l.agentPaths = append(l.agentPaths, folder)
		}
	case keyDefaultAgent, keyEnabledAgents, keyDisabledAgents:
		if file.standing >= personal {
			l.personsSettings.merge(file.standing, c)
		}
		if file.isVibes && c.key.name == keyDefaultAgent {
			l.vibesAgentOrigin = c.values[0].Origin
		}
	}
}

func (s settings) merge(by standing, c clause) {
	at := slot{c.key.name, c.name}
	switch at.key {
	case keyBaseDisabled:
		at.key = keyDisabledTools
	case keyProviderName:
		// A provider is replaced whole, so that one's key never goes to another's address.
		for i := range providerKeys {
			delete(s, slot{providerKeys[i].name, c.name})
		}
	}
	below := s[at].Values
	switch {
	case c.key.merge == replaces:
		below = nil
	case c.key.merge == replacesPresets && (by == project || by == personal):
		below = slices.DeleteFunc(slices.Clone(below), func(e Entry) bool { return e.Preset })
	case len(c.values) == 0:
		return
	}
	s[at] = Setting{Key: at.key, Name: at.name, Origin: c.origin, Values: append(below, c.values...)}
}
