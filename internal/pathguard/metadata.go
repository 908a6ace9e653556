package pathguard

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// onObject pins the object that name and the AT_ flags lead to, and calls change.
func (g *Guard) onObject(c *Caller, name Name, flags int, change func(*place) error) error {
	if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	p, err := g.findByFlags(c, Chmod, name, flags&unix.AT_SYMLINK_NOFOLLOW == 0, flags)
	if err != nil {
		return err
	}
	defer p.close()
	// The host's /tmp and home read like the jail's own, and Landlock does not guard metadata.
	if at, _ := g.Rules().locate(p.path); at.area.Zone == Private && g.isHandedIn(&p) {
		return &Refusal{Op: Chmod, Path: p.path, Rule: RuleOutside}
	}
	return change(&p)
}

// permittedMode returns the mode that the object at p gets when mode is asked for.
func (g *Guard) permittedMode(c *Caller, p *place, mode uint32) (uint32, error) {
	if p.path == "" {
		return mode, nil
	}
	v, added := g.judge(Chmod, p), mode&^p.stat.Mode
	switch {
	case g.isSetID(added, p.kind()):
		v = v.with(Deny, RuleSetuid, "")
	case v.Effect == Allow:
		return mode, nil
	case v.Effect != Deny:
		return configMode(mode, p.stat.Mode), nil
	}
	return 0, g.refuse(c, v, Chmod, p.path)
}

// configMode lets git and npm set the modes of their configs. Other users must not get to write one.
func configMode(asked, present uint32) uint32 { return asked &^ (unix.S_IWOTH &^ present) }

// Chmod changes a mode, with the flags of fchmodat2.
func (g *Guard) Chmod(c *Caller, name Name, mode uint32, flags int) error {
	return g.onObject(c, name, flags, func(p *place) error {
		if p.kind() == Symlink {
			return unix.EOPNOTSUPP
		}
		mode, err := g.permittedMode(c, p, mode)
		if err != nil {
			return err
		}
		g.modes.RLock()
		err = unix.Chmod(sys.FDPath(p.object), mode)
		if g.modes.RUnlock(); mode&0o7777 == p.stat.Mode&0o7777 {
			return err
		}
		return g.altered(err, p)
	})
}

// SetAttribute sets an extended attribute. An access list is a mode by other means.
func (g *Guard) SetAttribute(c *Caller, name Name, atFlags int, attribute string, value []byte, flags int) error {
	return g.onObject(c, name, atFlags, func(p *place) error {
		if v := g.judge(Chmod, p); p.path != "" && v.Effect != Allow {
			if v.Effect != Deny && strings.HasPrefix(attribute, "system.") {
				return unix.EOPNOTSUPP // so that cp falls back to chmod
			}
			return g.refuse(c, v, Chmod, p.path)
		}
		g.modes.RLock()
		err := unix.Setxattr(sys.FDPath(p.object), attribute, value, flags)
		if g.modes.RUnlock(); strings.HasPrefix(attribute, "system.") {
			return g.altered(err, p)
		}
		return err
	})
}

// RemoveAttribute removes an extended attribute.
func (g *Guard) RemoveAttribute(c *Caller, name Name, atFlags int, attribute string) error {
	return g.onObject(c, name, atFlags, func(p *place) error {
		if v := g.judge(Chmod, p); p.path != "" && v.Effect == Deny {
			return g.refuse(c, v, Chmod, p.path)
		}
		return unix.Removexattr(sys.FDPath(p.object), attribute)
	})
}

// SetTimes is utimensat. Like a mount, it goes by the place alone: no rule by name guards a time stamp.
func (g *Guard) SetTimes(c *Caller, name Name, times []unix.Timespec, flags int) error {
	return g.onObject(c, name, flags, func(p *place) error {
		switch v := g.judge(Chmod, p); {
		case p.path == "":
		case v.Zone() == Device || v.Zone() == Proc:
			return nil // they are the host's, and "touch /dev/null" must work
		case v.Effect == Deny && (v.Zone() != Root || v.Rule == RuleOutside):
			return g.refuse(c, v, Write, p.path)
		}
		return unix.UtimesNanoAt(unix.AT_FDCWD, sys.FDPath(p.object), times, 0)
	})
}

// Chown serves a jail that root started, or that shares the host. tar and cp restore owners when they run
// as root and fail if they cannot, so a change that the kernel refuses succeeds
// without effect: the files stay the user's own.
func (g *Guard) Chown(c *Caller, name Name, owner, group, flags int) error {
	return g.onObject(c, name, flags, func(p *place) error {
		if v := g.judge(Chmod, p); p.path != "" && v.Effect == Deny {
			return g.refuse(c, v, Chmod, p.path)
		}
		err := unix.Fchownat(p.object, "", owner, group, unix.AT_EMPTY_PATH)
		if unix.Getuid() == 0 && (errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL)) {
			return nil
		}
		return err
	})
}

// PinSocket returns a handle on the object at the path of a Unix socket, and its real path.
func (g *Guard) PinSocket(c *Caller, untrusted string) (int, string, error) {
	p, err := g.findExisting(c, Connect, Name{Dir: unix.AT_FDCWD, Untrusted: untrusted}, true)
	if err != nil {
		return -1, "", err
	}
	object := p.object
	p.object = -1
	p.close()
	return object, p.path, nil
}
