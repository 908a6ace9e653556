package sshagent

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// bench is a relay to a made-up agent, and its witness.
type bench struct {
	*testing.T
	socket string
	stop   func()

	mu                  sync.Mutex
	seen                []byte // the type of each message that reached the agent
	records, signatures int
	failures            int
}

func (b *bench) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *bench) Signed(_ Use, count int) { b.locked(func() { b.records++; b.signatures += count }) }
func (b *bench) Refused(Refusal)         {}
func (b *bench) Failed(error)            { b.locked(func() { b.failures++ }) }

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

var hanging = inNamespace("hang")

func (b *bench) playAgent(conn io.ReadWriteCloser) {
	defer conn.Close()
	for {
		message, err := readMessage(conn)
		if err != nil {
			return
		}
		b.locked(func() { b.seen = append(b.seen, message[0]) })
		switch {
		case message[0] == typeList:
			_ = writeMessage(conn, bothKeys)
		case message[0] == typeExtension:
			return
		case !bytes.Equal(message, hanging):
			_ = writeMessage(conn, []byte{typeSignature})
		}
	}
}

func newBench(t *testing.T) *bench {
	folder := t.TempDir()
	b := &bench{T: t, socket: folder + "/j"}
	agent, err := net.Listen("unix", folder+"/a")
	b.must(err)
	t.Cleanup(func() { b.must(agent.Close()) })
	go func() {
		for conn, err := agent.Accept(); err == nil; conn, err = agent.Accept() {
			go b.playAgent(conn)
		}
	}()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	b.must(err)
	b.must(unix.Bind(fd, &unix.SockaddrUnix{Name: b.socket}))
	b.must(unix.Listen(fd, unix.SOMAXCONN))
	b.stop, err = Agent{Socket: folder + "/a", Keys: narrowed}.Serve(fd, b)
	b.must(err)
	t.Cleanup(b.stop)
	return b
}

func (b *bench) connect() *os.File {
	conn, err := Agent{Socket: b.socket}.dial()
	b.must(err)
	b.Cleanup(func() { conn.Close() })
	return conn
}

func (b *bench) ask(conn *os.File, message []byte) []byte {
	b.Helper()
	answer, err := exchange(conn, message, time.Minute)
	b.must(err)
	return answer
}

func TestOnlyListingAndSigningReachTheAgent(t *testing.T) {
	b := newBench(t)
	conn := b.connect()
	for kind := range 256 {
		b.ask(conn, []byte{byte(kind)})
	}
	b.ask(conn, signing(withheld, ""))
	b.ask(conn, signing(granted, ""))
	if keys := b.ask(conn, []byte{typeList}); bytes.Contains(keys, withheld) || !bytes.Contains(keys, granted) {
		t.Errorf("the list is %q", keys)
	}
	b.locked(func() {
		if !slices.Equal(b.seen, []byte{typeList, typeSign, typeList}) {
			t.Errorf("the agent saw %v", b.seen)
		}
	})
}

func TestAFaultEndsOnlyItsConnection(t *testing.T) {
	b := newBench(t)
	for _, message := range [][]byte{nil, make([]byte, maxMessage+1), binding} {
		if _, err := exchange(b.connect(), message, time.Minute); err == nil || err.Error() != "it hung up" {
			t.Errorf("%d bytes: %v", len(message), err)
		}
	}
	b.ask(b.connect(), []byte{typeList})
	if b.stop(); b.failures != 1 {
		t.Errorf("%d failures were the agent's, want 1", b.failures)
	}
}

func TestClientsBeyondTheBoundWait(t *testing.T) {
	b := newBench(t)
	var last *os.File
	for range maxClients {
		last = b.connect()
		b.ask(last, []byte{typeList})
	}
	if _, err := exchange(b.connect(), []byte{typeList}, 100*time.Millisecond); err == nil {
		t.Error("one too many was served")
	}
	b.must(writeMessage(last, hanging))
	began := time.Now()
	if b.stop(); time.Since(began) > signingTime/2 || b.failures > 0 {
		t.Errorf("stopping took %v, with %d failures", time.Since(began), b.failures)
	}
}

func TestEverySignatureIsCountedInBoundedRecords(t *testing.T) {
	b := newBench(t)
	conn := b.connect()
	for range 3 * maxItemised {
		b.ask(conn, inNamespace("git"))
	}
	for i := 1; i <= maxUses; i++ {
		if signed := b.ask(conn, inNamespace(strconv.Itoa(i)))[0] == typeSignature; signed != (i < maxUses) {
			t.Fatalf("use %d: signed is %v", i+1, signed)
		}
	}
	if b.stop(); b.signatures != 3*maxItemised+maxUses-1 || b.records != maxItemised+maxUses {
		t.Errorf("%d signatures in %d records", b.signatures, b.records)
	}
}
