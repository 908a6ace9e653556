package pathguard

import (
	"path"

	"golang.org/x/sys/unix"
)

// judgeForRoot takes from uid 0 what it has as the owner of the system's files.
func (g *Guard) judgeForRoot(v Verdict, op Op, p *place) Verdict {
	_, ofProcess := procOwner(p.path)
	switch {
	case op == Read && (v.Zone() == System || (v.Zone() == Proc && !ofProcess)):
		if p.stat.Mode&unix.S_IROTH == 0 || (v.Zone() == System && !g.isPublicFolder(path.Dir(p.path), v.at.area.Path)) {
			return v.with(Deny, RuleRootOnly, "")
		}
	case op == Write && g.isSetID(p.stat.Mode, p.kind()):
		// A write through a shared mapping would keep the bit.
		return v.with(Deny, RuleSetuid, "")
	}
	return v
}

// isPublicFolder reports whether everyone may pass through folder and the
// folders above it, up to top. The jail cannot change them, so a yes is kept.
func (g *Guard) isPublicFolder(folder, top string) bool {
	if _, known := g.public.Load(folder); known || len(folder) < len(top) {
		return true
	}
	var st unix.Stat_t
	if unix.Stat(folder, &st) != nil || st.Mode&unix.S_IXOTH == 0 || !g.isPublicFolder(path.Dir(folder), top) {
		return false
	}
	g.public.Store(folder, struct{}{})
	return true
}

// isSetID reports whether mode would let another user run a file as root. On a
// folder the set-group-ID bit only passes the group on.
func (g *Guard) isSetID(mode uint32, kind Kind) bool {
	return g.spec.AsRoot && kind == File && mode&(unix.S_ISUID|unix.S_ISGID) != 0
}
