package permit

import (
	"errors"
	"path"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"sync/atomic"

	"supervisor/internal/policy"
	"supervisor/internal/text"
)

// filter is enabled_tools and disabled_tools.
type filter struct {
	enabled, disabled []namePattern
	// known holds the *Decision for each tool that was asked about: nil if it is offered.
	known sync.Map
	// stored counts them, since an MCP server can make up names without end.
	stored atomic.Int64
}

type namePattern struct {
	entry policy.Entry
	// matches takes a name in lower case.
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
	tool = strings.ToLower(tool)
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
		value := strings.TrimSpace(entry.Value)
		if value == "" {
			continue
		}
		matches := globMatcher(strings.ToLower(value))
		if expression, ok := strings.CutPrefix(value, "re:"); ok {
			var err error
			if matches, err = expressionMatcher(expression); err != nil {
				return nil, badEntry(key, entry, err)
			}
		}
		patterns = append(patterns, namePattern{entry, matches})
	}
	return patterns, nil
}

// globMatcher follows Python's fnmatch, where a backslash and an unclosed bracket are ordinary.
func globMatcher(glob string) func(string) bool {
	pattern := strings.ReplaceAll(strings.ReplaceAll(glob, `\`, `\\`), "[!", "[^")
	return func(name string) bool {
		matches, _ := path.Match(pattern, name)
		return matches || name == glob
	}
}

// expressionMatcher matches whole names. A broken expression matches nothing, as in Vibe,
// but one that Python may accept is an error: ignoring it could offer a disabled tool.
func expressionMatcher(expression string) (func(string) bool, error) {
	re, err := regexp.Compile("(?i)" + expression)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		switch fault.Code {
		case syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidEscape, syntax.ErrInvalidRepeatOp:
			return nil, errors.New(quote(fault.Expr) + " is not supported; write it in RE2 syntax, or list the names")
		}
	}
	if err != nil {
		return func(string) bool { return false }, nil
	}
	re.Longest()
	return func(name string) bool {
		span := re.FindStringIndex(name)
		return span != nil && span[0] == 0 && span[1] == len(name)
	}, nil
}
