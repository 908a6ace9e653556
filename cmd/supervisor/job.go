package main

import (
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
	"supervisor/internal/terminal"
)

// A job makes a jailed command behave, to the shell around the supervisor, like a
// command of its own: signals go in, and stops come out.
type job struct {
	call *jail.Call
	tty  *terminal.Terminal // nil without one

	stopAsked, interrupted atomic.Bool
}

// forwarded says for each signal whether it goes to the command's whole process
// group, as those from a terminal do.
var forwarded = [...]struct {
	signal unix.Signal
	group  bool
}{
	{unix.SIGINT, true}, {unix.SIGQUIT, true}, {unix.SIGHUP, true}, {unix.SIGTSTP, true}, {unix.SIGWINCH, true},
	{unix.SIGCONT, true},
	{unix.SIGTERM, false}, {unix.SIGUSR1, false}, {unix.SIGUSR2, false}, {unix.SIGALRM, false}, {unix.SIGABRT, false},
}

func (j *job) run(spawn *wire.Spawn, streams []int, started func()) (status int, err error) {
	signals := make(chan os.Signal, 2*len(forwarded))
	for _, f := range forwarded {
		if !signal.Ignored(f.signal) { // as under nohup
			signal.Notify(signals, f.signal)
		}
	}
	interactive := j.tty != nil && j.tty.IsInteractive()
	if j.tty != nil {
		if spawn.Terminal, err = j.tty.Describe(interactive); err != nil {
			return 0, err
		}
	}
	master, err := j.call.Start(spawn, streams...)
	if err == nil && j.tty != nil {
		err = j.tty.Attach(master, interactive)
	}
	if err != nil {
		return 0, err
	}
	go j.forward(signals)
	started()
	return j.call.Wait(j.stopped)
}

func (j *job) forward(signals <-chan os.Signal) {
	for received := range signals {
		for _, f := range forwarded {
			switch {
			case f.signal != received:
			case f.signal == unix.SIGCONT && j.tty != nil: // stopped continues it, once the terminal is ready
			case f.signal == unix.SIGWINCH && j.tty != nil:
				j.tty.Resize()
			default:
				if f.signal == unix.SIGTSTP {
					j.stopAsked.Store(true)
				}
				j.interrupted.Store(f.signal == unix.SIGINT)
				j.call.Signal(f.signal, f.group)
			}
		}
	}
}

// stopped follows a command that a signal has stopped.
func (j *job) stopped(by unix.Signal) {
	asked := j.stopAsked.Swap(false)
	if j.tty == nil {
		if asked {
			raise(unix.SIGTSTP, false, nil)
			j.call.Signal(unix.SIGCONT, true)
		}
		return
	}
	j.tty.CatchUp()
	wantsKeyboard := by == unix.SIGTTIN || by == unix.SIGTTOU
	switch {
	case !wantsKeyboard:
		// Only the user's own Ctrl-Z may stop the processes around the supervisor.
		typed := j.tty.SuspendTyped()
		wantsKeyboard = j.tty.Release()
		raise(unix.SIGTSTP, typed, nil)
	case !j.tty.IsForeground():
		// A shell continues only a job that has stopped as a whole, so a part of one waits instead.
		if terminal.IsWholeJob() {
			raise(by, false, j.tty.IsForeground)
		}
		if !j.tty.IsForeground() {
			time.Sleep(100 * time.Millisecond) // with no shell above, a stop has no effect
		}
	}
	j.call.Continue(wantsKeyboard && j.tty.IsForeground() && j.tty.Take() == nil)
}

// passOnInterrupt dies of the user's Ctrl-C if the command did. A shell ends its loop
// or script only for that, and not for an exit status.
func (j *job) passOnInterrupt(status int) {
	if j.tty != nil && status == 128+int(unix.SIGINT) && (j.tty.InterruptTyped() || j.interrupted.Load()) {
		raise(unix.SIGINT, j.tty.InterruptTyped(), nil)
	}
}

// raise takes the default action of a signal, which it may send to the whole process
// group. After a stop, it returns when the process is continued. It does nothing if
// unless, which may be nil, says so.
//
// The signal is pending before anyone can react, so a SIGCONT that comes early cancels it and is not lost.
func raise(by unix.Signal, group bool, unless func() bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const ignore = 1
	// These calls cannot fail: the signal is valid, and a process may signal itself.
	unblock := sys.BlockSignal(by)
	handler, _ := sys.SwapAction(by, &sys.SigAction{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), by)
	if unless != nil && unless() {
		_, _ = sys.SwapAction(by, &sys.SigAction{Handler: ignore}) // which discards it
	} else if group {
		_ = unix.Kill(0, by)
	}
	unblock()
	_, _ = sys.SwapAction(by, &handler)
}
