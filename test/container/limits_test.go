//go:build software

package container_test

import (
	"testing"
)

// The limits that init enforces are checked by test/limits, which also runs on this backend.
func TestTheContainersCgroup(t *testing.T) {
	bothUsers(t, func(h *host) {
		under := func(limit string) string {
			return "echo '" + limit + "' > ../policy.toml; supervisor run --policy ../policy.toml --image debian:12 -- "
		}
		// A tenth of a processor takes ten times as long, however idle the machine.
		h.expect(under("limits.cpus = 0.1")+`python3 -c 'import time
began, spent = time.monotonic(), time.process_time()
while time.process_time() - spent < 0.2: pass
assert time.monotonic() - began > 1.5'`, 0)
		h.expect(under("limits.call.cpus = 1")+"true", 125, "limits.call.cpus", "set limits.cpus")

		// Files in memory are no process's, so the watch misses them.
		h.expect(under(`limits.memory = "32MiB"`)+"sh -c 'head -c 16M /dev/zero > /tmp/file'", 0)
		h.expect("! { "+under(`limits.memory = "32MiB"`)+"sh -c 'head -c 600M /dev/zero > /tmp/file'; }", 0, "limits.memory = 32MiB")
		h.wantClean()
	})
}
