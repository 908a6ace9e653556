package pathguard

// Restraint says which of a call's processes may change nothing but temporary folders.
type Restraint uint8

// The restraints.
const (
	RestrainAll Restraint = iota
	// RestrainMarked holds for a process that has run MarkCommand, and for all that it starts.
	RestrainMarked
	RestrainNone
)

// MarkCommand is how bash marks itself. It lowers a hard limit that Linux no longer
// uses, which is inherited and takes a capability to raise.
const MarkCommand = "ulimit -x 0"
