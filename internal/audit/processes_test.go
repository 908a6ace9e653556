package audit

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	roleVariable = "AUDIT_TEST_ROLE"
	callsEach    = 300
)

// TestMain lets the test program stand in for another supervisor.
func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	if err := play(role, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, role+":", err)
		os.Exit(1)
	}
}

func play(role, folder string) error {
	l, err := open(folder, limits{fileSize: 32 << 10, archives: 20, patience: time.Minute})
	if err == nil {
		err = l.Start(Start{Command: role})
	}
	if err == nil && role == "hold" {
		err = l.writer.acquire()
	}
	if err != nil {
		return err
	}
	fmt.Println("ready")
	large := Call{Target: strings.Repeat("x", maxLong)}
	switch role {
	case "count":
		for i := uint64(0); i < callsEach && err == nil; i++ {
			err = l.Call(Call{ID: i})
		}
	case "flood":
		for err == nil {
			err = l.Call(large)
		}
	case "hold":
		time.Sleep(time.Hour)
	case "tear": // the kernel writes up to the limit, and then ends the process
		_, err = sys.SwapAction(unix.SIGXFSZ, &sys.SigAction{})
		err = errors.Join(err, unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}), limitFileSize(1000), l.Call(large))
	case "fill":
		err = limitFileSize(1000)
		for range 3 {
			if full := l.Call(large); !errors.Is(full, unix.EFBIG) {
				return fmt.Errorf("a write past the limit: %w", full)
			}
		}
		if report, err := Verify(folder); err != nil || !report.Whole() || report.Unfinished != nil {
			return fmt.Errorf("while full: %+v, %w", report, err)
		}
		err = errors.Join(err, limitFileSize(1<<20), l.Call(large))
	}
	return errors.Join(err, l.Close())
}

func limitFileSize(size uint64) error {
	return unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: 1 << 20})
}

// spawn returns once the process has written its first record.
func spawn(t *testing.T, role, folder string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], folder)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stderr = new(strings.Builder)
	out, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() {
		_ = cmd.Wait()
		t.Log(cmd.Stderr)
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return cmd
}

func wantSignal(t *testing.T, cmd *exec.Cmd, want unix.Signal) {
	t.Helper()
	if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != want {
		t.Fatalf("the process ended with %v", err)
	}
}

func TestProcessesShareOneChain(t *testing.T) {
	const writers = 6
	folder := filepath.Join(t.TempDir(), Folder)
	var all []*exec.Cmd
	for range writers {
		all = append(all, spawn(t, "count", folder))
	}
	for _, cmd := range all {
		must(t, cmd.Wait())
	}
	wantWhole(t, folder)
	next := map[string]uint64{}
	calls := records(t, folder, kindCall)
	for _, r := range calls {
		if r.ID != next[r.Session] {
			t.Fatalf("session %s has call %d in place of %d", r.Session, r.ID, next[r.Session])
		}
		next[r.Session]++
	}
	if len(next) != writers || len(calls) != writers*callsEach {
		t.Errorf("%d calls in %d sessions", len(calls), len(next))
	}
}

func TestWholeWhileWritersRaceAndAreKilled(t *testing.T) {
	folder := t.TempDir()
	for range 10 {
		all := []*exec.Cmd{spawn(t, "flood", folder), spawn(t, "flood", folder), spawn(t, "flood", folder)}
		for _, cmd := range all {
			wantWhole(t, folder)
			must(t, cmd.Process.Kill())
			wantSignal(t, cmd, unix.SIGKILL)
		}
		wantWhole(t, folder)
	}
}

func TestDeathInTheMiddleOfALine(t *testing.T) {
	folder := t.TempDir()
	wantSignal(t, spawn(t, "tear", folder), unix.SIGXFSZ)
	if torn := wantWhole(t, folder).Unfinished; torn == nil || torn.Line != 2 {
		t.Fatalf("unfinished: %v", torn)
	}
	addCalls(t, session(t, folder, defaultLimits()), 1)
	if wantWhole(t, folder).Unfinished != nil || total(t, folder, kindRepair) == 0 {
		t.Error("no repair")
	}
}

func TestFullDiskLosesOnlyCountedRecords(t *testing.T) {
	folder := t.TempDir()
	must(t, spawn(t, "fill", folder).Wait())
	wantWhole(t, folder)
	if lost, calls := total(t, folder, kindLost), records(t, folder, kindCall); lost != 3 || len(calls) != 1 {
		t.Errorf("%d lost, %d written", lost, len(calls))
	}
}

func TestStoppedHolderHangsNobody(t *testing.T) {
	folder := t.TempDir()
	holder := spawn(t, "hold", folder)
	must(t, holder.Process.Signal(unix.SIGSTOP))
	bounds := defaultLimits()
	bounds.patience = 10 * time.Millisecond
	l := session(t, folder, bounds)
	for range 3 {
		if err := l.Call(Call{}); !errors.Is(err, ErrBusy) {
			t.Fatal(err)
		}
		l.writer.patience = time.Hour // only the first record may wait
	}
	wantWhole(t, folder)

	must(t, holder.Process.Kill())
	wantSignal(t, holder, unix.SIGKILL)
	must(t, l.Close())
	wantWhole(t, folder)
	if lost := total(t, folder, kindLost); lost != 3 {
		t.Errorf("%d lost", lost)
	}
}
