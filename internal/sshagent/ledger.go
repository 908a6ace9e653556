package sshagent

import "sync"

// A jail signs at will, and must not be able to push older records out of the log.
const (
	maxItemised = 1000
	maxUses     = 256
)

// ledger accounts for every signature in a bounded number of records. The first of each use is
// always reported at once, so no flood hides one. Past maxItemised, repeats are reported as a sum.
type ledger struct {
	report func(use Use, count int)

	mu       sync.Mutex
	itemised int
	uses     map[Use]*account
}

type account struct {
	isReported bool
	owed       int
}

// admit reports whether a signature for the use could be accounted for.
func (l *ledger) admit(use Use) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.uses[use] == nil && len(l.uses) < maxUses {
		l.uses[use] = &account{}
	}
	return l.uses[use] != nil
}

// add takes a signature whose use was admitted.
func (l *ledger) add(use Use) {
	l.mu.Lock()
	defer l.mu.Unlock()
	account := l.uses[use]
	if account.isReported && l.itemised >= maxItemised {
		account.owed++
		return
	}
	account.isReported = true
	l.itemised++
	l.report(use, 1)
}

func (l *ledger) settle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for use, account := range l.uses {
		if account.owed > 0 {
			l.report(use, account.owed)
			account.owed = 0
		}
	}
}
