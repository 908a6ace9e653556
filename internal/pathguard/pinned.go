package pathguard

import (
	"errors"
	"maps"
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// pinnedSecrets are the files that are secret under any name. A published one never changes.
type pinnedSecrets map[fileID]pinnedSecret

// The handle keeps the inode's number from going to an innocent new file.
type pinnedSecret struct {
	handle int
	origin string
}

func (t *topSecrets) holds(st *unix.Stat_t) (origin string, ok bool) {
	if inodes := t.inodes.Load(); inodes != nil && st.Mode != 0 {
		secret, ok := (*inodes)[idOf(st)]
		return secret.origin, ok
	}
	return "", false
}

// pinnedNow returns a copy to add to.
func (t *topSecrets) pinnedNow() pinnedSecrets {
	if known := t.inodes.Load(); known != nil {
		return maps.Clone(*known)
	}
	return pinnedSecrets{}
}

// publish also lets go of the files that have lost their last name.
func (t *topSecrets) publish(inodes pinnedSecrets) {
	var gone []int
	for id, secret := range inodes {
		var st unix.Stat_t
		if unix.Fstat(secret.handle, &st) == nil && st.Nlink == 0 {
			gone = append(gone, secret.handle)
			delete(inodes, id)
		}
	}
	t.inodes.Store(&inodes)
	sys.CloseAll(gone)
}

// pin guards one secret file. Every link on the way is anchored, since the next
// jail finds the target only through them, and so is a target that is out of sight
// for now. An error says to look again.
func (inodes pinnedSecrets) pin(file, origin string) (anchors []Anchor, err error) {
	route, err := NewResolver().Follow(file)
	// A link to /dev/null switches a secret file off; it does not make that device secret.
	if route.IsDir || route.Mode&unix.S_IFMT == unix.S_IFCHR || errors.Is(err, unix.ELOOP) {
		return nil, nil
	}
	if len(route.Links) > 0 {
		origin = "the target of " + file
		anchors = append(anchors, Anchor{Path: route.Real, Mark: Secret, Origin: origin})
		for _, link := range route.Links[1:] {
			anchors = append(anchors, Anchor{Path: link.Path, Mark: Secret, Origin: origin})
		}
	}
	handle, err := sys.Pin(unix.AT_FDCWD, route.Real)
	switch {
	case IsAbsent(err):
		return anchors, nil
	case errors.Is(err, unix.EACCES):
		return anchors, closedAt(path.Dir(route.Real))
	case err != nil:
		return anchors, err
	}
	var st unix.Stat_t
	err = unix.Fstat(handle, &st)
	if _, known := inodes[idOf(&st)]; err != nil || known {
		unix.Close(handle)
		return anchors, err
	}
	inodes[idOf(&st)] = pinnedSecret{handle: handle, origin: origin}
	return anchors, nil
}
