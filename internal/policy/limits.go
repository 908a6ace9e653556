package policy

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"supervisor/internal/limits"
)

const limitsPrefix = "limits."

func everyLimit(yield func(limits.Limit) bool) {
	for _, scope := range limits.Scopes {
		for _, kind := range limits.Kinds {
			if !yield(limits.Limit{Scope: scope, Kind: kind}) {
				return
			}
		}
	}
}

// limitKeys all count as tightening, since the lowest value that a key is given applies.
var limitKeys = sync.OnceValue(func() (keys []key) {
	for limit := range everyLimit {
		read := func(_ folders, _, written string) (string, error) {
			value, err := limit.Kind.Parse(written)
			return limit.Kind.Format(value), err
		}
		keys = append(keys, key{name: limit.Key(), shape: anAmount, read: read, tightens: true})
	}
	return keys
})

func isLimit(k *key) bool { return strings.HasPrefix(k.name, limitsPrefix) }

// addLimit lets only a person's file take the place of a preset's value.
func (l *loader) addLimit(file source, c clause) {
	if at := (slot{key: c.key.name}); file.standing == personal {
		s := l.settings[at]
		s.Values = slices.DeleteFunc(slices.Clone(s.Values), func(e Entry) bool { return e.Preset })
		l.settings[at] = s
	}
	l.settings.merge(file.standing, c)
}

// fillLimits leaves each key with its lowest value, so that the order of layers cannot matter.
func (l *loader) fillLimits() {
	for limit := range everyLimit {
		at := slot{key: limit.Key()}
		given := l.settings[at].Values
		if len(given) == 0 {
			continue
		}
		value := func(e Entry) int64 {
			n, _ := limit.Kind.Parse(e.Value) // the parser wrote it
			return n
		}
		lowest := slices.MinFunc(given, func(a, b Entry) int { return cmp.Compare(value(a), value(b)) })
		for _, e := range given {
			if lowest.Preset && !e.Preset && value(e) > value(lowest) {
				l.warn("%s: %s stays at %s, because only your own config may raise a limit", e.Origin, at.key, lowest.Value)
			}
		}
		l.settings[at] = Setting{Key: at.key, Origin: lowest.Origin, Values: List{lowest}}
		if limit.Value, limit.Origin, limit.Preset = value(lowest), lowest.Origin, lowest.Preset; limit.IsSet() {
			l.policy.Limits = append(l.policy.Limits, limit)
		}
	}
}
