package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/redact"
	"supervisor/internal/text"
)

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
	// Record logs a request that needs no approval, and runs it unless the rules bar the name. The error is a refusal.
	Record(ctx context.Context, name, server, target string, run func() (succeeded bool)) error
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
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	catalog atomic.Pointer[catalog]

	// firstStarts gets whether each server's first start has succeeded. started is closed when lists wait for them no more.
	firstStarts chan bool
	started     chan struct{}

	publishing sync.Mutex
	own        [kinds][]*entry
	offers     [kinds]map[*server][]*entry

	mu        sync.Mutex
	listeners map[*Listener]bool
	reported  map[*server]map[string]bool
}

// New starts every server, and waits for none. The caller closes the proxy.
func New(host Host, config Config) (*Proxy, error) {
	p := &Proxy{
		config: config, host: host, listeners: map[*Listener]bool{}, reported: map[*server]map[string]bool{},
		firstStarts: make(chan bool, len(config.Upstreams)), started: make(chan struct{}),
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
	p.running.Go(p.awaitStarts)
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

func (s *server) report(rule, summary, detail string) {
	lines := strings.Split(detail, "\n")
	for i, line := range lines {
		lines[i] = text.Safe(line)
	}
	s.proxy.host.Report(s.Name, s.Origin, rule, s.String()+" "+summary, strings.Join(lines, "\n  | "))
}

// reportOnce is for what every reading of a list would find again. With a nil server it is about the supervisor's own.
func (p *Proxy) reportOnce(s *server, rule, summary, detail string) {
	const most = 100 // for each, so that no server can silence the reports of another
	key := summary + detail
	p.mu.Lock()
	if p.reported[s] == nil {
		p.reported[s] = map[string]bool{}
	}
	isNew := !p.reported[s][key] && len(p.reported[s]) < most
	if isNew {
		p.reported[s][key] = true
	}
	p.mu.Unlock()
	if isNew && s != nil {
		s.report(rule, summary, detail)
	} else if isNew {
		p.host.Report("", "", rule, ownOrigin+" "+summary, detail)
	}
}
