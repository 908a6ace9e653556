package terminal

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/sys"
	"supervisor/test/harness"
)

// end is the far end of a pseudo-terminal, with all that has come out of it.
type end struct {
	*os.File
	mu   sync.Mutex
	seen []byte
}

func watch(t *testing.T, fd int) *end {
	_ = unix.SetNonblock(fd, true)
	e := &end{File: os.NewFile(uintptr(fd), "pty")}
	t.Cleanup(func() { e.Close() })
	go func() {
		for buf := make([]byte, 4096); ; {
			n, err := e.Read(buf)
			if err != nil {
				return
			}
			e.mu.Lock()
			e.seen = append(e.seen, buf[:n]...)
			e.mu.Unlock()
		}
	}()
	return e
}

func (e *end) text() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return string(e.seen)
}

func (e *end) send(s string) { _, _ = e.WriteString(s) }

// await returns what came before want, and forgets both.
func (e *end) await(t *testing.T, want string) string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		e.mu.Lock()
		before, after, found := bytes.Cut(e.seen, []byte(want))
		if found {
			e.seen = after
		}
		e.mu.Unlock()
		if found {
			return string(before)
		}
	}
	t.Fatalf("%q never came, only %q", want, e.text())
	return ""
}

func openPty(t *testing.T) (master, slave int) {
	master, err := sys.Open(unix.AT_FDCWD, "/dev/ptmx", unix.O_RDWR, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	_ = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	number, _ := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if slave, err = sys.Open(unix.AT_FDCWD, "/dev/pts/"+strconv.Itoa(int(number)), unix.O_RDWR, 0, 0); err != nil {
		t.Fatal(err)
	}
	return master, slave
}

// rig is a terminal between a user and a jail that has put its own terminal in raw mode.
type rig struct {
	*Terminal
	user, jail *end
	jailMaster int
	shell      unix.Termios
}

func TestMain(m *testing.M) {
	// CanAsk looks at the real streams, and "go test" makes them pipes. The report keeps a copy.
	report, _ := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, 3)
	null, _ := unix.Open(os.DevNull, unix.O_WRONLY, 0)
	defer runtime.KeepAlive([]*os.File{os.Stdout, os.Stderr})
	os.Stdout = os.NewFile(uintptr(report), "report")
	os.Stderr = os.Stdout
	_ = debug.SetCrashOutput(os.Stdout, debug.CrashOptions{})
	_, _ = unix.Dup3(null, unix.Stdout, 0), unix.Dup3(null, unix.Stderr, 0)
	m.Run()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	userMaster, userSlave := openPty(t)
	jailMaster, jailSlave := openPty(t)
	t.Cleanup(func() { sys.CloseAll([]int{userSlave, jailMaster}) })
	raw, _ := unix.IoctlGetTermios(jailSlave, unix.TCGETS)
	raw.Iflag, raw.Oflag, raw.Lflag = 0, 0, 0
	_ = unix.IoctlSetTermios(jailSlave, unix.TCSETS, raw)
	r := &rig{user: watch(t, userMaster), jail: watch(t, jailSlave), jailMaster: jailMaster, Terminal: &Terminal{
		streams: []int{unix.Stdin}, input: userSlave, output: userSlave, master: -1,
		showing: make(chan struct{}, 1), asking: make(chan struct{}, 1),
	}}
	r.shell = r.modes()
	t.Cleanup(func() {
		r.jail.Close()
		r.Close()
	})
	return r
}

func (r *rig) start(t *testing.T) *rig {
	if r.Attach(r.jailMaster, false) != nil || r.Take() != nil {
		t.Fatal("cannot start the relay")
	}
	return r
}

func (r *rig) modes() unix.Termios {
	modes, _ := unix.IoctlGetTermios(r.input, unix.TCGETS)
	return *modes
}

func (r *rig) ask(ctx context.Context) <-chan approval.Answer {
	answer := make(chan approval.Answer, 1)
	go func() { answer <- r.Ask(ctx, &approval.Question{Tool: "run", Call: "cat .env"}) }()
	return answer
}

// relays checks that keys reach the jail again, and that nothing else has.
func (r *rig) relays(t *testing.T) {
	t.Helper()
	r.user.send("key")
	if before := r.jail.await(t, "key"); before != "" {
		t.Errorf("the jail got %q", before)
	}
}

func TestWhatIsTypedAtThePrompt(t *testing.T) {
	for typed, want := range map[string]approval.Answer{
		"once\r": approval.Once, "Session \r": approval.Session, "x\x7falways\rrest\r": approval.Always,
		"no\r": approval.No, "\r": approval.No, "once\x03": approval.No, "\x04": approval.No, "once\x04": approval.No,
	} {
		t.Run(strconv.Quote(typed), func(t *testing.T) {
			r := newRig(t).start(t)
			raw, answer := r.modes(), r.ask(t.Context())
			r.user.await(t, PromptText)
			r.user.send(typed)
			if got := <-answer; got != want || r.modes() != raw {
				t.Errorf("got %v, with modes %v", got, r.modes())
			}
			r.relays(t)
		})
	}
}

func TestEarlyKeysAndRepliesAreNoAnswer(t *testing.T) {
	r := newRig(t).start(t)
	// With its output stopped, the question cannot get to its prompt before the keys have come.
	const early = "always\ralways\r"
	_ = unix.IoctlSetInt(r.output, unix.TCXONC, unix.TCOOFF)
	answer := r.ask(t.Context())
	harness.Eventually(t, "the question's modes", func() bool { return r.modes().Lflag&(unix.ICANON|unix.ECHO) == unix.ICANON })
	r.user.send(early)
	harness.Eventually(t, "the keys", func() bool {
		waiting, _ := unix.IoctlGetUint32(r.input, unix.TIOCINQ)
		return int(waiting) == len(early)
	})
	_ = unix.IoctlSetInt(r.output, unix.TCXONC, unix.TCOON)
	for _, typed := range []string{"\x1b]lx\ralways\r\x1b\\", "o\r", "\x1b[0nonce\r"} {
		r.user.await(t, PromptText)
		r.user.send(typed)
	}
	if got := <-answer; got != approval.No {
		t.Errorf("got %v", got)
	}
	r.relays(t)
}

func TestTheJailIsPausedAndItsModesAreUndoneAndRestored(t *testing.T) {
	r := newRig(t).start(t)
	r.jail.send("\x1b[?1049h\x1b[?25;7l\x1b[?1000h\x1b[8m\x1b(0\x1b]0;open")
	r.user.await(t, "open")
	answer := r.ask(t.Context())
	before := r.user.await(t, "supervisor: Allow")
	for _, undo := range []string{"\x1b[?1049l", "\x1b[?25h", "\x1b[?7h", "\x1b[?1000l", "\x1b[0m", "\x1b(B"} {
		if !strings.HasPrefix(before, "\x18\x1b\\") || !strings.Contains(before, undo) {
			t.Errorf("%q lacks %q", before, undo)
		}
	}
	r.jail.send("forged")
	if strings.Contains(r.user.await(t, PromptText), "forged") {
		t.Error("the jail wrote into the question")
	}
	r.user.send("once\r")
	<-answer
	after := r.user.await(t, "forged")
	for _, again := range []string{"once", "\x1b[?1049h", "\x1b[?25l", "\x1b[?7l", "\x1b[?1000h"} {
		if !strings.Contains(after, again) {
			t.Errorf("%q lacks %q", after, again)
		}
	}
}

func TestTheContextEndsAQuestion(t *testing.T) {
	r := newRig(t).start(t)
	ctx, cancel := context.WithCancel(t.Context())
	answer := r.ask(ctx)
	r.user.await(t, PromptText)
	r.user.send("once")
	r.user.await(t, "once")
	cancel()
	if got := <-answer; got != approval.No {
		t.Errorf("got %v", got)
	}
	r.relays(t)
}

func TestTheJailEndsDuringAQuestion(t *testing.T) {
	r := newRig(t).start(t)
	answer := r.ask(t.Context())
	r.user.await(t, PromptText)
	r.jail.send("last words")
	r.jail.Close()
	r.Close()
	r.user.await(t, "last words")
	if <-answer != approval.No || <-r.ask(t.Context()) != approval.No || r.modes() != r.shell {
		t.Errorf("the modes are %v", r.modes())
	}
}

func TestAQuestionBeforeTheRelayHasStarted(t *testing.T) {
	r := newRig(t)
	answer := r.ask(t.Context())
	r.user.await(t, "cat .env")
	r.start(t)
	r.user.await(t, PromptText)
	r.user.send("session\r")
	if got := <-answer; got != approval.Session {
		t.Errorf("got %v", got)
	}
	r.relays(t)
}

func FuzzScreen(f *testing.F) {
	f.Add([]byte("a\x1b[?1049;1000h\x1b[2;9r\x1b[>4;2m\x1b[>1u\x1bc\x1b[?25l\x1b[3"), uint(4))
	f.Fuzz(func(t *testing.T, output []byte, at uint) {
		var whole, split screen
		at %= uint(len(output) + 1)
		whole.follow(output)
		split.follow(output[:at])
		split.follow(output[at:])
		if whole.restore() != split.restore() || whole.clear() != split.clear() || len(whole.restore()) > 400 {
			t.Errorf("%q whole, %q split", whole.restore(), split.restore())
		}
	})
}

func TestACtrlDThatComesWhileTheKeyboardIsTakenIsKept(t *testing.T) {
	r := newRig(t)
	r.user.send("a\x04b")
	r.user.await(t, "b")
	if ahead := r.typedAhead(&r.shell); string(ahead) != "a\x04" {
		t.Errorf("%q was typed ahead", ahead)
	}
	r.user.send("\x04c")
	r.user.await(t, "c")
	raw := r.shell
	raw.Lflag &^= unix.ICANON
	_ = unix.IoctlSetTermios(r.input, unix.TCSETS, &raw)
	buf := make([]byte, 8)
	if n, err := unix.Read(r.input, buf); err != nil || string(buf[:n]) != "b\x04c" {
		t.Errorf("then came %q (%v)", buf, err)
	}
}
