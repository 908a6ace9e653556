// Package manage changes a project's plugins, as "supervisor plugin" does.
//
// Invariant: a change takes effect by the one replacement of the state's file. Copies are
// written before it and removed after it, so a kill at any moment leaves only litter.
package manage

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/bundle"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

// MaxPlugins counts those that a project has imported and those that it brings.
const MaxPlugins = 64

// Manager acts on one project.
type Manager struct {
	Store plugin.Store
	// Reader reads packages outside the store.
	Reader bundle.Reader
	Now    func() time.Time
}

// ownFolder is where the project would bring a plugin.
func (m Manager) ownFolder(id string) string {
	return filepath.Join(m.Store.Tree, plugin.OwnFolder, id)
}

// discover returns the sorted names of the folders and links in the project's own folder of plugins. It reads none of them.
func (m Manager) discover() (names []string, err error) {
	if _, err := os.Lstat(m.ownFolder("")); errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil, nil
	}
	folder, err := sys.Pin(unix.AT_FDCWD, m.ownFolder(""))
	if errors.Is(err, unix.ELOOP) {
		return nil, bundle.LinkError(plugin.OwnFolder + ", or the folder above it,")
	} else if err == nil {
		defer unix.Close(folder)
		err = sys.EachEntry(folder, ".", func(name string, kind uint8) bool {
			if kind != unix.DT_REG && name[0] != '.' && !bundle.IsIgnored(name) {
				names = append(names, strings.Clone(name))
			}
			return len(names) <= MaxPlugins
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; mend or remove it", m.ownFolder(""), err)
	} else if len(names) > MaxPlugins {
		return nil, fmt.Errorf("%s holds more than %d plugins; remove some", m.ownFolder(""), MaxPlugins)
	}
	slices.Sort(names)
	return names, nil
}

// allIDs returns those of the imported plugins and some more, sorted, each once.
func allIDs(state *plugin.State, more ...string) []string {
	ids := append(slices.Collect(maps.Keys(state.Plugins)), more...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (m Manager) find(state *plugin.State, id string) (*plugin.Record, error) {
	if r := state.Plugins[id]; r != nil {
		return r, nil
	}
	own, _ := m.discover() // it only improves the message
	if slices.Contains(own, id) {
		return nil, fmt.Errorf(`%s is one of the project's own, and has had no review; run "supervisor plugin review %s", or delete its folder`, id, text.ShellWord(id))
	}
	return nil, fmt.Errorf(`the project %s has no plugin %s%s; see "supervisor plugin list"`, m.Store.Project, id, text.Suggest(id, allIDs(state, own...)))
}

// change updates one plugin's record.
func (m Manager) change(id string, apply func(*plugin.State, *plugin.Record) error) error {
	return m.update(func(state *plugin.State) error {
		r, err := m.find(state, id)
		if err != nil {
			return err
		}
		return apply(state, r)
	})
}

func (m Manager) update(apply func(*plugin.State) error) error {
	if err := m.Store.Update(apply); err != nil {
		return err
	}
	_ = m.Store.Update(m.sweep) // the change is made, and the next one sweeps again
	return nil
}

// sweep removes the copies that nothing names. It runs under the lock, as does all that writes one.
func (m Manager) sweep(state *plugin.State) error {
	kept := map[string]bool{}
	for _, r := range state.Plugins {
		for _, c := range r.Copies() {
			kept[m.Store.PathOf(c)] = true
		}
	}
	entries, _ := os.ReadDir(m.Store.Packages()) // there may be none yet
	for _, entry := range entries {
		if at := m.Store.Packages() + "/" + entry.Name(); !kept[at] {
			sys.RemoveTree(unix.AT_FDCWD, at)
		}
	}
	return nil
}

// load reads a copy, and checks it against its digest.
func (m Manager) load(c *plugin.Copy) (*bundle.Bundle, error) {
	b, err := bundle.Reader{IsStored: true}.Read(m.Store.PathOf(c))
	if err != nil || b.Digest() != c.Digest {
		return nil, fmt.Errorf("the copy in %s is damaged; import the plugin again", m.Store.PathOf(c))
	}
	return b, nil
}

// Disable keeps the plugin's values and data. It also ends a review that is under way.
func (m Manager) Disable(id string) error {
	return m.change(id, func(_ *plugin.State, r *plugin.Record) error {
		r.Enabled, r.Token = false, nil
		return nil
	})
}

// Remove forgets a plugin and deletes its copies and data. It returns the values, whose entries are the caller's to remove.
func (m Manager) Remove(id string) (values map[string]plugin.Value, err error) {
	var data string
	err = m.change(id, func(state *plugin.State, r *plugin.Record) error {
		values, data = r.Values, m.Store.DataOf(r)
		delete(state.Plugins, id)
		return nil
	})
	if err == nil {
		sys.RemoveTree(unix.AT_FDCWD, data)
	}
	return values, err
}

// oneLine is for a place that has room for only the first of a manifest's problems.
func oneLine(err error) string {
	if problems, ok := errors.AsType[manifest.Problems](err); ok {
		return problems[0].String()
	}
	return err.Error()
}
