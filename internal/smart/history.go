package smart

import (
	"crypto/sha256"
	"fmt"
	"sync"
)

// An agent that reaches either count of risky calls is not finding a safer way.
const (
	maxInRow = 3
	maxInAll = 20
)

// history remembers the risky calls. It never lets a call run that its own verdict would not.
type history struct {
	mu sync.Mutex
	// held has the reason for each risky call that no person has approved.
	held         map[[sha256.Size]byte]string
	inRow, inAll int
}

// repeat sends a call that was held before to a person. Asking the model again
// would let an agent try until it is lucky.
func (h *history) repeat(key string) (Review, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	reason, ok := h.held[sha256.Sum256([]byte(key))]
	return repeated(reason), ok
}

func repeated(reason string) Review { return Review{Person, "it repeats a risky call: " + reason} }

// record counts the review that a verdict gave, and returns the one that stands.
func (h *history) record(key string, r Review) Review {
	h.mu.Lock()
	defer h.mu.Unlock()
	digest := sha256.Sum256([]byte(key))
	if reason, ok := h.held[digest]; ok { // an equal call was judged meanwhile
		return repeated(reason)
	}
	if r.Outcome == Run {
		h.inRow = 0
		return r
	}
	if h.held == nil {
		h.held = map[[sha256.Size]byte]string{}
	}
	h.held[digest] = oneLine(r.Reason)
	h.inRow++
	h.inAll++
	switch {
	case h.inRow >= maxInRow:
		return Review{Person, fmt.Sprintf("%d risky calls came in a row: %s", h.inRow, r.Reason)}
	case h.inAll >= maxInAll:
		return Review{Person, fmt.Sprintf("%d calls were risky so far: %s", h.inAll, r.Reason)}
	}
	return r
}

func (h *history) approve(key string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.held, sha256.Sum256([]byte(key)))
	h.inRow = 0
	if h.inAll >= maxInAll {
		h.inAll = 0
	}
}
