package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/redact"
	"supervisor/internal/secrets"
	"supervisor/internal/sys"
)

// redactedPipes stands pipes in for standard output and error, and returns what the command would write to.
func redactedPipes(t *testing.T, shared bool) (readers [2]*os.File, streams []int, finish func()) {
	given := []int{unix.Stdin}
	var writers [2]*os.File
	for i := range readers {
		var err error
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			t.Fatal(err)
		}
		_ = readers[i].SetDeadline(time.Now().Add(time.Minute))
		t.Cleanup(func() { readers[i].Close() })
		given = append(given, int(writers[i].Fd()))
	}
	if shared {
		_ = unix.Dup3(given[1], given[2], unix.O_CLOEXEC)
	}
	streams, drain, err := redactStreams(redact.New([]redact.Pair{{Value: secrets.New("made-up-value"), With: "[KEY]"}}), given)
	if err != nil || streams[0] != unix.Stdin || (streams[1] == streams[2]) != shared {
		t.Fatal(streams, err)
	}
	finish = func() {
		drain(0)
		writers[0].Close()
		writers[1].Close()
	}
	t.Cleanup(finish)
	return readers, streams, finish
}

func TestStreamsAreRedactedInOrder(t *testing.T) {
	for shared, want := range map[bool]string{true: "1 [KEY] 2 [KEY] 3 made-|", false: "1 [KEY] 3 made-|2 [KEY] "} {
		readers, streams, finish := redactedPipes(t, shared)
		for i, text := range []string{"1 made-up-value ", "2 made-up-value ", "3 made-"} {
			_ = sys.WriteAll(streams[1+i%2], []byte(text))
		}
		finish()
		if got, err := io.ReadAll(io.MultiReader(readers[0], strings.NewReader("|"), readers[1])); err != nil || string(got) != want {
			t.Errorf("%v: %q, want %q", err, got, want)
		}
	}
}

func TestAMessageThatEndsLikeAValueBeginsArrives(t *testing.T) {
	readers, streams, _ := redactedPipes(t, false)
	_ = sys.WriteAll(streams[1], []byte("hum"))
	if _, err := io.ReadFull(readers[0], make([]byte, 3)); err != nil {
		t.Error(err)
	}
}

func TestAClosedReaderBreaksTheCommandsPipe(t *testing.T) {
	readers, streams, _ := redactedPipes(t, false)
	readers[0].Close()
	for fds := []unix.PollFd{{Fd: int32(streams[1])}}; ; {
		if _, err := unix.Poll(fds, 60_000); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if out, other := sys.WriteAll(streams[1], []byte("x")), sys.WriteAll(streams[2], []byte("x")); !errors.Is(out, unix.EPIPE) || other != nil {
		t.Error(out, other)
	}
}
