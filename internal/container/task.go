package container

import (
	"context"
	"errors"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/typeurl/v2"
	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// patience is how long a container's process may take to end by itself.
const patience = 3 * time.Second

// A task is a container and its one process.
type task struct {
	name    string
	process int   // a pidfd, or -1
	sources []int // pinned
	// exited is closed when the process has ended, or when the daemon has. Then lost is set.
	exited chan struct{}
	lost   bool
}

// start returns once the process has taken socket. Its task must be ended, also after an error.
func (t *tender) start(ctx context.Context, as role, order wire.Start, socket int) (_ *task, err error) {
	t.serial++
	started := &task{name: t.me.name(t.serial), process: -1, exited: make(chan struct{})}
	var stamps []wire.Stamp
	if order.Sources, stamps, started.sources, err = pin(order.Sources); err != nil {
		return started, err
	}
	// A step that is cancelled may still take effect, after the removal.
	stepCtx, cancel := lasting(ctx)
	defer cancel()
	design := blueprint{Start: order, role: as, heritage: t.heritage, folder: t.door.folder, cgroup: "/" + t.daemon.Namespace + "/" + started.name}
	running, err := t.create(stepCtx, started.name, design)
	var status <-chan containerd.ExitStatus
	if err == nil {
		status, err = running.Wait(context.WithoutCancel(ctx))
	}
	if err != nil {
		return started, t.daemon.explain("make the container", err, "see containerd's log")
	}
	go func() {
		last := <-status
		started.lost = last.Error() != nil
		close(started.exited)
		cancel()
	}()
	// The process is at the door long before the daemon has answered.
	t.background.Go(func() {
		ctx, done := lasting(ctx)
		defer done()
		if running.Start(ctx) != nil {
			cancel()
		}
	})
	started.process, err = t.door.welcome(stepCtx, t.heritage.groups, stamps, socket)
	if errors.As(err, new(strayGroup)) {
		return started, err
	} else if err != nil {
		if _, err := t.daemon.Version(context.WithoutCancel(ctx)); err != nil {
			return started, t.daemon.gone()
		}
		return started, errors.New("the supervisor's program did not start in the container; see containerd's log")
	}
	return started, nil
}

// create needs no lease: the record comes first, and keeps the snapshot that it names.
func (t *tender) create(ctx context.Context, name string, design blueprint) (containerd.Task, error) {
	spec, err := typeurl.MarshalAny(design.spec())
	if err != nil {
		return nil, err
	}
	d := t.daemon
	_, err = d.ContainerService().Create(ctx, containers.Container{
		ID: name, Image: t.image.name, Spec: spec, Runtime: containers.RuntimeInfo{Name: defaults.DefaultRuntime},
		Snapshotter: d.Snapshotter, SnapshotKey: name,
	})
	if err != nil {
		return nil, err
	}
	if _, err := d.SnapshotService(d.Snapshotter).Prepare(ctx, name, t.image.top); err != nil {
		return nil, err
	}
	loaded, err := d.LoadContainer(ctx, name)
	if err != nil {
		return nil, err
	}
	return loaded.NewTask(ctx, cio.NullIO)
}

// end gives the process some time, kills it, and removes the container. The process is held by
// a descriptor, so it ends even when the daemon is dead.
func (t *tender) end(ctx context.Context, ending *task, grace time.Duration) error {
	if ending.process >= 0 {
		if !awaitExit(ending.process, grace) {
			_ = unix.PidfdSendSignal(ending.process, unix.SIGKILL, nil, 0) // it may just have ended
			awaitExit(ending.process, patience)
		}
		unix.Close(ending.process)
		select {
		case <-ending.exited: // before that, the daemon would refuse
		case <-time.After(patience):
		}
	}
	sys.CloseAll(ending.sources)
	if err := t.daemon.remove(ctx, ending.name, t.daemon.Snapshotter); err != nil {
		return t.daemon.explain("remove the container "+ending.name, err, "the next run tries again")
	}
	return nil
}

func awaitExit(process int, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); ; {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, int(max(time.Until(deadline), 0).Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
