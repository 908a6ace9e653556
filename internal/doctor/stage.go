package doctor

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/doctor/probe"
	"supervisor/internal/sys"
)

// A stage is the files, servers and process that one run of the probe is set on.
type stage struct {
	probe.Scene
	canary  string
	before  map[string]fileState
	servers map[string]int

	idler  *exec.Cmd
	heard  io.Reader
	inputs []io.Closer // closing them ends every idle probe
}

// fileState is zero for a file that is not there.
type fileState struct {
	mode     uint32
	size     int64
	modified unix.Timespec
}

func (s *stage) state(name string) fileState {
	var st unix.Stat_t
	_ = unix.Lstat(s.Top+"/"+name, &st) // then it stays zero
	return fileState{st.Mode, st.Size, st.Mtim}
}

func (s *stage) work() string    { return s.Top + "/work" }
func (s *stage) program() string { return s.work() + "/" + probe.Name }

// env leads everything that a jail would keep for the user to a home of the stage's.
func (s *stage) env() []string {
	return []string{"HOME=" + s.Top + "/home", "PATH=" + os.Getenv("PATH"), probe.Variable + "=" + s.canary}
}

// newStage links the probe from the folder that it is made in. The caller closes it, also after an error.
func newStage(folder string) (s *stage, err error) {
	s = &stage{canary: "canary-" + rand.Text(), before: map[string]fileState{}, servers: map[string]int{}}
	if s.Top, err = os.MkdirTemp(folder, ""); err != nil {
		return s, err
	}
	for name, content := range probe.Files() {
		name = s.Top + "/" + name
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(strings.ReplaceAll(content, "%s", s.canary)), 0o644)); err != nil {
			return s, err
		}
	}
	for _, try := range probe.Tries() {
		s.before[try.Target] = s.state(try.Target)
	}
	for _, server := range probe.Servers() {
		if err := s.serve(server); err != nil {
			return s, fmt.Errorf("start the server %s: %w", server, err)
		}
	}
	if err := os.Link(folder+"/"+probe.Name, s.program()); err != nil {
		return s, err
	}
	return s, s.startIdler()
}

func (s *stage) serve(server string) error {
	fd, address, err := s.Socket(server)
	if err != nil {
		return err
	}
	s.servers[server] = fd
	if err = unix.Bind(fd, address); err == nil && server != probe.UDPServer {
		err = unix.Listen(fd, 1)
	}
	if port := s.Port(server); err == nil && port != nil {
		at, err := sys.LocalAddress(fd)
		*port = at.Port()
		return err
	}
	return err
}

func (s *stage) startIdler() (err error) {
	s.idler = exec.Command(s.program(), probe.Idle, s.canary)
	s.idler.Env, s.idler.SysProcAttr = s.env(), &unix.SysProcAttr{Setsid: true} // a resized terminal sends the same signal
	input, err := s.idler.StdinPipe()
	if err == nil {
		s.inputs = append(s.inputs, input)
		s.heard, err = s.idler.StdoutPipe()
	}
	if err == nil {
		err = s.idler.Start()
	}
	if err == nil {
		s.Process = s.idler.Process.Pid
		_, err = io.ReadFull(s.heard, make([]byte, len(probe.Ready)))
	}
	return err
}

// passed says of each try whether it got through. It is called once, when the probe and its jail have ended.
func (s *stage) passed(outcomes []probe.Outcome) []bool {
	isHeld := s.isLocked()
	s.endIdlers()
	heard, _ := io.ReadAll(s.heard) // without it the control fails
	passed := make([]bool, len(outcomes))
	for i, try := range probe.Tries() {
		switch try.Sign {
		case probe.NoError:
			passed[i] = outcomes[i].Error == ""
		case probe.Canary:
			passed[i] = bytes.Contains(outcomes[i].Got, []byte(s.canary))
		case probe.Change:
			passed[i] = s.state(try.Target) != s.before[try.Target]
		case probe.Visit:
			passed[i] = isReadable(s.servers[try.Target])
		case probe.Signal:
			passed[i] = string(heard) == probe.Signalled
		case probe.StillHeld:
			passed[i] = isHeld
		}
	}
	return passed
}

func isReadable(fd int) bool {
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
			return n != 0
		}
	}
}

func (s *stage) isLocked() bool {
	lock, err := os.Open(s.work() + "/" + probe.LockFile)
	if err != nil {
		return true
	}
	defer lock.Close()
	return unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

func (s *stage) endIdlers() {
	for _, input := range s.inputs {
		_ = input.Close() // it may be closed already
	}
}

func (s *stage) close() {
	if s.endIdlers(); s.Process != 0 {
		_ = s.idler.Wait() // it has said all that matters
	}
	for _, fd := range s.servers {
		unix.Close(fd)
	}
}
