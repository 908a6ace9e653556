package pathguard

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

func stagingName() string { return stagingPrefix + strconv.FormatUint(rand.Uint64(), 36) }

// replacement says how a file is to be replaced.
type replacement struct {
	mode      uint32
	exactMode bool     // the umask does not apply
	old       *version // if set, what must still be there
}

// replace puts a file with the given content at p in one step.
//
// The file gets a name only once it is whole, so a full disk or a kill leaves the
// old file as it was and nothing beside it.
func (g *Guard) replace(p *place, how replacement, content ...[]byte) error {
	g.staging.RLock()
	defer g.staging.RUnlock()
	staged := stagingName()
	fd, err := sys.Open(p.dir, ".", unix.O_WRONLY|unix.O_TMPFILE, how.mode, 0)
	unnamed := !errors.Is(err, unix.EOPNOTSUPP)
	if !unnamed {
		fd, err = sys.Open(p.dir, staged, unix.O_WRONLY|creationFlags, how.mode, 0)
	}
	if err != nil {
		return err
	}
	for i := 0; err == nil && i < len(content); i++ {
		err = sys.WriteAll(fd, content[i])
	}
	if err == nil && p.exists() {
		if unix.Fchown(fd, int(p.stat.Uid), int(p.stat.Gid)) != nil { // only root on the host can keep another's file theirs
			_ = unix.Fchown(fd, -1, int(p.stat.Gid)) // only a member of the group can keep it
		}
		err = copyAttributes(sys.FDPath(p.dir)+"/"+p.name, fd, how.mode)
	}
	if err == nil && how.exactMode { // last, since the steps above clear bits
		err = unix.Fchmod(fd, how.mode)
	}
	if err == nil && unnamed {
		err = linkObject(fd, p.dir, staged)
	}
	if err = errors.Join(err, unix.Close(fd)); err == nil && how.old != nil && !how.old.isAt(p) {
		err = errChanged
	} else if err == nil {
		var flags uint
		if !p.exists() && g.isSharedEntry(p.path) {
			flags = unix.RENAME_NOREPLACE // the host may have taken the name
		}
		err = g.making(p, func() error { return unix.Renameat2(p.dir, staged, p.dir, p.name, flags) })
	}
	if err != nil {
		_ = unix.Unlinkat(p.dir, staged, 0) // it may never have been made
	}
	return g.touched(err, p.arrival(), p.path)
}

// copyAttributes gives a new file the access list and the user's attributes of the
// old one. Without its access list, the old mode would open the file to its whole group.
func copyAttributes(from string, to int, mode uint32) error {
	const accessList, maxSize = "system.posix_acl_access", 64 << 10
	var names string
	if size, _ := unix.Llistxattr(from, nil); size > 0 { // also none where the file system has none
		buf := make([]byte, maxSize)
		size, err := unix.Llistxattr(from, buf)
		if err != nil {
			return err
		}
		names = string(buf[:size])
	}
	if !strings.Contains(names, accessList) {
		_ = unix.Fremovexattr(to, accessList) // one that it inherited from its folder, if any
	}
	for name := range strings.SplitSeq(names, "\x00") {
		if name != accessList && !strings.HasPrefix(name, "user.") {
			continue
		}
		value := make([]byte, maxSize)
		size, err := unix.Lgetxattr(from, name, value)
		if err == nil {
			err = unix.Fsetxattr(to, name, value[:size], 0)
		}
		if err != nil && name != accessList && !errors.Is(err, unix.EACCES) {
			return err
		} else if err != nil && name == accessList {
			// The jail cannot name other users, but the folder may have given the new file the same list.
			inherited := make([]byte, maxSize)
			_ = unix.Fchmod(to, mode) // the mode is part of the list
			if n, _ := unix.Fgetxattr(to, name, inherited); size <= 0 || n != size || !bytes.Equal(inherited, value) {
				return errors.New("its access list names another user, which a replacement cannot keep; change it in place with bash")
			}
		}
	}
	return nil
}

// linkObject gives a pinned object another name.
func linkObject(object, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, sys.FDPath(object), dir, name, unix.AT_SYMLINK_FOLLOW)
}
