package approval

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"supervisor/internal/policy"
)

// settle makes an answer take effect.
func (d *Desk) settle(q *Question, id digest, answer Answer, by string) Outcome {
	grants, outcome := q.grants(), Outcome{Answer: answer}
	var saved []policy.Grant
	switch {
	case answer > Always:
		outcome.Answer = No
	case answer != No && q.isAcceptance():
		outcome.Answer = Once
	case answer == Always:
		if saved, outcome.Notice = d.save(grants); len(saved) == 0 {
			outcome.Answer = Session
		}
	}
	d.mu.Lock()
	switch outcome.Answer {
	case No:
		notice := "the user has just refused this question"
		if by == BySilence {
			notice = fmt.Sprintf("this question got no answer within %v", d.config.Patience)
			outcome.Notice = notice
		}
		now := time.Now()
		maps.DeleteFunc(d.refused, func(_ digest, r refusal) bool { return now.After(r.until) })
		d.refused[id] = refusal{until: now.Add(rest), notice: notice}
	case Once:
		d.leave(q.Key, union(q.Carry, grants))
	default:
		d.leave(q.Key, q.Carry)
		d.hold(grants, false)
		d.hold(saved, true)
	}
	d.withdrawSettled(id)
	d.mu.Unlock()
	d.report(Event{Grants: grants, Answer: outcome.Answer, By: by})
	return outcome
}

// save returns the grants that it has saved, and says why if that is not all.
func (d *Desk) save(grants []policy.Grant) (saved []policy.Grant, notice string) {
	saved = slices.DeleteFunc(slices.Clone(grants), func(g policy.Grant) bool { return g.Kind == policy.GrantCall })
	if len(saved) < len(grants) {
		notice = "a yes to one exact call is never saved, so that holds for the session"
	}
	switch {
	case len(saved) == 0:
	case d.config.Save == nil:
		return nil, "there is no file to save the answer in, so it holds for the session"
	default:
		if err := d.config.Save(saved); err != nil {
			return nil, "the answer could not be saved, so it holds for the session: " + err.Error()
		}
	}
	return saved, notice
}
