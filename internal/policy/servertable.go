package policy

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A serverTable reads the keys of one table. A key that is absent gives the zero value.
type serverTable struct {
	*parser
	*node
}

// at returns a key, or the table if it lacks that.
func (t serverTable) at(field string) *node {
	if n := t.child(field); n != nil {
		return n
	}
	return t.node
}

func (t serverTable) only(known []string) {
	for _, n := range t.children {
		if !slices.Contains(known, n.key) {
			t.unknown(serversTable+"."+n.key, n, known)
		}
	}
}

func (t serverTable) without(fields []string, why string) {
	for _, n := range t.children {
		if slices.Contains(fields, n.key) {
			t.fail(n, "%s %s", n.key, why)
		}
	}
}

func (t serverTable) value(field string, s shape) string {
	n := t.child(field)
	if n == nil {
		return ""
	} else if n.kind != shapes[s].kind {
		t.fail(n, "%s.%s must be %s", serversTable, field, shapes[s].wording)
	}
	return n.text
}

// text quotes no value in an error, since one may be a token. So do list and pairs.
func (t serverTable) text(field string, check func(string) error) string {
	value := t.value(field, aText)
	if n := t.child(field); n != nil && check != nil {
		if err := check(value); err != nil {
			t.fail(n, "%s.%s: %v", serversTable, field, err)
		}
	}
	return value
}

func (t serverTable) list(field string, check func(string) error) (values []string) {
	n := t.child(field)
	if n == nil {
		return nil
	} else if n.kind != unstable.Array || slices.ContainsFunc(n.children, func(item *node) bool { return item.kind != unstable.String }) {
		t.fail(n, "%s.%s must be %s", serversTable, field, shapes[aList].wording)
		return nil
	}
	for i, item := range n.children {
		if err := check(item.text); err != nil {
			t.fail(item, "entry %d of %s.%s: %v", i+1, serversTable, field, err)
			return nil
		}
		values = append(values, item.text)
	}
	return values
}

// pairs returns a table of strings, sorted, with each name joined to its value.
func (t serverTable) pairs(field, separator string, check func(name, value string) error) (pairs []string) {
	table := t.child(field)
	if table == nil {
		return nil
	} else if table.kind != unstable.Table {
		t.fail(table, `%s.%s must be a table, such as { NAME = "value" }`, serversTable, field)
		return nil
	}
	for _, n := range table.children {
		if n.kind != unstable.String {
			t.fail(n, "%q in %s.%s must be %s", n.key, serversTable, field, shapes[aText].wording)
		} else if err := check(n.key, n.text); err != nil {
			t.fail(n, "%q in %s.%s: %v", n.key, serversTable, field, err)
		}
		pairs = append(pairs, n.key+separator+n.text)
	}
	slices.Sort(pairs)
	return pairs
}

func (t serverTable) choice(field string, choices ...string) (chosen string) {
	t.text(field, func(written string) (err error) {
		chosen, err = oneOf(written, choices...)
		return err
	})
	return chosen
}

func (t serverTable) access(field string, otherwise Access) Access {
	if i := slices.Index(accessNames[:], t.choice(field, accessNames[:]...)); i >= 0 {
		return Access(i)
	}
	return otherwise
}

func (t serverTable) duration(field string) time.Duration {
	const least, most = 0.001, 24 * 60 * 60
	n := t.child(field)
	if n == nil {
		return 0
	}
	seconds, err := strconv.ParseFloat(strings.ReplaceAll(n.text, "_", ""), 64)
	if (n.kind != unstable.Integer && n.kind != unstable.Float) || err != nil || math.IsNaN(seconds) || seconds < least || seconds > most {
		t.fail(n, "%s.%s must be a number of seconds above 0 and at most %d, without quotes", serversTable, field, most)
	}
	return time.Duration(seconds * float64(time.Second))
}
