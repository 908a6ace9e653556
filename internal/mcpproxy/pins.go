package mcpproxy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

const (
	pinsVersion = 1
	// firstSight is how long the first sight of a server lasts. Some add tools right after the handshake.
	firstSight = 5 * time.Second
)

// pins are the accepted definitions of one declaration's tools. One stays when its tool goes.
type pins struct {
	// path is empty if they cannot be stored.
	path, server string

	// storing is held across the file's I/O, and mu never is.
	storing sync.Mutex
	// since is when this process had the first sight, and zero if it had not.
	since time.Time
	seen  bool

	mu    sync.Mutex
	tools map[string]pin
}

type pin struct {
	Digest string `json:"sha256"`
	// Definition only serves to show a change, and is left out where the file has no room.
	Definition string `json:"definition,omitempty"`
}

type pinFile struct {
	Version int            `json:"version"`
	Server  string         `json:"server"`
	Tools   map[string]pin `json:"tools"`
}

func newPins(folder string, u *Upstream) *pins {
	p := &pins{server: u.Name, tools: map[string]pin{}}
	if folder != "" {
		p.path = filepath.Join(folder, digestOf(fmt.Appendf(nil, "%q %q", u.Name, cmp.Or(u.Identity, u.Origin)))[:32]+".json")
	}
	return p
}

func (p *pins) get(tool string) pin {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tools[tool]
}

func (p *pins) has(e *entry) bool { return p.get(e.own).Digest == e.digest }

func (p *pins) hold(tools map[string]pin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.tools, tools)
}

// see reads what is stored, and pins the tools of a first sight. A file that cannot be read is no first sight.
func (p *pins) see(tools []*entry) error {
	p.storing.Lock()
	defer p.storing.Unlock()
	first := !p.seen
	p.seen = true
	if data, err := sys.ReadFile(unix.AT_FDCWD, p.path, 0, statefile.MaxSize); err == nil {
		stored, err := p.decode(data)
		if err != nil {
			return err
		}
		p.hold(stored)
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("cannot read %s, so its tools are withheld: %w", p.path, err)
	} else if first {
		p.since = time.Now()
	}
	if time.Since(p.since) > firstSight {
		return nil
	}
	return p.store(slices.DeleteFunc(slices.Clone(tools), func(e *entry) bool { return p.get(e.own).Digest != "" }), false)
}

func (p *pins) accept(tools []*entry) error {
	p.storing.Lock()
	defer p.storing.Unlock()
	return p.store(tools, true)
}

// store pins the tools, for this process even if it fails. Without replace, another process's pin stands.
func (p *pins) store(tools []*entry, replace bool) error {
	added := map[string]pin{}
	for _, e := range tools {
		added[e.own] = pin{e.digest, string(e.canonical)}
	}
	defer p.hold(added)
	if p.path == "" {
		return errors.New("they have no folder that jails cannot reach, and last only until the supervisor ends; set HOME or XDG_STATE_HOME")
	}
	return statefile.Update(p.path, func(old []byte) (_ []byte, err error) {
		all := map[string]pin{}
		if old != nil {
			if all, err = p.decode(old); err != nil {
				return nil, err
			}
		}
		for name := range added {
			if stored, has := all[name]; has && !replace {
				added[name] = stored
			}
		}
		maps.Copy(all, added)
		return p.encode(all)
	})
}

func (p *pins) decode(data []byte) (map[string]pin, error) {
	var file pinFile
	if err := json.Unmarshal(data, &file); err != nil || file.Version != pinsVersion || file.Tools == nil {
		return nil, fmt.Errorf("%s is damaged or of a later release, so its tools are withheld; delete it to accept them as they are now", p.path)
	}
	return file.Tools, nil
}

// encode drops ever shorter definitions until the file fits.
func (p *pins) encode(tools map[string]pin) ([]byte, error) {
	for longest := maxDefinition; ; longest /= 2 {
		data, err := json.Marshal(pinFile{pinsVersion, p.server, tools}, json.Deterministic(true))
		if err != nil || len(data) < statefile.MaxSize || longest == 0 {
			return append(data, '\n'), err
		}
		for name, tool := range tools {
			if len(tool.Definition) > longest/2 {
				tools[name] = pin{Digest: tool.Digest}
			}
		}
	}
}
