package approval

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"supervisor/internal/policy"
)

const (
	// ticketLife is how long a yes waits for the call that it was meant for.
	ticketLife = 10 * time.Minute
	maxTickets = 1024
)

// Held is a grant that holds for the session, or for always if it is saved.
type Held struct {
	Grant policy.Grant
	Saved bool
}

// A ticket is what waits for the next call with one key.
type ticket struct {
	grants []policy.Grant
	until  time.Time
}

// GrantID names a grant. It depends on the grant alone, so one id revokes it wherever it is held.
func GrantID(g policy.Grant) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", g))
	return fmt.Sprintf("g%x", sum[:5])
}

// Standing returns the saved and session grants. The caller must not change them.
func (d *Desk) Standing() []policy.Grant {
	if grants := d.standing.Load(); grants != nil {
		return *grants
	}
	return nil
}

// TakeOnce returns, to one caller only, what answers have left for a Question.Key.
func (d *Desk) TakeOnce(key string) []policy.Grant {
	if d.tickets.Load() == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropOldTickets()
	grants := d.once[key].grants
	delete(d.once, key)
	d.tickets.Store(int32(len(d.once)))
	return grants
}

// HasOnce reports whether TakeOnce may have anything, so that a caller can skip making a key.
func (d *Desk) HasOnce() bool { return d.tickets.Load() > 0 }

func (d *Desk) dropOldTickets() {
	now := time.Now()
	maps.DeleteFunc(d.once, func(_ string, t ticket) bool { return now.After(t.until) })
}

// leave adds to what waits for a key. The lock is held.
func (d *Desk) leave(key string, grants []policy.Grant) {
	if len(grants) == 0 {
		return
	}
	d.dropOldTickets()
	if _, has := d.once[key]; !has && len(d.once) >= maxTickets {
		delete(d.once, slices.MinFunc(slices.Collect(maps.Keys(d.once)), func(a, b string) int {
			return d.once[a].until.Compare(d.once[b].until)
		}))
	}
	d.once[key] = ticket{grants: union(d.once[key].grants, grants), until: time.Now().Add(ticketLife)}
	d.tickets.Store(int32(len(d.once)))
}

// hold makes grants stand. The lock is held.
func (d *Desk) hold(grants []policy.Grant, saved bool) {
	if len(grants) == 0 {
		return
	}
	index := make(map[policy.Grant]int, len(d.held)+len(grants))
	for i, h := range d.held {
		index[h.Grant] = i
	}
	for _, g := range grants {
		if i, has := index[g]; has {
			d.held[i].Saved = d.held[i].Saved || saved
		} else {
			index[g], d.held = len(d.held), append(d.held, Held{Grant: g, Saved: saved})
		}
	}
	d.publish()
	_ = d.listen() // without a socket the grant cannot be revoked, but the person's yes still holds
}

func (d *Desk) publish() {
	grants := make([]policy.Grant, len(d.held))
	for i, h := range d.held {
		grants[i] = h.Grant
	}
	d.standing.Store(&grants)
}

// covers reports whether q has needs, and all of them stand.
func (d *Desk) covers(q *Question) bool {
	standing := d.Standing()
	return len(q.Needs) > 0 && !slices.ContainsFunc(q.Needs, func(n Need) bool { return !slices.ContainsFunc(standing, n.IsMetBy) })
}

// revoke ends the grant with an id, and reports whether the desk had it. It ends even if it cannot be forgotten.
func (d *Desk) revoke(id string) (found bool, err error) {
	d.mu.Lock()
	i := slices.IndexFunc(d.held, func(h Held) bool { return GrantID(h.Grant) == id })
	if i < 0 {
		d.mu.Unlock()
		return false, nil
	}
	h := d.held[i]
	d.held = slices.Delete(d.held, i, i+1)
	d.publish()
	// Nor may it come back as a part of what a call was given before.
	without := func(grants []policy.Grant) []policy.Grant {
		return slices.DeleteFunc(slices.Clone(grants), func(g policy.Grant) bool { return g == h.Grant })
	}
	for key, t := range d.once {
		d.once[key] = ticket{grants: without(t.grants), until: t.until}
	}
	for _, p := range d.posted {
		p.question.Carry = without(p.question.Carry)
	}
	d.mu.Unlock()

	event := Event{Grants: []policy.Grant{h.Grant}, Answer: Session, Revoked: true, By: ByApprove}
	if h.Saved {
		if event.Answer = Always; d.config.Forget != nil {
			err = d.config.Forget(h.Grant)
		}
	}
	d.report(event)
	return true, err
}

// union returns a new list with each grant of a and b once, in order.
func union(a, b []policy.Grant) []policy.Grant {
	seen := make(map[policy.Grant]bool, len(a)+len(b))
	return slices.DeleteFunc(slices.Concat(a, b), func(g policy.Grant) bool {
		repeated := seen[g]
		seen[g] = true
		return repeated
	})
}

func compareGrants(a, b policy.Grant) int {
	return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Target, b.Target))
}
