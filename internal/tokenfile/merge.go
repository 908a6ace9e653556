package tokenfile

import "strings"

// identity is what a view shows of a unit, layout aside.
//
// Invariant: merge decides by identities alone and never compares anything with
// a credential, so the layout of its result cannot confirm a guess.
type identity struct {
	kind                 unitKind
	section, name, value string
}

func (u *unit) identity() identity { return identity{u.kind, u.section(), u.name, u.value} }

// key is the identity without the value.
func (u *unit) key() identity { return identity{kind: u.kind, section: u.section(), name: u.name} }

// anyName is the identity without the name that git's "[remote "NAME"]" gives a section.
func (u *unit) anyName() identity {
	id := u.identity()
	id.section, _, _ = strings.Cut(id.section, ".")
	return id
}

// merger writes the units of an edit, with the hidden ones of the original
// among them.
type merger struct {
	out document

	// ordered keeps hidden entries in order across sections, repeating a header
	// if need be. Order matters to git, while TOML forbids a repeated header.
	ordered bool

	source   map[*unit]*unit // a unit of the edit -> the original that it leaves unchanged
	renamed  map[*unit]*unit // an entry of the edit -> the original that it repeats in a renamed section
	position map[*unit]int   // of each unit in the original
	// waiting holds the originals still to be written, hidden or unchanged, and
	// queues lists them in order: all together if ordered, or else by section.
	waiting map[*unit]bool
	queues  map[string][]*unit

	open *unit // the header of the section that out ends in
}

// merge returns edited with what the view of original hid.
func merge(original, edited document, ordered bool) document {
	m := merger{
		out: document{mark: edited.mark}, ordered: ordered,
		source: map[*unit]*unit{}, renamed: map[*unit]*unit{}, position: map[*unit]int{},
		waiting: map[*unit]bool{}, queues: map[string][]*unit{},
	}
	if m.pair(original.units, edited.units); ordered {
		m.pairRenamed(original.units, edited.units)
	}
	for i, u := range edited.units {
		sharesLine := i > 0 && !edited.units[i-1].endsLine()
		if !sharesLine {
			m.catchUp()
		}
		switch u.kind {
		case header:
			m.writeHeader(u, edited.units[i+1:])
		case entry:
			m.writeEntry(u)
		case comment:
			m.writeEdited(u, m.source[u])
		}
	}
	m.catchUp()
	for _, u := range original.units {
		if u.hidden && m.waiting[u] {
			m.writeHidden(u)
		}
	}
	return m.out
}

// pair finds the units that the edit left unchanged, and the hidden ones whose
// key it did not set.
func (m *merger) pair(original, edited []*unit) {
	visible := map[identity][]*unit{}
	for _, u := range original {
		if !u.hidden {
			visible[u.identity()] = append(visible[u.identity()], u)
		}
	}
	overridden := map[identity]bool{}
	for _, u := range edited {
		// A unit that brings credentials of its own is never unchanged.
		if same := visible[u.identity()]; len(same) > 0 && !u.hidden && !u.scrubbed() && !u.header.scrubbed() {
			m.source[u], m.waiting[same[0]], visible[u.identity()] = same[0], true, same[1:]
		} else if u.kind == entry {
			overridden[u.key()] = true
		}
	}
	for i, u := range original {
		m.position[u] = i
		if u.hidden && !overridden[u.key()] {
			m.waiting[u] = true
		}
		m.queues[m.queueName(u)] = append(m.queues[m.queueName(u)], u)
	}
}

// pairRenamed lets a URL keep its credentials through "git remote rename" and "git branch -m".
// They still go only to the same URL, and only from an entry that is gone.
func (m *merger) pairRenamed(original, edited []*unit) {
	gone := map[identity][]*unit{}
	for _, u := range original {
		if u.kind == entry && u.scrubbed() && !m.waiting[u] {
			gone[u.anyName()] = append(gone[u.anyName()], u)
		}
	}
	for _, u := range edited {
		if same := gone[u.anyName()]; len(same) > 0 && m.source[u] == nil && !u.hidden && !u.scrubbed() {
			m.renamed[u], gone[u.anyName()] = same[0], same[1:]
		}
	}
}

func (m *merger) queueName(u *unit) string {
	if m.ordered {
		return ""
	}
	return u.section()
}

// drain writes hidden units from the current queue until stop is true of a
// waiting unit.
func (m *merger) drain(stop func(*unit) bool) {
	name := m.queueName(m.open)
	queue := m.queues[name]
	for ; len(queue) > 0; queue = queue[1:] {
		if u := queue[0]; m.waiting[u] {
			if stop(u) {
				break
			}
			if u.hidden {
				m.writeHidden(u)
			}
		}
	}
	m.queues[name] = queue
}

// catchUp writes the hidden units that came next in the open section.
func (m *merger) catchUp() {
	m.drain(func(u *unit) bool { return !u.hidden || !sameSection(u.header, m.open) })
}

func (m *merger) writeHeader(u *unit, following []*unit) {
	// The section's first entry decides whether credentials return to the header.
	source, limit := m.source[u], -1
	for _, next := range following {
		if next.kind == header {
			break
		}
		if next.kind == entry {
			if source = m.source[next]; source != nil {
				source, limit = source.header, m.position[source.header]
			}
			break
		}
	}
	// No header leads back to the top of the file, so it is finished first.
	m.drain(func(h *unit) bool { return m.ordered && h.header != nil && m.position[h] >= limit })
	m.writeEdited(u, source)
	delete(m.waiting, m.source[u])
	if m.open = u; source.scrubbed() {
		m.open = source
	}
}

func (m *merger) writeEntry(u *unit) {
	source := m.source[u]
	if source == nil {
		source = m.renamed[u]
		m.enter(u.header)
	} else {
		m.drain(func(h *unit) bool { return m.position[h] >= m.position[source] })
		m.enter(source.header)
	}
	m.writeEdited(u, source)
}

// writeEdited writes u, with the credentials of source if that had any.
func (m *merger) writeEdited(u, source *unit) {
	written := *u
	if source.scrubbed() {
		written.body, written.shown = source.body, source.shown
	}
	delete(m.waiting, source)
	m.out.units = append(m.out.units, &written)
}

func (m *merger) writeHidden(u *unit) {
	m.enter(u.header)
	m.writeLine(u)
	delete(m.waiting, u)
}

// enter opens the section of the given header, unless it is open.
func (m *merger) enter(h *unit) {
	if h != nil && !sameSection(h, m.open) {
		m.writeLine(h)
		m.open = h
	}
}

// writeLine writes u on a line of its own.
func (m *merger) writeLine(u *unit) {
	if n := len(m.out.units); n > 0 && !m.out.units[n-1].endsLine() {
		m.out.units[n-1].ending += "\n"
	}
	written := *u
	if !written.endsLine() {
		written.ending += "\n"
	}
	m.out.units = append(m.out.units, &written)
}

// sameSection reports whether two headers surely open the same section. One
// with credentials is the same only as itself.
func sameSection(a, b *unit) bool {
	return a == b || a != nil && b != nil && a.name == b.name && !a.scrubbed() && !b.scrubbed()
}
