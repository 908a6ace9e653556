package mcpserve

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"supervisor/internal/tools"
)

// suspended holds calls by their requestState, which is random and serves once.
type suspended struct {
	mu      sync.Mutex
	byState map[string]*suspension
	places  int
}

type suspension struct {
	call        *resumable
	question    *question
	fingerprint [sha256.Size]byte
	stopExpiry  func()
}

// add reports false if there is no room. The call is ended if no answer comes in time, or before listening ends.
func (s *suspended) add(listening context.Context, c *resumable, q *question) (state string, ok bool) {
	held := &suspension{call: c, question: q, fingerprint: c.fingerprint()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.release == nil {
		if s.places == maxSuspended {
			return "", false
		}
		s.places++
		c.release = func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.places--
		}
	}
	if s.byState == nil {
		s.byState = map[string]*suspension{}
	}
	state = rand.Text()
	s.byState[state] = held
	var life context.Context
	life, held.stopExpiry = context.WithDeadline(listening, q.until.Add(lateAnswer))
	context.AfterFunc(life, func() {
		if _, abandoned := s.take(state, held.fingerprint); abandoned {
			c.end(errNotResumed)
		}
	})
	return state, true
}

func (s *suspended) take(state string, call [sha256.Size]byte) (*suspension, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.byState[state]
	if held == nil || held.fingerprint != call {
		return nil, false
	}
	delete(s.byState, state)
	held.stopExpiry()
	return held, true
}

// fingerprint is equal for two spellings of one call, since a client may encode it anew.
func fingerprint(tool string, arguments tools.Arguments) [sha256.Size]byte {
	hash := sha256.New()
	write := func(kind byte, text string) { fmt.Fprintf(hash, "%c%d:%s", kind, len(text), text) }
	write('t', tool)
	byName := func(a, b tools.Argument) int { return cmp.Compare(a.Name, b.Name) }
	for _, a := range slices.SortedStableFunc(slices.Values(arguments), byName) {
		write('n', a.Name)
		if a.Value.Kind() == '"' {
			write('s', a.Text+unquote(a.Value))
			continue
		}
		value := a.Value.Clone()
		_ = value.Canonicalize() // what it refuses stays as it was spelt
		write('v', string(value))
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
