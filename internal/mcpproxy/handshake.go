package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

const (
	statelessVersion = mcp.ProtocolVersion20260728
	olderVersion     = "2025-11-25"
	// probeWait is how long a process may ignore server/discover before it is sent initialize too.
	probeWait = 4 * time.Second
	// answerGap is how long after the answer to initialize one to the probe still counts.
	answerGap = 100 * time.Millisecond
)

// terms are what a handshake has settled.
type terms struct {
	version      string
	stateless    bool
	capabilities Object
	instructions string
}

func (t *terms) has(capability string) bool { return t.capabilities.Object(capability) != nil }

// everyInput stands for the clients to come, of which nothing is known when a server starts.
var everyInput = Object{{"elicitation", jsontext.Value(`{"form":{},"url":{}}`)}, {"sampling", empty}}

// capabilities returns what a server may ask of a client that has declared these.
func (s *server) capabilities(declared Object) Object {
	if s.Sampling {
		return declared.only("elicitation", "sampling").With("roots", empty)
	}
	return declared.only("elicitation").With("roots", empty)
}

func (l *link) isStateless(c *call) bool {
	t := l.terms.Load()
	return c.method == mcp.MethodServerDiscover || c.method != mcp.MethodInitialize && t != nil && t.stateless
}

// meta is made anew, since a client's own may tell of the user's machine and work.
func (l *link) meta(c *call) jsontext.Value {
	var meta Object
	if c.from != nil && c.from.Params.Object("_meta").Get("progressToken") != nil {
		meta = append(meta, Member{"progressToken", number(c.id)})
	}
	if l.isStateless(c) {
		declared := everyInput
		if c.from != nil {
			if declared = c.from.Capabilities; c.from.LogLevel != "" {
				meta = append(meta, Member{mcp.MetaKeyLogLevel, Quote(c.from.LogLevel)})
			}
		}
		meta = append(meta, Member{mcp.MetaKeyProtocolVersion, Quote(statelessVersion)}, Member{mcp.MetaKeyClientInfo, l.server.proxy.Info()},
			Member{mcp.MetaKeyClientCapabilities, l.server.capabilities(declared).JSON()})
	}
	if meta == nil {
		return nil
	}
	return meta.JSON()
}

// era is what earlier starts have shown of a process.
type era uint8

const (
	unknownEra era = iota
	olderEra
	statelessEra
)

// otherEraError says that a process must start again, to be greeted in another way.
type otherEraError struct {
	error
	era era
}

func (e otherEraError) Unwrap() error { return e.error }

// shake prefers the stateless revision. Silence may mean an older server or a slow start, so the probe stays open meanwhile.
func (l *link) shake(known era) error {
	if known == olderEra {
		return l.initialize(l.ctx)
	}
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	found := make(chan *terms, 1)
	go func() { found <- l.discover(ctx) }()
	var silence <-chan time.Time
	if l.server.Start != nil && known == unknownEra {
		silence = time.After(min(probeWait, l.server.StartTimeout/2))
	}
	select {
	case t := <-found:
		if t == nil {
			return l.initialize(ctx)
		}
		l.terms.Store(t)
		return nil
	case <-silence:
	}
	err := l.initialize(ctx)
	if err == nil {
		time.AfterFunc(answerGap, cancel)
	}
	switch t := <-found; {
	case t == nil:
		return err
	case err == nil: // it has both eras and is now bound to the older, which must not depend on the machine's load
		return otherEraError{errors.New("it answered both greetings"), statelessEra}
	default:
		l.terms.Store(t)
		return nil
	}
}

func (l *link) discover(ctx context.Context) *terms {
	result, err := l.ask(ctx, mcp.MethodServerDiscover, nil)
	if err != nil || !slices.ContainsFunc(Elements(result.Get("supportedVersions")), func(v jsontext.Value) bool { return TextOf(v) == statelessVersion }) {
		return nil
	}
	return &terms{version: statelessVersion, stateless: true, capabilities: result.Object("capabilities"), instructions: result.Text("instructions")}
}

func (l *link) initialize(ctx context.Context) error {
	result, err := l.ask(ctx, mcp.MethodInitialize, Object{
		{"protocolVersion", Quote(olderVersion)}, {"capabilities", l.server.capabilities(everyInput).JSON()}, {"clientInfo", l.server.proxy.Info()},
	})
	if err != nil {
		return err
	}
	version := result.Text("protocolVersion")
	if !mcp.IsValidProtocolVersion(version) || mcp.IsModernProtocol(version) {
		return fmt.Errorf("it answered initialize with the revision %.40q, which the supervisor does not speak", version)
	}
	l.terms.Store(&terms{version: version, capabilities: result.Object("capabilities"), instructions: result.Text("instructions")})
	done := Line(nil, "notifications/initialized", nil)
	if w, isWeb := l.transport.(*web); isWeb {
		w.deliver(done) // before any request
		go w.listen()
	} else {
		l.transport.tell(done)
	}
	return nil
}
