// Package heap suits Go's collector to a process that mostly waits, and then moves large strings.
package heap

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// Tune makes collections rare during a burst of calls, and returns the memory after it.
var Tune = sync.OnceFunc(func() {
	go func() {
		// Never touched, so it takes no memory. Without it the heap is so small that
		// every large call would start a collection.
		ballast := make([]byte, 16<<20)
		for last, trimmed := uint64(0), uint64(0); ; runtime.KeepAlive(ballast) {
			time.Sleep(time.Second)
			// Go would keep the memory of a burst for minutes.
			now := allocated()
			if now-last < 64<<10 && now-trimmed > 4<<20 {
				debug.FreeOSMemory()
				trimmed = now
			}
			last = now
		}
	}()
})

// allocated returns the bytes that the process has ever allocated.
func allocated() uint64 {
	var stats runtime.MemStats // runtime/metrics would add to every start
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}
