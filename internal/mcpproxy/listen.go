package mcpproxy

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const maxSubscriptions = 1024

// Notice is a notification for a client.
type Notice struct {
	Method mcp.MCPMethod
	Params Object
}

// Listener collects for one client what happens outside its calls. A client that does
// not read loses log messages and updates, and never the news that a list has changed.
type Listener struct {
	proxy   *Proxy
	pending chan struct{}

	mu      sync.Mutex
	notices []Notice
	// subscribed has the server of each URI, nil for one of the supervisor's. It is nil once the listener is closed.
	subscribed map[string]*server
}

// Listen returns a listener, which the caller closes.
func (p *Proxy) Listen() *Listener {
	l := &Listener{proxy: p, pending: make(chan struct{}, 1), subscribed: map[string]*server{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners[l] = true
	return l
}

// Next waits for notices, and returns nil when ctx ends.
func (l *Listener) Next(ctx context.Context) (notices []Notice) {
	for len(notices) == 0 {
		select {
		case <-l.pending:
		case <-ctx.Done():
			return nil
		}
		l.mu.Lock()
		notices, l.notices = l.notices, nil
		l.mu.Unlock()
	}
	return notices
}

// add takes a notice, if it has no source or the client has subscribed to its URI there.
func (l *Listener) add(n Notice, source *server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if source != nil && l.subscribed[n.Params.Text("uri")] != source || n.Params != nil && len(l.notices) >= maxNotices {
		return
	}
	for _, waiting := range l.notices {
		if n.Params == nil && waiting.Method == n.Method {
			return
		}
	}
	l.notices = append(l.notices, n)
	wake(l.pending)
}

func (p *Proxy) broadcast(method mcp.MCPMethod, params Object) { p.tell(Notice{method, params}, nil) }

func (s *server) updated(params Object) {
	s.proxy.tell(Notice{mcp.MethodNotificationResourceUpdated, params.only("uri", "title")}, s)
}

func (p *Proxy) tell(n Notice, source *server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.listeners {
		l.add(n, source)
	}
}

// Subscribe asks for the updates of a resource, also after its server's restart.
func (l *Listener) Subscribe(ctx context.Context, r *Request, uri string) Reply {
	e, reply := l.proxy.find(ctx, r, resourceList, uri)
	if e == nil {
		return reply
	} else if e.server == nil {
		return l.subscribe(r, e, uri)
	}
	return e.record(ctx, r, resourceList, uri, func() Reply { return l.subscribe(r, e, uri) })
}

func (l *Listener) subscribe(r *Request, e *entry, uri string) Reply {
	l.mu.Lock()
	_, has := l.subscribed[uri]
	full := l.subscribed == nil || len(l.subscribed) >= maxSubscriptions
	var begin func() error
	if !has && !full {
		l.subscribed[uri], begin = e.server, e.server.addWatcher(uri)
	}
	l.mu.Unlock()
	if !has && full {
		return Fault(mcp.INVALID_REQUEST, fmt.Sprintf("a client may have at most %d subscriptions", maxSubscriptions))
	} else if begin != nil {
		if err := begin(); err != nil {
			l.Unsubscribe(uri)
			return Failure(r.Method, e.server.blame(err))
		}
	}
	return Reply{}
}

// Unsubscribe does nothing for a URI without a subscription.
func (l *Listener) Unsubscribe(uri string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribed[uri].dropWatcher(uri)
	delete(l.subscribed, uri)
}

// Close ends the subscriptions.
func (l *Listener) Close() {
	l.proxy.mu.Lock()
	delete(l.proxy.listeners, l)
	l.proxy.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for uri, s := range l.subscribed {
		s.dropWatcher(uri)
	}
	l.subscribed = nil
}

// listenForChanges opens the stream on which a stateless server tells of its lists.
func (s *server) listenForChanges(l *link) {
	var filter Object
	t := l.terms.Load()
	for _, list := range lists[:templateList] {
		if t.capabilities.Object(list.capability).Get("listChanged").Kind() == 't' {
			filter = append(filter, Member{list.capability + "ListChanged", yes})
		}
	}
	if t.stateless && filter != nil {
		go l.listen(l.ctx, filter, func() {
			s.stale.Or(everyList) // a change may have gone unheard
			wake(s.relist)
		})
	}
}

// listen keeps a subscription of a stateless server open until ctx or the link ends, or the server refuses it.
func (l *link) listen(ctx context.Context, filter Object, reopening func()) {
	for wait := reopenWait; ; wait = min(2*wait, maxBackOff) {
		opened := time.Now()
		reply, _ := l.do(ctx, &call{method: mcp.MethodSubscriptionsListen, params: Object{{"notifications", filter.JSON()}}})
		if time.Since(opened) > wait {
			wait = reopenWait
		}
		if reply.Error != nil || !sleep(ctx, wait) || l.ctx.Err() != nil {
			return
		}
		reopening()
	}
}
