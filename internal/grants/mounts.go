package grants

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/pathrule"
	"supervisor/internal/sys"
)

const (
	maxMounts     = 256
	watchInterval = 200 * time.Millisecond
)

// A mount shows one object of the host's in the jail. An editor replaces a file by
// another, and the mount must then be made anew.
type mount struct {
	object
	write bool
}

type object struct {
	path          string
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
	// failed are not tried again, and lent have their rules in the jail.
	failed map[mount]bool
	lent   map[string]error

	isWatched bool
	unsaid    []string // problems that the watch has met
}

// remount brings the jail's mounts in line with what is open. The mutex is held.
func (k *Keeper) remount() (problems []string) {
	openings := slices.Concat(k.listed, k.granted())
	ms := &k.mounts
	if len(openings)+len(ms.made) == 0 {
		return nil
	} else if ms.lent == nil {
		ms.failed, ms.lent = map[mount]bool{}, map[string]error{}
	}
	problems, ms.unsaid = ms.unsaid, nil
	var wanted []mount
	for _, o := range openings {
		found, err := k.mountsFor(o)
		if wanted = append(wanted, found...); err != nil {
			problems = append(problems, err.Error())
		}
	}
	c := planChange(ms.made, wanted)
	if room := maxMounts - len(c.kept); len(c.add) > room {
		problems = append(problems, fmt.Sprintf("%s is not opened: a jail takes at most %d paths from outside; name the folder that holds them", c.add[room].path, maxMounts))
		for _, m := range c.add[room:] {
			ms.failed[m] = true
		}
		c.add = c.add[:room]
	}
	problems = append(problems, k.apply(c, k.newLinks(wanted))...)
	if len(ms.made) > 0 && !ms.isWatched {
		ms.isWatched = true
		go k.watch()
	}
	return problems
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
		if k.mounts.lent[base] = k.anchor(base, isOutside, o); k.mounts.lent[base] != nil {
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
		if m := (mount{object{point, st.Dev, st.Ino}, o.Write}); !k.mounts.failed[m] {
			wanted = append(wanted, m)
		}
	}
	return wanted, nil
}

func (k *Keeper) anchor(base string, isOutside bool, o pathguard.Opening) error {
	var loan pathguard.Loan
	// What can be read now may be granted for writing later.
	if (isOutside || k.IsOutside(base, true)) && !k.isPrivateFolder(base) {
		var err error
		if loan, err = k.plan.Loan(base); err != nil && isOutside {
			return err
		}
	}
	if o.Paths.Kind == pathrule.Exact {
		loan.Anchors = append(loan.Anchors, pathguard.Anchor{Path: base, Mark: pathguard.Pinned})
	}
	if k.plan.Backend.SharesHost() {
		h, err := k.hostSide()
		if err != nil {
			return err
		}
		h.guard.Lend(loan)
	}
	return k.jail.Lend(loan)
}

// watch follows the host while anything is mounted: a command that runs must see a file that an editor has replaced.
func (k *Keeper) watch() {
	for ticker := time.Tick(watchInterval); ; {
		select {
		case <-k.jail.Done():
			return
		case <-ticker:
		}
		k.mu.Lock()
		k.mounts.unsaid = k.remount()
		k.mounts.isWatched = len(k.mounts.made) > 0
		isWatched := k.mounts.isWatched
		k.mu.Unlock()
		if !isWatched {
			return
		}
	}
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
// One that now leads elsewhere is removed.
func (k *Keeper) newLinks(wanted []mount) (links []plan.Link) {
	for link, made := range k.links {
		if now, _ := pathguard.NewResolver().Follow(link.Path); now.Real != link.Target {
			if delete(k.links, link); made {
				links = slices.Insert(links, 0, plan.Link{Path: link.Path})
			}
		} else if !made && slices.ContainsFunc(wanted, func(m mount) bool { return sys.Within(link.Target, m.path) || sys.Within(m.path, link.Target) }) {
			links, k.links[link] = append(links, link), true
		}
	}
	return links
}

func (k *Keeper) apply(c change, links []plan.Link) (problems []string) {
	steps := slices.Concat(c.remove, c.alter, c.add)
	if len(steps)+len(links) == 0 {
		return nil
	}
	planned := func(list []mount) (out []plan.Mount) {
		for _, m := range list {
			out = append(out, m.planned())
		}
		return out
	}
	// Only what is mounted is lent: a name made beside it would vanish with the jail.
	var loan pathguard.Loan
	for _, m := range slices.Concat(c.alter, c.add) {
		if loan.Areas = append(loan.Areas, plan.LentArea(m.path)); m.write {
			k.plan.RecordLoan(m.path)
		}
	}
	if k.jail.Lend(loan) != nil {
		return nil // the jail has ended
	}
	ms, remount := &k.mounts, k.plan.NewRemount()
	remount.Remove, remount.Alter, remount.Add, remount.Links = planned(c.remove), planned(c.alter), planned(c.add), links
	results, err := k.jail.Remount(remount)
	if err != nil {
		results = slices.Repeat([]string{err.Error()}, len(steps))
	}
	// A mount that stays, or stays writable, gives nothing without its opening.
	ms.made = c.kept
	for i, m := range steps[len(c.remove):] {
		switch failure, isNew := results[len(c.remove)+i], i >= len(c.alter); {
		case failure == "" && isNew:
			ms.made = append(ms.made, m)
		case failure != "" && (isNew || m.write):
			ms.failed[m] = true
			problems = append(problems, "cannot open "+m.path+" in the jail: "+failure+"; start again with --add-dir")
		}
	}
	return problems
}
