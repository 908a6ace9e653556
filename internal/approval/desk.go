package approval

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"supervisor/internal/policy"
)

const (
	defaultPatience = 5 * time.Minute
	// rest is how long a refused question is not put again, and how long none is put after maxNoes refusals in a row.
	rest    = 30 * time.Second
	maxNoes = 5
	// blindTurn is how long a question on a blind channel keeps the next one waiting.
	blindTurn = 30 * time.Second
)

// Config is what a desk needs of its supervisor. Each function may be nil, and is called with no lock held.
type Config struct {
	// Folder takes the socket for "supervisor approve", and must be hidden from jails. Empty means no socket.
	Folder string
	// Command and Workdir tell a person which supervisor asks.
	Command, Workdir string
	// Saved are the earlier answers for always.
	Saved []policy.Grant
	// Patience is how long a question waits for its answer; five minutes if it is zero.
	Patience time.Duration
	Save     func([]policy.Grant) error
	Forget   func(policy.Grant) error
	// Redact takes secrets out of a text.
	Redact func(string) string
	// Report hears of each answer and revocation. A person is told that a grant is revoked only after it returns.
	Report func(Event)
}

// Event is an answer, or the end of a grant.
type Event struct {
	Grants  []policy.Grant
	Answer  Answer
	Revoked bool
	// By is ByTerminal, ByClient, ByApprove or BySilence.
	By string
}

// Outcome is what came of a question.
type Outcome struct {
	Answer Answer
	// Waiting says that the question waits for "supervisor approve" under ID.
	Waiting bool
	ID      string
	// Notice is a sentence for the caller's user or model, if there is more to say than the answer.
	Notice string
	// Noes counts the questions in a row, up to this one, that were put and got no yes. It is zero for a question that was not put.
	Noes int
}

// Desk keeps the questions and grants of one supervisor. It is safe for concurrent use.
type Desk struct {
	config Config
	// standing and tickets mirror held and once, so that a call that asks nothing takes no lock.
	standing atomic.Pointer[[]policy.Grant]
	tickets  atomic.Int32

	mu      sync.Mutex
	held    []Held
	once    map[string]ticket
	turn    *turn // nil while no person is being asked
	posted  []*posted
	refused map[digest]refusal
	noes    int // in a row, the last at lastNo
	lastNo  time.Time
	socket  *socket // nil until there is something to answer or revoke
	closed  bool
}

// A turn is one question in front of the person. Its outcome is set before over is closed.
type turn struct {
	digest   digest
	over     chan struct{}
	answered bool
	outcome  Outcome
}

type refusal struct {
	until  time.Time
	notice string
}

// NewDesk returns a desk, which the caller closes.
func NewDesk(config Config) *Desk {
	if config.Patience <= 0 {
		config.Patience = defaultPatience
	}
	d := &Desk{config: config, once: map[string]ticket{}, refused: map[digest]refusal{}}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hold(config.Saved, true)
	return d
}

// Close drops the waiting questions and removes the socket.
func (d *Desk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.posted {
		p.expiry.Stop()
	}
	if d.socket != nil {
		d.socket.close()
	}
	d.posted, d.socket, d.closed = nil, nil, true
}

// Ask puts q to the context's Asker, and waits for at most Config.Patience. With no Asker it leaves
// q for "supervisor approve" and returns at once. After a yes, the call finds what it needs in
// Standing and TakeOnce.
func (d *Desk) Ask(ctx context.Context, q *Question) Outcome {
	if redact := d.config.Redact; redact != nil {
		q.Call, q.Note, q.Needs = redact(q.Call), redact(q.Note), slices.Clone(q.Needs)
		for i, need := range q.Needs {
			if redact(need.Grant.Target) != need.Grant.Target { // it could be neither shown nor saved
				return Outcome{Notice: "nobody is asked, since the question would show a secret"}
			}
			q.Needs[i].Reason = redact(need.Reason)
		}
	}
	asker, id := AskerOf(ctx), q.digest()
	if asker == nil && ctx.Err() == nil {
		return d.post(q, id)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.config.Patience, errSilence)
	defer cancel()
	for ctx.Err() == nil {
		d.mu.Lock()
		outcome, known := d.known(q, id)
		t := d.turn
		mine := !known && t == nil
		if mine {
			t = &turn{digest: id, over: make(chan struct{})}
			d.turn = t
		}
		d.mu.Unlock()
		if known {
			return outcome
		} else if mine {
			return d.put(ctx, asker, q, t)
		}
		select {
		case <-ctx.Done():
		case <-t.over:
			if t.answered && t.digest == id {
				return d.share(q, t.outcome)
			}
		}
	}
	return Outcome{Notice: "the question was not put, since the call ended or an earlier question is unanswered"}
}

// known returns the outcome of a question that no person should be troubled with. The lock is held.
func (d *Desk) known(q *Question, id digest) (Outcome, bool) {
	switch r := d.refused[id]; {
	case d.closed:
		return Outcome{Notice: "the supervisor is stopping"}, true
	case d.covers(q):
		d.leave(q.Key, q.Carry)
		return Outcome{Answer: Session}, true
	case time.Now().Before(r.until):
		return Outcome{Notice: fmt.Sprintf("%s, so it is not put again for %s", r.notice, secondsUntil(r.until))}, true
	case d.noes >= maxNoes && time.Since(d.lastNo) < rest:
		return Outcome{Notice: fmt.Sprintf("%d questions in a row got no yes, so none is put for %s", d.noes, secondsUntil(d.lastNo.Add(rest)))}, true
	}
	return Outcome{}, false
}

func secondsUntil(t time.Time) string {
	return fmt.Sprintf("%d s", (time.Until(t)+time.Second-1)/time.Second)
}

var errSilence = fmt.Errorf("no answer came in time: %w", context.DeadlineExceeded)

// put asks the person, whose turn the caller holds.
func (d *Desk) put(ctx context.Context, asker Asker, q *Question, t *turn) (outcome Outcome) {
	var end sync.Once
	pass := func(outcome Outcome, answered bool) {
		end.Do(func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			t.outcome, t.answered, d.turn = outcome, answered, nil
			close(t.over)
		})
	}
	defer pass(Outcome{}, false)
	channel := channelOf(asker)
	if channel.Blind {
		defer time.AfterFunc(blindTurn, func() { pass(Outcome{}, false) }).Stop()
	}
	asked := time.Now()
	answer, by := asker.Ask(ctx, q), channel.By
	// The end of one call says nothing of the person's mind, so an equal call may still ask.
	cause := context.Cause(ctx)
	abandoned := cause != nil && cause != errSilence //nolint:errorlint // only this desk's own deadline is meant
	if cause != nil {
		answer, by = No, BySilence
	}
	if abandoned {
		d.report(Event{Grants: q.grants(), By: by})
	} else {
		outcome = d.settle(q, t.digest, answer, by)
	}
	outcome.Noes = d.count(outcome.Answer, asked)
	pass(outcome, !abandoned)
	return outcome
}

// count keeps the run of refusals that makes the desk fall silent. Only a pause between
// two questions ends it, and not the time that the person takes over one.
func (d *Desk) count(answer Answer, asked time.Time) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if answer != No || asked.Sub(d.lastNo) >= rest {
		d.noes = 0
	}
	if answer == No {
		d.noes, d.lastNo = d.noes+1, time.Now()
	}
	return d.noes
}

// share gives a call the outcome of an equal question that it has waited for.
func (d *Desk) share(q *Question, outcome Outcome) Outcome {
	switch outcome.Answer {
	case No:
	case Once:
		return Outcome{Notice: "the user allowed this once, and an equal call has used that"}
	default:
		d.mu.Lock()
		defer d.mu.Unlock()
		d.leave(q.Key, q.Carry)
	}
	return outcome
}

func (d *Desk) report(event Event) {
	if d.config.Report != nil {
		d.config.Report(event)
	}
}
