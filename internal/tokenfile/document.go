package tokenfile

import (
	"errors"
	"slices"
	"strings"
)

const (
	blanks = " \t"

	// maxHeader keeps time linear: a header is read again for every unit under it.
	maxHeader = 4096
)

// document is a file cut into units, which together hold all of its bytes.
type document struct {
	mark  string // the byte order mark, if any
	units []*unit
}

type unitKind uint8

const (
	comment unitKind = iota // or a blank line
	header
	entry
)

// unit is one header, entry or comment.
type unit struct {
	kind unitKind

	indent string
	body   string
	ending string // blanks and the line ending; empty if another unit shares the line

	hidden bool   // a view leaves it out
	shown  string // otherwise, what a view has in place of body

	// name and value are decoded, and hold no credentials. A header's name is
	// that of its section.
	name, value string
	header      *unit // of the section that the unit is in or opens; nil at the top
}

// scrubbed reports whether a view shows the unit without a URL's credentials.
func (u *unit) scrubbed() bool { return u != nil && !u.hidden && u.shown != u.body }

func (u *unit) endsLine() bool { return strings.HasSuffix(u.ending, "\n") }

// section returns the name of the unit's section as a view shows it.
func (u *unit) section() string {
	if u == nil || u.header == nil {
		return ""
	}
	return u.header.name
}

// add appends u to the current section, or lets it open one.
func (d *document) add(u *unit) error {
	if u.kind == header {
		if len(u.body) > maxHeader {
			return errors.New("a section header is too long")
		}
		u.header = u
	} else if len(d.units) > 0 {
		u.header = d.units[len(d.units)-1].header
	}
	d.units = append(d.units, u)
	return nil
}

// section returns the name of the section that is open at the end.
func (d *document) section() string {
	if len(d.units) == 0 {
		return ""
	}
	return d.units[len(d.units)-1].section()
}

func (d *document) text() []byte {
	out := []byte(d.mark)
	for _, u := range d.units {
		out = append(append(append(out, u.indent...), u.body...), u.ending...)
	}
	return out
}

func (d *document) view() []byte {
	out := []byte(d.mark)
	for i, u := range d.units {
		if !u.hidden {
			out = append(append(append(out, u.indent...), u.shown...), u.ending...)
		} else if i > 0 && !d.units[i-1].endsLine() {
			out = append(out, u.ending...)
		}
	}
	return out
}

// readsAs reports whether d, parsed from the text of planned, has the planned
// units and hides what they hid. It does not when one unit swallowed another,
// through a trailing backslash or an open quote for example.
func (d *document) readsAs(planned document) bool {
	isBlank := func(u *unit) bool { return u.body == "" }
	return slices.EqualFunc(
		slices.DeleteFunc(slices.Clone(d.units), isBlank),
		slices.DeleteFunc(slices.Clone(planned.units), isBlank),
		func(got, want *unit) bool {
			return got.kind == want.kind && got.body == want.body &&
				(got.kind == comment || got.section() == want.section()) &&
				(got.hidden || !want.hidden && got.shown == want.shown)
		})
}

// newComment returns the unit for a comment in the given section.
func newComment(keys Keys, section, body string) *unit {
	shown := scrubURLs(body)
	return &unit{body: body, shown: shown, value: strings.TrimSpace(shown), hidden: keys.inComment(section, shown)}
}
