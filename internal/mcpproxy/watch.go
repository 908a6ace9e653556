package mcpproxy

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
)

// watch is one subscription at a server, which any number of clients share.
type watch struct {
	watchers int
	ctx      context.Context
	cancel   context.CancelFunc
}

// addWatcher returns what subscribes at the server, or nil if that is done or is left to its next start.
// A nil server is the supervisor, whose resources never change.
func (s *server) addWatcher(uri string) (begin func() error) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watched[uri]
	if w == nil {
		w = &watch{}
		w.ctx, w.cancel = context.WithCancel(context.Background())
		if l := s.state.link; l != nil {
			begin = func() error { return s.startWatch(w.ctx, l, uri) }
		}
		s.watched[uri] = w
	}
	w.watchers++
	return begin
}

func (s *server) dropWatcher(uri string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watched[uri]
	if w.watchers--; w.watchers > 0 {
		return
	}
	w.cancel()
	delete(s.watched, uri)
	if l := s.state.link; l != nil && !l.terms.Load().stateless && l.canSubscribe() {
		go s.tellOfWatch(l, mcp.MethodResourcesUnsubscribe, uri) //nolint:errcheck // its updates reach no client either way
	}
}

func (l *link) canSubscribe() bool {
	return l.terms.Load().capabilities.Object("resources").Get("subscribe").Kind() == 't'
}

// startWatch subscribes until ctx ends. A server without subscriptions just never has an update.
func (s *server) startWatch(ctx context.Context, l *link, uri string) error {
	switch {
	case !l.canSubscribe():
	case l.terms.Load().stateless:
		go l.listen(ctx, Object{{"resourceSubscriptions", Array(Quote(uri))}}, func() {})
	default:
		return s.tellOfWatch(l, mcp.MethodResourcesSubscribe, uri)
	}
	return nil
}

// tellOfWatch takes turns, and says only what still holds, so that a late unsubscribe cannot undo a newer subscribe.
func (s *server) tellOfWatch(l *link, method mcp.MCPMethod, uri string) error {
	ctx, cancel := context.WithTimeout(l.ctx, s.CallTimeout)
	defer cancel()
	l.subscribing.Lock()
	defer l.subscribing.Unlock()
	s.mu.Lock()
	isWatched := s.watched[uri] != nil
	s.mu.Unlock()
	if isWatched != (method == mcp.MethodResourcesSubscribe) {
		return nil
	}
	_, err := l.ask(ctx, method, Object{{"uri", Quote(uri)}})
	return err
}
