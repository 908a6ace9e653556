package audit

import "time"

// Refusals are the only records that a jailed process causes at will. They are
// rationed in bytes, since the jail also chooses the length of a path.
const (
	burstBytes     = 256 << 10
	bytesPerSecond = 64
	sessionBytes   = 2 << 20
	// overhead covers a refusal's envelope, and the count that may come before it.
	overhead = 600
)

// allowance is a leaky bucket with a cap on its total. Its zero value is ready for use.
type allowance struct {
	level, total int64
	drained      time.Duration
}

// admit charges for a record of the given size at the given age of the session, if it fits.
func (a *allowance) admit(size int, age time.Duration) bool {
	seconds := (age - a.drained) / time.Second
	a.drained += seconds * time.Second
	a.level = max(0, a.level-int64(seconds)*bytesPerSecond)
	cost := int64(size + overhead)
	if a.level+cost > burstBytes || a.total+cost > sessionBytes {
		return false
	}
	a.level += cost
	a.total += cost
	return true
}
