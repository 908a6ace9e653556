// Package setup makes a coding agent use "supervisor serve" in place of its own shell and
// file tools, and takes that back. What each agent needs is in policies/setup.
package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"supervisor/internal/jail/plan"
	"supervisor/internal/text"
	"supervisor/policies"
)

// Recipe is what one agent needs.
type Recipe struct {
	// Name is the one that users type.
	Name  string `toml:"-"`
	Title string
	// Outside is what the agent still runs or reads by itself.
	Outside   []string
	Note      string
	Files     []recipeFile
	Overrides []override
}

// A recipeFile gets Settings merged into it, or is wholly ours and holds a program's Output.
type recipeFile struct {
	// Name lets later settings say {NAME} for the file's path.
	Name string
	// Paths are tried in order. The first whose variable is set counts.
	Paths []string
	// UnlessThereIs names a file beside it that the agent prefers.
	UnlessThereIs string `toml:"unless_there_is"`
	Settings      string
	// Rules names a table in Settings whose keys are patterns, of which the last that matches counts.
	Rules string
	// Preferences are the keys in Settings on which no guard rests, so that the user's own value stays.
	Preferences []string
	Output      *output
}

// Agents returns the names of the recipes.
func Agents() []string {
	names, _ := fs.Glob(policies.Recipes, "setup/*.toml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".toml")
	}
	return names
}

// Find returns an agent's recipe.
func Find(name string) (*Recipe, error) {
	data, err := policies.Recipes.ReadFile("setup/" + name + ".toml")
	if err != nil {
		return nil, fmt.Errorf("unknown agent %q%s; setup knows %s", name, text.Suggest(name, Agents()), strings.Join(Agents(), ", "))
	}
	r := &Recipe{Name: name}
	return r, toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(r)
}

var errNoHome = errors.New("there is no home folder to keep settings in; set HOME")

func (f *recipeFile) locate(host *plan.Host) (string, error) {
	for _, written := range f.Paths {
		first, rest, _ := strings.Cut(written, "/")
		found := host.OwnPath(rest)
		if variable, ok := strings.CutPrefix(first, "$"); ok {
			folder := host.Getenv(variable)
			if folder == "" {
				continue
			} else if !path.IsAbs(folder) {
				return "", fmt.Errorf("%s is not an absolute path; set it to one, or unset it", variable)
			}
			found = path.Join(folder, rest)
		}
		if found == "" {
			break
		}
		if preferred := path.Join(path.Dir(found), f.UnlessThereIs); f.UnlessThereIs != "" && exists(preferred) {
			return preferred, nil
		}
		return found, nil
	}
	return "", errNoHome
}
