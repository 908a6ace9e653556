package session

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/approval"
	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/policy"
)

// Guard logs a call of an MCP server's tool, and runs it if the rules or a person allow that. The error is a refusal.
// The result is the server's alone, so the session's notices wait for one of the supervisor's own tools.
func (s *Session) Guard(ctx context.Context, tool, server string, arguments []byte, run func() (succeeded bool)) error {
	target := Target{Name: "MCP server " + server, Arguments: sync.OnceValue(func() string { return sortedJSON(arguments) })}
	return s.relay(ctx, tool, target, run, func(c *Call) error { return c.Permit(ctx) })
}

// Record logs a request for an MCP server's prompt or resource. A person picks those, so it runs unasked unless the rules bar the name.
func (s *Session) Record(ctx context.Context, name, server, request string, run func() (succeeded bool)) error {
	target := Target{Name: "MCP server " + server + ": " + audit.CommandText(request, s.journal.Secrets)}
	return s.relay(ctx, name, target, run, func(c *Call) error { return c.decided(s.gate.rules.Other(name, nil)) })
}

func (s *Session) relay(ctx context.Context, tool string, target Target, run func() bool, permit func(*Call) error) error {
	c, err := s.Begin(tool, target)
	if err != nil {
		return err
	}
	outcome := Failed
	if err = context.Cause(ctx); err == nil {
		err = permit(c)
	}
	if err == nil && run() {
		outcome = Done
	} else if ctx.Err() != nil {
		outcome = Cancelled
	}
	c.record(outcome)
	return err
}

// sortedJSON is equal for two orders of the same members, and keeps every digit of a number.
func sortedJSON(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false)) // what it refuses stays as it was spelt
	return string(value)
}

// acceptances are the changes of MCP servers' tools that a person has been asked about.
type acceptances struct {
	mu      sync.Mutex
	waiting []acceptance
}

type acceptance struct {
	grant  policy.Grant
	accept func()
}

func (a *acceptances) add(grant policy.Grant, accept func()) {
	const most = 256 // far more than the desk keeps
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = slices.DeleteFunc(a.waiting, func(w acceptance) bool { return w.grant == grant })
	a.waiting = append(a.waiting[max(len(a.waiting)-most, 0):], acceptance{grant, accept})
}

func (a *acceptances) heard(event approval.Event) {
	if event.Answer == approval.No || event.Revoked {
		return
	}
	a.mu.Lock()
	waiting := slices.Clone(a.waiting)
	a.mu.Unlock()
	for _, w := range waiting {
		if slices.Contains(event.Grants, w.grant) {
			w.accept()
		}
	}
}

// AskToAccept shows a person a change of a server's tools, and calls accept after a yes, also a later one
// through "supervisor approve". No rule and no model can give that yes. It returns what to tell a model.
func (s *Session) AskToAccept(ctx context.Context, server, digest, change, note string, accept func()) string {
	grant := policy.Grant{Tool: server, Kind: policy.GrantDefinition, Target: digest}
	s.acceptances.add(grant, accept)
	c := &Call{session: s, tool: server}
	q := c.question(keyOf(server, digest), change)
	q.Note, q.Needs = note, []approval.Need{{Grant: grant}}
	if answer, said := c.ask(ctx, q); answer == approval.No {
		return said
	}
	return "The user has now accepted it. List the tools again, and call it as its new definition says."
}

// Report tells of an MCP server's trouble. The detail may be the server's own text, and so stays out of the log and of other tools' results.
func (s *Session) Report(server, origin, rule, summary, detail string) {
	s.journal.Denial(0, "MCP server "+server, rule, origin)
	s.notices.add("Note for the user: " + summary + ".")
	if detail != "" {
		summary += ": " + detail
	}
	for line := range strings.SplitSeq(s.Redactor().String(summary), "\n") {
		cli.Say(line)
	}
}
