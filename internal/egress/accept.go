package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"supervisor/internal/sys"
)

// maxTurnedAway is how many clients beyond the limit are being told so at a time. Further ones are only closed.
const maxTurnedAway = 64

// accept serves a listener's clients, and closes each when its function returns. turnAway may be nil.
func accept(ctx context.Context, listener net.Listener, limit int, serve func(context.Context, *stream), turnAway func(*stream)) error {
	var (
		running         sync.WaitGroup
		served, refused atomic.Int64
	)
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer CloseWith(ctx, listener)()
	stopPacing(listener)

	start := func(conn net.Conn, count *atomic.Int64, handle func(*stream)) {
		count.Add(1)
		running.Go(func() {
			defer CloseWith(ctx, conn)()
			defer count.Add(-1)
			handle(newStream(conn))
		})
	}
	for {
		conn, err := listener.Accept()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil
		case isShortage(err):
			time.Sleep(50 * time.Millisecond)
		case err != nil:
			return fmt.Errorf("cannot accept connections: %w", err)
		case served.Load() < int64(limit):
			start(conn, &served, func(client *stream) { serve(ctx, client) })
		case turnAway != nil && refused.Load() < maxTurnedAway:
			start(conn, &refused, turnAway)
		default:
			_ = conn.Close()
		}
	}
}

// isShortage reports whether descriptors have run out, which passes as connections end.
func isShortage(err error) bool {
	var passing interface{ Temporary() bool }
	return errors.As(err, &passing) && passing.Temporary()
}

func stopPacing(listener net.Listener) {
	tcp, ok := listener.(*net.TCPListener)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { sys.StopPacing(int(fd)) }) // a closed listener needs nothing
	}
}
