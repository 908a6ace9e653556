package configfile

import (
	"slices"
	"strings"
)

// Only returns a new file that has the values of some dotted keys, and nothing else of the old one.
func Only(format Format, data []byte, keys []string) ([]byte, error) {
	from, err := Parse(format, data)
	if err != nil {
		return nil, err
	}
	to := &Document{Format: format, Root: &Node{Kind: Table}, newline: "\n"}
	if format == JSON {
		err = to.read("{}\n")
	}
	for _, key := range slices.Sorted(slices.Values(keys)) { // a table comes before its members, so their order changes nothing
		path := strings.Split(key, ".")
		value := from.Root.Find(path...)
		for i := 0; i < len(path) && value != nil && err == nil; i++ {
			next := &Node{Key: path[i], Kind: Table}
			if i == len(path)-1 {
				next = value
			}
			if to.Root.Find(path[:i+1]...) == nil {
				err = to.Add(to.Root.Find(path[:i]...), next)
			}
		}
	}
	return to.Bytes(), err
}
