package manage

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/bundle"
	"supervisor/internal/plugin/gitsource"
	"supervisor/internal/sys"
)

// Package is one that has been read, with where it came from.
type Package struct {
	*bundle.Bundle
	Source, Revision string
}

// Copy describes it as the store does.
func (p Package) Copy() *plugin.Copy {
	return &plugin.Copy{Digest: p.Digest(), Version: p.Manifest.Version, Source: p.Source, Revision: p.Revision, Signer: p.Signer()}
}

// Fetch reads a package from a repository. Git works in the store, since a jail may be able to write in a temporary folder.
func (m Manager) Fetch(ctx context.Context, git gitsource.Git, from gitsource.Remote) (p Package, err error) {
	downloads := m.Store.Folder + "/downloads"
	entries, _ := os.ReadDir(downloads) // there may be none yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && m.Now().Sub(info.ModTime()) > 2*gitsource.Patience {
			sys.RemoveTree(unix.AT_FDCWD, downloads+"/"+entry.Name()) // left by an import that was killed
		}
	}
	git.Folder = downloads + "/" + rand.Text()
	if err := os.MkdirAll(git.Folder, 0o700); err != nil {
		return p, err
	}
	defer sys.RemoveTree(unix.AT_FDCWD, git.Folder)
	files, commit, err := git.Fetch(ctx, from)
	if err != nil {
		return p, err
	}
	b, err := m.Reader.New(files)
	return Package{b, from.URL, commit}, err
}

// Import stores a copy for review. It leaves the reviewed copy, and whether that is enabled, as they were.
func (m Manager) Import(p Package) error {
	return m.update(func(state *plugin.State) error { return m.admit(state, p) })
}

func (m Manager) admit(state *plugin.State, p Package) error {
	id, c := p.Manifest.ID, p.Copy()
	c.IsOwn = c.Source == m.ownFolder(id)
	r := state.Plugins[id]
	if r == nil {
		if err := m.checkRoom(state, id); err != nil {
			return err
		}
		r = &plugin.Record{Instance: id + "-" + strings.ToLower(rand.Text()[:12])}
	}
	if r.Reviewed != nil && r.Reviewed.Signer != "" && r.Reviewed.Signer != c.Signer {
		return fmt.Errorf(`the %s that you reviewed was signed, and this one is not signed by the same key; `+
			`if you mean to replace it, and give up its values and data, run "supervisor plugin remove %[1]s" first`, id)
	}
	if _, err := m.load(c); err != nil {
		sys.RemoveTree(unix.AT_FDCWD, m.Store.PathOf(c))
		if err := p.WriteTo(m.Store.PathOf(c)); err != nil {
			return fmt.Errorf("cannot store the copy: %w; make room, and try again", err)
		}
	}
	if latest := r.Latest(); latest == nil || *latest != *c {
		r.Token = nil
	}
	if r.Pending = c; r.Reviewed != nil && r.Reviewed.Digest == c.Digest {
		r.Pending, r.Reviewed = nil, c
	}
	state.Plugins[id] = r
	return nil
}

func (m Manager) checkRoom(state *plugin.State, id string) error {
	own, err := m.discover()
	if err != nil {
		return err
	}
	if len(allIDs(state, append(own, id)...)) > MaxPlugins {
		return fmt.Errorf(`a project has at most %d plugins; see "supervisor plugin list", and remove one`, MaxPlugins)
	}
	for other := range state.Plugins {
		if strings.EqualFold(other, id) {
			return fmt.Errorf(`the id %s differs only in letter case from the plugin %s; remove that one, or change the id`, id, other)
		}
	}
	return nil
}
