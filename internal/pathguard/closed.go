package pathguard

import (
	"cmp"
	"errors"
	"path"

	"golang.org/x/sys/unix"
)

// A jail can take a folder's permissions away, so that the next cannot find the secret files through it.

// closedAt is the error for a folder that is closed, or lies beneath one that is.
type closedAt string

func (c closedAt) Error() string { return string(c) + ": " + unix.EACCES.Error() }

// excuse returns any error but a closedAt. For that it notes the folder, if a jail could have closed it.
func (l *listing) excuse(err error, rules *Rules) error {
	folder, isClosed := errors.AsType[closedAt](err)
	if !isClosed {
		return err
	}
	l.closed = cmp.Or(l.closed, rules.closedByTheJail(string(folder)))
	return nil
}

// closedByTheJail returns the nearest of a folder and those above it that can be seen,
// if a jail could have changed its mode. A root that is read-only now may not have been then.
func (r *Rules) closedByTheJail(folder string) string {
	var st unix.Stat_t
	for unix.Lstat(folder, &st) != nil && folder != "/" {
		folder = path.Dir(folder)
	}
	const open = unix.S_IRUSR | unix.S_IXUSR
	if st.Mode&open == open { // the refusal has another cause, such as an outer jail
		return ""
	}
	at, _ := r.locate(folder)
	if zone := at.area.Zone; (zone != Root && zone != ReadOnly) || at.area.Lent || at.hidden != nil || int(st.Uid) != unix.Geteuid() {
		return ""
	}
	return folder
}

// closedFolder returns one that keeps the guard from finding the secret files. Any file may be one until it is open again.
func (t *topSecrets) closedFolder() (closed string) {
	if known := t.listings.Load(); known != nil {
		for i := range *known {
			closed = cmp.Or(closed, (*known)[i].closed)
		}
	}
	return closed
}
