package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneRuntime suits Go's runtime to a process that mostly waits, and then moves large strings.
func tuneRuntime() {
	// Threads that wait on standard input and on the jail's socket hold a processor each.
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 8) + 2)
	go func() {
		// Never touched, so it takes no memory. Without it the heap is so small that
		// every large call would start a collection.
		ballast := make([]byte, 16<<20)
		for last, trimmed := allocated(), allocated(); ; runtime.KeepAlive(ballast) {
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
}

// allocated returns the bytes that the process has ever allocated.
func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
