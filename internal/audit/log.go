// Package audit keeps the record of what jails were given, did and were refused:
// JSON lines in one hash chain, which all of a user's supervisors share.
// docs/audit-log.md defines the format.
package audit

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"sync"
	"time"
)

// ErrNoHome is the error of Open for a user who has nowhere to keep a log.
var ErrNoHome = errors.New("the audit log has no folder; set HOME or XDG_STATE_HOME")

// Log writes the records of one session. It is safe for concurrent use, and a
// nil Log discards everything. A record that fails is counted, the Log stays
// usable, and the count goes before the next record that succeeds.
type Log struct {
	mu      sync.Mutex
	writer  writer
	scratch members
	opened  time.Time
	closed  bool
	// Expected refusals have an allowance of their own, so that they crowd out no other.
	expected, unexpected allowance
	dropped, reported    uint64
	touches              touchFile
}

// Open starts a session in the log in folder, which it creates if need be.
func Open(folder string) (*Log, error) { return open(folder, defaultLimits()) }

func open(folder string, bounds limits) (*Log, error) {
	if folder == "" {
		return nil, ErrNoHome
	}
	const usualSize = 1024
	l := &Log{opened: time.Now(), scratch: make(members, 0, usualSize), writer: writer{
		limits:  bounds,
		file:    current{folder: folder, dir: -1, fd: -1},
		session: hex.EncodeToString(binary.BigEndian.AppendUint64(nil, rand.Uint64())),
		line:    make([]byte, 0, usualSize),
	}}
	if err := l.writer.file.open(); err != nil {
		return nil, inLog(folder, err)
	}
	return l, nil
}

func inLog(folder string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("audit log in %s: %w", folder, err)
}

// Start records the start of the session.
func (l *Log) Start(s Start) error { return l.locked(func() error { return l.write(s.encode) }) }

// Call records the start of a call.
func (l *Log) Call(c Call) error { return l.locked(func() error { return l.write(c.encode) }) }

// Grant records a grant.
func (l *Log) Grant(g Grant) error { return l.locked(func() error { return l.write(g.encode) }) }

// Exit records the end of a call or of the session.
func (l *Log) Exit(e Exit) error {
	return l.locked(func() error { return cmp.Or(l.reportDropped(), l.write(e.encode)) })
}

// Refusal records a refusal, or only counts it if the session has had too many.
func (l *Log) Refusal(r Refusal) error {
	return l.locked(func() error {
		ration := &l.unexpected
		if r.Expected {
			ration = &l.expected
		}
		l.scratch = r.encode(l.scratch[:0])
		if ration.admit(len(l.scratch), time.Since(l.opened)) {
			return cmp.Or(l.reportDropped(), l.writer.write(l.scratch))
		}
		// A count at each doubling leaves a killed supervisor's total right within half.
		if l.dropped++; bits.OnesCount64(l.dropped) == 1 {
			return l.reportDropped()
		}
		return nil
	})
}

// Close records the counts that are still owed. Later calls fail with fs.ErrClosed.
func (l *Log) Close() error {
	return l.locked(func() error {
		l.closed = true
		l.touches.close()
		return cmp.Or(l.reportDropped(), l.writer.close())
	})
}

func (l *Log) locked(do func() error) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return inLog(l.writer.file.folder, fs.ErrClosed)
	}
	return inLog(l.writer.file.folder, do())
}

func (l *Log) write(encode func(members) members) error {
	l.scratch = encode(l.scratch[:0])
	return l.writer.write(l.scratch)
}

func (l *Log) reportDropped() (err error) {
	if l.dropped > l.reported {
		if err = l.writer.write(tally(kindDropped, l.dropped-l.reported)); err == nil {
			l.reported = l.dropped
		}
	}
	return err
}
