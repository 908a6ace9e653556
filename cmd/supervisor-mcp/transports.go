package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/mcpserve"
	"supervisor/internal/session"
)

const tokenFolder = audit.Folder + "/tokens"

// serveStdio reports whether a client used the streams.
func serveStdio(ctx context.Context, server *mcpserve.Server) bool {
	// A large message then passes without a switch between the processes for every 64 KiB.
	const pipeSize = 1 << 20
	for _, stream := range []int{unix.Stdin, unix.Stdout} {
		_, _ = unix.FcntlInt(uintptr(stream), unix.F_SETPIPE_SZ, pipeSize) // it may be no pipe
	}
	return server.ServeStream(ctx, os.Stdin, os.Stdout)
}

// serveBoth serves HTTP until a signal, or until a client on the standard streams has left.
func serveBoth(ctx context.Context, server *mcpserve.Server, s *session.Session, address mcpserve.Address) error {
	listener, err := listen(s, address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	cli.Say("listening on " + listener.Location + "; the bearer token is in " + listener.TokenFile)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Reading a terminal would stop a server that runs in the background.
	if !cli.IsTerminal(unix.Stdin) {
		go func() {
			if serveStdio(ctx, server) {
				stop()
			}
		}()
	}
	return server.ServeListener(ctx, listener)
}

func listen(s *session.Session, address mcpserve.Address) (*mcpserve.Listener, error) {
	folder := s.OwnPath(tokenFolder)
	switch {
	case folder == "":
		return nil, errors.New("the token has no folder; set HOME or XDG_STATE_HOME")
	case s.Reaches(folder):
		return nil, fmt.Errorf("the jail could reach the token in %s; set XDG_STATE_HOME to a folder outside the workspace", folder)
	case address.Socket != "" && s.Reaches(address.Socket):
		return nil, fmt.Errorf("the jail could reach %s; put the socket outside the workspace, such as in $XDG_RUNTIME_DIR", address.Socket)
	}
	return mcpserve.Listen(address, folder)
}
