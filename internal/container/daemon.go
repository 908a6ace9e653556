package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/identifiers"
	"github.com/containerd/errdefs"
	"github.com/containerd/errdefs/pkg/errgrpc"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"supervisor/internal/jail/wire"
)

const (
	// greetingTime is how long a daemon may take to say its version.
	greetingTime = 10 * time.Second
	// stepTime bounds every other step but a pull.
	stepTime = time.Minute
)

// daemon is a connection to containerd.
type daemon struct {
	*containerd.Client
	wire.Daemon
	version string
}

func connect(ctx context.Context, where wire.Daemon) (*daemon, error) {
	if identifiers.Validate(where.Namespace) != nil {
		return nil, fmt.Errorf("CONTAINERD_NAMESPACE=%s: use letters and digits, with single dots, dashes or underscores between them", where.Namespace)
	}
	// gRPC would only say that the daemon is unavailable.
	probe, err := dial(ctx, where.Address)
	if err != nil {
		return nil, err
	}
	probe.Close()
	client, err := containerd.New(where.Address, containerd.WithDefaultNamespace(where.Namespace), containerd.WithDefaultRuntime(defaults.DefaultRuntime),
		containerd.WithDialOpts([]grpc.DialOption{
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx, where.Address) }),
		}))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, greetingTime)
	defer cancel()
	version, err := client.Version(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s does not answer as containerd does: %w; restart the daemon, or correct CONTAINERD_ADDRESS", where.Address, err)
	}
	d := &daemon{Client: client, Daemon: where, version: version.Version}
	if d.Snapshotter == "" {
		label, _ := client.GetLabel(ctx, defaults.DefaultSnapshotterNSLabel) // a namespace need not exist yet
		d.Snapshotter = cmp.Or(label, defaults.DefaultSnapshotter)
	}
	return d, nil
}

// dial accepts only a daemon that runs as root. No other can start a container for this user.
func dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
	switch {
	case errors.Is(err, unix.EACCES):
		return nil, fmt.Errorf("you may not use containerd's socket %s; run as root, or join the group that grpc.gid names in "+
			"/etc/containerd/config.toml, which is as strong as root", address)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ECONNREFUSED):
		return nil, fmt.Errorf(`containerd is not running at %s; start it ("sudo systemctl start containerd"), or set CONTAINERD_ADDRESS to its socket`, address)
	case err != nil:
		return nil, fmt.Errorf("cannot reach containerd: %w; set CONTAINERD_ADDRESS to its socket", err)
	}
	var peer *unix.Ucred
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a failure leaves no peer
			if found, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				peer = found
			}
		})
	}
	if peer == nil || peer.Uid != 0 {
		conn.Close()
		return nil, fmt.Errorf("what listens at %s does not run as root; set CONTAINERD_ADDRESS to the system's containerd, since a rootless one does not work", address)
	}
	return conn, nil
}

func (d *daemon) gone() error {
	return fmt.Errorf("containerd at %s has stopped, and the jail with it; start the daemon again, and the next run removes what is left", d.Address)
}

// explain puts a step's error between what failed and the remedy, unless the daemon's death is the cause.
func (d *daemon) explain(what string, err error, remedy string) error {
	if errdefs.IsUnavailable(err) || errdefs.IsUnavailable(errgrpc.ToNative(err)) {
		return d.gone()
	}
	return fmt.Errorf("cannot %s: %w; %s", what, err, remedy)
}
