package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/redact"
	"supervisor/internal/text"
)

// listWait is how long after the start a list waits for servers. Some clients list only once, and one gives up after 10 s.
const listWait = 8 * time.Second

// The rules of the audit log.
const (
	ruleFailed    = "server-failed"
	ruleMalformed = "server-malformed"
	ruleCollision = "name-collision"
	ruleChanged   = "definition-changed"
	rulePins      = "pins"
)

var errStopping = errors.New("the supervisor is stopping")

// Host is the session that the proxy works in.
type Host interface {
	// Offers reports whether the filters leave a tool.
	Offers(tool string) bool
	// Guard logs a call of a server's tool, and runs it if the rules or a person allow that. The error is a refusal.
	Guard(ctx context.Context, tool, server string, arguments []byte, run func() (succeeded bool)) error
	// AskToAccept shows a change to a person, and calls accept if one says yes, then or later. It returns what to tell a model.
	AskToAccept(ctx context.Context, server, digest, change, note string, accept func()) string
	// Report tells the user, the model and the log of a server's trouble. Only detail has text of the server's.
	Report(server, origin, rule, summary, detail string)
	// Redactor may be nil.
	Redactor() *redact.Redactor
}

// Config is what a proxy offers.
type Config struct {
	Upstreams []Upstream
	Prompts   []Prompt
	Resources []Resource
	// OwnTools are the names that the supervisor's tools have taken.
	OwnTools []string
	// PinFolder must be out of every jail's reach. If it is empty, pins last as long as the proxy.
	PinFolder string
	Version   string
}

// IsEmpty reports whether there is nothing to offer.
func (c *Config) IsEmpty() bool { return len(c.Upstreams)+len(c.Prompts)+len(c.Resources) == 0 }

// Proxy offers what its servers offer. It is safe for concurrent use.
type Proxy struct {
	config  Config
	host    Host
	info    jsontext.Value
	servers []*server
	started time.Time
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	catalog atomic.Pointer[catalog]

	publishing sync.Mutex
	own        [kinds][]*entry
	offers     [kinds]map[*server][]*entry

	mu        sync.Mutex
	listeners map[*Listener]bool
	reported  map[string]bool
}

// New starts every server, and waits for none. The caller closes the proxy.
func New(host Host, config Config) (*Proxy, error) {
	p := &Proxy{
		config: config, host: host, started: time.Now(), listeners: map[*Listener]bool{}, reported: map[string]bool{},
		info: Object{{"name", Quote("supervisor")}, {"version", Quote(config.Version)}}.JSON(),
	}
	named := map[string]*server{}
	for _, u := range config.Upstreams {
		s := newServer(p, u)
		if other := named[u.Name]; other != nil {
			return nil, fmt.Errorf("%v and %v have the same name; rename one", other, s)
		}
		p.servers, named[u.Name] = append(p.servers, s), s
	}
	for _, name := range config.OwnTools {
		p.own[toolList] = append(p.own[toolList], &entry{key: name, origin: "one of the supervisor's own tools"})
	}
	for _, prompt := range config.Prompts {
		p.own[promptList] = append(p.own[promptList], prompt.entry())
	}
	for _, resource := range config.Resources {
		p.own[resourceList] = append(p.own[resourceList], resource.entry())
	}
	p.catalog.Store(&catalog{})
	for k := range kinds {
		p.offers[k] = map[*server][]*entry{}
		p.publish(nil, k, nil)
	}
	var ctx context.Context
	ctx, p.stop = context.WithCancelCause(context.Background())
	for _, s := range p.servers {
		p.running.Go(func() { s.keep(ctx) })
	}
	return p, nil
}

// Close returns when every server has ended. A nil proxy has none.
func (p *Proxy) Close() {
	if p != nil {
		p.stop(errStopping)
		p.running.Wait()
	}
}

// Info is the supervisor's name and version, as MCP has them.
func (p *Proxy) Info() jsontext.Value { return p.info }

// Instructions returns what the declarations tell the model, as lines to append. A server's own instructions are never passed on.
func (p *Proxy) Instructions() string {
	var out strings.Builder
	for _, s := range p.servers {
		if s.Prompt != "" {
			fmt.Fprintf(&out, "\nOn the tools named %s_*: %s", s.Name, s.Prompt)
		}
	}
	return out.String()
}

// settled returns the catalog once every server has had its first start, or listWait has passed.
func (p *Proxy) settled(ctx context.Context) *catalog {
	if left := listWait - time.Since(p.started); left > 0 {
		ctx, cancel := context.WithTimeout(ctx, left)
		defer cancel()
		for _, s := range p.servers {
			select {
			case <-s.tried:
			case <-ctx.Done():
			}
		}
	}
	return p.catalog.Load()
}

func (s *server) report(rule, summary, detail string) {
	lines := strings.Split(detail, "\n")
	for i, line := range lines {
		lines[i] = text.Safe(line)
	}
	s.proxy.host.Report(s.Name, s.Origin, rule, s.String()+" "+summary, strings.Join(lines, "\n  | "))
}

// reportOnce is for what every reading of a list would find again. With a nil server it is about the supervisor's own.
func (p *Proxy) reportOnce(s *server, rule, summary, detail string) {
	const most = 1000
	key := fmt.Sprint(s, summary, detail)
	p.mu.Lock()
	isNew := !p.reported[key] && len(p.reported) < most
	if isNew {
		p.reported[key] = true
	}
	p.mu.Unlock()
	if isNew && s != nil {
		s.report(rule, summary, detail)
	} else if isNew {
		p.host.Report("", "", rule, ownOrigin+" "+summary, detail)
	}
}
