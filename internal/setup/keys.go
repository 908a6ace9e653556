package setup

import (
	"slices"
	"strings"

	"supervisor/internal/configfile"
)

// fits takes one part of a recipe's pattern, which is a dotted key in which a "*" stands for any name.
func fits(part, name string) bool { return part == "*" || part == name }

// isAmong reports whether one of the patterns names a path.
func isAmong(path, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return slices.EqualFunc(strings.Split(key, "."), path, fits) })
}

type match struct {
	path []string
	node *configfile.Node
}

// matches returns the values that a pattern names.
func matches(root *configfile.Node, key string) []match {
	found := []match{{node: root}}
	for part := range strings.SplitSeq(key, ".") {
		var next []match
		for _, m := range found {
			for _, child := range m.node.Children {
				if fits(part, child.Name()) {
					next = append(next, match{append(slices.Clip(m.path), child.Name()), child})
				}
			}
		}
		found = next
	}
	return found
}
