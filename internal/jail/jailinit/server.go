package jailinit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"supervisor/internal/filetools"
	"supervisor/internal/jail/broker"
	"supervisor/internal/jail/filter"
	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/traces"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// server carries out the supervisor's requests.
type server struct {
	conn    *connection
	guard   *pathguard.Guard
	tools   *filetools.Tools
	variant filter.Variant
	layer   int // the Landlock layer of every command
	ending  sync.Once
	sending sync.Mutex // keeps the touches in order

	// Only a jail that shares the host has a private folder, a killer and the broker's network.
	sharesHost bool
	folder     string
	killer     *killer
	network    *broker.Network

	forking  atomic.Bool
	turn     chan struct{} // gives the socket to a goroutine that has finished its tool
	children chan struct{} // tells the reaper that there may be one again

	// mu is held across a fork, so that the reaper knows each child before it can exit.
	mu       sync.Mutex
	calls    map[uint64]*command
	cancels  map[uint64]context.CancelFunc // of the tool calls that run
	running  map[int]*command              // by PID
	cells    []*cell
	free     []*cell // those that no call has
	terminal int
	limiter  limiter

	questions questions
}

func serve(conn *connection, jail *plan.Jail) (err error) {
	s := &server{
		conn: conn, terminal: -1, limiter: newLimiter(jail), children: make(chan struct{}, 1), turn: make(chan struct{}),
		calls: map[uint64]*command{}, running: map[int]*command{}, cancels: map[uint64]context.CancelFunc{},
	}
	if jail.Rules.AsRoot {
		s.variant |= filter.AsRoot
	}
	if !floor.GuardsUnixSockets(jail.LandlockABI) {
		s.variant |= filter.BrokerSockets
	}
	commandRules := floor.CommandRules()
	if s.sharesHost = jail.Backend.SharesHost(); s.sharesHost {
		s.folder, commandRules = jail.Rules.Folder, floor.HostCommandRules()
		s.variant = filter.OnHost(floor.HasScopes(jail.LandlockABI))
		s.network = broker.NewNetwork()
	}
	if err := shield(); err != nil {
		return fmt.Errorf("shield the jail's init: %w", err)
	}
	if s.layer, err = commandRules.Create(); err != nil {
		return err
	}
	announce := func(refusal *pathguard.Refusal) { s.send(&wire.Event{Refused: refusal}) }
	if s.guard, err = pathguard.New(jail.Rules, announce); err != nil {
		return err
	}
	s.guard.WatchTouches(func() { s.send(&wire.Event{}) })
	s.tools = filetools.New(pathguard.Own{Guard: s.guard}, jail.Home)
	if err := s.followSupervisor(); err != nil {
		return err
	}
	s.guard.LinkDownloads()
	go s.reap()
	s.receive()
	select {} // this thread stays, since the parent-death signal is its own
}

// receive handles requests until one is a file tool. It runs that itself, which
// spares the call a wait for another thread, and passes the socket on meanwhile.
func (s *server) receive() {
	for {
		request, descriptors, err := s.conn.Receive()
		if errors.Is(err, io.EOF) {
			s.end(nil) // the supervisor is done or dead
		} else if err != nil {
			s.fail(err)
		}
		if request.Tool == nil {
			s.handle(request, descriptors)
			continue
		}
		ctx := s.beginTool(request.Call)
		select {
		case s.turn <- struct{}{}:
		default:
			go s.receiveInTurn()
		}
		s.finishTool(ctx, request.Call, request.Tool)
		return
	}
}

func (s *server) receiveInTurn() {
	for s.receive(); ; s.receive() {
		<-s.turn
	}
}

// handle closes the descriptors before the reaper can report a command's exit. Init's copy
// of its output would otherwise pass for that of a job that it left running.
func (s *server) handle(request *wire.Request, descriptors []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer sys.CloseAll(descriptors)
	switch c, cancel := s.calls[request.Call], s.cancels[request.Call]; {
	case request.Spawn != nil:
		s.spawn(request.Call, request.Spawn, descriptors)
	case request.Stop != nil:
		go s.stop(request.Call, *request.Stop)
	case request.Socket != nil:
		s.socket(request.Call, request.Socket)
	case request.Answer != nil:
		s.questions.answer(request.Answer, descriptors)
	case request.Lend != nil:
		go func() {
			s.guard.Lend(*request.Lend)
			s.done(request.Call)
		}()
	case request.Revoke != nil:
		for _, each := range s.cells { // a free one may hide a process too
			each.revoke(request.Revoke)
		}
		s.done(request.Call)
	case request.Kill != nil && cancel != nil:
		cancel()
	case c == nil: // it has just ended
	case request.Kill != nil:
		c.killAll()
	case c.exited:
	case request.Signal != nil:
		c.signal(*request.Signal)
	case request.Foreground != nil:
		s.setForeground(c, *request.Foreground)
	}
}

// send needs no check: if the supervisor is gone, the request loop ends the jail.
func (s *server) send(event *wire.Event, descriptors ...int) {
	s.sending.Lock()
	defer s.sending.Unlock()
	event.Touches = s.guard.TakeTouches()
	_ = s.conn.Send(event, descriptors...)
}

// done ends a call that is no command.
func (s *server) done(call uint64) { s.send(&wire.Event{Call: call, Exited: new(unix.WaitStatus)}) }

func (s *server) fail(err error) { s.end(&wire.Event{Failed: new(err.Error())}) }

// end exits after a last event, if there is one.
func (s *server) end(last *wire.Event) {
	s.ending.Do(func() {
		if s.sharesHost {
			s.killer.killAll()
		} else if os.Getpid() == 1 { // anywhere else this would reach the host's processes
			_ = unix.Kill(-1, unix.SIGKILL) // there may be nobody left
		}
		s.guard.Finish()
		s.send(cmp.Or(last, &wire.Event{}))
		if s.sharesHost {
			traces.Remove(s.folder)
		}
		os.Exit(0)
	})
}
