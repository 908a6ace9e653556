package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
)

// The kernel gives none of these to a socket that asks for any port: its own range starts at 32768.
const firstPort, lastPort = 20000, 29999

// FreePort returns a TCP port that no other test gets, in any process, until this one ends.
// So it stays free while nothing is bound to it.
func FreePort(t testing.TB) int {
	t.Helper()
	// Binding to find out would leave the port held by any child that another test forks meanwhile.
	four, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		t.Fatal(err)
	}
	six, _ := os.ReadFile("/proc/net/tcp6") // a kernel without IPv6 has none
	used := string(four) + string(six)
	// At random, since a test's processes may outlast its lock by a moment.
	for range 1000 {
		port := firstPort + rand.IntN(lastPort-firstPort+1)
		if strings.Contains(used, fmt.Sprintf(":%04X ", port)) {
			continue
		}
		// An abstract name is a lock that lasts no longer than its process, and is shared as widely as the port.
		if lock, err := net.ListenPacket("unixgram", fmt.Sprintf("@supervisor-test-port-%d", port)); err == nil {
			t.Cleanup(func() { _ = lock.Close() }) // nothing was sent
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}
