package setup

import (
	"fmt"
	"path"
	"slices"

	"supervisor/internal/configfile"
)

// everything is the pattern of the rule that the others are exceptions to.
const everything = "*"

// checkOrder refuses a merged table in which a later pattern overrules one of ours, and names the user's
// rules that our first does not reach. A rule cannot be moved, since an undo could not put it back.
func (m *merger) checkOrder(want *configfile.Node) error {
	have := m.doc.Root.Find(want.Key)
	key := func(rule *configfile.Node) string { return configfile.DottedKey(want.Key, rule.Key) }
	for _, ours := range want.Children {
		for _, later := range have.Children[slices.Index(have.Children, have.Find(ours.Key))+1:] {
			if later.IsScalar() && later.Text == ours.Text {
				continue
			}
			if covers, _ := path.Match(later.Key, ours.Key); covers { // a malformed pattern covers nothing
				return fmt.Errorf("%s would come before %s, and the last match counts; remove the first of them, and setup adds it at the end", key(ours), key(later))
			}
			if ours.Key == everything && want.Find(later.Key) == nil {
				m.lines = append(m.lines, fmt.Sprintf("  %s still counts, since it comes after %s", key(later), key(ours)))
			}
		}
	}
	return nil
}
