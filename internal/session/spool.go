package session

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"sync"

	"supervisor/internal/jail"
	"supervisor/internal/jail/wire"
)

// The jail's /tmp is in memory, so the oldest saved outputs make room for new ones.
const (
	// MaxSavedBytes bounds the file of one long output.
	MaxSavedBytes = 16 << 20
	maxSpoolBytes = 128 << 20
	maxSpoolFiles = 256
)

// files makes and deletes the spool's files.
type files interface {
	create(path string) (io.WriteCloser, error)
	remove(path string)
}

// jailFiles works with the jail's authority: the jail can put links in the spool's folder.
type jailFiles struct{ jail *jail.Jail }

func (f jailFiles) create(path string) (io.WriteCloser, error) {
	return f.jail.NewCall().Create(context.Background(), path)
}

func (f jailFiles) remove(path string) {
	_, _ = f.jail.NewCall().Tool(context.Background(), &wire.Tool{Remove: &path}) // a command may have deleted it
}

// spool holds the long outputs of one jail.
type spool struct {
	files  files
	folder string

	mu       sync.Mutex
	bytes    int64
	finished []*spooled // oldest first
}

func newSpool(f files) *spool {
	// A policy can make /tmp the host's, which other sessions share.
	return &spool{files: f, folder: "/tmp/supervisor-output-" + strings.ToLower(rand.Text()[:6])}
}

// spooled is the start of one output. It stops growing at the first byte that does not fit.
type spooled struct {
	spool *spool
	path  string
	file  io.WriteCloser // nil if it could not be made
	size  int64
	full  bool
}

func (s *spool) create(name string) *spooled {
	f := &spooled{spool: s, path: s.folder + "/" + name, full: true}
	if file, err := s.files.create(f.path); err == nil {
		f.file, f.full = file, false
	}
	return f
}

func (f *spooled) write(data []byte) {
	if f.full {
		return
	}
	room := f.spool.reserve(min(int64(len(data)), MaxSavedBytes-f.size))
	n, _ := f.file.Write(data[:room]) // a short write ends the file, and the result says so
	f.spool.reserve(int64(n) - room)
	f.size += int64(n)
	f.full = n < len(data)
}

func (f *spooled) close() {
	if f.file == nil {
		return
	}
	f.file.Close()
	s := f.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished = append(s.finished, f); len(s.finished) > maxSpoolFiles {
		s.evict()
	}
}

// reserve returns how many of the wanted bytes may be written. A negative number gives bytes back.
func (s *spool) reserve(wanted int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.bytes+wanted > maxSpoolBytes && len(s.finished) > 0 {
		s.evict()
	}
	granted := min(wanted, maxSpoolBytes-s.bytes)
	s.bytes += granted
	return granted
}

func (s *spool) evict() {
	oldest := s.finished[0]
	s.finished = s.finished[1:]
	s.files.remove(oldest.path)
	s.bytes -= oldest.size
}
