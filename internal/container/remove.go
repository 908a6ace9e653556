package container

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/errdefs"
	"github.com/containerd/errdefs/pkg/errgrpc"
	"golang.org/x/sys/unix"
)

// lasting is for work that must be finished even if its cause has been cancelled.
func lasting(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), stepTime)
}

func unlessAbsent(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// remove takes away a container with its task and its snapshot. The record goes last, so that
// sweep finds whatever an interruption leaves. A task that a dead owner has just asked for may
// still be starting, which takes further tries.
func (d *daemon) remove(ctx context.Context, name, snapshotter string) error {
	ctx, cancel := lasting(ctx)
	defer cancel()
	for tries := 0; ; tries++ {
		_, err := d.TaskService().Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: name})
		if err = unlessAbsent(errgrpc.ToNative(err)); err == nil {
			break
		} else if errdefs.IsUnavailable(err) || tries == 100 {
			return err
		}
		_, _ = d.TaskService().Kill(ctx, &tasks.KillRequest{ContainerID: name, Signal: uint32(unix.SIGKILL), All: true}) // the next try tells
		time.Sleep(time.Duration(tries) * time.Millisecond)
	}
	if err := unlessAbsent(d.SnapshotService(snapshotter).Remove(ctx, name)); err != nil {
		return err
	}
	return unlessAbsent(d.ContainerService().Delete(ctx, name))
}

func (d *daemon) removeLease(ctx context.Context, name string) {
	ctx, cancel := lasting(ctx)
	defer cancel()
	_ = d.LeasesService().Delete(ctx, leases.Lease{ID: name}) // a later sweep, or its expiry, is left
}

// sweep removes what dead owners have left. Another may be at the same work, and a later
// one will be, so no failure counts.
func (d *daemon) sweep(ctx context.Context, me owner, folder string) {
	ctx, cancel := lasting(ctx)
	defer cancel()
	const ours = `id~="^` + namePrefix + `"`
	containers, _ := d.ContainerService().List(ctx, ours)
	for _, c := range containers {
		if me.isOrphan(c.ID) {
			_ = d.remove(ctx, c.ID, c.Snapshotter)
		}
	}
	held, _ := d.LeasesService().List(ctx, ours)
	for _, lease := range held {
		if me.isOrphan(lease.ID) {
			d.removeLease(ctx, lease.ID)
		}
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if me.isOrphan(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}
