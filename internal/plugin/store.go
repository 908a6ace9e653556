package plugin

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/plugin/manifest"
	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

// StoresPath lies in a folder that the presets hide. Each project has a store in it:
//
//	KEY/plugins.json       the State, whose replacement is the one step that changes anything
//	KEY/packages/DIGEST    a copy of a package, never changed
//	KEY/data/INSTANCE      what a plugin's servers keep
const StoresPath = ".local/state/supervisor/plugins"

const stateVersion = 1

// DigestPrefix starts a package's digest.
const DigestPrefix = "sha256:"

// Store is one project's.
//
// Precondition: no jail can write at Folder. All paths are real.
type Store struct {
	// Project names the store. Tree is where the command runs, and differs from it in a linked worktree.
	Project, Tree string
	Folder        string
}

// NewStore returns the store of a project in the folder of all stores. It makes nothing.
func NewStore(stores, project, tree string) Store {
	return Store{project, tree, stores + "/" + keyOf(project)}
}

func keyOf(project string) string {
	sum := sha256.Sum256([]byte(project))
	return hex.EncodeToString(sum[:16])
}

// State is what a person has decided about a project's plugins.
type State struct {
	Version int `json:"version"`
	// Project is for a person who reads the file.
	Project string             `json:"project"`
	Plugins map[string]*Record `json:"plugins"`
}

// Record is one plugin. It has at least one of Pending and Reviewed.
type Record struct {
	// Instance sets it apart from a removed plugin of the same id, whose data and secrets it must not inherit.
	Instance string `json:"instance"`
	// Pending awaits a review. Reviewed is the only one that runs. Former is kept for servers that still run from it.
	Pending  *Copy  `json:"pending,omitempty"`
	Reviewed *Copy  `json:"reviewed,omitempty"`
	Former   *Copy  `json:"former,omitempty"`
	Enabled  bool   `json:"enabled"`
	Token    *Token `json:"token,omitempty"`
	// Values are by the variable's name.
	Values map[string]Value `json:"values,omitempty"`
}

// Copy is a package in the store.
type Copy struct {
	Digest  string `json:"digest"`
	Version string `json:"version"`
	// Source is a path or a URL, and Revision a commit.
	Source   string `json:"source"`
	Revision string `json:"revision,omitempty"`
	// IsOwn says that it is one of the project's own, from whichever worktree.
	IsOwn bool `json:"own,omitempty"`
	// Signer is the key whose signature was verified, in base64. That of a Reviewed copy is approved for the project.
	Signer string `json:"signer,omitempty"`
}

// Token is the proof of a review. The store keeps only its hash.
type Token struct {
	Hash   string    `json:"hash"`
	Digest string    `json:"digest"`
	Issued time.Time `json:"issued"`
}

// ValueKind says what a Value's text is.
type ValueKind string

// The kinds of value.
const (
	Plain     ValueKind = "plain"   // the value itself
	InKeyring ValueKind = "keyring" // an account
	InKernel  ValueKind = "kernel"  // a key's description
	Bound     ValueKind = "bound"   // the name of one of the user's secrets
)

// Value is what the user gave for a variable. It never holds a secret.
type Value struct {
	Kind ValueKind `json:"kind"`
	Text string    `json:"text"`
}

// File returns the path of the state.
func (s Store) File() string { return s.Folder + "/plugins.json" }

// Packages returns the folder of the copies.
func (s Store) Packages() string { return s.Folder + "/packages" }

// PathOf returns the folder of a copy.
func (s Store) PathOf(c *Copy) string {
	return s.Packages() + "/" + strings.TrimPrefix(c.Digest, DigestPrefix)
}

// DataOf returns a plugin's data folder.
func (s Store) DataOf(r *Record) string { return s.Folder + "/data/" + r.Instance }

// Read gives an empty state for a project that has none. A folder that we may not search is another user's home.
func (s Store) Read() (*State, error) {
	data, err := sys.ReadFile(unix.AT_FDCWD, s.File(), 0, statefile.MaxSize)
	var st unix.Stat_t
	if errors.Is(err, fs.ErrNotExist) || (err != nil && unix.Lstat(s.File(), &st) != nil) {
		return s.decode(nil)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; mend or remove it", s.File(), err)
	}
	return s.decode(data)
}

// decode takes nil for an absent file. An empty one has been cut short.
func (s Store) decode(data []byte) (*State, error) {
	state := &State{Plugins: map[string]*Record{}}
	if data == nil {
		state.Version, state.Project = stateVersion, s.Project
		return state, nil
	}
	err := json.Unmarshal(data, state)
	switch {
	case state.Version > stateVersion:
		return nil, fmt.Errorf("%s has version %d, from a newer supervisor; use that one", s.File(), state.Version)
	case err != nil || state.Version != stateVersion || !state.isSound():
		return nil, fmt.Errorf("%s is damaged; mend it, or remove it and import the plugins again", s.File())
	}
	return state, nil
}

// isSound checks all that becomes part of a path.
func (s *State) isSound() bool {
	isName := func(name string) bool { return name != "" && !strings.ContainsAny(name, "/.") }
	for _, r := range s.Plugins {
		if r == nil || !isName(r.Instance) || r.Latest() == nil || (r.Enabled && r.Reviewed == nil) {
			return false
		}
		for _, c := range r.Copies() {
			if !isName(strings.TrimPrefix(c.Digest, DigestPrefix)) {
				return false
			}
		}
	}
	return s.Plugins != nil
}

// Update changes the state, or nothing if change fails. Updates take turns.
func (s Store) Update(change func(*State) error) error {
	return statefile.Update(s.File(), func(old []byte) ([]byte, error) {
		state, err := s.decode(old)
		if err == nil {
			err = change(state)
		}
		if err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(state, "", "  ")
		return append(data, '\n'), err
	})
}

// Manifest reads that of a copy.
func (s Store) Manifest(c *Copy) (*manifest.Manifest, error) {
	data, err := sys.ReadFile(unix.AT_FDCWD, s.PathOf(c)+"/"+manifest.FileName, 0, manifest.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read its copy in %s: %w; import it again", s.PathOf(c), err)
	}
	return manifest.Parse(data, manifest.Context{})
}

// Latest returns the copy that a review shows.
func (r *Record) Latest() *Copy {
	if r.Pending != nil {
		return r.Pending
	}
	return r.Reviewed
}

// Copies returns those that the store must keep.
func (r *Record) Copies() (copies []*Copy) {
	for _, c := range [...]*Copy{r.Reviewed, r.Pending, r.Former} {
		if c != nil {
			copies = append(copies, c)
		}
	}
	return copies
}
