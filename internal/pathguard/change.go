package pathguard

import (
	"bytes"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

var errChanged = errors.New("another program keeps changing it; try again when that has stopped")

// lockPatience bounds the wait for a lock, which any program in the jail can hold for ever.
const lockPatience = 2 * time.Second

// A version is a file as it was when a change began.
type version struct {
	fd   int // -1 if it could not be opened
	stat unix.Stat_t
}

// Change lets apply replace the regular file at a path from Target. Other servers
// wait for a lock on the old file. A write by a program that takes no lock is noticed
// until just before the replacement, and apply then starts over.
func (o Own) Change(resolved string, apply func(store func(content ...[]byte) error) error) error {
	defer o.user.become()()
	for try := 0; ; try++ {
		old := o.lockVersion(resolved)
		err := apply(func(content ...[]byte) error { return o.store(resolved, &old, content) })
		o.dropLater(old.fd)
		if !errors.Is(err, errChanged) || try == maxRetries {
			return err
		}
	}
}

func (o Own) lockVersion(resolved string) version {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(200 * time.Microsecond) {
		v, p := version{fd: -1}, place{path: resolved}
		// A file that needs more than a plain read, such as a git config, has a lock of the guard's.
		fd, err := o.openJudged(-1, resolved, &p, unix.O_NONBLOCK)
		if err != nil {
			return v
		}
		err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		// The holder before us has probably replaced the file that we locked.
		isCurrent := unix.Lstat(resolved, &v.stat) == nil && idOf(&v.stat) == idOf(&p.stat)
		if v.fd = fd; (isCurrent && !errors.Is(err, unix.EWOULDBLOCK)) || time.Now().After(deadline) {
			return v
		}
		unix.Close(fd)
	}
}

func (v *version) isAt(p *place) bool {
	var now unix.Stat_t
	return v.fd < 0 || (unix.Fstatat(p.dir, p.name, &now, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		idOf(&now) == idOf(&v.stat) && now.Size == v.stat.Size && now.Mtim == v.stat.Mtim)
}

func (o Own) store(resolved string, old *version, content [][]byte) error {
	p, err := o.findMakingFolders(resolved)
	if err != nil {
		return err
	}
	defer p.close()
	op, mode := Create, uint32(0o666)
	if p.exists() {
		op, mode = Write, p.stat.Mode&0o7777
	}
	v := o.judge(op, &p)
	switch {
	case v.Effect == Deny:
		return v.refusal(Write, p.path)
	case p.kind() == Dir:
		return unix.EISDIR
	case p.kind() != File || v.Zone() == Proc:
		return unix.EINVAL
	case p.exists() && unix.Faccessat(p.dir, p.name, unix.W_OK, unix.AT_EACCESS) != nil:
		return unix.EACCES // a rename would succeed, but the file is marked read-only
	case v.Effect == Allow:
		if err := o.checkNotStandIn(&p, content); err != nil {
			return err
		}
		return o.replace(&p, replacement{mode: mode, exactMode: p.exists(), old: old}, content...)
	}
	return o.accept(&p, bytes.Join(content, nil), 0o644, false)
}

// dropLater unlocks an old file and keeps it until DropReplaced. Freeing its blocks
// is half the cost of a replacement, and nobody needs to wait for that.
func (o Own) dropLater(old int) {
	if old < 0 {
		return
	}
	_ = unix.Flock(old, unix.LOCK_UN) // the close would do it too
	select {
	case o.replaced <- old:
	default:
		unix.Close(old)
	}
}

// DropReplaced frees the files that Own has replaced.
func (g *Guard) DropReplaced() {
	for {
		select {
		case old := <-g.replaced:
			unix.Close(old)
		default:
			return
		}
	}
}
