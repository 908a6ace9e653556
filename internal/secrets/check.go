package secrets

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"

	"supervisor/internal/bom"
)

// MaxBytes is the size of the largest value. The kernel's keyring takes no more.
const MaxBytes = 32<<10 - 1

// ErrTooLarge is the error for a value above MaxBytes.
var ErrTooLarge = errors.New("the value has 32 KiB or more")

// Parse accepts what can be a variable's value. It drops what echo, editors and most commands add, whatever
// the source: a byte-order mark, one final line ending, and blank lines around a value of one line.
func Parse(data []byte) (Value, error) {
	data = bom.Trim(data)
	if line, ok := onlyLine(data); ok {
		data = line
	} else if lines, ok := bytes.CutSuffix(data, []byte("\n")); ok {
		data = bytes.TrimSuffix(lines, []byte("\r"))
	}
	switch {
	case len(data) == 0:
		return Value{}, errors.New("the value is empty")
	case len(data) > MaxBytes:
		return Value{}, ErrTooLarge
	case bytes.IndexByte(data, 0) >= 0:
		return Value{}, errors.New("the value holds a NUL character, which no variable can")
	}
	return New(string(data)), nil
}

// onlyLine returns the one line that is not blank, or false if there are more.
func onlyLine(data []byte) (only []byte, ok bool) {
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		} else if only != nil {
			return nil, false
		}
		only = line
	}
	return only, true
}

// MaxInput is the most that Parse can accept, and so all that a reader need take.
const MaxInput = len(bom.Mark) + MaxBytes + len("\r\n")

// Shield keeps this process out of core files, and its memory, environment and
// descriptors from the user's other processes. Call it before a value is read.
func Shield() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // it fails only for other values
}

// ErrMissing is the error of a keyring that works, and lacks the entry.
var ErrMissing = errors.New("there is no such entry")
