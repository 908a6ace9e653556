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
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

const (
	pinsVersion = 1
	// maxPinFile has room for the digests of the longest list. A first sight that could not be stored would come again.
	maxPinFile = 4 << 20
	// firstSight is how long the first sight of a server lasts. Some add tools right after the handshake.
	firstSight = 5 * time.Second
)

// pins are the accepted definitions of one declaration's tools. One stays when its tool goes.
type pins struct {
	// path is empty if they cannot be stored.
	path, server string
	// wereStored says that an earlier process has seen the server run.
	wereStored bool

	// storing is held across the file's I/O, and mu never is.
	storing sync.Mutex
	// since is when this process first saw the server's tools, and isFirst whether none had before.
	since   time.Time
	isFirst bool

	mu    sync.Mutex
	tools map[string]pin
}

type pin struct {
	Digest string `json:"sha256"`
	// Definition is left out where the file has no room.
	Definition string `json:"definition,omitempty"`
	// Gone says that the server's latest list did not have this definition.
	Gone bool `json:"gone,omitzero"`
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
		p.wereStored, _ = p.load() // see meets the error again
	}
	return p
}

func (p *pins) get(tool string) pin {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tools[tool]
}

func (p *pins) has(e *entry) bool { return p.get(e.own).Digest == e.digest }

func (p *pins) names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.tools))
}

// latest returns an accepted definition that the server had when it was last seen, or nil.
func (p *pins) latest(tool string) jsontext.Value {
	if pin := p.get(tool); !pin.Gone && digestOf([]byte(pin.Definition)) == pin.Digest {
		return jsontext.Value(pin.Definition)
	}
	return nil
}

func (p *pins) hold(tools map[string]pin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.tools, tools)
}

// load reports whether there is a file.
func (p *pins) load() (bool, error) {
	data, err := sys.ReadFile(unix.AT_FDCWD, p.path, 0, maxPinFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return false, nil
	} else if err != nil {
		return true, fmt.Errorf("cannot read %s, so its tools are withheld: %w", p.path, err)
	}
	stored, err := p.decode(data)
	p.hold(stored)
	return true, err
}

// see reads what is stored, pins the tools of a first sight, and notes which have gone. A file that cannot be read is no first sight.
func (p *pins) see(tools []*entry) error {
	p.storing.Lock()
	defer p.storing.Unlock()
	stored, err := p.load()
	if p.since.IsZero() {
		p.since, p.isFirst = time.Now(), !stored
	}
	if err != nil {
		return err
	}
	listed, changed := map[string]string{}, map[string]pin{}
	isEarly := time.Since(p.since) <= firstSight
	for _, e := range tools {
		if listed[e.own] = e.digest; isEarly && p.isFirst && p.get(e.own).Digest == "" {
			changed[e.own] = e.pin()
		}
	}
	for _, name := range p.names() {
		if pin := p.get(name); pin.Gone != (listed[name] != pin.Digest) {
			pin.Gone = !pin.Gone
			changed[name] = pin
		}
	}
	// Only early lists are written down, so that a server cannot keep the disk busy.
	if !isEarly || len(changed) == 0 && stored {
		p.hold(changed)
		return nil
	}
	return p.store(changed, false)
}

func (e *entry) pin() pin { return pin{Digest: e.digest, Definition: string(e.canonical)} }

func (p *pins) accept(tools []*entry) error {
	p.storing.Lock()
	defer p.storing.Unlock()
	added := map[string]pin{}
	for _, e := range tools {
		added[e.own] = e.pin()
	}
	return p.store(added, true)
}

// store pins the tools, for this process even if it fails. Without replace, another process's pin stands.
func (p *pins) store(added map[string]pin, replace bool) error {
	defer p.hold(added)
	if p.path == "" {
		return errors.New("they have no folder that jails cannot reach, and last only until the supervisor ends; set HOME or XDG_STATE_HOME")
	}
	return statefile.UpdateUpTo(maxPinFile, p.path, func(old []byte) (_ []byte, err error) {
		all := map[string]pin{}
		if old != nil {
			if all, err = p.decode(old); err != nil {
				return nil, err
			}
		}
		for name := range added {
			if stored, has := all[name]; has && !replace && stored.Digest != added[name].Digest {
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

// encode drops the longer definitions until the file fits.
func (p *pins) encode(tools map[string]pin) ([]byte, error) {
	for {
		data, err := json.Marshal(pinFile{pinsVersion, p.server, tools}, json.Deterministic(true))
		longest := 0
		for _, tool := range tools {
			longest = max(longest, len(tool.Definition))
		}
		if err != nil || len(data) < maxPinFile || longest == 0 {
			return append(data, '\n'), err
		}
		for name, tool := range tools {
			if len(tool.Definition) > longest/2 {
				tools[name] = pin{Digest: tool.Digest, Gone: tool.Gone}
			}
		}
	}
}
