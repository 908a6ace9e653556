package approval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const maxPosted = 32

// posted is a question that waits for "supervisor approve".
type posted struct {
	id       string
	digest   digest
	question Question
	since    time.Time
	expiry   *time.Timer
	// taken is set while an answer takes effect. An equal question still merges with it, and no second answer does.
	taken bool
}

// post leaves a question for "supervisor approve".
func (d *Desk) post(q *Question, id digest) Outcome {
	d.mu.Lock()
	defer d.mu.Unlock()
	if outcome, known := d.known(q, id); known {
		return outcome
	}
	if i := slices.IndexFunc(d.posted, func(p *posted) bool { return p.digest == id }); i >= 0 {
		p := d.posted[i]
		p.question.Carry = union(p.question.Carry, q.Carry)
		return Outcome{Waiting: true, ID: p.id}
	}
	// The agent has long moved on from the oldest, and is likely to wait for this one.
	if oldest := slices.IndexFunc(d.posted, func(p *posted) bool { return !p.taken }); oldest >= 0 && len(d.posted) >= maxPosted {
		d.posted[oldest].expiry.Stop()
		d.posted = slices.Delete(d.posted, oldest, oldest+1)
	}
	if err := d.listen(); err != nil {
		return Outcome{Notice: "no person can be asked: " + err.Error()}
	}
	// The id is no secret. It is random so that an old one never answers a newer question.
	p := &posted{id: fmt.Sprintf("q%010x", rand.Uint64()>>24), digest: id, question: *q, since: time.Now()}
	p.question.Needs, p.question.Carry = slices.Clone(q.Needs), slices.Clone(q.Carry)
	p.expiry = time.AfterFunc(d.config.Patience, func() { d.answer(p.id, No, BySilence) })
	d.posted = append(d.posted, p)
	return Outcome{Waiting: true, ID: p.id}
}

// answer settles a posted question, and reports whether it was still waiting.
func (d *Desk) answer(id string, answer Answer, by string) (Outcome, bool) {
	d.mu.Lock()
	i := slices.IndexFunc(d.posted, func(p *posted) bool { return p.id == id && !p.taken })
	if i < 0 {
		d.mu.Unlock()
		return Outcome{}, false
	}
	p := d.posted[i]
	p.taken = true
	q := p.question
	d.mu.Unlock()
	return d.settle(&q, p.digest, answer, by), true
}

// withdrawSettled removes the question that has been answered, and those that no longer lack anything. The lock is held.
func (d *Desk) withdrawSettled(answered digest) {
	d.posted = slices.DeleteFunc(d.posted, func(p *posted) bool {
		if p.digest != answered {
			if p.taken || !d.covers(&p.question) {
				return false
			}
			d.leave(p.question.Key, p.question.Carry)
		}
		p.expiry.Stop()
		return true
	})
}
