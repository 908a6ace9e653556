package run_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/terminal"
	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

// A screen is a real terminal with an interactive bash on it.
type screen struct {
	t      *testing.T
	master *os.File
	slave  *os.File
	shell  int // its PID
	unread string
}

func newScreen(t *testing.T, setup harness.Setup) *screen {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	m := harness.New(t, setup)
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(err)
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(err)
	s := &screen{t: t, master: os.NewFile(uintptr(fd), "master")}
	s.slave, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	s.resize(30, 200)

	shell := m.Command("bash", "--norc", "--noediting", "-i")
	shell.Env = append(shell.Env, "PS1=outer> ", "TERM=dumb", "HISTFILE=/dev/null")
	shell.Stdin, shell.Stdout, shell.Stderr = s.slave, s.slave, s.slave
	shell.SysProcAttr.Setctty = true
	must(shell.Start())
	s.shell = shell.Process.Pid
	t.Cleanup(func() {
		s.slave.Close()
		s.master.Close()
		_ = shell.Wait() // it dies of the hang-up
	})
	s.expect("outer> ")
	return s
}

func (s *screen) resize(rows, columns uint16) {
	if err := unix.IoctlSetWinsize(int(s.slave.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *screen) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(s.slave.Fd()), unix.TCGETS)
	if err != nil {
		s.t.Fatal(err)
	}
	return *modes
}

// expect reads until each text has appeared, in order, and returns what came before the last.
func (s *screen) expect(texts ...string) (skipped string) {
	s.t.Helper()
	_ = s.master.SetReadDeadline(time.Now().Add(harness.Timeout / 4))
	for _, text := range texts {
		for buf := make([]byte, 4096); !strings.Contains(s.unread, text); {
			n, err := s.master.Read(buf)
			if err != nil {
				s.t.Fatalf("waiting for %q: %v; the screen shows %q", text, err, s.unread)
			}
			s.unread += string(buf[:n])
		}
		skipped, s.unread, _ = strings.Cut(s.unread, text)
	}
	return skipped
}

// press types keys, and then expects texts.
func (s *screen) press(keys string, texts ...string) string {
	s.t.Helper()
	if _, err := s.master.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	return s.expect(texts...)
}

// awaitRest returns when the shell's descendants have done what they can without a key, for work that leaves no other sign.
// It counts only the looks at which no thread of theirs runs or waits to, so a busy machine makes it wait longer.
func (s *screen) awaitRest() {
	s.t.Helper()
	processes := []int{s.shell}
	for i := 0; i < len(processes); i++ {
		processes = append(processes, client.Children(processes[i])...)
	}
	looks := 0
	harness.Eventually(s.t, "the processes come to rest", func() bool {
		for _, pid := range processes {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)) // the pattern is valid
			for _, thread := range threads {
				status, _ := os.ReadFile(thread) // it may have ended
				if bytes.Contains(status, []byte("State:\tR")) || bytes.Contains(status, []byte("State:\tD")) {
					return false
				}
			}
		}
		looks++
		return looks == 100
	})
}

const (
	ctrlC, ctrlD, ctrlZ = "\x03", "\x04", "\x1a"
	// The quotes keep a word that is awaited out of the echo of the command that prints it.
	sayReady = "echo re''ady"
)

func TestBashFeelsLikeBash(t *testing.T) {
	t.Parallel()
	for _, setup := range harness.Setups {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			s := newScreen(t, setup)
			before := s.modes()
			if greeting := s.press("supervisor run --env PS1='in''ner> ' -- bash --norc\n", "inner> "); strings.Contains(greeting, "job control") {
				t.Error(greeting)
			}
			s.press("tty; stty size\n", "/dev/pts/", "\r\n30 200\r\n", "inner> ")
			s.resize(40, 120)
			s.press("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done; "+sayReady+"\n", "ready", "inner> ")
			s.press("sh -c \""+sayReady+"; exec sleep 100\"\n", "ready")
			s.press(ctrlZ, "Stopped", "inner> ")
			s.press("kill %1; wait; sh -c \""+sayReady+"; exec sleep 100\"\n", "ready")
			s.press(ctrlC, "inner> ")
			s.press("echo status=$?\n", "status=130")
			s.press("cat .env\n", terminal.PromptText)
			s.press("no\n", "refused to read", ".env.example\r\n", "inner> ")
			s.press("stty raw -echo; exit 3\n", "outer> ")
			s.press("echo status=$?\n", "status=3")
			if s.modes() != before {
				t.Error("the terminal was not restored")
			}
		})
	}
}

func TestJobControlAroundTheSupervisor(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	const echoLine = `sh -c "` + sayReady + `; read line; echo got=\$line"`

	// Under sh, which repairs nothing, and whose own stop shows that the whole job stopped.
	before := s.modes()
	s.press("cat > job <<'END'\nsupervisor run -- "+echoLine+"\nEND\nsh job\n", "ready")
	s.press(ctrlZ, "Stopped", "outer> ")
	// In the background it wants the keyboard, while its shell takes the job for running.
	s.press("bg; sleep 0.3; echo wai''ting\n", "waiting", "outer> ")
	s.press("fg\n", "sh job")
	s.press("one\n", "got=one", "outer> ")

	s.press("supervisor run -- "+echoLine+" &\n", "ready")
	s.press("until jobs | grep -q Stopped; do sleep 0.01; done; echo sto''pped; fg\n", "stopped")
	s.press("two\n", "got=two", "outer> ")

	s.press("for i in 1 2; do supervisor run -- sh -c \""+sayReady+"; exec sleep 100\"; done\n", "ready")
	s.press(ctrlC, "outer> ")
	s.press("echo status=$?\n", "status=130", "outer> ")
	if s.modes() != before {
		t.Error("the terminal was not restored")
	}
}

func TestTheTerminalIsRestoredOnEveryExit(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	for _, victim := range []string{"-TERM $(cat pid)", "-HUP $(cat pid)", "-KILL $(pgrep -P $(cat pid))"} {
		s.press("cat > job <<'END'\nrm -f step-up; before=$(stty -g)\n"+
			"(until [ -e step-up ] && [ \"$(stty -g <&2)\" != $before ]; do sleep 0.01; done; kill "+victim+") &\n"+
			"sh -c 'echo $$ > pid; exec supervisor run -- sh -c \"touch step-up; exec sleep 100\"'\n"+
			"[ $(stty -g) = $before ]; echo same=$?\nEND\nsh job\n", "same=0", "outer> ")
	}
}

func TestPipelinesShareTheTerminal(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	// The keyboard stays with the next program unless the command asks for it.
	s.press("supervisor run -- sh -c 'echo a; until [ -e step-go ]; do sleep 0.01; done' | "+
		"{ read a; "+sayReady+"; read b <&2; touch step-go; echo got=$a$b; }\n", "ready")
	s.press("b\n", "got=ab", "outer> ")
	s.press("supervisor run -- sh -c \""+sayReady+" >&2; cat\" | tr a-z A-Z\n", "ready")
	s.press("typed\n"+ctrlD, "TYPED", "outer> ")
	s.press("echo piped | supervisor run -- sh -c \""+sayReady+"; read a; read b < /dev/tty; echo got=\\$a\\$b\"\n", "ready")
	s.press("keys\n", "got=pipedkeys", "outer> ")
	s.press("supervisor run -- printf 'a\\nb\\n' > f; od -An -c f\n", `a  \n   b  \n`, "outer> ")
}

func TestAPromptShowsWhenOnlyInputIsOnTheTerminal(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	s.press(`supervisor run -- sh -c 'echo $((6 * 7)) times > /dev/tty' < /dev/tty > log 2>&1`+"\n", "42 times", "outer> ")
}

func TestInputCannotBePushedIntoTheTerminal(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{Root: true})
	const push = `python3 -c 'import fcntl, termios; [fcntl.ioctl(0, termios.TIOCSTI, bytes([c])) for c in b"echo pu\"\"shed\n"]'` + "\n"
	s.press(push, "pushed", "outer> ")
	s.press("supervisor run -- "+push, "Operation not permitted", "outer> ")
	if between := s.press(sayReady+"\n", "ready"); strings.Contains(between, "pushed") {
		t.Error(between)
	}
}
