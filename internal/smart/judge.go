// Package smart is smart-approve: a model decides about a tool call that would
// otherwise need a person's answer.
//
// A verdict only spares a question about the call, and never opens a wall.
// Whatever goes wrong here, the call goes to a person.
package smart

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"supervisor/internal/policy"
	"supervisor/internal/text"
)

const (
	defaultTimeout = 10 * time.Second
	maxReasonBytes = 500
)

// Setting is what stays the same from call to call. Its paths are real and absolute.
type Setting struct {
	Policy *policy.Policy
	Env    []string
	// Task is the user's request, if the launcher gave one.
	Task  string
	Roots []string
	// Temporary are the jail's temporary folders.
	Temporary []string
}

// Call is a tool call that rules and grants have left open.
type Call struct {
	Tool string
	// Arguments is JSON, with secrets redacted.
	Arguments string
	// Command is set for a shell tool.
	Command string
	// Writes are a file tool's real target or a command's literal redirect targets,
	// absolute or relative to the first root. An empty one cannot be placed.
	Writes []string
	// Key is equal for equal calls.
	Key string
}

// Outcome is what becomes of a call.
type Outcome uint8

// The outcomes. The zero value lets nothing run.
const (
	Person Outcome = iota // decides, and without one the call is refused
	Return                // to the agent, with the reason
	Run                   // with the reason as a note
)

func (o Outcome) String() string { return [...]string{"person", "return", "run"}[o] }

// Review is the answer for one call.
type Review struct {
	Outcome Outcome
	// Reason is one short, printable line. A model may have written it.
	Reason string
}

// Judge reviews the calls of one session. It is safe for concurrent use.
type Judge struct {
	// Timeout bounds one review, retries included. Change it only before the first.
	Timeout time.Duration

	setting      Setting
	instructions func() string
	clients      clients
	history      history
}

// New returns a judge. It touches neither the network nor a file.
func New(s Setting) *Judge {
	return &Judge{
		Timeout: defaultTimeout, setting: s, clients: newClients(s.Policy.Network.SystemAuthorities),
		instructions: sync.OnceValue(func() string { return instructions(s) }),
	}
}

// Review decides what becomes of a call.
func (j *Judge) Review(ctx context.Context, c Call) Review {
	r := j.review(ctx, c)
	r.Reason = oneLine(r.Reason)
	return r
}

// Approved records that a person said yes to a call, which ends the chain of risky ones.
func (j *Judge) Approved(key string) { j.history.approve(key) }

func (j *Judge) review(ctx context.Context, c Call) Review {
	if reason := guard(j.setting, c); reason != "" {
		return Review{Person, reason}
	}
	if r, ok := j.history.repeat(c.Key); ok {
		return r
	}
	v, err := j.classify(ctx, c)
	if err != nil {
		return Review{Person, "smart-approve could not decide: " + err.Error()}
	}
	return j.history.record(c.Key, v.review(strings.TrimSpace(j.setting.Task) != ""))
}

func (j *Judge) classify(ctx context.Context, c Call) (verdict, error) {
	classifier := j.setting.Policy.Calls.Classifier
	if classifier == nil || len(classifier.Models) == 0 {
		return verdict{}, errors.New("no model is set; give smart_approve in [utility_models] the alias of one of your [[models]]")
	}
	messages, err := conversation(j.instructions(), c)
	if err != nil {
		return verdict{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, j.Timeout, errors.New("no answer came within "+j.Timeout.String()))
	defer cancel()
	x := exchange{clients: j.clients, messages: messages}
	var v verdict
	for _, model := range classifier.Models {
		var e endpoint
		if e, err = newEndpoint(model, keySource{j.setting.Env, classifier.KeyFile, j.setting.Roots, j.setting.Policy.ClientEnvFiles.Values()}); err != nil {
			continue // the preset's provider comes first even for a user who has no key for it
		}
		if v, err = x.ask(ctx, e); !errors.Is(err, errUnknownModel) {
			break
		}
	}
	return v, err
}

func oneLine(s string) string {
	return shorten(text.Safe(strings.Join(strings.Fields(s), " ")), maxReasonBytes)
}

// shorten cuts s to at most limit bytes, between characters.
func shorten(s string, limit int) string {
	const mark = "..."
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(mark)], "") + mark
}
