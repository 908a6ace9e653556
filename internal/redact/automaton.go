package redact

// A form is one way in which a value is written, of at least MinLength bytes.
type form struct{ text, with string }

// An automaton finds all its forms in one pass, by Aho and Corasick's method. Only the root has a table
// of transitions: with one in each node, a private key's forms would take tens of megabytes.
type automaton struct {
	forms []form
	nodes []node
	first [256]int32
	sieve sieve
	// wraps says that a form may be broken over lines.
	wraps bool
}

// root is the node of the empty text. As a child or a sibling it stands for none.
const root int32 = 0

// A node stands for a text that begins some form.
type node struct {
	child, sibling int32
	// fallback is the node of the longest proper suffix that has one.
	fallback int32
	// depth is the text's length, and open that of its longest suffix that a form continues.
	depth, open int32
	// form counts from 1, and is the longest that ends the text.
	form int32
	last byte
}

func compile(forms []form, wraps bool) *automaton {
	a := &automaton{forms: forms, nodes: make([]node, 1), wraps: wraps}
	for i, f := range forms {
		if end := a.insert(f.text); a.nodes[end].form == 0 {
			a.nodes[end].form = int32(i + 1)
		}
		a.sieve.add(f.text)
		for at := 1; wraps && at < MinLength; at++ {
			for _, ending := range [...]string{"\n", "\r\n", "\r"} {
				a.sieve.add(f.text[:at] + ending + f.text[at:MinLength])
			}
		}
	}
	a.link()
	return a
}

func (a *automaton) insert(text string) int32 {
	at := root
	for i := range len(text) {
		next := a.childOf(at, text[i])
		if next == root {
			next = int32(len(a.nodes))
			a.nodes = append(a.nodes, node{sibling: a.nodes[at].child, depth: int32(i + 1), last: text[i]})
			if a.nodes[at].child = next; at == root {
				a.first[text[i]] = next
			}
		}
		at = next
	}
	return at
}

// link goes breadth first, so that a node's fallback is complete before the node is.
func (a *automaton) link() {
	for queue := append(make([]int32, 0, len(a.nodes)), root); len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for at := a.nodes[parent].child; at != root; at = a.nodes[at].sibling {
			n := &a.nodes[at]
			if parent != root {
				n.fallback = a.step(a.nodes[parent].fallback, n.last)
			}
			if n.open = n.depth; n.child == root {
				n.open = a.nodes[n.fallback].open
			}
			if n.form == 0 {
				n.form = a.nodes[n.fallback].form
			}
			queue = append(queue, at)
		}
	}
}

func (a *automaton) childOf(parent int32, c byte) int32 {
	at := a.nodes[parent].child
	for at != root && a.nodes[at].last != c {
		at = a.nodes[at].sibling
	}
	return at
}

func (a *automaton) step(from int32, c byte) int32 {
	for ; from != root; from = a.nodes[from].fallback {
		if next := a.childOf(from, c); next != root {
			return next
		}
	}
	return a.first[c]
}
