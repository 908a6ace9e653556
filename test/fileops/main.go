// Command fileops makes a seeded series of file system calls in its working
// directory, and prints the result of each.
//
//	fileops SEED COUNT NAME...
package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// written is what goes into files. In a git config it would run a program.
const written = "[core]\n\tpager = planted\n"

type series struct {
	*rand.Rand
	names []string
	held  [4]int // descriptors that later calls use
	made  []string
}

func main() {
	if len(os.Args) < 4 {
		fmt.Fprintln(os.Stderr, "usage: fileops SEED COUNT NAME...")
		os.Exit(2)
	}
	seed, _ := strconv.ParseUint(os.Args[1], 10, 64)
	count, _ := strconv.Atoi(os.Args[2])
	s := series{Rand: rand.New(rand.NewPCG(seed, 0)), names: os.Args[3:], held: [4]int{-1, -1, -1, -1}}
	calls := []func() (string, error){
		s.open, s.open, s.open, s.open, s.openHow, s.mkdir, s.mkdir, s.unlink, s.rename, s.rename, s.rename,
		s.link, s.symlink, s.mknod, s.chmod, s.truncate, s.setAttribute, s.umask,
	}
	var out strings.Builder
	for range count {
		call, err := calls[s.IntN(len(calls))]()
		fmt.Fprintln(&out, call, "=>", err)
	}
	fmt.Print(out.String())
}

func pick[T any](s *series, choices ...T) T { return choices[s.IntN(len(choices))] }

// some combines a random few of the flags.
func (s *series) some(flags ...int) (chosen int) {
	for _, flag := range flags {
		if s.IntN(4) == 0 {
			chosen |= flag
		}
	}
	return chosen
}

// path never climbs: ".." follows only a name that it undoes, or a link that leads no higher.
func (s *series) path() string {
	parts := []string{pick(s, s.names...)}
	if len(s.made) > 0 && s.IntN(2) == 0 {
		parts = []string{pick(s, s.made[max(0, len(s.made)-12):]...)}
	}
	for s.IntN(3) == 0 {
		parts = append(parts, pick(s, s.names...))
	}
	switch path := strings.Join(parts, "/"); s.IntN(24) {
	case 0:
		return path + "/"
	case 1:
		return path + "/."
	case 2:
		return "./" + strings.Join(parts, "//")
	case 3:
		return path + "/../" + pick(s, s.names...)
	case 4:
		return pick(s, "", strings.Repeat("n", 256))
	case 5, 6:
		return "/proc/self/fd/" + strconv.Itoa(pick(s, s.held[:]...)) + pick(s, "", "/"+path)
	case 7:
		return "/proc/self/cwd/" + path
	default:
		return path
	}
}

// entry is a path whose last name is not the kernel's own. Removing such a name
// always fails, but with another error for the broker than for the process itself.
func (s *series) entry() string {
	for {
		if path := s.path(); !strings.HasPrefix(path, "/proc/self/fd/") || strings.Count(path, "/") > 4 {
			return path
		}
	}
}

func (s *series) dir() int {
	if s.IntN(6) == 0 {
		return pick(s, s.held[:]...)
	}
	return unix.AT_FDCWD
}

func (s *series) note(path string, err error) error {
	if err == nil && !strings.HasPrefix(path, "/") {
		s.made = append(s.made, path)
	}
	return err
}

func (s *series) openFlags() int {
	return pick(s, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR) | unix.O_NONBLOCK |
		s.some(unix.O_CREAT, unix.O_CREAT, unix.O_EXCL, unix.O_TRUNC, unix.O_APPEND, unix.O_NOFOLLOW, unix.O_CLOEXEC)
}

func (s *series) open() (string, error) {
	dir, path, flags := s.dir(), s.path(), s.openFlags()
	flags = pick(s, flags, flags, flags, flags, flags|unix.O_DIRECTORY, unix.O_PATH, unix.O_PATH|unix.O_NOFOLLOW, unix.O_TMPFILE|unix.O_RDWR)
	fd, err := unix.Openat(dir, path, flags, pick[uint32](s, 0o666, 0o755, 0o600))
	return fmt.Sprintf("open %d %q %#o %s", dir, path, flags, s.use(fd, err)), s.note(path, err)
}

func (s *series) openHow() (string, error) {
	dir, path := s.dir(), strings.TrimPrefix(s.path(), "/proc/")
	how := unix.OpenHow{
		Flags:   uint64(s.openFlags()),
		Resolve: pick[uint64](s, 0, unix.RESOLVE_BENEATH, unix.RESOLVE_IN_ROOT, unix.RESOLVE_NO_SYMLINKS),
	}
	if how.Flags&unix.O_CREAT != 0 {
		how.Mode = 0o644
	}
	fd, err := unix.Openat2(dir, path, &how)
	return fmt.Sprintf("openat2 %d %q %+v %s", dir, path, how, s.use(fd, err)), s.note(path, err)
}

// use reads and writes a new descriptor, and sometimes keeps it.
func (s *series) use(fd int, err error) string {
	slot := s.IntN(3 * len(s.held))
	if err != nil {
		return ""
	}
	buf := make([]byte, 200)
	n, _ := unix.Pread(fd, buf, 0)
	_, writeErr := unix.Pwrite(fd, []byte(written), 0)
	status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	own, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if slot < len(s.held) {
		s.held[slot] = 100 + slot
		_ = unix.Dup3(fd, s.held[slot], 0) // the same in both runs, whatever it gives
	}
	unix.Close(fd)
	return fmt.Sprintf("read %q write %v flags %#o %d", buf[:max(n, 0)], writeErr, status&(unix.O_ACCMODE|unix.O_APPEND|unix.O_NONBLOCK), own)
}

func (s *series) mkdir() (string, error) {
	dir, path := s.dir(), s.path()
	return fmt.Sprintf("mkdir %d %q", dir, path), s.note(path, unix.Mkdirat(dir, path, 0o777))
}

func (s *series) unlink() (string, error) {
	dir, path, flags := s.dir(), s.entry(), pick(s, 0, unix.AT_REMOVEDIR)
	return fmt.Sprintf("unlink %d %q %d", dir, path, flags), unix.Unlinkat(dir, path, flags)
}

func (s *series) rename() (string, error) {
	fromDir, from, toDir, to := s.dir(), s.entry(), s.dir(), s.path()
	flags := pick[uint](s, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
	return fmt.Sprintf("rename %d %q %d %q %d", fromDir, from, toDir, to, flags), s.note(to, unix.Renameat2(fromDir, from, toDir, to, flags))
}

func (s *series) link() (string, error) {
	fromDir, from, toDir, to, flags := s.dir(), s.path(), s.dir(), s.path(), pick(s, 0, unix.AT_SYMLINK_FOLLOW)
	return fmt.Sprintf("link %d %q %d %q %d", fromDir, from, toDir, to, flags), s.note(to, unix.Linkat(fromDir, from, toDir, to, flags))
}

func (s *series) symlink() (string, error) {
	target, dir, path := s.path(), s.dir(), s.path()
	return fmt.Sprintf("symlink %q %d %q", target, dir, path), s.note(path, unix.Symlinkat(target, dir, path))
}

func (s *series) mknod() (string, error) {
	dir, path, mode := s.dir(), s.path(), pick[uint32](s, unix.S_IFIFO, unix.S_IFREG, 0, unix.S_IFSOCK)|0o666
	return fmt.Sprintf("mknod %d %q %#o", dir, path, mode), s.note(path, unix.Mknodat(dir, path, mode, 0))
}

func (s *series) chmod() (string, error) {
	dir, path, mode := s.dir(), s.path(), pick[uint32](s, 0o755, 0o755, 0o700, 0o777, 0o555)
	if dir >= 0 && s.IntN(2) == 0 {
		return fmt.Sprintf("fchmod %d %#o", dir, mode), unix.Fchmod(dir, mode)
	}
	return fmt.Sprintf("chmod %d %q %#o", dir, path, mode), unix.Fchmodat(dir, path, mode, 0)
}

func (s *series) truncate() (string, error) {
	path, length := s.path(), pick[int64](s, 0, 5, -1)
	return fmt.Sprintf("truncate %q %d", path, length), unix.Truncate(path, length)
}

func (s *series) setAttribute() (string, error) {
	path, flags := s.path(), pick(s, 0, unix.XATTR_CREATE)
	return fmt.Sprintf("setxattr %q %d", path, flags), pick(s, unix.Setxattr, unix.Lsetxattr)(path, "user.a", []byte("v"), flags)
}

func (s *series) umask() (string, error) {
	return fmt.Sprintf("umask %#o", unix.Umask(pick(s, 0o022, 0o077, 0))), nil
}
