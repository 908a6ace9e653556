package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

const maxWorktreeName = 100

var errWorktreeName = fmt.Errorf(`that is no name for a branch; use up to %d letters, digits, "-", "_", "." and "/", as in fix/login`, maxWorktreeName)

// A worktree is where --worktree leads, whether or not it is there yet.
type worktree struct {
	branch, folder string
	repository     plan.Repository
	identity       plan.Identity
	// policy is the user's own. No project has a say in how its worktree is made.
	policy *policy.Policy
}

// EnterWorktree makes the worktree that --worktree names, unless it exists, with git in a jail
// started from program. The options then describe that folder. Without the flag it does nothing.
func (o *Options) EnterWorktree(program string) error {
	if o.Worktree == "" {
		return nil
	}
	w, err := o.locateWorktree()
	if err == nil {
		err = w.provide(program)
	}
	if err != nil {
		return fmt.Errorf("--worktree %s: %w", o.Worktree, err)
	}
	*o = o.inWorktree(w)
	return nil
}

func (o *Options) inWorktree(w *worktree) Options {
	in := *o
	in.Workdir, in.Trust, in.Worktree = w.folder, true, ""
	return in
}

func (o *Options) findWorktree() (*Setting, error) {
	w, err := o.locateWorktree()
	if err == nil {
		err = w.check()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`it does not exist yet; make it with "supervisor run --worktree %s -- true"`, text.ShellWord(o.Worktree))
	}
	if err != nil {
		return nil, fmt.Errorf("--worktree %s: %w", o.Worktree, err)
	}
	return new(o.inWorktree(w)).Find()
}

func (o *Options) locateWorktree() (*worktree, error) {
	if !isWorktreeName(o.Worktree) {
		return nil, errWorktreeName
	}
	outside := *o
	outside.Worktree = ""
	s, err := outside.Find()
	if err != nil {
		return nil, err
	}
	from := s.userSources()
	from.Agent = "" // it may be the worktree's own
	w := &worktree{branch: o.Worktree, identity: s.Workspace.Identity}
	if w.policy, err = policy.Load(from); err != nil && o.Agent != "" { // the flag excuses a default that cannot be chosen
		w.policy, err = policy.Load(s.userSources())
	}
	if err != nil {
		return nil, err
	}
	if _, err := s.Survey(); err != nil { // the start would fail on it, after the worktree was made
		return nil, err
	}
	if w.repository, err = s.Workspace.Repository(s.Host, w.policy); err != nil {
		return nil, err
	}
	all := path.Join(from.VibeHome, "worktrees")
	if from.VibeHome == "" || s.reaches(all) || sys.Within(s.Host.Real(all), w.repository.Top) {
		return nil, errors.New("worktrees are kept in VIBE_HOME, out of the jail's reach; set it to a folder outside the workspace")
	}
	w.folder = s.Host.Real(all) + "/" + worktreePath(w.repository.Common, w.branch)
	return w, nil
}

// isWorktreeName takes a part of what git does, so that a name is also safe as a folder and as an argument.
func isWorktreeName(name string) bool {
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./", r)
	}
	isBadPart := func(part string) bool {
		return part == "" || part[0] == '.' || part[0] == '-' || part == "HEAD" ||
			strings.HasSuffix(part, ".") || strings.HasSuffix(part, ".lock") || strings.HasSuffix(strings.ToLower(part), ".git")
	}
	return len(name) <= maxWorktreeName && !strings.ContainsFunc(name, isOdd) && !strings.Contains(name, "..") &&
		!slices.ContainsFunc(strings.Split(name, "/"), isBadPart)
}

// worktreePath has two parts whatever the branch, so that no worktree lies in another.
func worktreePath(common, branch string) string {
	name := path.Base(strings.TrimSuffix(common, ".git"))
	digest := sha256.Sum256([]byte(common))
	return fmt.Sprintf("%s-%x/%s", name[:min(len(name), maxWorktreeName)], digest[:6], strings.ReplaceAll(branch, "/", "+"))
}

// check fails with fs.ErrNotExist if nothing is at the folder.
func (w *worktree) check() error {
	if _, err := os.Lstat(w.folder); err != nil {
		return err
	}
	host := plan.NewHost()
	workspace, err := plan.FindWorkspace(host, w.folder, nil)
	if err != nil {
		return err
	}
	found, err := workspace.Repository(host, w.policy)
	if err != nil || found.Top != w.folder || found.Common != w.repository.Common {
		return fmt.Errorf("%s is no worktree of this repository; move it away, or choose another name", w.folder)
	}
	if reason, _ := sys.ReadFile(unix.AT_FDCWD, found.Own+"/locked", unix.RESOLVE_NO_SYMLINKS, 64); strings.TrimSpace(string(reason)) == "initializing" {
		return fmt.Errorf(`its checkout was interrupted; run "git worktree remove -f -f %s"`, text.ShellWord(w.folder))
	}
	return nil
}

// provide leaves none of the folders that it made if it fails.
func (w *worktree) provide(program string) (err error) {
	parent := path.Dir(w.folder)
	existing := parent
	for unix.Access(existing, unix.F_OK) != nil {
		existing = path.Dir(existing)
	}
	defer func() {
		for made := parent; err != nil && made != existing; made = path.Dir(made) {
			_ = unix.Rmdir(made) // another start may have put a worktree there
		}
	}()
	lock, err := lockFolder(parent)
	if err != nil {
		return fmt.Errorf("%w; set VIBE_HOME to a folder that you can write", err)
	}
	defer lock.Close()
	if err := w.check(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Mkdir(w.folder, 0o777); err != nil {
		return err
	}
	if os.Geteuid() != w.identity.UID {
		err = os.Lchown(w.folder, w.identity.UID, w.identity.GID)
	}
	if err == nil {
		err = w.checkOut(program)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(w.folder))
	}
	return nil
}

// lockFolder makes a folder and locks it, so that a second start waits for the first one's checkout.
func lockFolder(folder string) (*os.File, error) {
	for {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		lock, err := os.Open(folder)
		if err != nil {
			return nil, err
		}
		var st unix.Stat_t
		if err = errors.Join(unix.Flock(int(lock.Fd()), unix.LOCK_EX), unix.Fstat(int(lock.Fd()), &st)); err == nil && st.Nlink > 0 {
			return lock, nil
		}
		// A start that failed has removed the folder.
		if lock.Close(); err != nil {
			return nil, err
		}
	}
}
