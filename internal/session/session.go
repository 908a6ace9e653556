// Package session keeps one jail for the life of a server: it runs commands, file
// tools and background processes there, replaces the jail if it dies, and writes
// the audit log.
package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/grants"
	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
	"supervisor/internal/skills"
)

var errClosed = errors.New("the server is stopping")

// Session is safe for concurrent use.
type Session struct {
	launcher  *launcher
	journal   *cli.Journal
	gate      gate
	notices   notices
	processes processTable
	calls     sync.WaitGroup

	acceptances   acceptances
	stopFollowing context.CancelFunc

	// mu is held across a restart.
	mu      sync.Mutex
	jail    *instance
	secrets []secrets.Secret

	// Begin takes admission, so that no call starts once Close waits for them.
	admission sync.Mutex
	closed    bool
	lastCall  uint64
}

// Open builds the jail, with the supervisor's main program as its init.
func Open(program string, options cli.Options) (*Session, error) {
	if err := options.EnterWorktree(program); err != nil {
		return nil, err
	}
	l, err := newLauncher(program, options)
	if err != nil {
		return nil, err
	}
	s := &Session{launcher: l}
	j, p, err := l.launch()
	if err != nil {
		return nil, err
	}
	pol, _ := l.setting.Policy() // the plan was made from it
	renewal := l.setting.ListenForSecrets(pol)
	if err = s.gate.init(*pol, p, l.setting.Host.Env, options.Task, l.roots); err == nil {
		s.secrets, err = fetchSecrets(l.setting, pol)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	s.journal = l.setting.OpenJournal("serve", p, s.secrets)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate.desk = l.setting.OpenDesk(p, s.journal, s.heard)
	if s.jail, err = s.build(j, p); err != nil {
		s.gate.desk.Close()
		s.journal.Close(cli.ExitRefused)
		return nil, err
	}
	var following context.Context
	following, s.stopFollowing = context.WithCancel(context.Background())
	renewal.Follow(following, s.journal, s.renew)
	return s, nil
}

// Check returns the fault that Open would find in the options and the policy. It starts nothing, and fetches no secret.
func Check(options cli.Options) error {
	pol, err := options.Rehearse()
	if err != nil {
		return err
	}
	return checkSecrets(pol)
}

// checkSecrets refuses a secret that the shell would have to hold: all commands share one jail, and the model reads their output.
func checkSecrets(pol *policy.Policy) error {
	for _, secret := range pol.Secrets {
		if len(secret.Hosts) == 0 {
			return fmt.Errorf("%s: under serve the shell gets only placeholders; name the host that %s is for, as in %[2]s@HOST", secret.Origin, secret.Name)
		}
	}
	return nil
}

func fetchSecrets(setting *cli.Setting, pol *policy.Policy) ([]secrets.Secret, error) {
	if err := checkSecrets(pol); err != nil {
		return nil, err
	}
	return setting.FetchSecrets()
}

// Redactor is nil if the session has no secret.
func (s *Session) Redactor() *redact.Redactor { return s.journal.Redactor }

// heard follows an answer or a revocation, whichever way it came.
func (s *Session) heard(event approval.Event) {
	s.acceptances.heard(event)
	if event.Answer != approval.No && s.gate.judge != nil {
		s.gate.judge.Approved("")
	}
	if !event.Revoked {
		return
	}
	if in := s.latest(); in != nil {
		in.keeper.Withdraw(grants.Openings(in.plan, plan.Shell, event.Grants))
	}
}

// Roots returns the real paths of the working directory and of each added folder.
func (s *Session) Roots() []string { return s.launcher.roots }

// IsReadOnly reports whether the policy makes the roots read-only.
func (s *Session) IsReadOnly() bool { return s.latest().plan.ReadOnly }

// Calls returns what the policy said of tool calls at the start. A new jail does not change it.
func (s *Session) Calls() policy.Calls { return s.gate.calls }

// Setting returns that of the first jail. It is not safe for concurrent use, so use it before the first call.
func (s *Session) Setting() *cli.Setting { return s.launcher.setting }

// Skills loads the skills of the user and of trusted projects, and says what is wrong with any.
func (s *Session) Skills() *skills.Library {
	var folders []skills.Folder
	for _, folder := range s.launcher.setting.SkillFolders() {
		folders = append(folders, skills.Folder(folder))
	}
	library, warnings := skills.Load(folders, s.latest().plan.Rules)
	for _, warning := range warnings {
		cli.Say(warning)
	}
	return library
}

func (s *Session) latest() *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jail
}

// live returns the jail, after replacing it if it has ended.
func (s *Session) live(ctx context.Context) (*instance, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !s.jail.hasEnded():
		return s.jail, nil
	case s.isClosed():
		return nil, errClosed
	}
	s.jail.Close()
	next, err := s.restart()
	if err != nil {
		return nil, fmt.Errorf("the jail has ended and cannot be replaced: %w; ask the user to restart the server", err)
	}
	s.jail = next
	s.notices.add("The jail had ended and this is a new one. The workspace is as it was, but /tmp, home and all background processes are gone.")
	return next, nil
}

func (s *Session) restart() (*instance, error) {
	j, p, err := s.launcher.launch()
	if err != nil {
		return nil, err
	}
	s.journal.Start(p)
	return s.build(j, p)
}

func (s *Session) isClosed() bool {
	s.admission.Lock()
	defer s.admission.Unlock()
	return s.closed
}

// Close ends the jail and every call, and logs the server's exit status.
func (s *Session) Close(status int) {
	s.admission.Lock()
	s.closed = true
	s.admission.Unlock()
	s.stopFollowing()
	s.gate.desk.Close()
	last := s.latest()
	last.Close()
	s.calls.Wait()
	last.refusals.settle()
	s.journal.Close(status)
}

// Call is one tool call, from its record in the audit log to its outcome.
type Call struct {
	session *Session
	id      uint64
	started time.Time
	status  int
	outcome Outcome

	tool   string
	target Target
	once   []policy.Grant // what a person has given this call alone
	onHost bool           // it is a file tool's, on a path outside
	notes  []string       // for its result
}

// Outcome is how a call ended, as the audit log has it.
type Outcome string

// The outcomes.
const (
	Done      Outcome = "ok"
	Failed    Outcome = "error"
	Invalid   Outcome = "invalid"
	Refused   Outcome = "refused"
	Cancelled Outcome = "cancelled"
	timedOut  Outcome = "timeout"
	jailEnded Outcome = "jail-ended"
)

// Target is what a call is about. It has a name or a command.
type Target struct {
	// Name is a path, a pattern of paths, or a process.
	Name string
	// Command is logged only in part.
	Command string
	// Arguments returns all of the call's, as JSON that is equal for equal calls.
	Arguments func() string
}

// Begin logs a call. The caller must End it.
func (s *Session) Begin(tool string, target Target) (*Call, error) {
	s.admission.Lock()
	if s.closed {
		s.admission.Unlock()
		return nil, errClosed
	}
	s.lastCall++
	c := &Call{session: s, id: s.lastCall, started: time.Now(), tool: tool, target: target}
	s.calls.Add(1)
	s.admission.Unlock()
	if target.Command != "" {
		target.Name = audit.CommandText(target.Command, s.journal.Secrets)
	}
	s.journal.Call(c.id, tool, target.Name)
	return c, nil
}

// End logs the outcome, unless the call has met a more exact one. It returns what
// has happened in the background that no result has told yet.
func (c *Call) End(outcome Outcome) (notices []string) {
	if c.record(outcome); outcome == Cancelled {
		return nil // nobody would read them
	}
	c.session.latest().refusals.settle() // or a job's refusal could miss this result
	return append(c.notes, c.session.notices.take()...)
}

func (c *Call) record(outcome Outcome) {
	defer c.session.calls.Done()
	if c.outcome == "" || outcome == Cancelled {
		c.outcome = outcome
	}
	c.session.journal.Exit(c.id, c.status, string(c.outcome), time.Since(c.started))
}

// lost words the end of the jail under a call.
func (c *Call) lost(cause error) error {
	c.outcome, c.status = jailEnded, cli.ExitRefused
	if c.session.isClosed() {
		return errClosed
	}
	return fmt.Errorf("%w. This call may have run in part; the next one gets a new jail, without the old /tmp and background processes", cause)
}
