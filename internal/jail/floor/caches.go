package floor

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/sys"
)

func isOverlay(m plan.Mount) bool { return m.Kind == plan.Cache && m.Source != "" }

// startOverlays makes the overlays beside the other mounts, since each costs as
// much as twenty of those. It yields them in order, and -1 for one that it cannot make.
func startOverlays(mounts []plan.Mount) <-chan int {
	made := make(chan int, len(mounts))
	go func() {
		for _, m := range mounts {
			if isOverlay(m) {
				made <- newOverlay(m.Source, unix.AT_FDCWD, m.Store)
			}
		}
	}()
	return made
}

func newOverlay(lower string, dir int, store string) int {
	if store == "" {
		return -1
	}
	// Without "volatile", the end of the jail would wait for a sync of the whole disk.
	options := []string{"userxattr", "volatile"}
	for _, layer := range [...]struct{ key, path string }{
		{"lowerdir", lower}, {"upperdir", store + "/" + plan.UpperName}, {"workdir", store + "/" + plan.WorkName},
	} {
		fd, err := sys.Pin(dir, layer.path)
		if err != nil {
			return -1
		}
		defer unix.Close(fd)
		options = append(options, layer.key+"="+sys.FDPath(fd))
	}
	mount, err := newFileSystem("overlay", harmless, options...)
	if err != nil {
		return -1
	}
	return mount
}

// cache falls back from a lasting store to memory, and from there to an empty
// folder: overlayfs refuses some file systems as layers, such as NFS and itself.
// No fallback can write to the host's copy.
func (b *builder) cache(m plan.Mount, overlays <-chan int) error {
	if isOverlay(m) {
		mount := <-overlays
		if mount < 0 {
			mount = b.newOverlayInMemory(m)
		}
		if mount >= 0 {
			defer unix.Close(mount)
			return b.attach(mount, m.Path, true)
		}
	} else if m.Store != "" && b.bind(m.Store, m.Path, harmless) == nil {
		return nil
	}
	return b.mountNew(m.Path, "tmpfs", harmless, "mode=755")
}

func (b *builder) newOverlayInMemory(m plan.Mount) int {
	store := "/run/supervisor/layers" + strings.ReplaceAll(m.Path, "/", "/_")
	for _, name := range [...]string{plan.UpperName, plan.WorkName} {
		if b.inFolder(store+"/"+name, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o755) }) != nil {
			return -1
		}
	}
	return newOverlay(m.Source, b.root, "."+store)
}

// linkCaches makes the folders that the cache links lead to.
func (b *builder) linkCaches(mounts []plan.Mount) error {
	for _, m := range mounts {
		if m.Kind != plan.CacheLink {
			continue
		}
		err := b.inFolder(plan.SharedCaches+"/"+m.Source, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o755) })
		if err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) {
			return err
		}
	}
	return nil
}
