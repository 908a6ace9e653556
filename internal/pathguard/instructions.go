package pathguard

import (
	"path"
	"strings"

	"supervisor/internal/sys"
)

// linksInstructions excuses a link such as CLAUDE.md to AGENTS.md. A clean target climbs before it
// descends, and the jail can make nothing on an anchor's route another link, so it will lead where it does now.
func (g *Guard) linksInstructions(v Verdict, link, target string) bool {
	if rest, ok := strings.CutPrefix(target, "./"); ok && !path.IsAbs(rest) {
		target = rest
	}
	if v.Rule != RuleFollowed || v.at.instructions() == nil || v.at.followed.first != nil || target != path.Clean(target) {
		return false
	}
	target = path.Clean(AbsoluteFrom(path.Dir(link), target))
	for _, step := range append(routeOfInstructions(target, ""), Anchor{Path: target}) {
		if at, _ := v.rules.locate(step.Path); at.instructions() == nil {
			return false
		}
	}
	// Any file can be listed as instructions, and that must grant nothing. So the end is judged, with no opening.
	_, end, err := g.In(Mode{}, g.owns).Explain(Read, target)
	return err == nil && end.Effect == Allow && end.Zone() == Root
}

// movesInstructions is linksInstructions for the link at from, as "ln -sf" moves it into place.
// Until from is pinned the answer is only a forecast, and moveFile asks again.
func (g *Guard) movesInstructions(v Verdict, from, to *place) bool {
	if v.Rule != RuleFollowed {
		return false
	}
	dir, name := from.dir, from.name
	if from.object >= 0 {
		dir, name = from.object, ""
	}
	target, err := sys.Readlink(dir, name)
	return err == nil && g.linksInstructions(v, to.path, target)
}

// routeOfInstructions anchors all that an instruction file leads through, if it is a link.
func routeOfInstructions(file, origin string) (anchors []Anchor) {
	route, _ := NewResolver().Follow(file) // one that is missing may not become a link either
	for _, alias := range route.Aliases()[1:] {
		anchors = append(anchors, Anchor{Path: alias, Mark: Instructions, Origin: origin})
	}
	return anchors
}
