package grants

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/pathrule"
	"supervisor/internal/sys"
)

const (
	maxMounts = 256
	// busyFor is how long a mount that is in use is left before the next try to remove it.
	busyFor = time.Second
)

// A mount shows one object of the host's in the jail. An editor replaces a file by
// another, and the mount must then be made anew.
type mount struct {
	path          string
	write         bool
	device, inode uint64
}

func (m mount) planned() plan.Mount {
	if m.write {
		return plan.Mount{Kind: plan.Writable, Path: m.path, Source: m.path}
	}
	return plan.Mount{Kind: plan.ReadOnly, Path: m.path, Source: m.path}
}

// mounts is what the keeper has done to the jail.
type mounts struct {
	made []mount // in order, so that a later one covers an earlier one at or beneath its path
	busy map[mount]time.Time
	// failed are not tried again, and lent have their rules in the jail.
	failed map[mount]bool
	lent   map[string]error
}

// planChange returns the fewest removals and additions after which each of wanted shows.
// wanted is sorted by path.
func planChange(made, wanted []mount, mayRemove func(mount) bool) (remove, add []mount) {
	var kept []mount // the latest first
	covering := func(m mount) int {
		return slices.IndexFunc(kept, func(later mount) bool { return sys.Within(m.path, later.path) })
	}
	for _, m := range slices.Backward(made) {
		if slices.Contains(wanted, m) || covering(m) >= 0 || !mayRemove(m) {
			kept = append(kept, m)
		} else {
			remove = append(remove, m)
		}
	}
	for _, m := range wanted {
		if i := covering(m); i < 0 || (m.write && !kept[i].write) || (kept[i].path == m.path && kept[i].inode != m.inode) {
			add, kept = append(add, m), slices.Insert(kept, 0, m)
		}
	}
	return remove, add
}

// remount brings the jail's mounts in line with what is open. The mutex is held.
func (k *Keeper) remount() (problems []string) {
	openings := slices.Concat(k.listed, k.Standing())
	for once := range k.held {
		openings = append(openings, *once...)
	}
	ms := &k.mounts
	if len(openings)+len(ms.made) == 0 {
		return nil
	} else if ms.lent == nil {
		ms.busy, ms.failed, ms.lent = map[mount]time.Time{}, map[mount]bool{}, map[string]error{}
	}
	var wanted []mount
	for _, o := range openings {
		found, err := k.mountsFor(o)
		if wanted = append(wanted, found...); err != nil {
			problems = append(problems, err.Error())
		}
	}
	slices.SortStableFunc(wanted, func(a, b mount) int { return strings.Compare(a.path, b.path) })
	remove, add := planChange(ms.made, wanted, func(m mount) bool { return time.Now().After(ms.busy[m]) })
	if room := max(maxMounts-len(ms.made)+len(remove), 0); len(add) > room {
		problems = append(problems, fmt.Sprintf("%s is not opened: a jail takes at most %d paths from outside; name the folder that holds them", add[room].path, maxMounts))
		for _, m := range add[room:] {
			ms.failed[m] = true
		}
		add = add[:room]
	}
	return append(problems, k.apply(remove, add, k.newLinks(wanted))...)
}

// mountsFor puts the rules for an opening in the jail, and returns what it needs mounted.
// An error comes only the first time.
func (k *Keeper) mountsFor(o pathguard.Opening) (wanted []mount, err error) {
	base := o.Paths.Base()
	if base == "" {
		return nil, nil
	}
	isOutside := k.IsOutside(base, o.Write)
	if lendErr, known := k.mounts.lent[base]; lendErr != nil {
		return nil, nil
	} else if !known {
		if k.mounts.lent[base] = k.lend(base, isOutside, o); k.mounts.lent[base] != nil {
			return nil, k.mounts.lent[base]
		}
	}
	if !isOutside {
		return nil, nil
	}
	for _, point := range k.plan.MountPoints(base) {
		var st unix.Stat_t
		if unix.Lstat(point, &st) != nil {
			continue
		}
		if m := (mount{point, o.Write, st.Dev, st.Ino}); !k.mounts.failed[m] {
			wanted = append(wanted, m)
		}
	}
	return wanted, nil
}

func (k *Keeper) lend(base string, isOutside bool, o pathguard.Opening) error {
	var loan pathguard.Loan
	// What can be read now may be granted for writing later.
	if isOutside || k.IsOutside(base, true) {
		var err error
		if loan, err = k.plan.Loan(base); err != nil && isOutside {
			return err
		}
	}
	if o.Paths.Kind == pathrule.Exact {
		loan.Anchors = append(loan.Anchors, pathguard.Anchor{Path: base, Mark: pathguard.Pinned})
	}
	return k.jail.Lend(loan)
}

// IsOutside reports whether the jail has no way to the host's file at a real path, as it was planned.
func (k *Keeper) IsOutside(resolved string, write bool) bool {
	switch k.own().Judge(pathguard.Read, resolved, pathguard.File).Zone() {
	case pathguard.Outside, pathguard.Private:
		return true
	case pathguard.System, pathguard.ReadOnly:
		return write
	}
	return false
}

// newLinks returns the host's links to what is mounted, so that it has the name under which it was asked for.
func (k *Keeper) newLinks(wanted []mount) (links []plan.Link) {
	for link, made := range k.links {
		if !made && slices.ContainsFunc(wanted, func(m mount) bool { return sys.Within(link.Target, m.path) || sys.Within(m.path, link.Target) }) {
			links, k.links[link] = append(links, link), true
		}
	}
	return links
}

func (k *Keeper) apply(remove, add []mount, links []plan.Link) (problems []string) {
	if len(remove)+len(add)+len(links) == 0 {
		return nil
	}
	ms, change := &k.mounts, k.plan.NewRemount()
	change.Links = links
	for _, m := range remove {
		change.Remove = append(change.Remove, m.planned())
	}
	for _, m := range add {
		if change.Add = append(change.Add, m.planned()); m.write {
			k.plan.RecordLoan(m.path)
		}
	}
	results, err := k.jail.Remount(change)
	if err != nil {
		results = slices.Repeat([]string{err.Error()}, len(remove)+len(add))
	}
	stuck := false
	for i, m := range remove {
		if delete(ms.busy, m); results[i] == "" {
			ms.made = slices.DeleteFunc(ms.made, func(made mount) bool { return made == m })
		} else {
			ms.busy[m], stuck = time.Now().Add(busyFor), true
		}
	}
	for i, m := range add {
		if failure := results[len(remove)+i]; failure == "" {
			ms.made = append(ms.made, m)
		} else {
			ms.failed[m] = true
			problems = append(problems, "cannot open "+m.path+" in the jail: "+failure+"; start again with --add-dir")
		}
	}
	if stuck && err == nil {
		time.AfterFunc(busyFor+time.Millisecond, func() { k.Hold(nil) })
	}
	return problems
}
