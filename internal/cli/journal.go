package cli

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/audit"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
)

// Journal is one command's side of the audit log. The log is a record, not a wall:
// if it fails, the user hears of it once and the work goes on.
type Journal struct {
	// Secrets are the values of secrets and of --env, which a command's text may repeat.
	Secrets []string
	// Redactor is nil without secrets.
	Redactor *redact.Redactor

	command string
	server  string // the MCP server whose jail it is, if any
	uid     int
	log     *audit.Log
	opened  time.Time
	warning sync.Once
}

// OpenJournal records the start of "run" or "serve", and what its flags grant.
func (s *Setting) OpenJournal(command string, p *plan.Plan, used []secrets.Secret) *Journal {
	j := &Journal{command: command, uid: s.Workspace.Identity.UID, opened: time.Now(), Redactor: newRedactor(used)}
	var err error
	j.log, err = audit.Open(s.Host.OwnPath(audit.Folder))
	j.check(err)
	j.Start(p)
	if server := p.Server(); server != nil {
		j.server = server.Name
	}
	for _, folder := range s.Workspace.Roots()[1:] {
		if j.server == "" || p.Server().Workspace != policy.NoAccess {
			j.grant("add-dir", folder, "flag")
		}
	}
	for _, secret := range used {
		if j.Secrets = append(j.Secrets, secret.Value.Reveal()); secret.Placeholder == "" {
			j.grant("secret", secret.Name, "the policy")
		}
	}
	for _, port := range s.policy.Network.Publish {
		j.grant("publish", strconv.Itoa(int(port)), "the policy")
	}
	for _, flag := range s.options.Env {
		name, _, _ := strings.Cut(flag, "=")
		j.grant("env", name, "flag")
		for _, variable := range p.Env {
			if own, value, _ := strings.Cut(variable, "="); policy.NamesVariable(name, own) {
				j.Secrets = append(j.Secrets, value)
			}
		}
	}
	return j
}

func (j *Journal) check(err error) {
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		j.warning.Do(func() { Say("cannot write the audit log: " + err.Error()) })
	}
}

func (j *Journal) grant(kind, target, by string) {
	j.check(j.log.Grant(audit.Grant{Kind: kind, Target: j.Redactor.String(target), By: by}))
}

func (j *Journal) refusal(r audit.Refusal) {
	r.Path, r.Server = j.Redactor.String(r.Path), j.server
	j.check(j.log.Refusal(r))
}

// Start records the policy of a jail. OpenJournal has done so for the first.
func (j *Journal) Start(p *plan.Plan) {
	start := audit.StartOf(j.command, p)
	start.UID = j.uid
	j.check(j.log.Start(start))
}

// Call records the start of a call. A command's text must have passed audit.CommandText or ArgsText.
func (j *Journal) Call(id uint64, tool, target string) {
	j.check(j.log.Call(audit.Call{ID: id, Tool: tool, Target: j.Redactor.String(target)}))
}

// Refusal records a refusal that a call met.
func (j *Journal) Refusal(id uint64, r *pathguard.Refusal, expected bool) {
	j.refusal(audit.Refusal{ID: id, Op: r.Op.String(), Path: r.Path, Rule: string(r.Rule), Origin: r.Origin, Expected: expected})
}

// Touches records what a jail changed in its roots.
func (j *Journal) Touches(touches []pathguard.Touch) {
	for i := range touches {
		touches[i].Path = j.Redactor.String(touches[i].Path)
	}
	j.check(j.log.Touches(touches))
}

// Denial records a tool call that did not run.
func (j *Journal) Denial(id uint64, tool, rule, origin string) {
	j.refusal(audit.Refusal{ID: id, Op: "call", Path: tool, Rule: rule, Origin: origin})
}

// SmartApproval records that a model let a call run.
func (j *Journal) SmartApproval(tool string) {
	j.grant("once", tool+" call", "smart-approve")
}

// Answer records what a person said to a question, or took back.
func (j *Journal) Answer(event approval.Event) {
	kind := event.Answer.String()
	if event.Revoked {
		kind = "revoked"
	}
	for _, g := range event.Grants {
		if g.Kind == policy.GrantExact || g.Kind == policy.GrantPrefix {
			g.Target = audit.CommandText(g.Target, j.Secrets)
		}
		j.grant(kind, strings.TrimSpace(g.Tool+" "+string(g.Kind)+" "+g.Target), event.By)
	}
}

// Exit records the end of a call.
func (j *Journal) Exit(id uint64, status int, outcome string, took time.Duration) {
	j.check(j.log.Exit(audit.Exit{ID: id, Status: status, Outcome: outcome, Duration: took}))
}

// Close records the supervisor's own exit status.
func (j *Journal) Close(status int) {
	outcome := "ok"
	if status != 0 {
		outcome = "error"
	}
	j.Exit(0, status, outcome, time.Since(j.opened))
	j.check(j.log.Close())
}
