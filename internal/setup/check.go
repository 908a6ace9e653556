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

// BadFlags words the refusal that the registered flags have met.
func (r *Recipe) BadFlags(err error) Conflict {
	return Conflict{r.Title + " would have no tools: " + err.Error(), "to register others, run supervisor setup " + r.Name + " -- FLAGS"}
}

// Check returns the agents that are set up, and what undoes that when one starts in a folder. A setup
// without a record counts if it is whole, as when the agent's settings came with the user's dotfiles.
func Check(host *plan.Host, program, folder string, checkFlags func([]string) error) (agents []string, conflicts []Conflict) {
	for _, name := range Agents() {
		r, err := Find(name)
		if err != nil {
			continue
		}
		flags, lapse := r.inspect(host, program)
		if lapse != nil {
			if !exists(recordPath(host, name)) {
				continue
			}
			conflicts = append(conflicts, Conflict{lapse.Error(), "run supervisor setup " + name})
		} else if err := checkFlags(flags); err != nil {
			conflicts = append(conflicts, r.BadFlags(err))
		}
		agents, conflicts = append(agents, name), append(conflicts, r.Conflicts(host, folder)...)
	}
	return agents, conflicts
}

// inspect returns the registered flags, or says which file is the first to lack a guard. It runs no program.
func (r *Recipe) inspect(host *plan.Host, program string) (flags []string, lapse error) {
	lapse = r.eachFile(host, program, func(file *recipeFile, e *Edit, values map[string]string) error {
		if e.old == nil {
			return fmt.Errorf("%s is missing", e.Path)
		} else if file.Output != nil {
			return nil
		}
		steps, err := file.write(e, host, values, nil)
		flags = append(flags, e.flags...)
		switch steps = slices.DeleteFunc(steps, func(s step) bool { return s.Made || isAmong(s.Path, file.Preferences) }); {
		case err != nil:
			return fmt.Errorf("%s: %w", e.Path, err)
		case len(steps) == 1:
			return fmt.Errorf("%s: %s is not as setup writes it", e.Path, configfile.DottedKey(steps[0].Path...))
		case len(steps) > 1:
			return fmt.Errorf("%s: %s and %d more are not as setup writes them", e.Path, configfile.DottedKey(steps[0].Path...), len(steps)-1)
		}
		return nil
	})
	return flags, lapse
}
