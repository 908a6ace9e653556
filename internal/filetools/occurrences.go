package filetools

import "strings"

// occurrences are the places, none overlapping, where a string occurs in a
// file when CRLF is read as LF. They are never stored, as there may be millions.
type occurrences struct {
	content string
	// folded is content with LF for CRLF, or content itself where that makes
	// no difference to the search.
	folded string
	sought string
	start  needle // of sought
	first  int    // in folded
	count  int
}

// findOccurrences looks for sought, which is not empty and ends lines with LF.
func findOccurrences(content, sought string) *occurrences {
	o := &occurrences{content: content, folded: content, sought: sought, start: newNeedle(sought, false)}
	if strings.ContainsAny(sought, "\r\n") {
		o.folded = withEnding(content, lf)
	}
	o.first = o.next(0)
	for at := o.first; at >= 0; at = o.next(at + len(sought)) {
		o.count++
	}
	return o
}

// next returns the first occurrence in folded at or after from, or -1. On
// source code a needle is several times quicker than strings.Index, which
// takes over after a few false starts to keep the worst case linear.
func (o *occurrences) next(from int) int {
	for range 16 {
		i := o.start.index(asBytes(o.folded[from:]))
		if i < 0 {
			return -1
		}
		if from += i; strings.HasPrefix(o.folded[from:], o.sought) {
			return from
		}
		from++
	}
	if i := strings.Index(o.folded[from:], o.sought); i >= 0 {
		return from + i
	}
	return -1
}

// overlapsFirst reports whether an occurrence, which is not counted, starts inside the first.
func (o *occurrences) overlapsFirst() bool {
	return strings.Contains(o.folded[o.first+1:min(len(o.folded), o.first+2*len(o.sought)-1)], o.sought)
}

// all yields each range of content in order. A range never splits a CRLF.
func (o *occurrences) all(yield func(from, to int) bool) {
	// raw in content and pos in folded are the same place.
	raw, pos := 0, 0
	unfold := func(target int) int {
		if len(o.folded) == len(o.content) {
			return target
		}
		for pos < target {
			ahead := o.content[raw:min(len(o.content), raw+target-pos+1)]
			i := strings.Index(ahead, string(crlf))
			if i < 0 {
				raw, pos = raw+target-pos, target
				break
			}
			raw, pos = raw+i+len(crlf), pos+i+len(lf)
		}
		return raw
	}
	at := o.first
	for range o.count {
		at = o.next(at)
		from := unfold(at)
		at += len(o.sought)
		if !yield(from, unfold(at)) {
			return
		}
	}
}
