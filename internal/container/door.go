package container

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// The files in a door's folder.
const (
	programName = "program"
	doorName    = "door"
)

// A door is how a container's process gets its descriptors, which containerd cannot pass.
type door struct {
	folder   string
	listener *net.UnixListener
}

// checkStatic refuses a program that names a loader. That would be the image's, and would run
// first, with init's capabilities. Checked by TestADynamicSupervisorIsRefused.
func checkStatic(program *os.File) error {
	parsed, err := elf.NewFile(program)
	if err != nil {
		return fmt.Errorf("cannot read the supervisor's program: %w", err)
	}
	if slices.ContainsFunc(parsed.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New(`the supervisor is linked dynamically, so the image's loader would run outside the walls; ` +
			`build it with "make build", and without -buildmode=pie in GOFLAGS`)
	}
	return nil
}

// newDoor also copies the supervisor's program.
//
// Invariant: no container starts a program that a jail could write. The runtime takes a path, and
// the original may lie in the workspace. Checked by TestAJailCannotReplaceThePrograms.
func newDoor(folder string, original *os.File) (*door, error) {
	d := &door{folder: folder}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return d, err
	}
	file, err := os.OpenFile(filepath.Join(folder, programName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return d, err
	}
	_, err = io.Copy(file, original)
	// Root may run it as another user.
	if err := errors.Join(err, file.Chmod(0o555), file.Close()); err != nil {
		return d, err
	}
	dir, err := sys.Pin(unix.AT_FDCWD, folder)
	if err != nil {
		return d, err
	}
	defer unix.Close(dir)
	// A socket's path may have only 107 bytes.
	if d.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: sys.FDPath(dir) + "/" + doorName}); err == nil {
		d.listener.SetUnlinkOnClose(false)
	}
	return d, err
}

func (d *door) remove() {
	_ = os.RemoveAll(d.folder) // a later sweep is left
}

// A strayGroup is one that a container's process has and the user has not. runc looks
// a group's number up as a name too, in the image's files.
type strayGroup uint32

func (g strayGroup) Error() string {
	return fmt.Sprintf("the image would give the jail the group %d, which you are not in; remove the groups whose name is a number from its /etc/group", uint32(g))
}

// welcome gives the next process that comes its socket, unless that has other groups than these.
// It returns a pidfd of the process, or -1.
func (d *door) welcome(ctx context.Context, groups []uint32, stamps []wire.Stamp, socket int) (int, error) {
	defer context.AfterFunc(ctx, func() { _ = d.listener.SetDeadline(time.Now()) })() // only a closed one fails
	accepted, err := d.listener.AcceptUnix()
	if err != nil {
		_ = d.listener.SetDeadline(time.Time{})
		return -1, err
	}
	defer func() { _ = accepted.Close() }() // the process has what it came for
	file, err := accepted.File()
	if err != nil {
		return -1, err
	}
	defer file.Close()
	conn := &wire.Conn[wire.Welcome, wire.Arrival]{FD: int(file.Fd())}
	if err := unix.SetNonblock(conn.FD, false); err != nil {
		return -1, err
	}
	arrival, handles, err := conn.Receive()
	if err != nil || len(handles) != 1 {
		return -1, errors.New("its process ended at once")
	}
	for _, group := range arrival.Groups {
		if !slices.Contains(groups, uint32(group)) {
			return handles[0], strayGroup(group)
		}
	}
	return handles[0], conn.Send(&wire.Welcome{Sources: stamps}, socket, unix.Stderr)
}

// pin holds the sources, so that no other file can get their numbers. It leaves out one that
// is gone or has become a link, whose mount then fails as on every backend.
func pin(sources []plan.Source) (kept []plan.Source, stamps []wire.Stamp, held []int, err error) {
	for _, source := range sources {
		if !utf8.ValidString(source.Path) {
			return nil, nil, held, fmt.Errorf("containerd cannot mount %q, whose name is not UTF-8; rename it, or use another backend", source.Path)
		}
		fd, err := sys.Pin(unix.AT_FDCWD, source.Path)
		if err != nil {
			continue
		}
		var st unix.Stat_t
		if held = append(held, fd); unix.Fstat(fd, &st) == nil {
			kept, stamps = append(kept, source), append(stamps, wire.Stamp{Path: source.Path, Device: st.Dev, Inode: st.Ino})
		}
	}
	return kept, stamps, held, nil
}
