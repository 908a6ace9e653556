package cli

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/audit"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sshagent"
)

// ServeSSHAgent lets a jail that has been built sign with the host's ssh-agent, if the policy grants
// that. Call stop, which is never nil, before the journal is closed. It may be called again.
func (s *Setting) ServeSSHAgent(j *jail.Jail, p *plan.Plan, journal *Journal, say func(string)) (stop func(), err error) {
	nothing := func() {}
	grant := p.SSHAgent
	if grant == nil {
		return nothing, nil
	}
	if grant.Err != nil {
		return nothing, grant.Err
	}
	agent := sshagent.Agent{Socket: grant.OnHost, Keys: grant.Keys.Values()}
	witness := &sshWitness{grant: grant, journal: journal, say: say}
	switch count, err := agent.Count(); {
	case err != nil:
		return nothing, grant.Unusable(err)
	case count == 0 && len(grant.Keys) > 0:
		Say(fmt.Sprintf(`your ssh-agent has none of the keys in ssh.keys (%s); compare with "ssh-add -l"`, grant.Keys[0].Origin))
	case count == 0:
		Say(`your ssh-agent has no key, or is locked; run "ssh-add" outside the jail`)
	}
	listening, err := j.Socket(wire.Socket{Family: unix.AF_UNIX, Path: grant.InJail})
	if err != nil {
		return nothing, fmt.Errorf("cannot put the ssh-agent at %s in the jail: %w", grant.InJail, err)
	}
	if stop, err = agent.Serve(listening, witness); err != nil {
		return nothing, err
	}
	journal.grant("ssh-agent", grant.OnHost, grant.Origin)
	return stop, nil
}

// sshWitness logs what a jail does with the agent, and tells the user once of each kind of trouble.
type sshWitness struct {
	grant   *plan.SSHAgent
	journal *Journal
	say     func(string)
	failure sync.Once
	refusal [sshagent.TooManyUses + 1]sync.Once
}

func (w *sshWitness) Signed(use sshagent.Use, count int) {
	target := use.Key + " " + string(use.Purpose)
	if use.Purpose != sshagent.OtherData {
		target += fmt.Sprintf(" %q", w.journal.Redactor.String(use.Untrusted))
	}
	if count > 1 {
		target += fmt.Sprintf(", %d times", count)
	}
	w.journal.grant("ssh-signature", target, w.grant.Origin)
}

func (w *sshWitness) Refused(r sshagent.Refusal) {
	origin, remedy := "", "a jail may only list keys and sign, so do that outside"
	switch r.Cause {
	case sshagent.KeyNotListed:
		origin = w.grant.Keys[0].Origin
		remedy = fmt.Sprintf("add the key to ssh.keys (%s)", origin)
	case sshagent.TooManyUses:
		remedy = "the log has no room for more from one jail, so start another"
	case sshagent.NotSigning:
	}
	w.journal.refusal(audit.Refusal{Op: "ssh-agent", Path: r.What, Rule: "ssh-agent", Origin: origin})
	w.refusal[r.Cause].Do(func() { w.say(fmt.Sprintf("refused to have your ssh-agent %s; %s", r.What, remedy)) })
}

func (w *sshWitness) Failed(err error) {
	w.failure.Do(func() { w.say(w.grant.Unusable(err).Error()) })
}
