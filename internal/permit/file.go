package permit

import (
	"errors"
	"strings"

	"supervisor/internal/pathrule"
	"supervisor/internal/policy"
)

// fileTools says of each tool that takes a path whether it only reads.
var fileTools = map[string]bool{"read_file": true, "grep": true, "glob": true, "write_file": false, "edit": false}

// Target is what a file tool acts on.
type Target struct {
	// Path is real and absolute.
	Path string
	// Scratch says that it is in the jail's temporary folders, which need no question.
	Scratch bool
}

type fileRules struct{ allowed, denied pathList }

type pathList []pathEntry

type pathEntry struct {
	entry policy.Entry
	rule  pathrule.List
	// needle is in every path that matches. Looking for it is far cheaper than matching.
	needle string
}

// NeedsTarget is false if File would allow every path that is not on the tool's denylist.
// A caller that then skips File must enforce the denylist itself.
func (r *Rules) NeedsTarget(tool string, grants []policy.Grant) bool {
	return r.Other(tool, grants).Verdict != Allow
}

// File decides a call of a file tool. Whether the target lies behind a wall is not its question.
func (r *Rules) File(tool string, target Target, grants []policy.Grant) Decision {
	if d, hidden := r.hidden(tool); hidden {
		return d
	}
	rules := r.files[tool]
	if entry, ok := rules.denied.match(target.Path); ok {
		return listed(quote(target.Path), "tools."+tool+".denylist", entry)
	}
	if entry, ok := rules.allowed.match(target.Path); ok {
		reason := quote(target.Path) + " matches " + quote(entry.Value) + " " + cite("tools."+tool+".allowlist", entry.Origin)
		return Decision{Verdict: Allow, Reason: reason, Origin: entry.Origin}
	}
	d := r.byPermission(tool, grants)
	if d.Verdict != Ask {
		return d
	}
	if target.Scratch {
		return Decision{Verdict: Allow, Reason: quote(target.Path) + " is in the jail's temporary folders"}
	}
	wanted := policy.Grant{Tool: tool, Kind: policy.GrantWrite, Target: target.Path}
	if fileTools[tool] {
		wanted.Kind = policy.GrantRead
	}
	for _, grant := range grants {
		if grant.Covers(wanted) {
			return Decision{Verdict: Allow, Reason: "a person allowed " + quote(grant.Target)}
		}
	}
	return d
}

func newFileRules(tools map[string]policy.Tool) (map[string]fileRules, error) {
	files := map[string]fileRules{}
	for name := range fileTools {
		allowed, err := newPathList("tools."+name+".allowlist", tools[name].Allowlist, pathrule.Allowing)
		if err != nil {
			return nil, err
		}
		denied, err := newPathList("tools."+name+".denylist", tools[name].Denylist, pathrule.Denying)
		if err != nil {
			return nil, err
		}
		files[name] = fileRules{allowed, denied}
	}
	return files, nil
}

func newPathList(key string, entries policy.List, parse func(entry, origin string) (pathrule.Rule, error)) (pathList, error) {
	var list pathList
	for _, entry := range entries {
		rule, err := parse(entry.Value, entry.Origin)
		if errors.Is(err, pathrule.ErrNeverMatches) {
			continue
		} else if err != nil {
			return nil, badEntry(key, entry, err)
		}
		needle := ""
		beforeClass, _, _ := strings.Cut(rule.Text, "[")
		for run := range strings.FieldsFuncSeq(beforeClass, func(r rune) bool { return strings.ContainsRune(`*?\`, r) }) {
			if len(run) > len(needle) {
				needle = run
			}
		}
		list = append(list, pathEntry{entry, pathrule.List{rule}, strings.ReplaceAll(needle, "\x00", "/")})
	}
	return list, nil
}

func (l pathList) match(path string) (policy.Entry, bool) {
	for i := range l {
		if strings.Contains(path, l[i].needle) && l[i].rule.Match(path) != nil {
			return l[i].entry, true
		}
	}
	return policy.Entry{}, false
}
