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

// claimed returns the catalog once each server that could claim a key has had its first start, so that the quicker
// of two does not get it, and the servers that it waited for. Any server could claim a URI, so that waits only as a list does.
func (p *Proxy) claimed(ctx context.Context, k kind, key string) (c *catalog, awaited []*server) {
	c = p.catalog.Load()
	if claims := c[k].claims[key]; len(claims) > 0 && claims[0].server == nil {
		return c, nil
	} else if k == resourceList {
		return p.settled(ctx), nil
	}
	for s := range p.namesakes(key) {
		if now := s.current(); now.isFirst() {
			awaited = append(awaited, s)
			select {
			case <-now.over:
			case <-ctx.Done():
			}
		}
	}
	return p.catalog.Load(), awaited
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
	return p.newIndex(toolList, all).listed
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
