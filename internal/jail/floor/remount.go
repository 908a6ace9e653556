package floor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// LenderCapabilities are what Remount needs, inside the jail's user namespace.
var LenderCapabilities = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE}

// Remount changes the mounts of the jail whose init a pidfd names. It returns an error,
// or nil, for each of the steps.
//
// Precondition: the process is in the jail's user namespace, the goroutine is locked
// to its thread, and that thread does nothing else afterwards.
func Remount(init int, change *plan.Remount) []error {
	results := make([]error, change.Steps())
	added := results[len(change.Remove)+len(change.Alter):]
	// Only a mount namespace that this user namespace owns can be copied from.
	err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS)
	trees := make([]int, len(change.Add))
	for i, m := range change.Add {
		if err == nil {
			trees[i], added[i] = copyTree(m)
		}
	}
	root := -1
	if err == nil {
		err = unix.Setns(init, unix.CLONE_NEWNS)
	}
	if err == nil {
		root, err = sys.Pin(unix.AT_FDCWD, "/")
	}
	if err != nil {
		return slices.Repeat([]error{fmt.Errorf("enter the jail: %w", err)}, len(results))
	}
	unix.Umask(0)
	b := builder{root: root, open: change.Private, chain: []pinnedFolder{{"/", root}}}
	_ = sys.EachEntry(root, "."+pathguard.Withdrawn, func(name string, _ uint8) bool { // there may be none
		if at := pathguard.Withdrawn + "/" + name; unix.Unmount(at, unix.UMOUNT_NOFOLLOW) == nil {
			b.removeMountPoint(at)
		}
		return true
	})
	for i, m := range change.Remove {
		results[i] = b.unmount(m.Path)
	}
	for i, m := range change.Alter {
		results[len(change.Remove)+i] = b.alter(m)
	}
	for i, m := range change.Add {
		if b.leave("/"); added[i] == nil { // an earlier mount may cover a kept folder
			added[i] = b.attachTree(trees[i], m.Path)
		}
	}
	for _, link := range change.Links {
		if b.leave("/"); b.isOwn(path.Dir(link.Path)) {
			_ = b.inFolder(link.Path, func(dir int, name string) error { // without it, the real path still works
				if _, err := sys.Readlink(dir, name); err == nil {
					_ = unix.Unlinkat(dir, name, 0)
				}
				return unix.Symlinkat(link.Target, dir, name)
			})
		}
	}
	return results
}

func copyTree(m plan.Mount) (int, error) {
	pinned, err := sys.Pin(unix.AT_FDCWD, m.Source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pinned)
	if m.Kind == plan.Writable {
		return cloneMount(pinned, harmless)
	}
	return cloneMount(pinned, readOnly)
}

func (b *builder) attachTree(tree int, target string) error {
	var st unix.Stat_t
	if err := unix.Fstat(tree, &st); err != nil {
		return err
	}
	if kind := st.Mode & unix.S_IFMT; kind != unix.S_IFDIR && kind != unix.S_IFREG {
		return errors.New("it is neither a file nor a folder")
	}
	return b.attach(tree, target, st.Mode&unix.S_IFMT == unix.S_IFDIR)
}

func (b *builder) alter(m plan.Mount) error {
	mount, err := sys.Pin(b.root, "."+m.Path)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if m.Kind == plan.Writable {
		attributes = &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}
	}
	return unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, attributes)
}

// withdraw moves a mount that is in use to where the guard refuses all. To detach it
// would be wrong: the paths beneath it would no longer say what they lead to.
func (b *builder) withdraw(dir int, name string) error {
	mount, err := sys.Pin(dir, name)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	// These stop what the broker does not see. A file that is open for writing defeats the second.
	for _, attribute := range [...]uint64{unix.MOUNT_ATTR_NOEXEC, unix.MOUNT_ATTR_RDONLY} {
		_ = unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attribute})
	}
	if err := unix.Mkdir(pathguard.Withdrawn, 0); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	return b.attachTree(mount, pathguard.Withdrawn+"/"+strconv.FormatUint(rand.Uint64(), 36))
}

func (b *builder) unmount(target string) error {
	dir, err := sys.Pin(b.root, "."+path.Dir(target))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	name := path.Base(target)
	if err := unix.Fchdir(dir); err != nil {
		return err
	}
	if err = unix.Unmount(name, unix.UMOUNT_NOFOLLOW); errors.Is(err, unix.EBUSY) {
		err = b.withdraw(dir, name)
	}
	if err := errors.Join(err, unix.Fchdir(b.root)); err != nil {
		return err
	}
	b.removeMountPoint(target)
	return nil
}

// removeMountPoint removes an empty one, which would pass for the host's file. It never touches a file of the host's.
func (b *builder) removeMountPoint(target string) {
	dir, err := sys.Open(b.root, "."+path.Dir(target), unix.O_PATH, 0, unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	switch name := path.Base(target); { // one that still bears a mount stays
	case unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil:
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	case st.Size == 0:
		_ = unix.Unlinkat(dir, name, 0)
	}
}

// isOwn reports whether a folder lies, or would be made, on the jail's own root and not on a mount.
func (b *builder) isOwn(folder string) bool {
	fd, err := sys.Open(b.root, "."+folder, unix.O_PATH, 0, unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil || errors.Is(err, unix.ENOENT)
}
