// Package approval puts questions to a person and remembers the answers.
//
// Invariant: a question and its answer never pass through a jail, and anything
// other than a person's clear yes is a no.
package approval

import (
	"context"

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
}

// Asker is a way to a person. Ask returns No for silence, a cancellation or a fault, and when ctx ends.
type Asker interface {
	Ask(ctx context.Context, q *Question) Answer
}

type askerKey struct{}

// WithAsker says who can answer the questions of the calls that run under the context.
func WithAsker(ctx context.Context, a Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, a)
}
