package filetools

import (
	"context"
	"sync"
)

// lockTable serialises changes to one path. It holds an entry only while a
// call holds or awaits that path. The zero value is ready.
type lockTable struct {
	mu    sync.Mutex
	paths map[string]*pathLock
}

type pathLock struct {
	held  chan struct{} // full while the path is locked
	users int           // guarded by lockTable.mu
}

// with runs change while no other call runs one for path.
func (t *lockTable) with(ctx context.Context, path string, change func() error) error {
	lock := t.enter(path)
	defer t.leave(path, lock)
	select {
	case lock.held <- struct{}{}:
		defer func() { <-lock.held }()
		return change()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *lockTable) enter(path string) *pathLock {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paths == nil {
		t.paths = make(map[string]*pathLock)
	}
	lock := t.paths[path]
	if lock == nil {
		lock = &pathLock{held: make(chan struct{}, 1)}
		t.paths[path] = lock
	}
	lock.users++
	return lock
}

func (t *lockTable) leave(path string, lock *pathLock) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if lock.users--; lock.users == 0 {
		delete(t.paths, path)
	}
}
