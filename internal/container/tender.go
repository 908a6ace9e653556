// Package container is the container backend's side of containerd. It finds an image, starts the
// jail's init on it, and removes all that it made. It never sees a command, a variable or a secret.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail"
	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
)

// tender serves one jail.
type tender struct {
	conn     *wire.Conn[wire.Report, wire.Order]
	say      func(string)
	me       owner
	heritage heritage

	daemon     *daemon
	image      *image
	door       *door
	serial     int
	background sync.WaitGroup
}

var errUnknownOrder = errors.New(wire.TenderName + " does not understand the supervisor; install all programs from one build")

// Tend carries out the orders on socket until it closes, the jail ends or ctx is done. say tells the user of a pull.
func Tend(ctx context.Context, socket int, say func(string)) {
	t := &tender{conn: &wire.Conn[wire.Report, wire.Order]{FD: socket}, say: say, me: self(), heritage: ownHeritage()}
	if err := t.tend(ctx); err != nil {
		t.report(&wire.Report{Failed: new(err.Error())})
	}
	t.background.Wait()
}

// report needs no check: without the supervisor, the orders end.
func (t *tender) report(report *wire.Report) { _ = t.conn.Send(report) }

func (t *tender) tend(ctx context.Context) error {
	first, descriptors, err := t.conn.Receive()
	if err != nil || first.Open == nil || (first.Open.Image != "" && len(descriptors) != 2) {
		return errUnknownOrder
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	orders := make(chan *wire.Order, 2) // the supervisor is at most a start and a remount ahead
	go func() {
		defer cancel()
		for order, _, err := t.conn.Receive(); err == nil; order, _, err = t.conn.Receive() {
			orders <- order
		}
	}()
	open := first.Open
	if t.daemon, err = connect(ctx, open.Daemon); err != nil {
		return err
	}
	t.background.Go(func() { t.daemon.sweep(ctx, t.me, open.Folder) })
	if open.Image == "" {
		t.report(&wire.Report{Version: t.daemon.version})
		<-ctx.Done()
		return nil
	}
	program := os.NewFile(uintptr(descriptors[0]), programName)
	defer program.Close()
	if err := checkStatic(program); err != nil {
		return err
	}
	t.door, err = newDoor(filepath.Join(open.Folder, t.me.name(0)), program)
	defer t.door.remove()
	if err != nil {
		return fmt.Errorf("cannot hand the supervisor to a container: %w; free some space there, or set XDG_STATE_HOME", err)
	}
	if t.image, err = t.daemon.findImage(ctx, open.Image, t.me.name(0), t.say); err != nil {
		return err
	}
	t.report(&wire.Report{Version: t.daemon.version, Variables: t.image.variables})
	select {
	case <-ctx.Done():
		return nil
	case order := <-orders:
		if order.Start == nil {
			return errUnknownOrder
		}
		return t.keep(ctx, *order.Start, descriptors[1], orders)
	}
}

// keep sees the jail's container through its life.
func (t *tender) keep(ctx context.Context, start wire.Start, socket int, orders <-chan *wire.Order) error {
	init, err := t.start(ctx, role{wire.InitName, jail.InitEnv(), floor.SetupCapabilities}, start, socket)
	unix.Close(socket)
	for err == nil {
		select {
		case order := <-orders:
			if order.Remount == nil {
				err = errUnknownOrder
			} else {
				t.report(&wire.Report{Remounted: t.remount(ctx, init, start.As, order.Remount)})
			}
		case <-init.exited:
			if !init.lost {
				t.finish(ctx, init)
				return nil
			}
			err = t.daemon.gone()
		case <-ctx.Done():
			t.finish(ctx, init)
			return nil
		}
	}
	return cmp.Or(err, t.end(ctx, init, 0))
}

// finish ends a container whose work is done, so a failure changes no exit status.
func (t *tender) finish(ctx context.Context, done *task) {
	if err := t.end(ctx, done, patience); err != nil {
		t.say(err.Error())
	}
}

// remount has a second, short-lived container change the mounts of the first. Only the daemon can
// give a process both the host's paths and the right to join a container.
func (t *tender) remount(ctx context.Context, init *task, as plan.Identity, change *plan.Remount) []string {
	fail := func(err error) []string { return slices.Repeat([]string{err.Error()}, change.Steps()) }
	// In a user namespace the kernel would refuse this.
	for _, m := range change.Alter {
		var fs unix.Statfs_t
		if m.Kind == plan.Writable && (unix.Statfs(m.Path, &fs) != nil || fs.Flags&unix.ST_RDONLY != 0) {
			return fail(unix.EROFS)
		}
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fail(err)
	}
	conn := &wire.Conn[plan.Remount, []string]{FD: pair[0]}
	defer conn.Close()
	lender, err := t.start(ctx, role{name: wire.LenderName, capabilities: floor.LenderCapabilities}, wire.Start{As: as, Sources: plan.Sources(change.Add)}, pair[1])
	unix.Close(pair[1])
	defer t.background.Go(func() { t.finish(ctx, lender) })
	if err != nil {
		return fail(err)
	}
	_ = conn.Send(change, init.process) // a lender that is gone gives no answer either
	messages, _, err := conn.Receive()
	if err != nil || len(*messages) != change.Steps() {
		return fail(errors.New("the helper that mounts it cannot join the jail"))
	}
	return *messages
}
