package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

	"supervisor/internal/hostrule"
)

// A link is a connection for the plain requests to one target.
type link struct {
	*stream
	out    *bufio.Writer
	target hostrule.Target
	// via is set if the other end is the upstream proxy, and not the target.
	via *upstream
	// isInside says that the other end is the jail's own.
	isInside bool
	// spoke gets a value when the other end next sends or closes. Until then nothing else may read.
	spoke chan struct{}
	// isUsed says that a request has been answered on it.
	isUsed  bool
	release func()
}

func (l *link) start() *link {
	l.out, l.spoke = bufio.NewWriter(l.stream), make(chan struct{}, 1)
	l.watch()
	return l
}

// watch lets a link that the server closes between two requests be known as closed.
func (l *link) watch() {
	go func() {
		_, _ = l.in.Peek(1) // the next read meets the same end
		l.spoke <- struct{}{}
	}()
}

func (l *link) close() {
	if l != nil {
		l.release()
	}
}

// linkFor admits a request, and returns the kept link if that serves it, or else a new one in its place.
func (p *Proxy) linkFor(ctx context.Context, r *request, kept *link) (l *link, err error) {
	defer func() {
		if l != kept {
			kept.close()
		}
	}()
	isReusable := kept != nil && kept.target == r.target && len(kept.spoke) == 0 && r.upgrade() == ""
	if isReusable && kept.isInside {
		return kept, nil
	} else if server := p.inside(ctx, r.target); server != nil {
		return (&link{stream: server, target: r.target, isInside: true, release: CloseWith(ctx, server)}).start(), nil
	}
	if err := p.admit(ctx, r.target); err != nil {
		return nil, err
	}
	if isReusable {
		l = kept
	} else if l, err = p.newLink(ctx, r); err != nil {
		return nil, err
	}
	if l.via != nil && l.via.credentials != nil && (r.is("TRACE") || r.is("TRACK")) {
		l.close()
		return nil, failf(statusForbidden, "%s is not passed on, since its answer would quote the upstream proxy's credentials", r.method)
	}
	if p.interceptor != nil && !p.interceptsPlain(r.target) {
		p.notice(r.target, r.onward(nil).bytes())
	}
	return l, nil
}

// interceptsPlain holds that only loopback gets a secret unencrypted.
func (p *Proxy) interceptsPlain(target hostrule.Target) bool {
	return target.IsLoopback() && p.wants(target)
}

func (p *Proxy) newLink(ctx context.Context, r *request) (*link, error) {
	way, err := p.route(ctx, r.target)
	if err != nil {
		return nil, err
	}
	l := &link{target: r.target}
	ctx, cancel := context.WithCancel(ctx)
	var intercepting sync.WaitGroup
	switch {
	case p.interceptsPlain(r.target):
		var far net.Conn
		if l.stream, far, err = socketPair(); err == nil {
			intercepting.Go(func() { p.interceptor.Serve(ctx, far, r.target, way.dial) })
		}
	// An upgrade takes a tunnel, or the client could end up speaking to the upstream proxy itself.
	case way.via != nil && r.upgrade() == "":
		l.via = way.via
		l.stream, err = way.via.connect(ctx, p)
	default:
		l.stream, err = way.tunnel(ctx)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	closeStream := CloseWith(ctx, l.stream)
	l.release = func() {
		closeStream()
		cancel()
		intercepting.Wait()
	}
	return l.start(), nil
}

// socketPair is net.Pipe with buffers and half-closes.
func socketPair() (near *stream, far net.Conn, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a socket: %w", err)
	}
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "")
		end, endErr := net.FileConn(file)
		ends[i], err = end, errors.Join(err, endErr)
		file.Close()
	}
	if err == nil {
		return newStream(ends[0]), ends[1], nil
	}
	for _, end := range ends {
		if end != nil {
			_ = end.Close()
		}
	}
	return nil, nil, fmt.Errorf("cannot make a socket: %w", err)
}
