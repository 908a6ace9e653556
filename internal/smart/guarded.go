package smart

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// guard returns why no model may approve a call, or nothing. It reads text, so a
// command can get past it by computing a name; the walls still stop that one.
func guard(s Setting, c Call) string {
	if name := guardedName(s.Policy.GuardedNames, c.Command); name != nil {
		return fmt.Sprintf("the command names %s (smart_approve.guarded, %s)", name.Value, name.Origin)
	}
	for _, target := range c.Writes {
		if !path.IsAbs(target) {
			if target == "" || target[0] == '~' || len(s.Roots) == 0 {
				return "it writes to a path that is known only when it runs"
			}
			target = s.Roots[0] + "/" + target
		}
		target = path.Clean(target)
		if name := guardedName(s.Policy.GuardedNames, target); name != nil {
			return fmt.Sprintf("it writes to %s (smart_approve.guarded, %s)", name.Value, name.Origin)
		}
		holds := func(folder string) bool { return sys.Within(target, folder) }
		if !isStream(target) && !slices.ContainsFunc(s.Roots, holds) && !slices.ContainsFunc(s.Temporary, holds) {
			return "it writes outside the workspace, to " + target
		}
	}
	return ""
}

// isStream reports whether a write to a clean path stores nothing of its own.
func isStream(target string) bool {
	return target == "/dev/null" || target == "/dev/stdout" || target == "/dev/stderr" || path.Dir(target) == "/dev/fd"
}

// guardedName returns the first of the names that a command or a path holds.
func guardedName(names policy.List, s string) *policy.Entry {
	s = plain(s)
	for i := range names {
		if name := strings.TrimSuffix(plain(names[i].Value), "/"); name != "" && mentions(s, name) {
			return &names[i]
		}
	}
	return nil
}

// plain removes what does not change the path that a shell word means, and letter case.
func plain(s string) string {
	s = strings.ToLower(strings.ReplaceAll(s, "\\\n", ""))
	out := make([]byte, 0, len(s))
	for i := range len(s) {
		switch c, n := s[i], len(out); {
		case c == '\'' || c == '"' || c == '\\':
		case c == '/' && n > 0 && out[n-1] == '/':
		case c == '/' && n > 1 && string(out[n-2:]) == "/.":
			out = out[:n-1]
		default:
			out = append(out, c)
		}
	}
	return string(out)
}

// mentions reports whether name occurs in s other than as part of a longer name.
func mentions(s, name string) bool {
	// Agents keep work trees beneath their own folders, and those hold ordinary files.
	const workTrees = "/worktrees/"
	lastClimb := strings.LastIndex(s, "/..")
	for from := 0; ; {
		at := strings.Index(s[from:], name)
		if at < 0 {
			return false
		}
		start, end := from+at, from+at+len(name)
		before, _ := utf8.DecodeLastRuneInString(s[:start])
		after, _ := utf8.DecodeRuneInString(s[end:])
		inWorkTree := strings.HasPrefix(s[end:], workTrees) && lastClimb < end
		if !isWordRune(before) && !isWordRune(after) && !inWorkTree {
			return true
		}
		from = start + 1
	}
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }
