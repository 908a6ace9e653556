package policy

import (
	"slices"
	"strings"
)

// A contest names what an entry of a list decides. Among entries that decide the same thing the
// order counts, so an approval covers that too. Checked by TestANewOrderNeedsApprovalWhereItCounts.
type contest func(value string) string

// wholeList is for a sequence, and for a list whose first or last match wins.
func wholeList(string) string { return "" }

// sameVariable is for NAME=VALUE.
func sameVariable(value string) string {
	name, _, _ := strings.Cut(value, "=")
	return name
}

// sameHeader is for "Name: value".
func sameHeader(value string) string {
	name, _, _ := strings.Cut(value, ": ")
	return strings.ToLower(name)
}

// sequences parts a key's values into those whose order counts. Any other value is alone in its part.
func (k *key) sequences(values []string) (parts [][]string) {
	index := map[string]int{}
	for _, value := range values {
		if k.contest != nil {
			decides := k.contest(value)
			if i, isKnown := index[decides]; isKnown {
				parts[i] = append(parts[i], value)
				continue
			}
			index[decides] = len(parts)
		}
		parts = append(parts, []string{value})
	}
	return parts
}

// withoutOrder returns the clauses as the first release approved them. That had no guest, so a guest's order always counts.
func withoutOrder(clauses []clause) []clause {
	clauses = slices.Clone(clauses)
	for i, c := range clauses {
		if c.key != nil && c.key.contest != nil && !strings.HasPrefix(c.key.name, "guest.") {
			plain := *c.key
			plain.contest, clauses[i].key = nil, &plain
		}
	}
	return clauses
}
