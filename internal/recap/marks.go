package recap

import (
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"supervisor/policies"
)

// A mark is one entry of policies/review/executed.toml.
type mark struct {
	Why            string
	Names, Folders []string
	Bulk           bool
}

type marks []mark

func loadMarks() (marks, error) {
	var file struct{ Executed marks }
	if err := toml.NewDecoder(strings.NewReader(policies.Executed)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, err
	}
	for _, m := range file.Executed {
		for i := range m.Names {
			m.Names[i] = strings.ToLower(m.Names[i])
		}
	}
	return file.Executed, nil
}

// find says why the host may run a file, given its path from the top of its root. For a file
// that is only counted, it also returns the folder to count it under.
func (ms marks) find(relative string) (why, bulk string) {
	// Only ASCII is folded, so that offsets stay those of relative.
	folded := []byte("/" + relative)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	whole := string(folded)
	name := path.Base(whole)
	for _, m := range ms {
		for _, folder := range m.Folders {
			if at := strings.Index(whole, "/"+folder+"/"); at >= 0 && m.Bulk {
				return m.Why, relative[:at+len(folder)]
			} else if at >= 0 {
				return m.Why, ""
			}
		}
		if slices.ContainsFunc(m.Names, func(pattern string) bool {
			if pattern[0] != '*' && pattern[0] != name[0] { // most patterns, at once; none starts with "?" or "["
				return false
			}
			matches, _ := path.Match(pattern, name) // a test checks the patterns
			return matches
		}) {
			return m.Why, ""
		}
	}
	return "", ""
}
