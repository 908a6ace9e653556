package setup

import (
	"slices"

	"supervisor/internal/configfile"
)

// serverName is what every recipe calls us.
const serverName = "supervisor"

// A step is one edit, with what it takes to revert it.
type step struct {
	Path []string `json:"path"`
	// Made marks a table or list that was added. Any other step wrote a value, in the place of Was unless that is empty.
	Made  bool   `json:"made,omitempty"`
	Wrote string `json:"wrote,omitempty"`
	Was   string `json:"was,omitempty"`
}

// revert undoes the steps whose values are still as they were written. It returns the new bytes, and a line for each change.
func revert(format configfile.Format, data []byte, steps []step) ([]byte, []string, error) {
	doc, lines, err := revertAll(format, data, steps)
	if err != nil {
		return nil, nil, err
	}
	// An agent may refuse to start with half a server, so one that the user has changed stays whole.
	for _, made := range steps {
		if !made.Made || made.Path[len(made.Path)-1] != serverName || doc.Root.Find(made.Path...) == nil {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(steps), func(s step) bool {
			return len(s.Path) >= len(made.Path) && slices.Equal(s.Path[:len(made.Path)], made.Path)
		})
		data, lines, err = revert(format, data, others)
		return data, append(lines, kept(made.Path)), err
	}
	return doc.Bytes(), lines, nil
}

func kept(path []string) string {
	return "  " + configfile.DottedKey(path...) + " stays, since it has changed after the setup"
}

func revertAll(format configfile.Format, data []byte, steps []step) (doc *configfile.Document, lines []string, err error) {
	if doc, err = configfile.Parse(format, data); err != nil {
		return nil, nil, err
	}
	for _, s := range slices.Backward(steps) {
		have, above, key := doc.Root.Find(s.Path...), s.Path[:len(s.Path)-1], configfile.DottedKey(s.Path...)
		isItem := have != nil && doc.Root.Find(above...).Kind == configfile.List
		switch {
		case have == nil:
		case s.Made:
			if !have.IsScalar() && (len(have.Children) == 0 || (isItem && len(have.Children) == 1)) {
				err = doc.Remove(have)
			}
		case format.Encode(have) != s.Wrote:
			lines = append(lines, kept(s.Path))
		case s.Was != "":
			lines, err = append(lines, "~ "+key+" gets its earlier value"), doc.Replace(have, s.Was)
		case isItem:
			lines, err = addItem(lines, "- "+configfile.DottedKey(above...)+" loses ", s.Wrote), doc.Remove(have)
		default:
			lines, err = append(lines, "- "+key), doc.Remove(have)
		}
		if err != nil {
			return nil, nil, atKey(s.Path, err)
		}
	}
	slices.Reverse(lines)
	return doc, slices.Compact(lines), nil
}
