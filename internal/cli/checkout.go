package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"supervisor/internal/jail"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

// maxGitOutput bounds what is kept of git's messages.
const maxGitOutput = 4096

// checkOut fills the worktree's empty folder.
//
// Invariant: git runs only in a jail, which holds the git folder and the new one and no other work tree.
// Checked by TestMakingAWorktreeRunsNothingOnTheHost.
func (w *worktree) checkOut(program string) error {
	s, err := (&Options{Workdir: w.repository.Common, AddDirs: []string{w.folder}}).Find()
	if err != nil {
		return err
	}
	// A checkout brings the branch's own settings, as a clone does.
	pol := *w.policy
	pol.Protected = slices.DeleteFunc(slices.Clone(pol.Protected), func(entry policy.Entry) bool { return policy.IsRelative(entry.Value) })
	pol.Instructions, pol.Importers = nil, nil
	pol.ReadOnly, pol.Writable, pol.Warnings = nil, nil, nil
	s.policy = &pol
	j, p, err := s.Launch(program)
	if err != nil {
		return err
	}
	j.Build(p, func(uint64, *pathguard.Refusal, uint64) {}) // git reports those that matter
	defer j.Close()
	env := slices.DeleteFunc(p.UnattendedEnv(), func(variable string) bool { return strings.HasPrefix(variable, "LC_ALL=") })
	return w.add(jailedGit{jail: j, folder: w.repository.Own, env: append(env, "LC_ALL=C")})
}

func (w *worktree) add(git jailedGit) error {
	ref := "refs/heads/" + w.branch
	if git.run("show-ref", "--verify", "--quiet", ref) == nil {
		return explainCheckout(git.run("worktree", "add", "--quiet", "--", w.folder, w.branch))
	}
	if err := git.run("branch", "--no-track", "--", w.branch, "HEAD"); err != nil {
		return explainCheckout(err)
	}
	err := git.run("worktree", "add", "--quiet", "--", w.folder, w.branch)
	if err != nil {
		_ = git.run("update-ref", "-d", ref) // the first failure is the one to report
	}
	return explainCheckout(err)
}

// checkoutRemedies go by a part of git's message.
var checkoutRemedies = [...]struct{ cause, remedy string }{
	{"already checked out", "work there, or choose another name"},
	{"already used by worktree", "work there, or choose another name"},
	{"missing but", `run "git worktree prune"`},
	{"valid object name", "make a first commit"},
	{"cannot lock ref", "choose another name"},
	{"filter", "filters run in a jail without the network, so fetch what they need first"},
}

func explainCheckout(err error) error {
	failed, ok := errors.AsType[gitFailure](err)
	if !ok {
		return err
	}
	for _, known := range checkoutRemedies {
		if strings.Contains(string(failed), known.cause) {
			return fmt.Errorf("%w; %s", err, known.remedy)
		}
	}
	return fmt.Errorf(`%w; mend that, or run "git worktree add" yourself and pass --workdir`, err)
}

// A gitFailure is what git printed before it failed.
type gitFailure string

func (f gitFailure) Error() string { return "git says: " + cmp.Or(string(f), "nothing") }

// jailedGit runs git on one git folder, with hooks and the file system monitor off.
type jailedGit struct {
	jail   *jail.Jail
	folder string
	env    []string
}

func (g jailedGit) run(args ...string) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	args = append([]string{"git", "--git-dir=" + g.folder, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}, args...)
	call := g.jail.NewCall()
	_, err = call.Start(&wire.Spawn{Args: args, Env: g.env, Mode: pathguard.Mode{Restraint: pathguard.RestrainNone}}, int(null.Fd()), int(writer.Fd()), int(writer.Fd()))
	writer.Close()
	if _, ok := errors.AsType[*jail.ExecError](err); ok {
		return fmt.Errorf("cannot run git in a jail: %w; install it in a folder on PATH", err)
	} else if err != nil {
		return err
	}
	output := make(chan []byte, 1)
	go func() {
		kept, _ := io.ReadAll(io.LimitReader(reader, maxGitOutput)) // the status says whether git failed
		output <- kept
		_, _ = io.Copy(io.Discard, reader)
	}()
	status, err := call.Wait(nil)
	call.Kill() // a filter's daemon would keep the pipe open
	if err != nil || status == 0 {
		return err
	}
	return gitFailure(strings.Join(strings.Fields(strings.ReplaceAll(string(<-output), "fatal: ", "")), " "))
}
