package filetools

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxDirectoryBytes bounds the records of one directory, which must all be
// held to be sorted. It is about a million short names.
const maxDirectoryBytes = 32 << 20

// Offsets in the kernel's linux_dirent64, the same on every architecture.
const (
	direntLength = 16
	direntType   = 18
	direntName   = 19
)

// entry is a name in a directory.
type entry struct {
	name string
	kind uint8 // a unix.DT_ constant
}

// suffix is what follows the name in a path that goes through the entry.
func (e entry) suffix() string {
	if e.kind == unix.DT_DIR {
		return "/"
	}
	return ""
}

// readEntries lists a newly opened directory. Subdirectories sort as if they
// ended in a slash, so that a depth-first walk yields paths in byte order.
func readEntries(ctx context.Context, dir int) ([]entry, error) {
	buf := newBuffer(chunkBytes)
	defer buf.release()
	var entries []entry
	for total := 0; total <= maxDirectoryBytes; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		n, err := unix.Getdents(dir, buf.bytes)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			slices.SortFunc(entries, compareEntries)
			return entries, nil
		}
		total += n
		entries = appendEntries(entries, dir, string(buf.bytes[:n]))
	}
	return nil, fmt.Errorf("the directory has more than %d entries; use find in bash", len(entries)-1)
}

func appendEntries(entries []entry, dir int, records string) []entry {
	entries = slices.Grow(entries, len(records)/32)
	for records != "" {
		length := binary.NativeEndian.Uint16(asBytes(records[direntLength:]))
		name, _, _ := strings.Cut(records[direntName:length], "\x00")
		e := entry{name: name, kind: records[direntType]}
		records = records[length:]
		if name == "." || name == ".." {
			continue
		}
		if e.kind == unix.DT_UNKNOWN {
			e.kind = kindOf(dir, name)
		}
		entries = append(entries, e)
	}
	return entries
}

// kindOf gives the unix.DT_ type of path without following a last link, or
// DT_UNKNOWN if there is nothing to see. It asks no wall, so probing for a
// file that is absent leaves no refusal behind.
func kindOf(dir int, path string) uint8 {
	var st unix.Stat_t
	if unix.Fstatat(dir, path, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return unix.DT_UNKNOWN
	}
	return uint8(st.Mode & unix.S_IFMT >> 12)
}

func compareEntries(a, b entry) int {
	n := min(len(a.name), len(b.name))
	if order := strings.Compare(a.name[:n], b.name[:n]); order != 0 {
		return order
	}
	return strings.Compare(cmp.Or(a.name[n:], a.suffix()), cmp.Or(b.name[n:], b.suffix()))
}
