// Package floor builds the walls that the kernel enforces without the broker:
// the namespace's file system, Landlock, and the loss of privileges. All of it
// runs in the jail's init.
package floor

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/sys"
)

const (
	harmless = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = harmless | unix.MOUNT_ATTR_RDONLY
)

// builder assembles the jail's file system on a new root, while the host's is still in view.
type builder struct {
	root   int
	asRoot bool
	open   []string // the folders that commands may write in, so far
	tops   []string // of the roots and their repositories, which the jail cannot do without

	// Mounts come in the order of their paths, so the folders above the latest are kept.
	chain []pinnedFolder
}

type pinnedFolder struct {
	path string
	fd   int
}

// EnterFileSystem replaces the host's file system with the planned one.
//
// Precondition: the process is alone in new user, mount and PID namespaces.
func EnterFileSystem(jail *plan.Jail) error {
	b, err := newRoot(jail.Rules.AsRoot)
	if err != nil {
		return err
	}
	defer unix.Close(b.root)
	defer b.leave("/")
	defer unix.Umask(unix.Umask(0))
	b.tops = jail.Rules.Tops
	overlays := startOverlays(jail.Mounts)
	var late []plan.Mount
	for _, m := range jail.Mounts {
		if isOverlay(m) || slices.ContainsFunc(late, func(above plan.Mount) bool { return sys.Within(m.Path, above.Path) }) {
			late = append(late, m)
		} else if err := b.mount(m, nil); err != nil {
			return fmt.Errorf("mount %s: %w", m.Path, err)
		}
	}
	if err := b.linkCaches(jail.Mounts); err != nil {
		return fmt.Errorf("link the caches: %w", err)
	}
	for _, m := range late {
		if err := b.mount(m, overlays); err != nil {
			return fmt.Errorf("mount %s: %w", m.Path, err)
		}
	}
	if err := b.furnish(jail); err != nil {
		return err
	}
	return b.enter(jail.Workdir)
}

func newRoot(asRoot bool) (*builder, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make the mounts private: %w", err)
	}
	root, err := newFileSystem("tmpfs", harmless, "mode=555")
	if err != nil {
		return nil, fmt.Errorf("make the jail's root: %w", err)
	}
	// Paths that start at "/" do not enter a mount on top of it, so they still mean the host's files.
	if err := unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		unix.Close(root)
		return nil, fmt.Errorf("attach the jail's root: %w", err)
	}
	return &builder{root: root, asRoot: asRoot, chain: []pinnedFolder{{"/", root}}}, nil
}

// furnish makes the links and the files.
func (b *builder) furnish(jail *plan.Jail) error {
	for _, link := range jail.Links {
		if err := b.link(link.Path, link.Target); err != nil {
			return fmt.Errorf("link %s: %w", link.Path, err)
		}
	}
	for _, file := range jail.Files {
		if err := b.write(file.Path, file.Content); err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
	}
	return nil
}

func (b *builder) enter(workdir string) error {
	// This stacks the old root on the new one, from where it is detached.
	if err := errors.Join(unix.Fchdir(b.root), unix.PivotRoot(".", ".")); err != nil {
		return fmt.Errorf("enter the jail's root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("drop the host's files: %w", err)
	}
	if err := unix.Chdir(workdir); err != nil {
		return fmt.Errorf("enter %s: %w", workdir, err)
	}
	return nil
}

func (b *builder) mount(m plan.Mount, overlays <-chan int) error {
	switch m.Kind {
	case plan.ReadOnly:
		// Root's survey sees into other users' folders, and init does not. A toolchain there must not stop the start.
		if err := b.bind(m.Source, m.Path, readOnly); !errors.Is(err, errOutOfReach) || slices.Contains(b.tops, m.Path) {
			return err
		}
		return nil
	case plan.Writable:
		return b.bind(m.Source, m.Path, harmless)
	case plan.Folder:
		b.open = append(b.open, m.Path)
		return b.inFolder(m.Path, func(dir int, name string) error { return unix.Mkdirat(dir, name, m.Mode) })
	case plan.Memory:
		b.open = append(b.open, m.Path)
		return b.mountNew(m.Path, "tmpfs", harmless, "mode="+strconv.FormatUint(uint64(m.Mode), 8))
	case plan.Cache:
		b.open = append(b.open, m.Path)
		return b.cache(m, overlays)
	case plan.CacheLink:
		return b.link(m.Path, plan.SharedCaches+"/"+m.Source)
	case plan.Devices:
		return b.devices(m.Path)
	case plan.Proc:
		return b.proc(m.Path)
	}
	return b.mountNew(m.Path, "tmpfs", readOnly, "mode=555")
}

// newFileSystem returns a detached mount. An option is "flag" or "key=value".
func newFileSystem(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for _, option := range options {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}

func (b *builder) mountNew(target, kind string, attributes int, options ...string) error {
	mount, err := newFileSystem(kind, attributes, options...)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return b.attach(mount, target, true)
}

var errOutOfReach = errors.New("the jail's user cannot reach it, and has no rights over others' files; open the folders above it to that user")

// bind refuses a link on the way to source: another jail could have put one there since the survey.
func (b *builder) bind(source, target string, attributes uint64) error {
	pinned, err := sys.Pin(unix.AT_FDCWD, source)
	if errors.Is(err, unix.EACCES) {
		return errOutOfReach
	} else if err != nil {
		return err
	}
	defer unix.Close(pinned)
	return b.bindPinned(pinned, target, attributes)
}

func (b *builder) bindPinned(source int, target string, attributes uint64) error {
	var st unix.Stat_t
	if err := unix.Fstat(source, &st); err != nil {
		return err
	}
	mount, err := cloneMount(source, attributes)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return b.attach(mount, target, st.Mode&unix.S_IFMT == unix.S_IFDIR)
}

// cloneMount returns a detached copy of a pinned object and of all that is mounted beneath it.
func cloneMount(source int, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	mount, err := unix.OpenTree(source, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(mount, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(mount)
		return -1, err
	}
	return mount, nil
}

// attach makes the mount point if it is missing. A link in its place is not followed.
func (b *builder) attach(mount int, target string, isDir bool) error {
	return b.inFolder(target, func(dir int, name string) (err error) {
		if isDir {
			err = unix.Mkdirat(dir, name, 0o555)
		} else {
			err = unix.Mknodat(dir, name, unix.S_IFREG|0o444, 0)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
		return unix.MoveMount(mount, "", dir, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
	})
}

// inFolder calls create with the folder of a path in the new root, which it makes
// if it is missing. No link is followed on the way.
func (b *builder) inFolder(absolute string, create func(dir int, name string) error) error {
	folder := path.Dir(absolute)
	for b.leave(folder); ; {
		top := b.chain[len(b.chain)-1]
		if top.path == folder {
			return create(top.fd, path.Base(absolute))
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(folder[len(top.path):], "/"), "/")
		next := pinnedFolder{path: path.Join(top.path, name)}
		// A stand-in for one of the host's folders tells "test -w" the truth.
		mode := uint32(0o555)
		if slices.ContainsFunc(b.open, func(open string) bool { return sys.Within(next.path, open) }) {
			mode = 0o755
		}
		err := unix.Mkdirat(top.fd, name, mode)
		if err == nil || errors.Is(err, unix.EEXIST) {
			next.fd, err = sys.Pin(top.fd, name)
		}
		if err != nil {
			return err
		}
		b.chain = append(b.chain, next)
	}
}

// leave drops the kept folders that do not hold the given one.
func (b *builder) leave(folder string) {
	for last := len(b.chain) - 1; !sys.Within(folder, b.chain[last].path); last-- {
		unix.Close(b.chain[last].fd)
		b.chain = b.chain[:last]
	}
}

func (b *builder) link(absolute, target string) error {
	return b.inFolder(absolute, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
}

func (b *builder) write(absolute string, content []byte) error {
	return b.inFolder(absolute, func(dir int, name string) error {
		fd, err := sys.Open(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return sys.WriteAll(fd, content)
	})
}
