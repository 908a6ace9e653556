package audit

import (
	"fmt"
	"strings"
	"time"

	"supervisor/internal/text"
)

// Text returns the record as one line that is safe for a terminal. What this
// release does not understand is shown as its JSON.
func (r *Record) Text() string {
	f := &r.fields
	detail, known := f.detail()
	if !known || !r.understood {
		return string(r.AppendJSON(nil))
	}
	when := f.Time
	if t, err := time.Parse(timeLayout, f.Time); err == nil {
		when = t.Local().Format(time.DateTime)
	}
	return text.Safe(fmt.Sprintf("%s %.8s %-7s %s", when, f.Session, f.Kind, detail))
}

func (f *fields) detail() (detail string, known bool) {
	switch f.Kind {
	case kindStart:
		writable := "writes " + words(f.Roots...)
		if f.ReadOnly {
			writable = "read-only"
		}
		return fmt.Sprintf("%s in %s; %s; policy %s; pid %d, uid %d, %s, Landlock %d",
			f.Command, words(f.Workdir), writable, words(f.Policy...), f.PID, f.UID, f.Backend, f.Landlock), true
	case kindCall:
		return fmt.Sprintf("#%d %s %s", f.ID, f.Tool, f.Target), true
	case kindRefusal:
		why := "rule " + f.Rule.String()
		if f.Origin != "" {
			why += ", " + f.Origin.String()
		}
		if f.Expected {
			why += ", expected"
		}
		if f.Server != "" {
			why += ", in the server " + words(f.Server)
		}
		return fmt.Sprintf("#%d %s %s (%s)", f.ID, f.Op, words(f.Path), why), true
	case kindGrant:
		return fmt.Sprintf("%s %s by %s", f.Grant, words(f.Target), f.By), true
	case kindExit:
		what := "session"
		if f.ID != 0 {
			what = fmt.Sprintf("#%d", f.ID)
		}
		return fmt.Sprintf("%s %s, status %d, after %v", what, f.Outcome, f.Status, time.Duration(f.DurationUS)*time.Microsecond), true
	case kindDropped:
		return fmt.Sprintf("refusals past the session's allowance: %d", f.Count), true
	case kindLost:
		return fmt.Sprintf("records that could not be written: %d", f.Count), true
	case kindRepair:
		return fmt.Sprintf("bytes of an unfinished line removed: %d", f.Count), true
	case kindChanges:
		return "files are being changed; see \"supervisor log --changes\"", true
	case kindRotate:
		return "a new file begins", true
	}
	return "", false
}

// words quotes names, so that one that the jail chose cannot pose as the rest of the line.
func words(names ...escaped) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = text.ShellWord(name.String())
	}
	return strings.Join(quoted, " ")
}
