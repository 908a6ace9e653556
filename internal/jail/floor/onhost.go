package floor

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/traces"
	"supervisor/internal/sys"
)

// EnterHost fills the private folder of a jail that shares the host's file system.
// The folder's lock stays open, and outlasts an exec.
func EnterHost(jail *plan.Jail) error {
	if err := furnishHost(jail); err != nil {
		return err
	}
	if err := unix.Chdir(jail.Workdir); errors.Is(err, unix.EACCES) {
		return fmt.Errorf("the owner of %s, who runs the jail, cannot reach it without namespaces; open the folders above it to that user", jail.Workdir)
	} else if err != nil {
		return fmt.Errorf("enter %s: %w", jail.Workdir, err)
	}
	return nil
}

func furnishHost(jail *plan.Jail) error {
	defer unix.Umask(unix.Umask(0))
	folder := jail.Rules.Folder
	lock, err := traces.Create(folder)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(lock), unix.F_SETFD, 0)
	}
	if err != nil {
		return fmt.Errorf("make the jail's private folder %s: %w", folder, err)
	}
	b := builder{root: lock, open: []string{folder}, chain: []pinnedFolder{{folder, lock}}}
	defer b.leave(folder)
	// A cache that cannot be made is no reason to stop.
	_ = sys.MakeAll(jail.CacheStore)
	for _, m := range jail.Mounts {
		switch m.Kind {
		case plan.Folder:
			if err := b.mount(m, nil); err != nil && !errors.Is(err, unix.EEXIST) {
				return fmt.Errorf("make %s: %w", m.Path, err)
			}
		case plan.CacheLink:
			_ = unix.Mkdir(jail.CacheStore+"/"+m.Source, 0o755)
		}
	}
	return b.furnish(jail)
}
