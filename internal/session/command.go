package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/grants"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/limits"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// MaxCommandBytes is the kernel's limit for one argument, less its final NUL.
const MaxCommandBytes = 128<<10 - 1

// devNull is a command's input. With an empty pipe, a tool such as ripgrep would search that instead of the folder.
var devNull = sync.OnceValues(func() (int, error) { return sys.Open(unix.AT_FDCWD, "/dev/null", unix.O_RDWR, 0, 0) })

// Finished is the result of a command.
type Finished struct {
	Stdout, Stderr Output
	Status         int
	TimedOut       bool
	// Hit is the limit that made the command fail, if any.
	Hit *limits.Hit
	// LeftJobs says that a process still holds the command's output.
	LeftJobs bool
	Refusals []string
}

// Run runs a shell command until the shell exits. At the timeout, or when ctx ends,
// it kills every process that the command started. If the jail dies under it, the
// error comes with the output so far.
func (c *Call) Run(ctx context.Context, command string, timeout time.Duration) (*Finished, error) {
	p, err := c.permitCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	in, err := c.session.live(ctx)
	if err != nil {
		return nil, err
	}
	null, err := devNull()
	if err != nil {
		return nil, err
	}
	stdout, stderr := newCapture(in.spool, c.id, "stdout"), newCapture(in.spool, c.id, "stderr")
	sh, err := c.startShell(in, p, null, stdout.write, stderr.write)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	spare := context.AfterFunc(limited, sh.Kill)
	status, err := sh.Wait(nil)
	killed := !spare()

	f := &Finished{Status: status, TimedOut: killed, Hit: sh.Hit}
	f.LeftJobs = sh.collect() && !killed
	c.probeWords(ctx, sh)
	sh.release()
	sh.detach()
	f.Stdout, f.Stderr, f.Refusals = stdout.finish(err == nil), stderr.finish(err == nil), c.explain(ctx, sh)
	c.status = status
	switch {
	case err != nil:
		return f, c.lost(err)
	case killed && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case killed:
		c.outcome = timedOut
	case f.Hit != nil:
		c.outcome = Outcome(f.Hit.Outcome())
	}
	return f, nil
}

// shell is a command that has started.
type shell struct {
	*jail.Call
	jail   *instance
	report *report
	pumps  []*pump

	permitted *permitted
	mode      pathguard.Mode
	release   func() // of what was opened for this command alone
}

// startShell sends standard output to the first sink, and standard error to the last.
func (c *Call) startShell(in *instance, p *permitted, stdin int, sinks ...func([]byte)) (*shell, error) {
	sh := &shell{jail: in, permitted: p}
	var ends []int
	defer func() { sys.CloseAll(ends) }()
	for _, sink := range sinks {
		pump, end, err := startPump(sink)
		if err != nil {
			return nil, fmt.Errorf("cannot make a pipe: %w; stop some background processes", err)
		}
		sh.pumps, ends = append(sh.pumps, pump), append(ends, end)
	}
	sh.Call = in.NewCall()
	sh.report = in.refusals.watch(sh.ID, c.id)
	standing, once := in.keeper.Standing(), grants.Openings(in.plan, plan.Shell, p.once)
	releaseHosts := in.network.Hold(p.once)
	releasePaths, problems := in.keeper.Hold(sh.ID, once)
	sh.release = func() {
		releaseHosts()
		releasePaths()
	}
	sh.mode = pathguard.Mode{Tool: plan.Shell, Restraint: p.Restraint, Openings: slices.Concat(standing, once)}
	c.notes = append(c.notes, problems...)
	_, err := sh.Start(in.shell(p.Script, sh.mode), stdin, ends[0], ends[len(ends)-1])
	if err == nil {
		in.keeper.Withdraw(standing)
		return sh, nil
	}
	sh.release()
	in.refusals.forget(sh.ID)
	if in.hasEnded() {
		return nil, c.lost(err)
	}
	if in.bash == "" {
		return nil, errors.New("the image has neither bash nor sh, so only the file tools work; the user can pass another --image")
	}
	return nil, fmt.Errorf("cannot start bash: %w", err)
}

// collect passes on all that the shell wrote before it exited, and reports whether
// another process can still write.
func (s *shell) collect() (held bool) {
	// A process substitution may still be passing on the shell's last words.
	const grace = 20 * time.Millisecond
	deadline := time.Now().Add(grace)
	for _, p := range s.pumps {
		held = !p.flush(deadline) || held
	}
	return held
}

// detach discards later output, and turns later refusals into notices.
func (s *shell) detach() {
	for _, p := range s.pumps {
		p.discard()
	}
	s.jail.refusals.forget(s.ID)
}
