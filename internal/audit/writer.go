package audit

import (
	"errors"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// limits bound the log's size and a writer's wait.
type limits struct {
	fileSize int64 // a file takes no more records once it has this size
	archives int
	patience time.Duration
}

func defaultLimits() limits { return limits{fileSize: 8 << 20, archives: 7, patience: time.Second} }

const timeLayout = "2006-01-02T15:04:05.000000Z"

// writer adds one session's records to the chain. Every step leaves the folder
// in a state that verifies and that any other writer can go on from.
type writer struct {
	limits
	file    current
	session string
	last    Link // valid with file.size
	// stalled spares each further record the wait for a holder that seems stopped.
	stalled bool
	// These counts are yet to be recorded.
	lost, torn uint64
	line       []byte
}

// write adds a record, or counts it as lost.
func (w *writer) write(record members) error {
	err := w.acquire()
	if err == nil {
		if err = w.settle(); err == nil {
			err = w.put(record)
		}
		w.file.unlock()
	}
	if err != nil {
		w.lost++
	}
	return err
}

// close makes a last attempt to record what was lost.
func (w *writer) close() error {
	defer w.file.close()
	if w.lost == 0 {
		return nil
	}
	if err := w.acquire(); err != nil {
		return err
	}
	defer w.file.unlock()
	return w.settle()
}

// acquire locks a file that has room and ends in a whole line.
func (w *writer) acquire() error {
	for {
		patience := w.patience
		if w.stalled {
			patience = 0
		}
		size, err := w.file.lock(patience)
		if w.stalled = errors.Is(err, ErrBusy); err != nil {
			return err
		}
		if size != w.file.size || size == 0 {
			err = w.catchUp(size)
		}
		if err == nil && w.file.size < w.fileSize {
			return nil
		}
		if err == nil {
			err = w.file.archive()
		}
		if w.file.unlock(); err != nil {
			w.file.size = -1
			return err
		}
	}
}

// catchUp learns what others have written, and repairs what one of them tore.
func (w *writer) catchUp(size int64) error {
	end, err := readTail(w.file.fd, size)
	if err == nil && end.torn > 0 {
		err = unix.Ftruncate(w.file.fd, size-end.torn)
	}
	if err != nil {
		return err
	}
	w.last, w.file.size = end.last, size-end.torn
	w.torn += uint64(end.torn)
	switch {
	case end.ragged:
		return w.file.append([]byte{'\n'})
	case w.file.size == 0:
		return w.begin()
	}
	return nil
}

// begin ties an empty file to the newest archive. Old archives go only after a
// record says so, or a crash between the two would look like a deletion.
func (w *writer) begin() error {
	numbers, err := listArchives(w.file.dir)
	if err != nil || len(numbers) == 0 {
		return err
	}
	if w.last, err = lastInArchive(w.file.dir, numbers[len(numbers)-1]); err != nil {
		return err
	}
	surplus := max(0, len(numbers)-w.archives)
	kept, err := lastInArchive(w.file.dir, numbers[surplus])
	if err == nil {
		err = w.put(rotation(kept))
	}
	if err != nil {
		return err
	}
	for _, number := range numbers[:surplus] {
		_ = unix.Unlinkat(w.file.dir, archiveName(number), 0) // the next rotation tries again
	}
	return nil
}

// settle records the counts that are owed.
func (w *writer) settle() error {
	if err := w.putCount(kindRepair, &w.torn); err != nil {
		return err
	}
	return w.putCount(kindLost, &w.lost)
}

func (w *writer) putCount(kind string, count *uint64) (err error) {
	if *count > 0 {
		if err = w.put(tally(kind, *count)); err == nil {
			*count = 0
		}
	}
	return err
}

// put reads the clock under the lock, so that times rise with the chain.
func (w *writer) put(record members) error {
	line := members(strconv.AppendInt(append(w.line[:0], opening...), version, 10))
	line = append(time.Now().UTC().AppendFormat(append(line.key("time"), '"'), timeLayout), '"')
	w.line, w.last = seal(append(line.name("session", w.session), record...), w.last)
	return w.file.append(w.line)
}
