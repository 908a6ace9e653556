package audit

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

// Record is a line that is a JSON object with a version, whichever release wrote it.
type Record struct {
	line   []byte
	fields fields
	// understood says that fields holds the record as version 1 defines it.
	understood bool
}

// fields is the members of every kind of record in version 1.
type fields struct {
	V                   uint64
	Time, Session, Kind string

	ID, Count, Kept                    uint64
	Command, Backend, Tool, Op, Rule   escaped
	Grant, By, Outcome, Server         escaped
	Workdir, Target, Path, Origin      escaped
	Roots, Policy                      []escaped
	PID, Parent, UID, Landlock, Status int64
	Expected                           bool
	ReadOnly                           bool  `json:"read_only"`
	ListsChanges                       bool  `json:"lists_changes"`
	DurationUS                         int64 `json:"duration_us"`
}

// Parse decodes a line, whose memory the Record shares. It checks no hash.
func Parse(line []byte) (*Record, error) {
	r := &Record{line: line}
	err := json.Unmarshal(line, &r.fields)
	// After a member of another type, the decoder still fills in the rest.
	if _, otherType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !otherType || r.fields.V == 0 {
		return nil, errNotRecord
	}
	r.understood = err == nil && r.fields.V == version
	return r, nil
}

// IsDenial reports whether the record is a refusal, or a count of refusals.
func (r *Record) IsDenial() bool { return r.fields.Kind == kindRefusal || r.fields.Kind == kindDropped }

// AppendJSON appends the record in a form that is safe for a terminal. A line
// that this package wrote has that form already, and keeps its hash.
func (r *Record) AppendJSON(out []byte) []byte {
	for rest := r.line; len(rest) > 0; {
		c, size := utf8.DecodeRune(rest)
		switch {
		case c < ' ': // valid JSON has these only between tokens
			out = append(out, ' ')
		case c == utf8.RuneError && size == 1:
			out = appendByte(out, rest[0])
		default:
			out = appendRune(out, c)
		}
		rest = rest[size:]
	}
	return out
}

// escaped is a string of the log with its marks still in it.
type escaped string

// String restores the bytes, and writes a count of what was left out as "[+N]".
func (e escaped) String() string {
	var out strings.Builder
	for rest := string(e); ; {
		before, after, marked := strings.Cut(rest, mark)
		if out.WriteString(before); !marked {
			return out.String()
		}
		if b, err := hex.DecodeString(after[:min(2, len(after))]); err == nil && len(b) == 1 {
			out.Write(b)
			rest = after[2:]
		} else if strings.HasPrefix(after, "+") {
			return out.String() + "[" + after + "]"
		} else {
			out.WriteString(mark)
			rest = after
		}
	}
}
