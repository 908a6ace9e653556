package pathguard

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Refusal is the error of an operation that a wall stopped.
type Refusal struct {
	Op     Op
	Path   string
	Rule   Rule
	Origin string
	Detail string // what exactly was wrong, where the rule alone does not say
	// Absent marks a path that the jail does not have. It is a refusal only if
	// the host has it, which the supervisor checks and the jail never learns.
	Absent bool
	// Silent marks a refusal that the caller may not notice: git's exit status
	// can hide it, or it came after the file was closed. It is always announced.
	Silent bool
	// Lent marks a path that is open to the call, but that only an Errand can reach.
	Lent bool
}

func (r *Refusal) Error() string {
	if r.Absent {
		return r.Path + ": " + unix.ENOENT.Error()
	}
	return "refused to " + r.Op.String() + " " + r.Path + " (" + string(r.Rule) + ")"
}

// Refused returns the name of the rule.
func (r *Refusal) Refused() string { return string(r.Rule) }

// Unwrap gives the error number that the caller sees.
func (r *Refusal) Unwrap() error {
	switch {
	case r.Absent:
		return unix.ENOENT
	case r.Rule == RuleReadOnly || r.Rule == RuleImage || r.Rule == RuleUnasked:
		return unix.EROFS
	case r.Rule == RuleSetuid:
		return unix.EPERM
	}
	return unix.EACCES
}

func (v Verdict) refusal(op Op, path string) *Refusal {
	return &Refusal{Op: op, Path: path, Rule: v.Rule, Origin: v.Origin, Lent: v.isLent}
}

// Absent is the error for a path that does not exist in the jail.
func (r *Rules) Absent(op Op, path string) error {
	at, _ := r.locate(path)
	switch zone := r.areaFor(&at, op, path, File).Zone; {
	case zone != Outside && zone != Private && (at.hidden == nil || zone != System && zone != ReadOnly):
		return unix.ENOENT
	case at.hidden != nil:
		return &Refusal{Op: op, Path: path, Rule: RuleHidden, Origin: at.hidden.Origin, Absent: true}
	}
	return &Refusal{Op: op, Path: path, Rule: RuleOutside, Absent: true}
}

// absent is Rules.Absent, except where the jail is using a private folder of its own.
// That the host has a file of the same name means nothing then.
func (g *Guard) absent(op Op, path string) error {
	if onHost := g.Rules().HostPath(path); onHost != path {
		return g.absentInHome(op, path, onHost)
	}
	err := g.Rules().Absent(op, path)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Rule == RuleOutside {
		if at, _ := g.Rules().locate(path); at.area.Zone == Private && len(path) > len(at.area.Path) {
			first, _, _ := strings.Cut(path[len(at.area.Path)+1:], "/")
			if op == Delete || at.area.Shared || sys.Within(path, g.spec.Folder) && g.spec.SharesHost() || unix.Access(at.area.Path+"/"+first, unix.F_OK) == nil && !g.Rules().lendsBeside(path) {
				return unix.ENOENT
			}
		}
	}
	return err
}

// IsExpected reports whether the policy asks for silence about a refusal. A
// hidden path beneath an expected folder is still worth a word.
func (r *Rules) IsExpected(refusal *Refusal) bool {
	if refusal.Rule == RuleUnasked { // git's readers refresh the index if they can
		above, _ := r.locate(path.Dir(refusal.Path))
		return path.Base(refusal.Path) == "index.lock" && above.git.isRepository()
	} else if refusal.Silent {
		return false
	}
	if refusal.Op == Read && refusal.Rule == RuleOutside && r.probed.match(fold(path.Base(refusal.Path))) != nil &&
		slices.ContainsFunc(r.spec.Tops, func(top string) bool { return sys.Within(top, path.Dir(refusal.Path)) }) {
		return true
	}
	at, _ := r.locate(refusal.Path)
	for _, anchor := range r.spec.Anchors {
		if anchor.Mark == Expected && sys.Within(refusal.Path, anchor.Path) && !r.isNearWork(refusal.Path, anchor.Path) &&
			(at.hidden == nil || sys.Within(anchor.Path, at.hidden.Path)) {
			return true
		}
	}
	for name := range strings.SplitSeq(refusal.Path, "/") {
		if r.expected.match(fold(name)) != nil {
			return true
		}
	}
	return false
}

// isNearWork reports whether a path and a root share an entry of an expected folder, such as a
// CI runner's home in /var/lib. Programs do not look there unasked, so a refusal there is news.
func (r *Rules) isNearWork(absolute, expected string) bool {
	entry, _, _ := strings.Cut(strings.TrimPrefix(absolute[len(expected):], "/"), "/")
	return slices.ContainsFunc(r.spec.Tops, func(top string) bool {
		return top == expected || (entry != "" && sys.Within(top, path.Join(expected, entry)))
	})
}
