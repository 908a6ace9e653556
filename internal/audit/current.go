package audit

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// ErrBusy is the error of a record whose turn did not come.
var ErrBusy = errors.New(`another supervisor holds its lock and may be stopped; resume or end it ("lslocks" shows which)`)

const (
	firstPause   = 20 * time.Microsecond
	longestPause = 2 * time.Millisecond
)

// current is the file that takes records. Its flock is the lock of the whole
// log, but only while it still has currentName.
type current struct {
	folder  string
	dir, fd int // both open, or both -1
	id      fileID
	// size is where the file ended when this process last knew its tail, or -1.
	// Whole lines are never removed, so the same size means the same tail.
	size int64
}

// open goes by the folder's path each time, so a session outlives the log's deletion.
func (c *current) open() error {
	c.close()
	dir, folder, err := makeFolder(c.folder)
	if err != nil {
		return err
	}
	fd, file, err := openFile(dir, currentName, unix.O_RDWR|unix.O_APPEND|unix.O_CREAT)
	if err != nil {
		unix.Close(dir)
		return err
	}
	c.dir, c.fd, c.id, c.size = dir, fd, idOf(&file), -1
	if err = checkOwner(&file); err == nil {
		err = errors.Join(keepPrivate(dir, &folder, folderMode), keepPrivate(fd, &file, fileMode))
	}
	if err != nil {
		c.close()
		return fmt.Errorf("%s: %w", currentName, err)
	}
	return nil
}

func (c *current) close() {
	if c.fd >= 0 {
		sys.CloseAll([]int{c.fd, c.dir})
		c.dir, c.fd = -1, -1
	}
}

// lock takes the log's lock and returns the file's size. It polls, because a
// blocking flock has no deadline.
func (c *current) lock(patience time.Duration) (size int64, err error) {
	var waited time.Duration // not read from a clock, which runs on while this process is stopped
	for pause := firstPause; ; {
		if c.fd < 0 {
			if err := c.open(); err != nil {
				return 0, err
			}
		}
		lockErr := unix.Flock(c.fd, unix.LOCK_EX|unix.LOCK_NB)
		if lockErr != nil && !errors.Is(lockErr, unix.EWOULDBLOCK) {
			return 0, lockErr
		}
		id, size, err := statCurrent(c.dir)
		switch {
		case err != nil:
			c.unlock()
			return 0, err
		case id != c.id:
			c.unlock()
			c.close()
		case lockErr == nil:
			return size, nil
		case waited >= patience:
			return 0, ErrBusy
		default:
			time.Sleep(pause)
			waited += pause
			pause = min(2*pause, longestPause)
		}
	}
}

// unlock does not leave it to close, since a child between fork and exec shares the lock.
func (c *current) unlock() {
	_ = unix.Flock(c.fd, unix.LOCK_UN) // it fails only on a bad descriptor
}

// append writes all of lines or none.
//
// Precondition: the lock is held, and size is right.
func (c *current) append(lines []byte) error {
	if err := sys.WriteAll(c.fd, lines); err != nil {
		_ = unix.Ftruncate(c.fd, c.size) // or else the next writer repairs the line
		c.size = -1
		return err
	}
	c.size += int64(len(lines))
	return nil
}

// archive gives the file the next archive number.
//
// Precondition: the lock is held.
func (c *current) archive() error {
	numbers, err := listArchives(c.dir)
	if err != nil {
		return err
	}
	next := uint64(1)
	if len(numbers) > 0 {
		next += numbers[len(numbers)-1]
	}
	return unix.Renameat(c.dir, currentName, c.dir, archiveName(next))
}
