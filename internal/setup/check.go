package setup

import (
	"fmt"
	"slices"

	"supervisor/internal/configfile"
	"supervisor/internal/jail/plan"
)

const mendIt = "mend that file, or remove it"

// A Conflict is something that undoes part of an agent's setup. It quotes no value.
type Conflict struct{ Detail, Remedy string }

func (c Conflict) String() string { return c.Detail + "; " + c.Remedy }

func unchecked(file string, err error) Conflict {
	return Conflict{file + " cannot be checked: " + err.Error(), mendIt}
}

// Check returns the agents that are set up, and what undoes that when one starts in a folder. A setup
// without a record counts if it is whole, as when the agent's settings came with the user's dotfiles.
func Check(host *plan.Host, program, folder string) (agents []string, conflicts []Conflict) {
	for _, name := range Agents() {
		r, err := Find(name)
		if err != nil {
			continue
		}
		if lapse := r.lapse(host, program); lapse != nil {
			if !exists(recordPath(host, name)) {
				continue
			}
			conflicts = append(conflicts, Conflict{lapse.Error(), "run supervisor setup " + name})
		}
		agents, conflicts = append(agents, name), append(conflicts, r.Conflicts(host, folder)...)
	}
	return agents, conflicts
}

// lapse says which of the agent's files is the first that Install would change, or returns nil. It runs no program.
func (r *Recipe) lapse(host *plan.Host, program string) error {
	return r.eachFile(host, program, func(file *recipeFile, e *Edit, values map[string]string) error {
		if e.old == nil {
			return fmt.Errorf("%s is missing", e.Path)
		} else if file.Output != nil {
			return nil
		}
		steps, err := file.write(e, host, values, nil)
		switch steps = slices.DeleteFunc(steps, func(s step) bool { return s.Made }); {
		case err != nil:
			return fmt.Errorf("%s: %w", e.Path, err)
		case len(steps) == 1:
			return fmt.Errorf("%s: %s is not as setup writes it", e.Path, configfile.DottedKey(steps[0].Path...))
		case len(steps) > 1:
			return fmt.Errorf("%s: %s and %d more are not as setup writes them", e.Path, configfile.DottedKey(steps[0].Path...), len(steps)-1)
		}
		return nil
	})
}
