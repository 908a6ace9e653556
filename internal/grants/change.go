package grants

import (
	"slices"
	"strings"

	"supervisor/internal/sys"
)

// A change takes a jail from one list of mounts to another, in the order of its fields.
type change struct {
	remove []mount
	// alter are made writable or read-only where they are, so that a process that works in one gets that too.
	alter []mount
	add   []mount
	// kept are the mounts before add.
	kept []mount
}

// planChange returns the fewest steps after which each of wanted shows, and nothing else.
// Checked by TestAChangeShowsExactlyWhatIsWanted.
func planChange(made, wanted []mount) change {
	c := change{kept: slices.Clone(made)}
	// The mount that shows a path is the latest one at or above it.
	showing := func(list []mount, path string) int {
		i := len(list) - 1
		for i >= 0 && !sys.Within(path, list[i].path) {
			i--
		}
		return i
	}
	isWanted := func(m mount) bool {
		return slices.ContainsFunc(wanted, func(w mount) bool { return w.object == m.object })
	}
	mayWrite := func(m mount) bool {
		return slices.ContainsFunc(wanted, func(w mount) bool { return w.write && sys.Within(m.path, w.path) })
	}
	for i := len(c.kept) - 1; i >= 0; i-- {
		gone := c.kept[i]
		if isWanted(gone) || showing(c.kept, gone.path) != i {
			continue
		}
		for above := len(c.kept) - 1; above >= i; above-- { // those on it go with it
			if sys.Within(c.kept[above].path, gone.path) {
				c.remove, c.kept = append(c.remove, c.kept[above]), slices.Delete(c.kept, above, above+1)
			}
		}
	}
	for i, m := range c.kept {
		if m.write != mayWrite(m) && showing(c.kept, m.path) == i {
			c.kept[i].write = !m.write
			c.alter = append(c.alter, c.kept[i])
		}
	}
	all := slices.Clone(c.kept)
	for _, m := range slices.SortedFunc(slices.Values(wanted), func(a, b mount) int { return strings.Compare(a.path, b.path) }) {
		m.write = mayWrite(m)
		if i := showing(all, m.path); i < 0 || (m.write && !all[i].write) {
			c.add, all = append(c.add, m), append(all, m)
		}
	}
	return c
}
