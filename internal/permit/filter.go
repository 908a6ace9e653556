package permit

import (
	"sync"
	"sync/atomic"

	"supervisor/internal/policy"
	"supervisor/internal/text"
)

// filter is enabled_tools and disabled_tools.
type filter struct {
	enabled, disabled []namePattern
	// profile is the plugin's agent in force, or nil. No config has its entries.
	profile *policy.Profile
	// known holds the *Decision for each tool that was asked about: nil if it is offered.
	known sync.Map
	// stored counts them, since an MCP server can make up names without end.
	stored atomic.Int64
}

type namePattern struct {
	entry   policy.Entry
	matches func(name string) bool
}

// Offers reports whether a tool exists for the model. Without bash there is no process_start.
func (r *Rules) Offers(tool string) bool {
	_, hidden := r.hidden(tool)
	return !hidden
}

func (r *Rules) hidden(tool string) (Decision, bool) {
	refusal := r.filter.refusal(tool)
	if refusal == nil && tool == processTool {
		refusal = r.filter.refusal(bashTool)
	}
	if refusal == nil {
		return Decision{}, false
	}
	return *refusal, true
}

func (f *filter) init(enabled, disabled policy.List) (err error) {
	if f.enabled, err = namePatterns("enabled_tools", enabled); err == nil {
		f.disabled, err = namePatterns("disabled_tools", disabled)
	}
	return err
}

func (f *filter) refusal(tool string) *Decision {
	if known, ok := f.known.Load(tool); ok {
		return known.(*Decision)
	}
	var refusal *Decision
	name := text.Safe(tool)
	if entry, ok := firstMatch(f.disabled, tool); ok {
		refusal = new(listed("the tool "+name, "disabled_tools", entry))
		if f.profile != nil && entry.Origin == f.profile.Origin {
			refusal.Remedy = "use another agent than " + f.profile.Name + ", which does not have that tool"
		}
	} else if _, ok := firstMatch(f.enabled, tool); !ok && len(f.enabled) > 0 {
		origin := f.enabled[0].entry.Origin
		refusal = &Decision{
			Reason: "the tool " + name + " is not enabled " + cite("enabled_tools", origin), Origin: origin,
			Remedy: `add "` + name + `" to enabled_tools`,
		}
	}
	const most = 10_000
	if f.stored.Add(1) <= most {
		f.known.Store(tool, refusal)
	}
	return refusal
}

func firstMatch(patterns []namePattern, tool string) (policy.Entry, bool) {
	for _, p := range patterns {
		if p.matches(tool) {
			return p.entry, true
		}
	}
	return policy.Entry{}, false
}

func namePatterns(key string, list policy.List) ([]namePattern, error) {
	var patterns []namePattern
	for _, entry := range list {
		matches, err := policy.CompileFilter(entry.Value)
		if err != nil {
			return nil, badEntry(key, entry, err)
		}
		patterns = append(patterns, namePattern{entry, matches})
	}
	return patterns, nil
}
