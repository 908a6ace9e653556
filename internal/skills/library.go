// Package skills serves Agent Skills: folders that hold a SKILL.md and the files it refers to.
//
// It reads on the host, with the user's authority, from folders that a repository or
// a jail may have filled. So it reads only regular files that lie in a skill's
// own folder, have no other name, and are neither secret nor hidden.
package skills

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"supervisor/internal/pathguard"
	"supervisor/internal/text"
)

const (
	manifestName = "SKILL.md"
	// maxSkills bounds the tool's description, which is part of every prompt.
	maxSkills   = 200
	maxWarnings = 20
)

// Folder is a folder of skills. It need not exist.
type Folder struct {
	// Path is absolute.
	Path string
	// Project is the folder that no link may lead out of. It is empty for the user's own skills.
	Project string
}

// Skill is what a model knows of a skill before it asks for it.
type Skill struct {
	Name, Description string
	// Folder is a real path. An Inline skill has text in its place.
	Folder string
	text   string
}

// Library is the skills that were found at the start. It is safe for concurrent use.
type Library struct {
	skills []Skill // sorted by name
	guard  *pathguard.Guard
}

type warnings []string

func (w *warnings) add(file string, problem error) {
	switch {
	case len(*w) < maxWarnings:
		*w = append(*w, text.Safe(file+": "+problem.Error()))
	case len(*w) == maxWarnings:
		*w = append(*w, "more skills have problems; mend those above to see them")
	}
}

func (w *warnings) skip(file string, cause error) { w.add(file, fmt.Errorf("skipped: %w", cause)) }

// Load finds the skills in folders. Of two with one name the earlier wins. walls
// are the jail's rules. Whatever cannot be served is a warning.
func Load(folders []Folder, walls pathguard.Spec) (*Library, []string) {
	var w warnings
	l := new(Library)
	found := discover(folders, walls, &w)
	if len(found) == 0 {
		return l, w
	}
	var err error
	if l.guard, err = newGuard(walls, found); err != nil {
		w.skip("skills", err)
		return l, w
	}
	taken := map[string]bool{}
	for _, c := range found {
		file := path.Join(c.path, manifestName)
		m, err := l.manifest(c.real)
		switch {
		case err != nil:
			w.skip(file, err)
		case taken[m.Name]:
		case m.ForPeople:
			taken[m.Name] = true
		case len(l.skills) == maxSkills:
			w.skip(file, errTooMany)
		default:
			taken[m.Name] = true
			if m.Name != path.Base(c.path) {
				w.add(file, fmt.Errorf("it is served as %q; give its folder that name too", m.Name))
			}
			if utf8.RuneCountInString(m.Description) > maxDescription {
				w.add(file, fmt.Errorf("its description is cut at %d characters; shorten it", maxDescription))
			}
			l.skills = append(l.skills, Skill{Name: m.Name, Description: shortened(m.Description), Folder: c.real})
		}
	}
	slices.SortFunc(l.skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return l, w
}

// Skills returns the skills in the order of their names. A nil library has none.
func (l *Library) Skills() []Skill {
	if l == nil {
		return nil
	}
	return slices.Clone(l.skills)
}

// Document is a skill's instructions or one of its files, as it is now.
type Document struct {
	Skill
	Text string
	// Files are the bundled files, given with the instructions. MoreFiles says that a limit cut the list.
	Files     []string
	MoreFiles bool
}

// Read returns a file of a skill, or its instructions if file is empty.
func (l *Library) Read(name, file string) (Document, error) {
	i := slices.IndexFunc(l.skills, func(s Skill) bool { return s.Name == name })
	if i < 0 {
		var names []string
		for _, s := range l.skills {
			names = append(names, s.Name)
		}
		return Document{}, fmt.Errorf("there is no skill %.80q%s; the tool's description lists them", name, text.Suggest(name, names))
	}
	d := Document{Skill: l.skills[i]}
	var err error
	switch isInline := d.Folder == ""; {
	case isInline && file != "":
		err = errors.New("it has no files; load it without one")
	case isInline:
		d.Text = d.text
	case file != "":
		d.Text, err = l.readText(d.Folder, file)
	default:
		var m manifest
		m, err = l.manifest(d.Folder)
		d.Text, file = m.body, manifestName
		d.Files, d.MoreFiles = l.list(d.Folder)
	}
	if err != nil {
		return Document{}, fmt.Errorf("%.200q of the skill %s: %w", file, name, err)
	}
	return d, nil
}

func (l *Library) manifest(folder string) (manifest, error) {
	content, err := l.readText(folder, manifestName)
	if err != nil {
		return manifest{}, err
	}
	return parseManifest(content)
}
