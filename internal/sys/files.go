// Package sys holds the small wrappers around Linux calls that several
// packages share. It makes no decisions.
package sys

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Open is openat2. The descriptor is always close-on-exec and never becomes a
// controlling terminal.
func Open(dir int, path string, flags int, mode uint32, resolve uint64) (int, error) {
	if flags&unix.O_PATH == 0 {
		flags |= unix.O_NOCTTY
	}
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Mode: uint64(mode), Resolve: resolve}
	return unix.Openat2(dir, path, &how)
}

// Pin returns a handle on path, refusing any symbolic link on the way.
func Pin(dir int, path string) (int, error) {
	return Open(dir, path, unix.O_PATH, 0, unix.RESOLVE_NO_SYMLINKS)
}

// FDPath names a descriptor of this process, for calls that take only paths.
func FDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Readlink reads the link name in dir.
func Readlink(dir int, name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buf[:])
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

// ErrTooLarge is the error of ReadAll past its limit.
var ErrTooLarge = errors.New("file too large")

// ReadAll reads fd from its start to its end, at most limit bytes.
func ReadAll(fd, limit int) ([]byte, error) {
	data := make([]byte, 0, 2048)
	for {
		if len(data) == cap(data) {
			data = append(make([]byte, 0, min(4*len(data), limit+1)), data...)
		}
		n, err := unix.Pread(fd, data[len(data):cap(data)], int64(len(data)))
		if err != nil {
			return nil, err
		}
		if data = data[:len(data)+n]; len(data) > limit {
			return nil, ErrTooLarge
		}
		if n == 0 {
			return data, nil
		}
	}
}

// ErrNotRegular is the error of ReadFile for a folder, FIFO or device.
var ErrNotRegular = errors.New("not a regular file")

// ReadFile reads a regular file of at most limit bytes. It never blocks on a FIFO.
func ReadFile(dir int, path string, resolve uint64, limit int) ([]byte, error) {
	fd, err := Open(dir, path, unix.O_RDONLY|unix.O_NONBLOCK, 0, resolve)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, ErrNotRegular
	}
	return ReadAll(fd, limit)
}

// WriteAll writes every byte of data to fd.
func WriteAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		switch {
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1) // the next write reports any fault
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		default:
			data = data[n:]
		}
	}
	return nil
}

// Writer is a descriptor as an io.Writer. Unlike a standard stream's os.File, it does not end the process on EPIPE.
type Writer int

func (w Writer) Write(data []byte) (int, error) {
	if err := WriteAll(int(w), data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// EachEntry calls visit with the name and DT_ type of each entry of the folder
// path in dir, until visit returns false. A name is valid only during its call.
func EachEntry(dir int, path string, visit func(name string, kind uint8) bool) error {
	fd, err := Open(dir, path, unix.O_RDONLY|unix.O_DIRECTORY, 0, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return eachEntryOf(fd, make([]byte, listingSize), visit)
}

const listingSize = 8192

func eachEntryOf(fd int, buf []byte, visit func(name string, kind uint8) bool) error {
	const lengthAt, kindAt, nameAt = 16, 18, 19 // struct linux_dirent64
	for {
		n, err := unix.Getdents(fd, buf)
		if err != nil || n == 0 {
			return err
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			name := unsafe.String(&rest[nameAt], bytes.IndexByte(rest[nameAt:], 0))
			if name != "." && name != ".." && !visit(name, rest[kindAt]) {
				return nil
			}
		}
	}
}

// Within reports whether the clean absolute path is folder or lies beneath it.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

// Errno returns the error number that err carries, or EIO.
func Errno(err error) unix.Errno {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return unix.EIO
}

// CloseAll closes every descriptor.
func CloseAll(descriptors []int) {
	for _, fd := range descriptors {
		unix.Close(fd)
	}
}
