package approval

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"supervisor/internal/jail/wire"
)

// A connection carries one request and then one reply, each ended by its sender's shutdown. They use the
// codec of the jail's socket, since JSON would corrupt a name that is not UTF-8.
const (
	// protocolVersion is the first byte each way. A supervisor may have run since before an upgrade.
	protocolVersion = 1
	maxRequest      = 1 << 10
	maxReply        = 64 << 20
)

type verb uint8

const (
	verbList verb = iota + 1
	verbAnswer
	verbRevoke
)

type request struct {
	Verb   verb
	ID     string
	Answer Answer
}

type reply struct {
	State State
	// Found says that the id was this supervisor's.
	Found bool
	// Answer is the one that took effect. Notice is that of its outcome, or why a revoked grant is still saved.
	Answer Answer
	Notice string
}

// State is what one running supervisor waits for and holds.
type State struct {
	PID              int
	Command, Workdir string
	Waiting          []Waiting
	Held             []Held
}

// Waiting is a question for "supervisor approve". Its times are Unix milliseconds.
type Waiting struct {
	ID           string
	Question     Question
	Since, Until int64
}

func encode[T request | reply](message *T) []byte {
	return append([]byte{protocolVersion}, wire.Marshal(message)...)
}

func decode[T request | reply](from io.Reader, limit int, message *T) error {
	data, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	switch {
	case err != nil:
		return err
	case len(data) == 0:
		return io.ErrUnexpectedEOF
	case len(data) > limit:
		return fmt.Errorf("its message is longer than %d bytes", limit)
	case data[0] != protocolVersion:
		return fmt.Errorf("it is another version of the supervisor; use that version's %q", "approve")
	}
	return wire.Unmarshal(data[1:], message)
}

// respond serves one connection of "supervisor approve".
func (d *Desk) respond(connection *os.File) {
	var (
		in  request
		out reply
	)
	_ = connection.SetReadDeadline(time.Now().Add(socketPatience)) // a socket takes deadlines
	if decode(connection, maxRequest, &in) == nil {
		out = d.perform(in)
	}
	_ = connection.SetWriteDeadline(time.Now().Add(socketPatience))
	_, _ = connection.Write(encode(&out)) // the other side may be gone
}

func (d *Desk) perform(in request) (out reply) {
	switch in.Verb {
	case verbList:
		out.State = d.state()
	case verbAnswer:
		var outcome Outcome
		outcome, out.Found = d.answer(in.ID, in.Answer, ByApprove)
		out.Answer, out.Notice = outcome.Answer, outcome.Notice
	case verbRevoke:
		var err error
		if out.Found, err = d.revoke(in.ID); err != nil {
			out.Notice = err.Error()
		}
	}
	return out
}

func (d *Desk) state() State {
	d.mu.Lock()
	defer d.mu.Unlock()
	state := State{PID: os.Getpid(), Command: d.config.Command, Workdir: d.config.Workdir, Held: slices.Clone(d.held)}
	for _, p := range d.posted {
		if !p.taken {
			state.Waiting = append(state.Waiting, Waiting{
				ID: p.id, Question: p.question, Since: p.since.UnixMilli(), Until: p.since.Add(d.config.Patience).UnixMilli(),
			})
		}
	}
	return state
}
