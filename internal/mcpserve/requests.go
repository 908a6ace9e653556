package mcpserve

import (
	"context"
	"errors"
	"sync"
)

// Past these bounds on unanswered requests, input is not read. They lie far above
// maxRunning, so that a cancellation still gets through while every slot is busy.
const (
	maxPending      = 1024
	maxPendingBytes = 2 * maxMessage
)

var errCancelled = errors.New("the client cancelled the call")

// requests are those of one stream that have not been answered.
type requests struct {
	mu            sync.Mutex
	cancels       map[string]context.CancelCauseFunc
	number, bytes int
	// answered has a value after a request has left. Only the stream's reader waits on it.
	answered chan struct{}
}

func newRequests() *requests {
	return &requests{cancels: map[string]context.CancelCauseFunc{}, answered: make(chan struct{}, 1)}
}

// add reports false if the key is in use.
func (r *requests) add(key string, size int, cancel context.CancelCauseFunc) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancels[key] != nil {
		return false
	}
	r.cancels[key] = cancel
	r.number++
	r.bytes += size
	return true
}

// free lets the key be used again. Its request counts until it is removed.
func (r *requests) free(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cancels, key)
}

func (r *requests) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.number
}

func (r *requests) remove(size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.number--
	r.bytes -= size
	select {
	case r.answered <- struct{}{}:
	default:
	}
}

// cancel does nothing for a request that has been answered.
func (r *requests) cancel(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancel := r.cancels[key]; cancel != nil {
		cancel(errCancelled)
	}
}

func (r *requests) waitForRoom() {
	for r.isFull() {
		<-r.answered
	}
}

func (r *requests) isFull() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.number >= maxPending || r.bytes >= maxPendingBytes
}
