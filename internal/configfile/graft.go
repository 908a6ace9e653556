package configfile

import (
	"slices"
	"strings"
)

// stub stands for a JSON table or list that an edit has left alone.
const stub = "[]"

// A graft is such a value: its node from before the edit, and its places in the outline and in the new text.
type graft struct {
	old            *Node
	inOutline, now span
	onto           *Node
}

// reparseJSON reads the text that splices have made of root's, without reading again what they left alone.
// It parses an outline that has a stub for each such value. Those were valid, so the text is valid if the
// outline is and has each stub as a value. Otherwise it returns nil and changes nothing.
// Checked by TestAnEditChangesOneValueAndNothingElse.
func reparseJSON(root *Node, text string, splices []splice) *Node {
	grafts, done := untouched(nil, root, splices), 0
	var outline strings.Builder
	for i := range grafts {
		g := &grafts[i]
		outline.WriteString(text[done:g.now.start])
		g.inOutline, done = span{outline.Len(), outline.Len() + len(stub)}, g.now.end
		outline.WriteString(stub)
	}
	outline.WriteString(text[done:])
	root, err := parseJSON(outline.String())
	if err != nil {
		return nil
	}
	p := placer{left: grafts}
	if p.place(root); len(p.left) > 0 {
		return nil
	}
	for _, g := range grafts {
		g.onto.Kind, g.onto.Children = g.old.Kind, g.old.Children
		for _, child := range g.onto.Children {
			child.parent = g.onto
			if by := g.now.start - g.old.value.start; by != 0 {
				child.shift(by)
			}
		}
	}
	return root
}

// untouched appends the largest tables and lists beneath n that no splice reaches into, in the order of the text.
func untouched(grafts []graft, n *Node, splices []splice) []graft {
	for _, child := range n.Children {
		at := child.value
		switch {
		case len(child.Children) == 0:
		case slices.ContainsFunc(splices, func(s splice) bool { return s.start < at.end && s.end > at.start }):
			grafts = untouched(grafts, child, splices)
		default:
			by := 0
			for _, s := range splices {
				if s.end <= at.start {
					by += len(s.text) - (s.end - s.start)
				}
			}
			grafts = append(grafts, graft{old: child, now: at.shifted(by)})
		}
	}
	return grafts
}

// A placer turns the outline's offsets into those of the text, and finds the node of each stub.
type placer struct {
	left []graft
	// ahead is how much longer the text is than the outline, so far.
	ahead int
}

func (p *placer) place(n *Node) {
	isStub := len(p.left) > 0 && n.value == p.left[0].inOutline
	n.item.start += p.ahead
	n.value.start += p.ahead
	if isStub {
		g := &p.left[0]
		g.onto, p.ahead, p.left = n, g.now.end-g.inOutline.end, p.left[1:]
	}
	for _, child := range n.Children {
		p.place(child)
	}
	n.item.end += p.ahead
	n.value.end += p.ahead
}

func (s span) shifted(by int) span { return span{s.start + by, s.end + by} }

func (n *Node) shift(by int) {
	n.item, n.value = n.item.shifted(by), n.value.shifted(by)
	for _, child := range n.Children {
		child.shift(by)
	}
}
