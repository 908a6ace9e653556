// Package approval puts questions to a person and remembers the answers.
//
// Invariant: a question and its answer never pass through a jail, and anything
// other than a person's clear yes is a no.
package approval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"supervisor/internal/policy"
)

// Answer is how long a yes holds.
type Answer uint8

// The answers. The zero value refuses.
const (
	No Answer = iota
	Once
	Session
	Always
)

// Words are the answers as a person gives them, in the order of their values.
var Words = [...]string{"no", "once", "session", "always"}

func (a Answer) String() string {
	if a > Always {
		a = No
	}
	return Words[a]
}

// ParseAnswer takes exactly one of Words. Anything else is No.
func ParseAnswer(word string) (answer Answer, known bool) {
	i := slices.Index(Words[:], word)
	return Answer(max(i, 0)), i >= 0
}

// Question asks for all that one call lacks. Any string in it may come from the jail.
type Question struct {
	Tool string
	// Call is the command, or the tool's target, as the person should see it.
	Call string
	// Key is equal for two calls only if they do the same. A yes for once waits for the next call with this key.
	Key string
	// Note says why a person is asked, where the needs do not: a classifier's doubt, for one.
	Note  string
	Needs []Need
	// Carry is what the call has been given already. Any yes gives it again, once, so that the retry asks nothing twice.
	Carry []policy.Grant
}

// Need is one thing that a call lacks.
type Need struct {
	// Grant is what a yes gives.
	Grant policy.Grant
	// Reason says what stands in the way and cites the rule, as in "it is a secret file (rule secret-file, FILE:LINE)".
	Reason string
	// OnlyOutside says that the grant of a folder around the target would do as well.
	OnlyOutside bool
	// Guarded says that the target is a secret or protected file.
	Guarded bool
}

// Apart leaves the guarded needs for a later question if there are others. A script that wants a host
// or a header could otherwise get a secret file with the same yes.
func Apart(needs []Need) []Need {
	isGuarded := func(need Need) bool { return need.Guarded }
	if others := slices.DeleteFunc(slices.Clone(needs), isGuarded); len(others) > 0 {
		return others
	}
	return needs
}

func (q *Question) grants() []policy.Grant {
	grants := make([]policy.Grant, len(q.Needs))
	for i, need := range q.Needs {
		grants[i] = need.Grant
	}
	return union(grants, nil)
}

// digest is equal for two questions about the same call and the same needs, in any order.
type digest [sha256.Size]byte

func (q *Question) digest() digest {
	grants := q.grants()
	slices.SortFunc(grants, compareGrants)
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", q.Tool, q.Call, q.Key, grants))
}

// IsMetBy reports whether a grant gives all that the need asks for.
func (n Need) IsMetBy(g policy.Grant) bool {
	return g.Covers(n.Grant) && (!g.IsFolder() || n.Grant.IsFolder() || n.OnlyOutside)
}

// Asker is a way to a person. Ask returns No for silence, a cancellation or a fault, and when ctx ends.
type Asker interface {
	Ask(ctx context.Context, q *Question) Answer
}

// Channel describes an Asker. One that does not have a method "Channel() Channel" is a client.
type Channel struct {
	// By is what Event.By says of its answers.
	By string
	// Blind is set if it cannot tell a question that was dropped from one that is being read.
	Blind bool
}

// Who can have given an answer.
const (
	ByTerminal = "terminal"
	ByClient   = "client"
	ByApprove  = "approve"
	BySilence  = "silence"
)

func channelOf(a Asker) Channel {
	if described, ok := a.(interface{ Channel() Channel }); ok {
		return described.Channel()
	}
	return Channel{By: ByClient}
}

type askerKey struct{}

// WithAsker says who can answer the questions of the calls that run under the context.
func WithAsker(ctx context.Context, a Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, a)
}

// AskerOf returns what WithAsker has set, or nil.
func AskerOf(ctx context.Context) Asker {
	asker, _ := ctx.Value(askerKey{}).(Asker)
	return asker
}
