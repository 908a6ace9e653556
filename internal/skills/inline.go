package skills

import (
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/text"
)

// Inline is a skill that is only a text, as a plugin's is.
type Inline struct{ Name, Description, Text string }

// Add serves more skills. It returns a warning for each that is left out.
//
// Precondition: the library is not in use yet.
func (l *Library) Add(more []Inline) []string {
	var w warnings
	for _, skill := range more {
		switch at, taken := slices.BinarySearchFunc(l.skills, skill.Name, func(s Skill, name string) int { return strings.Compare(s.Name, name) }); {
		case taken:
			w.skip(skill.Name, fmt.Errorf("the skill in %s has this name; rename that", l.skills[at].Folder))
		case len(l.skills) == maxSkills:
			w.skip(skill.Name, errTooMany)
		default:
			l.skills = slices.Insert(l.skills, at, Skill{Name: skill.Name, Description: shortened(skill.Description), text: skill.Text})
		}
	}
	return w
}

var errTooMany = fmt.Errorf("at most %d skills are served; remove some", maxSkills)

func shortened(description string) string {
	return text.Safe(fmt.Sprintf("%.*s", maxDescription, description))
}
