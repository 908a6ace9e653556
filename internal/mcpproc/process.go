package mcpproc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/jail/wire"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/policy"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
	"supervisor/internal/sys"
)

// WardenName is the argv[0] that makes supervisor-mcp the warden of one server. Its socket is standard input.
const WardenName = "supervisor-server"

const (
	// pipeSize lets a large result cross with few switches.
	pipeSize = 1 << 20
	// patience is how long a warden may take to end its jail.
	patience = 10 * time.Second
)

// An order is the one message to a warden. It carries the main program, and the server's standard input and output.
// The end of the socket ends the jail.
type order struct {
	Workspace workspace
	Server    policy.Server
}

// A report comes from a warden. Exactly one pointer is set.
type report struct {
	// Started has the secrets to redact.
	Started *[]revealed
	// Ended is fit to show.
	Ended    *string
	Replaced *struct{}
}

type revealed struct{ Name, Value string }

// process is the side of "serve".
type process struct {
	input, output *os.File
	redactor      *redact.Redactor

	warden  *exec.Cmd
	conn    wire.Conn[order, report]
	started chan struct{}
	// ended is closed when nothing of the jail is left, and err says why.
	ended chan struct{}
	err   error

	mu       sync.Mutex
	isReaped bool
}

func start(ctx context.Context, program *cli.Program, o *order) (mcpproxy.Process, error) {
	if err := program.Check(); err != nil {
		return nil, err
	}
	p := &process{started: make(chan struct{}), ended: make(chan struct{})}
	if err := p.launch(program, o); err != nil {
		p.closePipes()
		return nil, fmt.Errorf("cannot start its supervisor: %w", err)
	}
	go p.listen()
	select {
	case <-p.started:
		return p, nil
	case <-p.ended:
		p.closePipes()
		return nil, p.err
	case <-ctx.Done():
		_ = p.Close() // it returns no error
		return nil, context.Cause(ctx)
	}
}

func (p *process) launch(program *cli.Program, o *order) (err error) {
	theirs := [2]int{-1, -1}
	defer func() { sys.CloseAll(theirs[:]) }()
	if p.input, theirs[0], err = pipe(writeEnd); err != nil {
		return err
	}
	if p.output, theirs[1], err = pipe(readEnd); err != nil {
		return err
	}
	_, _ = unix.FcntlInt(uintptr(theirs[1]), unix.F_SETPIPE_SZ, pipeSize) // the usual size works too
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	socket := os.NewFile(uintptr(pair[1]), "warden")
	defer socket.Close()
	p.conn.FD = pair[0]
	p.warden = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{WardenName, o.Server.Name}, Stdin: socket, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := p.warden.Start(); err != nil {
		p.conn.Close()
		return err
	}
	_ = p.conn.Send(o, program.FD, theirs[0], theirs[1]) // a dead warden ends listen
	return nil
}

const (
	readEnd = iota
	writeEnd
)

// pipe returns our end, which Close interrupts, and the other, which blocks as programs expect.
func pipe(ourEnd int) (ours *os.File, theirs int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, -1, err
	}
	_ = unix.SetNonblock(ends[ourEnd], true) // the descriptor is open
	return os.NewFile(uintptr(ends[ourEnd]), "pipe"), ends[1-ourEnd], nil
}

func (p *process) listen() {
	for {
		r, _, err := p.conn.Receive()
		if err != nil {
			break
		}
		switch {
		case r.Started != nil:
			var used []secrets.Secret
			for _, each := range *r.Started {
				used = append(used, secrets.Secret{Name: each.Name, Value: secrets.New(each.Value)})
			}
			p.redactor = cli.Redactor(used)
			close(p.started)
		case r.Ended != nil:
			p.err = errors.New(*r.Ended)
		case r.Replaced != nil:
			p.err = mcpproxy.ErrReplaced
		}
	}
	_ = p.warden.Wait() // its state is read below
	if p.err == nil {
		p.err = fmt.Errorf("its supervisor ended unexpectedly (%v)", p.warden.ProcessState)
	}
	p.mu.Lock()
	p.isReaped = true
	p.conn.Close()
	p.mu.Unlock()
	close(p.ended)
}

func (p *process) Read(b []byte) (int, error)  { return p.output.Read(b) }
func (p *process) Write(b []byte) (int, error) { return p.input.Write(b) }
func (p *process) Redactor() *redact.Redactor  { return p.redactor }

func (p *process) closePipes() {
	p.input.Close()
	p.output.Close()
}

// Close returns once nothing of the jail is left.
func (p *process) Close() error {
	p.closePipes()
	p.mu.Lock()
	if !p.isReaped {
		_ = unix.Shutdown(p.conn.FD, unix.SHUT_WR) // the warden may be gone already
	}
	p.mu.Unlock()
	stuck := time.AfterFunc(patience, func() { _ = p.warden.Process.Kill() })
	defer stuck.Stop()
	<-p.ended
	return nil
}

func (p *process) Wait() error {
	<-p.ended
	return p.err
}
