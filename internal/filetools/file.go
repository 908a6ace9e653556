package filetools

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// file is an open regular file or directory.
type file struct {
	fd    int
	size  int64 // a hint: files change, and those in /proc claim to be empty
	isDir bool
	links uint64
	owner int
}

// open opens a regular file or a directory. It does not wait for the other
// end of a FIFO, and never reads from one or from a device.
func open(fs FS, path string, flags int) (file, error) {
	fd, err := fs.Open(unix.AT_FDCWD, path, flags|unix.O_NONBLOCK)
	if err != nil {
		return file{}, err
	}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil {
		switch st.Mode & unix.S_IFMT {
		case unix.S_IFREG, unix.S_IFDIR:
			return file{fd: fd, size: st.Size, isDir: st.Mode&unix.S_IFMT == unix.S_IFDIR, links: uint64(st.Nlink), owner: int(st.Uid)}, nil //nolint:unconvert // it is narrower on arm64
		case unix.S_IFIFO:
			err = errors.New("it is a FIFO, not a regular file; use bash with a timeout")
		default:
			err = errors.New("it is a device or a socket, not a regular file; use bash with a timeout")
		}
	}
	unix.Close(fd)
	return file{}, err
}

// openArgument opens the file or directory that a tool argument names.
func (t *Tools) openArgument(untrusted string) (file, error) {
	path, err := t.expand(untrusted)
	if err != nil {
		return file{}, err
	}
	return open(t.fs, path, 0)
}

// replacementWarnings say what an atomic replacement of the file cannot keep.
func (f file) replacementWarnings() (warnings []string) {
	if f.links > 1 {
		warnings = append(warnings, "The file had other hard links, which keep the old content.")
	}
	if f.links > 0 && f.owner != unix.Geteuid() {
		warnings = append(warnings, "The file belonged to another user, and now belongs to you.")
	}
	return warnings
}

func (f file) close() { unix.Close(f.fd) }

// readAt fills buf from off. It returns less only at the end of the file.
func (f file) readAt(buf []byte, off int64) ([]byte, error) {
	filled := 0
	for filled < len(buf) {
		n, err := unix.Pread(f.fd, buf[filled:], off+int64(filled))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		filled += n
		// A short read that ends at the known size needs no second call.
		if n == 0 || off+int64(filled) == f.size {
			break
		}
	}
	return buf[:filled], nil
}

// load reads a whole file of at most limit bytes. The caller releases the buffer.
func (f file) load(limit int) (*buffer, error) {
	if f.isDir {
		return nil, unix.EISDIR
	}
	if f.size > int64(limit) {
		return nil, fmt.Errorf("it has %d bytes and the limit is %d MiB; use bash for a file of this size", f.size, limit>>20)
	}
	// The spare byte shows growth, so a prefix never passes for the whole.
	buf := newBuffer(int(f.size) + 1)
	data, err := f.readAt(buf.bytes, 0)
	if err == nil && len(data) == len(buf.bytes) {
		err = errors.New("it grew while it was read; try again when nothing else writes to it")
	}
	if err != nil {
		buf.release()
		return nil, err
	}
	buf.bytes = data
	return buf, nil
}
