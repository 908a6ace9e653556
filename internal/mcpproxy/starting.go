package mcpproxy

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Some clients list only once, and one gives up after 10 s. So a list waits for servers that are starting, but not for long.
const (
	listWait = 8 * time.Second
	// stragglerWait applies once waiting gains little: another server is ready, or the tools of all are remembered.
	stragglerWait = 2 * time.Second
)

// awaitStarts closes p.started when lists are to wait no more.
func (p *Proxy) awaitStarts() {
	defer close(p.started)
	longest := time.After(listWait)
	var patience <-chan time.Time
	for anyReady := false; ; {
		starting := slices.DeleteFunc(slices.Clone(p.servers), func(s *server) bool { return !s.current().isFirst() })
		if len(starting) == 0 {
			return
		} else if !slices.ContainsFunc(starting, func(s *server) bool { return !s.pins.wereStored }) && patience == nil || anyReady {
			patience = time.After(stragglerWait)
		}
		select {
		case ready := <-p.firstStarts:
			anyReady = anyReady || ready
		case <-patience:
			return
		case <-longest:
			return
		}
	}
}

func (p *Proxy) settled(ctx context.Context) *catalog {
	select {
	case <-p.started:
	case <-ctx.Done():
	}
	return p.catalog.Load()
}

// listedTools gives a server that is still starting the accepted tools of its last run. Their calls wait for it.
func (p *Proxy) listedTools() []*entry {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	all, known := slices.Clone(p.own[toolList]), true
	for _, s := range p.servers {
		offered, has := p.offers[toolList][s]
		if !has && s.current().isFirst() {
			offered, known = s.remembered(), false
		}
		all = append(all, offered...)
	}
	if known {
		return p.catalog.Load()[toolList].listed
	}
	return newIndex(all).listed
}

func (s *server) remembered() []*entry {
	var values []jsontext.Value
	for _, name := range s.pins.names() {
		if definition := s.pins.latest(name); definition != nil && name != instructionsPin {
			values = append(values, definition)
		}
	}
	return s.entriesOf(toolList, values)
}
