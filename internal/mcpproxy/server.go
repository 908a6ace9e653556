package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/text"
)

const (
	// The pause before a restart doubles from minBackOff to maxBackOff, and starts over after a run of that length.
	minBackOff = 250 * time.Millisecond
	maxBackOff = time.Minute
	// shortBackOff is the longest pause that a call waits out.
	shortBackOff = time.Second
	// pingWait is how long a server whose call has failed gets to show that it lives.
	pingWait = 10 * time.Second
	// relistPause lies between two readings of a server's lists.
	relistPause = 100 * time.Millisecond
	maxCalls    = 64
)

// server keeps one upstream running.
type server struct {
	Upstream
	proxy *Proxy
	pins  *pins
	calls chan struct{}
	// stale has a bit for each list that the server says has changed; relist and doubt wake its keeper.
	stale         atomic.Uint32
	relist, doubt chan struct{}
	// era is that of the last handshake that needed a second start.
	era era

	mu    sync.Mutex
	state state
	// watched are the resources that clients have subscribed to.
	watched map[string]*watch
	// instructions has those of the latest start, if there are any.
	instructions []*entry
	// askedAt is when a change was last left for "supervisor approve".
	askedAt time.Time
}

// state has a link, or a failure, or neither before the first start.
type state struct {
	link    *link
	failure error
	retry   time.Time
	// over is closed when the next state begins.
	over chan struct{}
}

func (s state) isFirst() bool { return s.link == nil && s.failure == nil }

func newServer(p *Proxy, u Upstream) *server {
	return &server{
		Upstream: u, proxy: p, pins: newPins(p.config.PinFolder, &u), calls: make(chan struct{}, maxCalls),
		relist: make(chan struct{}, 1), doubt: make(chan struct{}, 1), state: state{over: make(chan struct{})}, watched: map[string]*watch{},
	}
}

func (s *server) String() string {
	return fmt.Sprintf("the MCP server %q (%s)", s.Name, text.Safe(s.Origin))
}

func (s *server) enter(next state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.isFirst() {
		s.proxy.firstStarts <- next.link != nil
	}
	close(s.state.over)
	next.over = make(chan struct{})
	if s.state = next; next.link != nil {
		for uri, w := range s.watched {
			go s.startWatch(w.ctx, next.link, uri) //nolint:errcheck // no client waits for the outcome
		}
	}
}

func (s *server) current() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// live returns the link. It waits for one start that is under way or near, unless the caller has waited for one.
func (s *server) live(ctx context.Context, waited bool) (*link, error) {
	for {
		now := s.current()
		if now.link != nil && now.link.ctx.Err() == nil {
			return now.link, nil
		} else if left := time.Until(now.retry); now.failure != nil && (waited || left > shortBackOff) {
			return nil, fmt.Errorf("it is not running, and starts again in %v: %w", max(left, 0).Round(time.Second), now.failure)
		}
		select {
		case <-now.over:
			waited = now.link == nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// keep runs the server again and again, until ctx ends.
func (s *server) keep(ctx context.Context) {
	for pause, said := minBackOff, ""; ; pause = min(2*pause, maxBackOff) {
		started := time.Now()
		err := s.run(ctx, s.era)
		if other, ok := errors.AsType[otherEraError](err); ok {
			err = s.run(ctx, other.era)
		}
		if ctx.Err() != nil {
			s.enter(state{failure: errStopping, retry: time.Now().Add(maxBackOff)})
			return
		}
		if errors.Is(err, ErrReplaced) {
			pause = minBackOff / 2
			continue
		}
		if time.Since(started) > maxBackOff+s.StartTimeout {
			pause, said = minBackOff, ""
		}
		if err.Error() != said {
			said = err.Error()
			s.report(ruleFailed, "has failed, and is started again", said)
		}
		wasFirst := s.current().isFirst()
		if s.enter(state{failure: err, retry: time.Now().Add(pause)}); wasFirst && s.pins.wereStored {
			s.proxy.broadcast(mcp.MethodNotificationToolsListChanged, nil) // its remembered tools are gone
		}
		sleep(ctx, pause)
	}
}

// run returns why the server has ended.
func (s *server) run(ctx context.Context, known era) (why error) {
	if ctx.Err() != nil {
		return errStopping
	}
	l := &link{server: s, calls: map[int]*call{}, asking: map[string]context.CancelFunc{}}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	defer l.fail(nil)
	late := fmt.Errorf("it did not start within %v", s.StartTimeout)
	clock := time.AfterFunc(s.StartTimeout, func() { l.fail(late) })
	defer clock.Stop()
	if err := l.open(); err != nil {
		return cmp.Or(context.Cause(l.ctx), err)
	}
	defer func() {
		// Only the account has the status and the last words, and it may come after the link has failed.
		if account := l.transport.close(); account != nil && !errors.Is(why, account) {
			why = fmt.Errorf("%w; then %w", why, account)
		}
	}()
	if err := l.shake(known); err != nil {
		// Some exit if their first request is not initialize.
		if known == unknownEra && s.Start != nil && l.ctx.Err() != nil && !errors.Is(err, late) {
			return otherEraError{err, olderEra}
		}
		return err
	}
	s.era = known
	s.listenForChanges(l)
	if err := s.readLists(l.ctx, l, everyList); err != nil {
		return err
	}
	clock.Stop()
	s.enter(state{link: l})
	l.fail(s.attend(l))
	return context.Cause(l.ctx)
}

func (l *link) open() error {
	s := l.server
	if s.Start == nil {
		remote, err := s.Connect(l.ctx)
		if err == nil {
			l.redactors, l.transport = newRedactors(remote.Redactor, s.proxy.host.Redactor()), newWeb(l, remote)
			go func() {
				select {
				case <-remote.Stale:
					l.fail(ErrReplaced)
				case <-l.ctx.Done():
				}
			}()
		}
		return err
	}
	process, err := s.Start(l.ctx)
	if err == nil {
		p := newPipes(l, process)
		l.redactors, l.transport = newRedactors(process.Redactor(), s.proxy.host.Redactor()), p
		p.start()
	}
	return err
}

// attend follows a running server's changes and checks doubts of its health, until it fails.
func (s *server) attend(l *link) (err error) {
	for err == nil {
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-s.relist:
			ctx, cancel := context.WithTimeoutCause(l.ctx, s.CallTimeout, fmt.Errorf("it did not list what it offers within %v", s.CallTimeout))
			err = s.readLists(ctx, l, s.stale.Swap(0))
			cancel()
			sleep(l.ctx, relistPause)
		case <-s.doubt:
			err = l.ping()
		}
	}
	return err
}

// ping takes an error in the reply for a sign of life.
func (l *link) ping() error {
	ctx, cancel := context.WithTimeoutCause(l.ctx, pingWait, fmt.Errorf("it hangs: a call failed, and then a ping got no answer within %v", pingWait))
	defer cancel()
	method := mcp.MethodPing
	if l.terms.Load().stateless {
		method = mcp.MethodServerDiscover
	}
	_, err := l.do(ctx, &call{method: method})
	return err
}

func (s *server) suspect() { wake(s.doubt) }

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
