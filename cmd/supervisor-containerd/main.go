// Command supervisor-containerd is the container backend. It is a program of its own because
// containerd's client is slow to start, and so that it can clean up after a supervisor that was killed.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/container"
)

func main() {
	if _, err := unix.GetsockoptInt(unix.Stdin, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || len(os.Args) != 1 {
		os.Exit(cli.Fail(errors.New(`only the supervisor starts this program; try "supervisor run --image debian:12 -- bash"`)))
	}
	// Whatever the library would log also comes back as an error.
	log.L.Logger.SetOutput(io.Discard)
	// A closed standard error must not keep it from cleaning up.
	signal.Ignore(unix.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	container.Tend(ctx, unix.Stdin, cli.Say)
}
