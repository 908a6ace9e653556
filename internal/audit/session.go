package audit

import (
	"bytes"
	"time"
)

// Session is what the log holds of one supervisor.
type Session struct {
	ID, Command, Workdir, Backend string
	Started                       time.Time
	PID                           int
	// Ended says that it recorded its own exit.
	Ended    bool
	Roots    []string
	ReadOnly bool
	// Servers are the sessions of the MCP servers that it started.
	Servers []*Session
	// Refusals leave out those that the policy expects.
	Refusals []Refusal
	// Dropped and Lost count what is missing.
	Dropped, Lost uint64
	// ListsTouches says that its release recorded them, and HasTouches that there were some.
	ListsTouches, HasTouches bool
}

// Sessions returns the sessions whose start is still in the log, the oldest first. It skips damaged lines.
func Sessions(folder string) (sessions []*Session, err error) {
	byID, latestByPID := map[string]*Session{}, map[int64]*Session{}
	err = Read(folder, func(line Line) error {
		if line.Err != nil || isAboutDetail(line.Bytes) {
			return nil
		}
		if r, err := Parse(line.Bytes); err == nil && r.understood {
			f := &r.fields
			if byID[f.Session] == nil && f.Kind == kindStart {
				s := f.newSession()
				if parent := latestByPID[f.Parent]; f.Parent != 0 && parent != nil {
					parent.Servers = append(parent.Servers, s)
				}
				byID[f.Session], latestByPID[f.PID], sessions = s, s, append(sessions, s)
			} else if s := byID[f.Session]; s != nil {
				s.add(f)
			}
		}
		return nil
	})
	return sessions, err
}

// isAboutDetail spares most lines the decoder. A quote in a value is escaped, so no value can pose as the member.
func isAboutDetail(line []byte) bool {
	_, rest, _ := bytes.Cut(line, []byte(`,"kind":"`))
	kind, rest, _ := bytes.Cut(rest, []byte(`"`))
	switch string(kind) {
	case kindCall, kindGrant:
		return true
	case kindExit:
		return !bytes.HasPrefix(rest, []byte(`,"id":0,`))
	}
	return false
}

func (f *fields) newSession() *Session {
	s := &Session{
		ID: f.Session, Command: f.Command.String(), Workdir: f.Workdir.String(), Backend: f.Backend.String(),
		PID: int(f.PID), ReadOnly: f.ReadOnly, ListsTouches: f.ListsChanges,
	}
	s.Started, _ = time.Parse(timeLayout, f.Time) // it is only shown
	for _, root := range f.Roots {
		s.Roots = append(s.Roots, root.String())
	}
	return s
}

func (s *Session) add(f *fields) {
	switch f.Kind {
	case kindRefusal:
		if !f.Expected {
			s.Refusals = append(s.Refusals, Refusal{
				ID: f.ID, Op: f.Op.String(), Path: f.Path.String(), Rule: f.Rule.String(), Origin: f.Origin.String(), Server: f.Server.String(),
			})
		}
	case kindExit:
		s.Ended = true
	case kindDropped:
		s.Dropped += f.Count
	case kindLost:
		s.Lost += f.Count
	case kindChanges:
		s.HasTouches = true
	}
}

// Session returns the name of the record's session.
func (r *Record) Session() string { return r.fields.Session }
