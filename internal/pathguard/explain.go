package pathguard

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Explain returns the real path that an absolute path leads to, and the verdict
// that opening it for op would get. It changes nothing.
func (g *Guard) Explain(op Op, absolute string) (string, Verdict, error) {
	p, err := g.findObject(nil, op, Name{Dir: unix.AT_FDCWD, Untrusted: absolute}, true)
	if refusal, ok := errors.AsType[*Refusal](err); ok && !refusal.Absent {
		return refusal.Path, Verdict{Rule: refusal.Rule, Origin: refusal.Origin}, nil
	} else if IsAbsent(err) {
		return g.explainMissing(op, absolute)
	} else if err != nil {
		return absolute, Verdict{}, err
	}
	defer p.close()
	if p.path == "" {
		return absolute, Verdict{Effect: Allow, Rule: RulePrivate}, nil
	}
	if op == Write && !p.exists() {
		op = Create
	}
	v := g.judge(op, &p)
	if pattern := g.standInFor(&p, v); pattern != nil && op == Read {
		v = v.with(Substitute, RuleStandIn, pattern.Origin)
	}
	return p.path, v, nil
}

// explainMissing judges a file whose folders would have to be made first.
func (g *Guard) explainMissing(op Op, absolute string) (string, Verdict, error) {
	route, err := NewResolver().Follow(absolute)
	if errors.Is(err, unix.ENOTDIR) {
		return absolute, Verdict{}, err
	}
	if op == Write {
		op = Create
	}
	return route.Real, g.judge(op, &place{path: route.Real}), nil
}
