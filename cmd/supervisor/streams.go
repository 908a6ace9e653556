package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/redact"
	"supervisor/internal/sys"
)

// redactStreams returns the streams with pipes in place of standard output and error, and copies from those
// through the redactor. finish is for when the jail has ended: it returns once all output is written.
// It takes the command's exit status and returns ours, which is never 0 if output was lost.
func redactStreams(r *redact.Redactor, streams []int) (replaced []int, finish func(status int) int, err error) {
	var relays sync.WaitGroup
	var writeEnds []int
	var failed atomic.Bool
	enders := notifyOfEnders()
	finish = func(status int) int {
		sys.CloseAll(writeEnds)
		writeEnds = nil
		if status = awaitRelays(&relays, enders, status); status == 0 && failed.Load() {
			return cli.ExitRefused
		}
		return status
	}
	replaced = slices.Clone(streams)
	for i, stream := range streams {
		if stream == unix.Stdin {
			continue
		}
		// Two pipes would lose the order of what goes to one file.
		if len(writeEnds) > 0 && isSameFile(streams[i-1], stream) {
			replaced[i] = replaced[i-1]
			continue
		}
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			finish(0)
			return nil, nil, fmt.Errorf("make a pipe to redact the output: %w", err)
		}
		replaced[i], writeEnds = ends[1], append(writeEnds, ends[1])
		relays.Go(func() {
			defer unix.Close(ends[0]) // from then on the command gets SIGPIPE
			if err := relayRedacted(r, ends[0], stream); err != nil && !errors.Is(err, unix.EPIPE) {
				failed.Store(true)
				cli.Say(fmt.Sprintf("the command's output is cut short: %v", err))
			}
		})
	}
	return replaced, finish, nil
}

// notifyOfEnders returns the signals that ask a job to end. They go to the command, so they no longer end us.
func notifyOfEnders() <-chan os.Signal {
	enders := make(chan os.Signal, 1)
	for _, each := range [...]unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT} {
		if !signal.Ignored(each) {
			signal.Notify(enders, each)
		}
	}
	return enders
}

// awaitRelays waits for a reader however slow, unless a signal has asked for the end.
// One that the command lived through to succeed does not count.
func awaitRelays(relays *sync.WaitGroup, enders <-chan os.Signal, status int) int {
	const lastWords = time.Second
	if status == 0 && len(enders) > 0 {
		<-enders
	}
	done := make(chan struct{})
	go func() {
		relays.Wait()
		close(done)
	}()
	select {
	case <-done:
	case by := <-enders:
		select {
		case <-done:
		case <-time.After(lastWords):
			return cmp.Or(status, 128+int(by.(unix.Signal)))
		}
	}
	return status
}

func isSameFile(a, b int) bool {
	var first, second unix.Stat_t
	return unix.Fstat(a, &first) == nil && unix.Fstat(b, &second) == nil && first.Dev == second.Dev && first.Ino == second.Ino
}

// relayRedacted copies from a pipe until it ends, or until nothing reads at the other side.
func relayRedacted(r *redact.Redactor, from, to int) error {
	w := r.Writer(sys.Writer(to)).(redact.Holder)
	const forever = -1
	// With no events asked for, poll still reports a reader that has gone.
	fds := []unix.PollFd{{Fd: int32(from), Events: unix.POLLIN}, {Fd: int32(to)}}
	for buf, wait := make([]byte, 64<<10), forever; ; {
		ready, err := unix.Poll(fds, wait)
		switch {
		case err != nil:
		case ready == 0:
			wait, err = forever, w.Pause()
		case fds[1].Revents != 0:
			return unix.EPIPE
		default:
			var n int
			if n, err = unix.Read(from, buf); n == 0 {
				return w.Close()
			} else if err == nil {
				_, err = w.Write(buf[:n])
			}
			wait = int(redact.PauseTime.Milliseconds())
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
