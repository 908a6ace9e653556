package pathguard

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Without overlays, the jail's side of a package cache is a folder of links to the host's
// entries. Before a change beneath one, each link on the way is unfolded into a folder of
// links, and a file is copied. The cost grows with what the jail changes, not with the cache.

const (
	// unfoldedSuffix names the list beside an upper folder. Each line has the time stamp of one
	// of the host's folders when it was linked, and its path. The jail can write it.
	unfoldedSuffix = ".unfolded-1"
	maxUnfolded    = 64 << 20
)

// Detour makes room in the upper folder for a change to the host's cache that was refused.
// It reports whether the call is worth making again, with the names as it has left them.
func (g *Guard) Detour(c *Caller, refusal *Refusal, from, to *Name) bool {
	if refusal.Rule != RuleReadOnly || !g.spec.SharesHost() {
		return false
	}
	at, _ := g.Rules().locate(refusal.Path)
	if at.area.Upper == "" || g.Rules().Judge(Read, refusal.Path, File).Effect != Allow ||
		g.Rules().Judge(Create, at.area.Upper+"/#", File).Effect != Allow {
		return false
	}
	name := from
	if p, err := g.findParent(c, Read, *to); err == nil {
		if p.close(); p.path == refusal.Path {
			name = to
		}
	}
	g.unfolding.Lock()
	defer g.unfolding.Unlock()
	relative := refusal.Path[len(at.area.Path):]
	if name.Untrusted == "" || unfoldTo(at.area, relative, refusal.Op != Delete && refusal.Op != Create) != nil {
		return false
	}
	*name = Name{Dir: unix.AT_FDCWD, Untrusted: at.area.Upper + relative}
	return true
}

// unfoldTo leaves no link to the host on the way to a path in the area. With copies, a file at its end is none either.
func unfoldTo(area *Area, relative string, copies bool) error {
	dir, err := sys.Pin(unix.AT_FDCWD, area.Upper)
	reached := ""
	for name := range strings.SplitSeq(strings.TrimPrefix(relative, "/"), "/") {
		if err != nil {
			return err
		}
		reached += "/" + name
		above := dir
		if err = unfoldEntry(area, above, reached, copies); err == nil && reached != relative {
			dir, err = sys.Pin(above, name)
		}
		unix.Close(above)
	}
	return err
}

func unfoldEntry(area *Area, dir int, relative string, copies bool) error {
	name, lower := path.Base(relative), area.Path+relative
	target, err := sys.Readlink(dir, name)
	isAbsent := errors.Is(err, unix.ENOENT)
	var st unix.Stat_t
	if (target != lower && !isAbsent) || unix.Lstat(lower, &st) != nil {
		return nil // it is the jail's own, or new
	}
	staged, flags := stagingName(), uint(0)
	defer sys.RemoveTree(dir, staged)
	switch kind := kindOf(st.Mode); {
	case kind == Dir:
		if err = unix.Mkdirat(dir, staged, 0o755); err == nil {
			err = linkEntries(area, relative, dir, staged)
		}
		if !isAbsent {
			flags = unix.RENAME_EXCHANGE
		}
	case kind == File && copies:
		err = copyFile(lower, dir, staged, &st)
	default:
		err = unix.Symlinkat(lower, dir, staged)
	}
	if err != nil {
		return err
	}
	if err = unix.Renameat2(dir, staged, dir, name, flags); errors.Is(err, unix.EINVAL) { // a file system without exchanges
		err = errors.Join(unix.Unlinkat(dir, name, 0), unix.Renameat(dir, staged, dir, name))
	}
	return err
}

// linkEntries gives the folder name in dir a link to each entry of the host's folder that it lacks.
func linkEntries(area *Area, relative string, dir int, name string) error {
	lower, err := sys.Pin(unix.AT_FDCWD, area.Path+relative)
	if err != nil {
		return err
	}
	defer unix.Close(lower)
	upper, err := sys.Pin(dir, name)
	if err != nil {
		return err
	}
	defer unix.Close(upper)
	var st unix.Stat_t
	if err := unix.Fstat(lower, &st); err != nil {
		return err
	}
	for _, entry := range sys.Names(lower, ".") {
		if err := unix.Symlinkat(area.Path+relative+"/"+entry, upper, entry); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND | unix.O_NONBLOCK
	list, err := sys.Open(unix.AT_FDCWD, area.Upper+unfoldedSuffix, flags, 0o644, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	defer unix.Close(list)
	return sys.WriteAll(list, fmt.Appendf(nil, "%d %q\n", st.Ctim.Nano(), relative))
}

func copyFile(lower string, dir int, name string, st *unix.Stat_t) error {
	from, err := sys.Open(unix.AT_FDCWD, lower, unix.O_RDONLY|unix.O_NONBLOCK, 0, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	to, err := sys.Open(dir, name, unix.O_WRONLY|creationFlags, st.Mode&0o777, 0)
	if err != nil {
		return err
	}
	defer unix.Close(to)
	for n := 1; n > 0 && err == nil; {
		n, err = unix.Sendfile(to, from, nil, 1<<30)
	}
	return errors.Join(err, unix.UtimesNano(sys.FDPath(to), []unix.Timespec{st.Atim, st.Mtim}))
}

// parseUnfolded returns the latest time stamp of each folder in a list.
func parseUnfolded(list string) map[string]int64 {
	stamps := map[string]int64{"": 0}
	for line := range strings.Lines(list) {
		number, quoted, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		stamp, _ := strconv.ParseInt(number, 10, 64) // a wrong one costs a listing
		if relative, err := strconv.Unquote(quoted); err == nil && (relative == "" || relative == path.Clean("/"+relative)) {
			stamps[relative] = stamp
		}
	}
	return stamps
}

// LinkDownloads brings the upper folders up to date with what the host has downloaded. What it cannot link, the jail lacks.
func (g *Guard) LinkDownloads() {
	for i := range g.spec.Areas {
		area := &g.spec.Areas[i]
		if area.Upper == "" {
			continue
		}
		if unix.Mkdir(area.Upper, 0o755) == nil {
			_ = unix.Unlink(area.Upper + unfoldedSuffix)
		}
		list, _ := sys.ReadFile(unix.AT_FDCWD, area.Upper+unfoldedSuffix, unix.RESOLVE_NO_SYMLINKS, maxUnfolded)
		for relative, stamp := range parseUnfolded(string(list)) {
			var st unix.Stat_t
			if unix.Lstat(area.Path+relative, &st) == nil && st.Ctim.Nano() != stamp {
				_ = linkEntries(area, relative, unix.AT_FDCWD, area.Upper+relative)
			}
		}
	}
}
