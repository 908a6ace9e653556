package session

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
)

// journal is a session's side of the audit log. A log that fails stops no call.
type journal struct {
	log     *audit.Log
	opened  time.Time
	warning sync.Once
	// secrets are the values given with --env, which a command's text may repeat.
	secrets []string
}

func openJournal(host *plan.Host, p *plan.Plan, options cli.Options) *journal {
	j := &journal{opened: time.Now()}
	var err error
	j.log, err = audit.Open(host.OwnPath(audit.Folder))
	j.check(err)
	j.start(p)
	for _, folder := range options.AddDirs {
		j.check(j.log.Grant(audit.Grant{Kind: "add-dir", Target: folder, By: "flag"}))
	}
	for _, flag := range options.Env {
		name := nameOf(flag)
		j.check(j.log.Grant(audit.Grant{Kind: "env", Target: name, By: "flag"}))
		if i := slices.IndexFunc(p.Env, func(variable string) bool { return nameOf(variable) == name }); i >= 0 {
			j.secrets = append(j.secrets, strings.TrimPrefix(p.Env[i], name+"="))
		}
	}
	return j
}

func (j *journal) check(err error) {
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		j.warning.Do(func() { cli.Say("cannot write the audit log: " + err.Error()) })
	}
}

func (j *journal) start(p *plan.Plan) { j.check(j.log.Start(audit.StartOf("serve", p))) }

func (j *journal) call(id uint64, tool string, target Target) {
	if target.Command != "" {
		target.Name = audit.CommandText(target.Command, j.secrets)
	}
	j.check(j.log.Call(audit.Call{ID: id, Tool: tool, Target: target.Name}))
}

func (j *journal) refusal(id uint64, r *pathguard.Refusal, expected bool) {
	j.check(j.log.Refusal(audit.Refusal{ID: id, Op: r.Op.String(), Path: r.Path, Rule: string(r.Rule), Origin: r.Origin, Expected: expected}))
}

func (j *journal) exit(id uint64, status int, outcome Outcome, took time.Duration) {
	j.check(j.log.Exit(audit.Exit{ID: id, Status: status, Outcome: string(outcome), Duration: took}))
}

func (j *journal) close(status int) {
	outcome := Done
	if status != 0 {
		outcome = Failed
	}
	j.exit(0, status, outcome, time.Since(j.opened))
	j.check(j.log.Close())
}
