package filetools

import "sync"

const (
	// chunkBytes is how much of a file is looked at in one piece. It fits a
	// core's cache, and holds more than MaxOutputBytes.
	chunkBytes = 128 << 10
	// maxPooledBytes keeps one huge edit from pinning its memory.
	maxPooledBytes = 16 << 20
)

// Fresh memory costs more in page faults than the read that fills it. Whole
// files have their own pool so that a search does not hold on to them.
var chunkPool, filePool sync.Pool

// buffer is scratch memory with arbitrary content.
type buffer struct {
	bytes []byte
	pool  *sync.Pool
}

// newBuffer returns a buffer of the given length.
func newBuffer(size int) *buffer {
	pool, capacity := &chunkPool, chunkBytes
	if size > chunkBytes {
		// The slack lets a file grow over a series of edits.
		pool, capacity = &filePool, size+chunkBytes
	}
	if b, ok := pool.Get().(*buffer); ok && cap(b.bytes) >= size {
		b.bytes = b.bytes[:size]
		return b
	}
	return &buffer{bytes: make([]byte, size, capacity), pool: pool}
}

// release ends the use of b and of every view of it.
func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBytes {
		b.pool.Put(b)
	}
}
