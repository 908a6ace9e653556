package setup

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"supervisor/internal/configfile"
	"supervisor/internal/jail/plan"
)

// An override is a setting that the agent prefers to those of the setup.
type override struct {
	// Files start with "~/", or are looked for in a project's folder and in each above it.
	Files []string
	// Keys are patterns. With none, the file itself counts, and is not read.
	Keys []string
	// Harmless are the values that take nothing back, at a key or all through its table.
	Harmless []string
	Effect   string
}

// Conflicts returns the settings that undo the setup when the agent starts in a folder.
func (r *Recipe) Conflicts(host *plan.Host, folder string) (conflicts []Conflict) {
	for _, o := range r.Overrides {
		for _, file := range r.candidates(o, host, folder) {
			if len(o.Keys) == 0 {
				conflicts = append(conflicts, Conflict{file + " " + o.Effect, mendIt})
				continue
			}
			e, err := open(file)
			var doc *configfile.Document
			if err == nil {
				doc, err = configfile.Parse(configfile.FormatOf(file), e.old)
			}
			if err != nil {
				if unread := unchecked(file, err); !slices.Contains(conflicts, unread) {
					conflicts = append(conflicts, unread)
				}
				continue
			}
			for _, key := range o.Keys {
				found := matches(doc.Root, key)
				if i := slices.IndexFunc(found, func(m match) bool { return !o.isHarmless(m.node) }); i >= 0 {
					detail := fmt.Sprintf("%s: %s %s", file, configfile.DottedKey(found[i].path...), o.Effect)
					conflicts = append(conflicts, Conflict{detail, "remove it, or jail the agent whole with --policy " + r.Name})
				}
			}
		}
	}
	return conflicts
}

func (o *override) isHarmless(n *configfile.Node) bool {
	if n.IsScalar() {
		return slices.Contains(o.Harmless, n.Text)
	}
	return !slices.ContainsFunc(n.Children, func(child *configfile.Node) bool { return !o.isHarmless(child) })
}

// candidates leaves out the files of the setup itself, which lie above every project in home.
func (r *Recipe) candidates(o override, host *plan.Host, folder string) (files []string) {
	var own []string
	for _, file := range r.Files {
		if located, err := file.locate(host); err == nil {
			own = append(own, host.Real(path.Dir(located)))
		}
	}
	home := host.Real(host.OwnPath("."))
	for _, name := range o.Files {
		if inHome, ok := strings.CutPrefix(name, "~/"); ok {
			files = append(files, host.OwnPath(inHome))
			continue
		}
		for above, isTop := folder, false; !isTop; above, isTop = path.Dir(above), above == "/" {
			file := path.Join(above, name)
			if in := host.Real(path.Dir(file)); in == home || !slices.Contains(own, in) {
				files = append(files, file)
			}
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return !exists(file) })
}
