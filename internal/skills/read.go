package skills

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"supervisor/internal/bom"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/sys"
)

const maxFileBytes = 1 << 20

var (
	errLeaves    = errors.New("it leads out of the skill's folder; keep a skill's files in it, with relative paths and links, and link the folder as a whole")
	errHardLink  = errors.New("it has a second name (a hard link), which could be a secret's; replace it with a copy")
	errChanged   = errors.New("it changed while it was opened; try again")
	errNoSuch    = errors.New("there is no such file; check the name and its letter case")
	errNotText   = errors.New("it is not UTF-8 text; only such files are served")
	errTooLarge  = fmt.Errorf("it has more than %d bytes; split it", maxFileBytes)
	errIrregular = errors.New("it is not a regular file")
)

// newGuard returns a guard with the jail's rules by name, to which only the skills are open.
func newGuard(walls pathguard.Spec, found []candidate) (*pathguard.Guard, error) {
	spec := pathguard.Spec{
		Anchors: walls.Anchors, Tops: append([]string(nil), walls.Tops...),
		SecretNames: walls.SecretNames, Templates: walls.Templates,
		GitTokenFiles: walls.GitTokenFiles, LineTokenFiles: walls.LineTokenFiles,
	}
	for _, c := range found {
		spec.Areas = append(spec.Areas, pathguard.Area{Path: c.real, Zone: pathguard.ReadOnly})
		spec.Tops = append(spec.Tops, c.real)
	}
	return pathguard.New(spec, nil)
}

func refused(v pathguard.Verdict) error {
	return fmt.Errorf("%s (%s)", refusals.Reason(v.Rule), refusals.Cite(v.Rule, v.Origin))
}

// pin returns a handle on a file that may be served. The handle opens nothing, so a FIFO or a device never notices.
func (l *Library) pin(folder, untrusted string) (int, error) {
	dir, err := sys.Pin(unix.AT_FDCWD, folder)
	if err != nil {
		return -1, fmt.Errorf("the skill's folder has gone or become a link (%w); restart the server", err)
	}
	defer unix.Close(dir)
	object, err := sys.Open(dir, untrusted, unix.O_PATH, 0, unix.RESOLVE_BENEATH|unix.RESOLVE_NO_MAGICLINKS)
	switch {
	case errors.Is(err, unix.EXDEV):
		return -1, errLeaves
	case errors.Is(err, unix.EAGAIN):
		return -1, errChanged
	case pathguard.IsAbsent(err):
		return -1, errNoSuch
	case err != nil:
		return -1, err
	}
	if err := l.check(object, folder, untrusted); err != nil {
		unix.Close(object)
		return -1, err
	}
	return object, nil
}

// check judges a pinned object by its real path. It counts the names first: a path
// that still stands afterwards was the only one, so a verdict on it covers the content.
func (l *Library) check(object int, folder, untrusted string) error {
	var st unix.Stat_t
	switch err := unix.Fstat(object, &st); {
	case err != nil:
		return err
	case st.Mode&unix.S_IFMT != unix.S_IFREG:
		return errIrregular
	case st.Nlink > 1:
		return errHardLink
	}
	actual, stands := settledPath(object)
	if !stands || !sys.Within(actual, folder) {
		return errChanged
	}
	resolved, v, err := l.guard.Explain(pathguard.Read, actual)
	if err != nil || resolved != actual {
		return errChanged
	}
	if v.Effect == pathguard.Allow { // a link with a secret's name is secret too
		v = l.guard.Rules().Judge(pathguard.Read, path.Join(folder, untrusted), pathguard.File)
	}
	switch v.Effect {
	case pathguard.Allow:
		return nil
	case pathguard.Deny:
		return refused(v)
	}
	return errors.New("a file of this name can hold tokens, so it is not served")
}

// settledPath returns the path of a pinned object, and whether it still stands. The kernel
// lowers the count of names before it marks one deleted, all under the folder's
// lock, so reading the folder waits for a removal that is under way.
func settledPath(object int) (actual string, stands bool) {
	actual, err := sys.Readlink(unix.AT_FDCWD, sys.FDPath(object))
	if err != nil || sys.EachEntry(unix.AT_FDCWD, path.Dir(actual), func(string, uint8) bool { return false }) != nil {
		return "", false
	}
	again, err := sys.Readlink(unix.AT_FDCWD, sys.FDPath(object))
	return actual, err == nil && again == actual && !strings.HasSuffix(actual, " (deleted)")
}

func (l *Library) readText(folder, untrusted string) (string, error) {
	object, err := l.pin(folder, untrusted)
	if err != nil {
		return "", err
	}
	defer unix.Close(object)
	data, err := sys.ReadFile(unix.AT_FDCWD, sys.FDPath(object), 0, maxFileBytes)
	switch content := string(data); {
	case errors.Is(err, sys.ErrTooLarge):
		return "", errTooLarge
	case err != nil:
		return "", err
	case !utf8.ValidString(content) || strings.ContainsRune(content, 0):
		return "", errNotText
	default:
		return bom.Trim(content), nil
	}
}
