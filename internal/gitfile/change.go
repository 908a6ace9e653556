package gitfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Rules says how the jail may change a config. The zero value allows only
// changes of layout and comments.
type Rules struct {
	Settable  []Setting
	Removable []string // patterns like Setting.Key; settable keys are removable too
}

// Places judges the paths that a config names. They may be relative. A nil
// Places refuses them all.
type Places interface {
	// LocalRemote reports whether path may be a remote. Git also tries
	// path/.git, path.git and path.git/.git.
	LocalRemote(path string) bool
	// Worktree reports whether path may be the repository's working tree.
	Worktree(path string) bool
}

// CheckChange returns nil if after differs from before only by removing
// entries that are settable or removable, and by adding entries that are
// settable with their value. The last value wins in git, so moving or repeating
// an entry counts as adding it. An entry that stays in place is never refused,
// but a remote may lose its last URL only if its name is acceptable as a path.
// The error names a key and never a value.
func (r Rules) CheckChange(before, after []byte, places Places) error {
	old, err := ParseConfig(before)
	if err != nil {
		return fmt.Errorf("the present config is not valid: %w", err)
	}
	updated, err := ParseConfig(after)
	if err != nil {
		return fmt.Errorf("the new config is not valid: %w", err)
	}
	j := judge{rules: r, places: places, remotes: definedRemotes(updated)}
	oldPinned, oldLoose := j.split(old)
	newPinned, newLoose := j.split(updated)
	if err := checkPinned(oldPinned, newPinned); err != nil {
		return err
	}
	if err := j.checkLoose(oldLoose, newLoose); err != nil {
		return err
	}
	return j.checkLostRemotes(old)
}

// judge holds what one CheckChange knows.
type judge struct {
	rules   Rules
	places  Places
	remotes map[string]bool
}

func definedRemotes(entries []Entry) map[string]bool {
	names := map[string]bool{}
	for _, e := range entries {
		if e.definesRemote() {
			names[e.Subsection] = true
		}
	}
	return names
}

func (e Entry) definesRemote() bool {
	return e.Section == "remote" && e.Name == "url" && e.Value != ""
}

// checkLostRemotes judges the name of each remote that is no longer defined. Git takes such a word
// for a folder, whether a branch's entry still has it or the user types it, and a push runs that folder's hooks.
func (j *judge) checkLostRemotes(old []Entry) error {
	for _, e := range old {
		if e.definesRemote() && e.Subsection != "" && !j.remotes[e.Subsection] && !j.fitsLocal(e.Subsection) {
			return refusal(&e, "may not be removed, since git would then take the remote's name for a folder that the jail can make a repository")
		}
	}
	return nil
}

// fact is an entry without its layout, so that == means "git reads the same".
type fact struct {
	Entry
	pinnedBefore int // for a loose entry, how many pinned ones precede it
}

// split separates the pinned entries, which no rule names, from the loose ones.
func (j *judge) split(entries []Entry) (pinned, loose []fact) {
	for _, e := range entries {
		e.Line, e.Span = 0, Span{}
		if j.hasSettableKey(&e) || slices.ContainsFunc(j.rules.Removable, func(p string) bool { return matchEntry(p, &e) }) {
			loose = append(loose, fact{e, len(pinned)})
		} else {
			pinned = append(pinned, fact{Entry: e})
		}
	}
	return pinned, loose
}

func checkPinned(old, updated []fact) error {
	if slices.Equal(old, updated) {
		return nil
	}
	spare := count(old)
	for _, f := range updated {
		if spare[f]--; spare[f] < 0 {
			return refusal(&f.Entry, notSettable)
		}
	}
	for _, f := range old {
		if spare[f] > 0 {
			return refusal(&f.Entry, "is not a key that the jail may remove")
		}
	}
	i := 0
	for old[i] == updated[i] {
		i++
	}
	return refusal(&updated[i].Entry, "is not a key that the jail may move")
}

// checkLoose requires that the entries of updated which the jail could not
// have set all occur in old, in the same order.
func (j *judge) checkLoose(old, updated []fact) error {
	known := count(old)
	var kept []fact
	for _, f := range updated {
		if known[f] > 0 {
			kept = append(kept, f)
		} else if !j.maySet(&f.Entry) {
			return j.refuseSet(&f.Entry)
		}
	}
	if firstOutOfOrder(old, kept) == nil {
		return nil
	}
	// Something was moved or repeated, and either side of a swap may be the one.
	kept = slices.DeleteFunc(kept, func(f fact) bool { return j.maySet(&f.Entry) })
	if e := firstOutOfOrder(old, kept); e != nil {
		return j.refuseSet(e)
	}
	return nil
}

// firstOutOfOrder returns nil if part is a subsequence of whole.
func firstOutOfOrder(whole, part []fact) *Entry {
	for i := range part {
		at := slices.Index(whole, part[i])
		if at < 0 {
			return &part[i].Entry
		}
		whole = whole[at+1:]
	}
	return nil
}

func count(facts []fact) map[fact]int {
	counts := map[fact]int{}
	for _, f := range facts {
		counts[f]++
	}
	return counts
}

func (j *judge) hasSettableKey(e *Entry) bool {
	return slices.ContainsFunc(j.rules.Settable, func(s Setting) bool { return matchEntry(s.Key, e) })
}

func (j *judge) maySet(e *Entry) bool {
	return slices.ContainsFunc(j.rules.Settable, func(s Setting) bool {
		return matchEntry(s.Key, e) && slices.ContainsFunc(s.Values, func(v string) bool { return j.fits(v, e) })
	})
}

const notSettable = "is not a key that the jail may set"

func (j *judge) refuseSet(e *Entry) error {
	if j.hasSettableKey(e) {
		return refusal(e, "has a value that the jail may not set")
	}
	return refusal(e, notSettable)
}

// refusal names the key in a form fit for a terminal and for the jail: a
// subsection may hold escape sequences, or a URL with a token.
func refusal(e *Entry, why string) error {
	const maxKey = 200
	shown := *e
	if strings.Contains(shown.Subsection, "@") {
		shown.Subsection = "*"
	}
	key := shown.Key()
	if len(key) > maxKey {
		key = key[:maxKey] + "..."
	}
	quoted := strconv.Quote(key)
	return errors.New(quoted[1:len(quoted)-1] + " " + why)
}
