package pathguard

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

func stagingName() string { return stagingPrefix + strconv.FormatUint(rand.Uint64(), 36) }

// replace puts a file with the given content at p in one step. With exactMode
// the umask does not apply.
//
// The file gets a name only once it is whole, so a full disk or a kill leaves the
// old file as it was and nothing beside it.
func (g *Guard) replace(p *place, mode uint32, exactMode bool, content ...[]byte) error {
	g.staging.RLock()
	defer g.staging.RUnlock()
	staged := stagingName()
	fd, err := sys.Open(p.dir, ".", unix.O_WRONLY|unix.O_TMPFILE, mode, 0)
	unnamed := !errors.Is(err, unix.EOPNOTSUPP)
	if !unnamed {
		fd, err = sys.Open(p.dir, staged, unix.O_WRONLY|creationFlags, mode, 0)
	}
	if err != nil {
		return err
	}
	for i := 0; err == nil && i < len(content); i++ {
		err = sys.WriteAll(fd, content[i])
	}
	if err == nil && exactMode {
		err = unix.Fchmod(fd, mode)
	}
	if p.exists() {
		_ = unix.Fchown(fd, -1, int(p.stat.Gid)) // only a member of the group can keep it
	}
	if err == nil && unnamed {
		err = linkObject(fd, p.dir, staged)
	}
	if err = errors.Join(err, unix.Close(fd)); err == nil {
		err = unix.Renameat(p.dir, staged, p.dir, p.name)
	}
	if err != nil {
		_ = unix.Unlinkat(p.dir, staged, 0) // it may never have been made
	}
	return err
}

// linkObject gives a pinned object another name.
func linkObject(object, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, sys.FDPath(object), dir, name, unix.AT_SYMLINK_FOLLOW)
}
