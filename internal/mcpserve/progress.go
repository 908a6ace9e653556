package mcpserve

import (
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// progressInterval is far below the minute of silence after which some clients give up.
const progressInterval = 2 * time.Second

// reportProgress sends a notification at intervals. None is sent once stop has returned.
func reportProgress(token mcp.ProgressToken, send func(mcp.ProgressNotification)) (stop func()) {
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
	)
	started := time.Now()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(progressInterval, func() {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			seconds := int(time.Since(started).Seconds())
			send(mcp.NewProgressNotification(token, float64(seconds), nil, new(fmt.Sprintf("running for %d s", seconds))))
			timer.Reset(progressInterval)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
