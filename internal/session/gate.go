package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"supervisor/internal/approval"
	"supervisor/internal/jail/plan"
	"supervisor/internal/permit"
	"supervisor/internal/policy"
	"supervisor/internal/smart"
)

// gate decides which tool calls run: by the rules, then by earlier grants, then by a
// model if smart-approve is on, and last by a person. Only a person opens a wall.
type gate struct {
	calls policy.Calls
	rules *permit.Rules
	desk  *approval.Desk
	judge *smart.Judge // nil without smart-approve

	// declined are the walls that the person has refused to open.
	declined memory[policy.Grant]
	// writers are the keys of commands that ran as readers and tried to write.
	writers memory[string]
}

func (g *gate) init(pol policy.Policy, p *plan.Plan, env []string, task string, roots []string) (err error) {
	g.calls, pol.Calls = p.Calls, p.Calls
	if g.rules, err = permit.New(&pol); err != nil || pol.Calls.SmartApprove.Origin == "" {
		return err
	}
	setting := smart.Setting{Policy: &pol, Env: env, Task: task, Roots: roots}
	for _, area := range p.Rules.Areas {
		if area.Temporary {
			setting.Temporary = append(setting.Temporary, area.Path)
		}
	}
	g.judge = smart.New(setting)
	return nil
}

// memory is a set that forgets its oldest members.
type memory[T comparable] struct {
	mu      sync.Mutex
	members []T
}

func (m *memory[T]) add(member T) {
	const size = 256
	m.mu.Lock()
	defer m.mu.Unlock()
	m.members = append(m.members[max(len(m.members)-size, 0):], member)
}

func (m *memory[T]) has(matches func(T) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.members, matches)
}

// Offers reports whether the tool filters leave a tool.
func (s *Session) Offers(tool string) bool { return s.gate.rules.Offers(tool) }

// Permit decides a call that takes neither a command nor a path.
func (c *Call) Permit(ctx context.Context) error {
	g := &c.session.gate
	d := g.rules.Other(c.tool, c.grants())
	if d.Verdict != permit.Ask {
		return c.decided(d)
	}
	key := keyOf(c.tool, c.target.Arguments())
	if c.takeOnce(key) {
		return c.Permit(ctx)
	}
	return c.approve(ctx, d, c.question(key, c.target.Name+"\n"+c.target.Arguments()), nil)
}

// keyOf is equal only for equal parts.
func keyOf(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return string(hash.Sum(nil))
}

// grants returns all that the call has been given.
func (c *Call) grants() []policy.Grant {
	if len(c.once) == 0 {
		return c.session.gate.desk.Standing()
	}
	return slices.Concat(c.session.gate.desk.Standing(), c.once)
}

func (c *Call) takeOnce(key string) bool {
	once := c.session.gate.desk.TakeOnce(key)
	if c.once = append(c.once, once...); len(once) > 0 && c.session.gate.judge != nil {
		c.session.gate.judge.Approved(key)
	}
	return len(once) > 0
}

func (c *Call) question(key, shown string) *approval.Question {
	return &approval.Question{Tool: c.tool, Call: strings.TrimSpace(shown), Key: key, Carry: c.once}
}

// decided returns the error of a denial.
func (c *Call) decided(d permit.Decision) error {
	if d.Verdict != permit.Deny {
		return nil
	}
	message := "denied: " + d.Reason
	if d.Remedy != "" {
		message += "; " + d.Remedy
	}
	return c.refuse("permission", d.Origin, message+". "+askTheUser)
}

func (c *Call) refuse(rule, origin, message string) error {
	c.outcome = Refused
	c.session.journal.Denial(c.id, c.tool, rule, origin)
	return errors.New(message)
}

// approve returns nil if a call that the rules have left open may run.
func (c *Call) approve(ctx context.Context, d permit.Decision, q *approval.Question, writes []string) error {
	judge := c.session.gate.judge
	if q.Needs = d.Needs; judge != nil {
		if c.target.Command == "" { // a yes to one risky call must not take the whole tool from the model
			same := policy.Grant{Tool: c.tool, Kind: policy.GrantCall, Target: hex.EncodeToString([]byte(q.Key))}
			if q.Needs = []approval.Need{{Grant: same, Reason: d.Reason}}; slices.Contains(c.grants(), same) {
				return nil
			}
		}
		arguments := c.session.Redactor().String(c.target.Arguments())
		review := judge.Review(ctx, smart.Call{Tool: c.tool, Arguments: arguments, Command: c.target.Command, Writes: writes, Key: q.Key})
		switch review.Outcome {
		case smart.Run:
			c.session.journal.SmartApproval(c.tool)
			c.notes = append(c.notes, "Smart-approve let this call run: "+review.Reason)
			return nil
		case smart.Return:
			return c.refuse("smart-approve", "", "not run: smart-approve finds this call risky: "+review.Reason+
				". Try a safer way. If there is none, make the same call again, and the user will be asked.")
		}
		q.Note = review.Reason
	}
	why := d.Reason
	if q.Note != "" {
		why += "; " + q.Note
	}
	answer, said := c.ask(ctx, q)
	if answer != approval.No && (c.takeOnce(q.Key) || answer != approval.Once) {
		return nil
	}
	return c.refuse("approval", d.Origin, "not run: "+why+". "+cmp.Or(said, "The user allowed this once, and an equal call has used that."))
}

// ask puts a question to a person. Without a yes it tells the model what came of it, and what to do.
func (c *Call) ask(ctx context.Context, q *approval.Question) (answer approval.Answer, said string) {
	outcome := c.session.gate.desk.Ask(ctx, q)
	switch {
	case outcome.Waiting:
		return approval.No, fmt.Sprintf(`Question %s is waiting for the user, who answers it with "supervisor approve" in a terminal of their own. `+
			"If the task needs this, tell the user, and make the same call again when they have said yes. Do not look for a way around it.", outcome.ID)
	case outcome.Answer != approval.No:
		if outcome.Notice != "" {
			c.notes = append(c.notes, "The user said yes; "+outcome.Notice+".")
		}
		return outcome.Answer, ""
	}
	for _, need := range q.Needs {
		c.session.gate.declined.add(need.Grant)
	}
	if outcome.Notice != "" {
		return approval.No, "It was not approved: " + outcome.Notice + ". If the task needs this, tell the user. Do not look for a way around it."
	}
	return approval.No, "The user was asked and did not approve it. Do not look for a way around that."
}
