package refusals

import (
	"strconv"

	"supervisor/internal/pathguard"
)

const (
	maxShown = 5
	// A refusal that the program cannot report itself is shown past maxShown.
	maxSilentShown = 50
	maxCounted     = 10000
)

// Digest keeps the refusals of one command to a few lines. Its zero value is ready for use.
type Digest struct {
	seen          map[target]bool
	shown, silent int
	omitted       int
}

type target struct {
	path, detail string
	silent       bool
}

func targetOf(r *pathguard.Refusal) target { return target{r.Path, r.Detail, r.Silent} }

// Has reports whether a refusal of the same target has been shown or counted.
func (d *Digest) Has(r *pathguard.Refusal) bool { return d.seen[targetOf(r)] }

// Admit reports whether to show a refusal, and otherwise counts it.
func (d *Digest) Admit(r *pathguard.Refusal) bool {
	key := targetOf(r)
	if d.seen[key] || len(d.seen) == maxCounted && !r.Silent {
		return false
	}
	if d.seen == nil {
		d.seen = map[target]bool{}
	}
	if len(d.seen) < maxCounted {
		d.seen[key] = true
	}
	switch {
	case r.Silent && d.silent < maxSilentShown:
		d.silent++
	case d.shown < maxShown:
		d.shown++
	default:
		d.omitted++
		return false
	}
	return true
}

// Rest says how many refusals were not shown, or nothing if all were.
func (d *Digest) Rest() string {
	switch {
	case d.omitted == 0:
		return ""
	case len(d.seen) == maxCounted:
		return "more than " + strconv.Itoa(d.omitted) + " other paths were refused"
	case d.omitted == 1:
		return "1 other path was refused"
	}
	return strconv.Itoa(d.omitted) + " other paths were refused"
}
