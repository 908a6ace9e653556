package pathguard

import (
	"cmp"
	"path"
	"strings"
)

type marks [markCount]*Anchor

// areas are those that start at one path.
type areas struct {
	own, lent *Area
	// leadsOn says that an area of the jail's plan starts here or beneath.
	leadsOn bool
}

// Rules is a compiled Spec. It is immutable and touches no file.
type Rules struct {
	spec     Spec
	areas    tree[areas]
	anchors  tree[marks]
	trees    tree[bool]    // true at a WorkTree
	followed tree[*Anchor] // set at Instructions or FolderOnly
	imported []*Anchor

	secrets, templates, standIns, packages, expected, probed, gitTokenFiles, lineTokenFiles matchers

	mode mode
	// made is set in the guard of a jail that shares the host. It alone looks at files.
	made *made
}

// NewRules compiles spec.
func NewRules(spec Spec) *Rules {
	r := &Rules{
		spec:           spec,
		secrets:        newMatchers(spec.SecretNames),
		templates:      newMatchers(spec.Templates),
		standIns:       newMatchers(spec.StandIn.Names),
		packages:       newMatchers(spec.PackageFolders),
		expected:       newMatchers(spec.ExpectedNames),
		probed:         newMatchers(spec.ProbedNames),
		gitTokenFiles:  newMatchers(spec.GitTokenFiles),
		lineTokenFiles: newMatchers(spec.LineTokenFiles),
	}
	r.areas.value.own = outsideArea
	for i := range spec.Areas {
		area := &spec.Areas[i]
		if node := r.areas.add(area.Path); area.Lent {
			node.value.lent = area
		} else {
			node.value.own = area
		}
		for above := area.Path; !area.Late && !r.areas.add(above).value.leadsOn; above = path.Dir(above) {
			r.areas.add(above).value.leadsOn = true
		}
	}
	for i := range spec.Anchors {
		switch anchor := &spec.Anchors[i]; anchor.Mark {
		case Expected: // it decides nothing, so it must not pin a folder
		case WorkTree, Checkout:
			r.trees.add(fold(anchor.Path)).value = true
		case FolderOnly:
			r.imported = append(r.imported, anchor)
			fallthrough
		case Instructions:
			r.followed.add(fold(anchor.Path)).value = anchor
		default:
			r.anchors.add(fold(anchor.Path)).value[anchor.Mark] = anchor
		}
	}
	return r
}

type packageDepth uint8

const (
	notPackage packageDepth = iota
	packageFolder
	packageTop // an entry of a package folder
	inPackage  // anything beneath that
)

// A position is all that the rules remember of a path.
//
// Invariant: beneath two folders with equal positions, equal relative paths get
// equal verdicts. So a rename between them carries no file into or out of a rule,
// and a verdict stays true however the jail moves the folders above a pinned
// handle. Checked by TestEqualPositionsJudgeAlike.
type position struct {
	area     *Area
	own      *Area        // the deepest that is not lent
	areas    *tree[areas] // non-nil on the way to an area
	anchors  *tree[marks] // non-nil on the way to an anchor
	hidden   *Anchor
	protect  *Anchor
	git      gitPlace
	packages packageDepth

	// These restrict only what may be made, so a folder may move away from them.
	trees    *tree[bool]    // non-nil on the way to a WorkTree
	followed *tree[*Anchor] // non-nil on the way to Instructions or FolderOnly
	isHead   bool           // a file here would make a WorkTree a bare repository
}

// locate walks a clean absolute path, and returns its last name folded.
func (r *Rules) locate(path string) (position, string) {
	at := position{area: cmp.Or(r.areas.value.lent, r.areas.value.own), own: r.areas.value.own, areas: &r.areas, anchors: &r.anchors, trees: &r.trees, followed: &r.followed}
	at.hidden, at.protect = r.anchors.value[Hidden], r.anchors.value[Protected]
	folded := ""
	for name := range strings.SplitSeq(path, "/") {
		if name != "" {
			folded = fold(name)
			r.step(&at, name, folded)
		}
	}
	return at, folded
}

func (r *Rules) step(at *position, name, folded string) {
	at.isHead = at.trees != nil && at.trees.value && at.git == gitPlace{} && (name == "HEAD" || (r.spec.FoldsCase && folded == "head"))
	at.trees, at.followed = at.trees.child(folded), at.followed.child(folded)
	at.git = at.git.step(folded)
	switch {
	case at.packages != notPackage:
		at.packages = min(at.packages+1, inPackage)
	case r.packages.match(folded) != nil:
		at.packages = packageFolder
	}
	if at.areas = at.areas.child(name); at.areas != nil && cmp.Or(at.areas.value.lent, at.areas.value.own) != nil {
		here := at.areas.value
		at.area, at.own = cmp.Or(here.lent, here.own), cmp.Or(here.own, at.own)
		at.packages = notPackage // a workspace inside node_modules still has secrets
	}
	if at.anchors = at.anchors.child(folded); at.anchors != nil {
		at.take(&at.anchors.value)
	}
	if mark := r.spec.GitFolders; mark != nil && (at.git.part == gitDot || at.git.part == gitRepo) && (at.area.Zone == Root || at.area.Zone == ReadOnly) {
		if at.protect = mark; mark.Mark == Hidden {
			at.hidden = mark
		}
	}
}

// take applies the anchors at the position's own path.
func (at *position) take(here *marks) {
	if here[Unhidden] != nil {
		at.hidden = nil
	}
	if here[Hidden] != nil {
		at.hidden = here[Hidden]
	}
	if here[Unprotected] != nil {
		at.protect = nil
	}
	if here[Protected] != nil {
		at.protect = here[Protected]
	}
	if here[GitDir] != nil && at.git.part == notGit {
		at.git.part = gitRepo
	}
	if here[GitConfig] != nil && at.git.part == notGit {
		at.git.part = gitConfig
	}
}

func (at *position) instructions() *Anchor {
	if at.followed == nil {
		return nil
	}
	return at.followed.value
}

// forgedImport returns the FolderOnly anchor at which op would put the jail's bytes, or nil. Letter
// case counts where the file system heeds it, since a file BUILD often lies beside a folder build.
func (r *Rules) forgedImport(at *position, op Op, path string, kind Kind) *Anchor {
	if (op != Create && op != Write && op != Link) || kind == Dir || at.instructions() == nil {
		return nil
	}
	for _, anchor := range r.imported {
		if anchor.Path == path || (r.spec.FoldsCase && fold(anchor.Path) == fold(path)) {
			return anchor
		}
	}
	return nil
}

// mayMove reports whether a folder may be renamed from one position to the other.
func mayMove(from, to position) bool {
	if from.area.Zone == Private && from.areas == nil && to.areas == nil {
		return from.area == to.area
	}
	from.trees, from.followed, from.isHead, to.isHead = nil, nil, false, false
	return from == to
}

// secretName returns the pattern that makes a file of this folded name secret, or nil.
func (r *Rules) secretName(folded string) *Pattern {
	if p := r.secrets.match(folded); p != nil && r.templates.match(folded) == nil {
		return p
	}
	return nil
}

// IsSecretName reports whether a file of this name is secret where secrets are guarded.
func (r *Rules) IsSecretName(name string) bool { return r.secretName(fold(name)) != nil }
