package tools

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/redact"
	"supervisor/internal/session"
)

const maxWaitSeconds = 300

func processTools() []tool {
	page := mcp.WithOutputSchema[pageResult]()
	return []tool{{
		name: "process_start", title: "Start a background process", byTarget: true, output: page,
		newRequest: func() request { return new(startRequest) },
		description: "Start a command that keeps running, such as a dev server or a watcher, behind the same walls as bash. " +
			"Other calls reach it on localhost; the user's browser only on a port given with --publish. It has no terminal, and ends with this server.",
	}, {
		name: "process_output", title: "Read a process's output", effect: observes, output: page,
		newRequest: func() request { return new(outputRequest) },
		description: fmt.Sprintf("Return a background process's status and its new output, both streams together, at most %d bytes a call. "+
			"The last %d KiB are kept.", session.MaxInlineBytes, session.MaxKeptBytes>>10),
	}, {
		name: "process_write", title: "Write to a process", output: mcp.WithOutputSchema[inputResult](),
		newRequest:  func() request { return new(inputRequest) },
		description: "Send text to a background process's standard input. End a line with a newline.",
	}, {
		name: "process_list", title: "List background processes", effect: observes, output: mcp.WithOutputSchema[listResult](),
		newRequest:  func() request { return listRequest{} },
		description: "List the processes from process_start, running and recently ended.",
	}, {
		name: "process_stop", title: "Stop a process", output: page,
		newRequest:  func() request { return new(stopRequest) },
		description: "Stop a background process and all that it started (SIGTERM, then SIGKILL), and return its unread output.",
	}}
}

// processState is in every result about a process.
type processState struct {
	ProcessID string         `json:"process_id"`
	Status    session.Status `json:"status"`
	ExitCode  *int           `json:"exit_code,omitempty"`
	Limit     string         `json:"limit,omitempty"`
}

func stateOf(p *session.Process, state session.State) processState {
	s := processState{ProcessID: p.ID, Status: state.Status, ExitCode: state.ExitCode}
	if state.Hit != nil {
		s.Limit = state.Hit.Key()
	}
	return s
}

func (s processState) String() string {
	switch {
	case s.ExitCode != nil:
		return fmt.Sprintf("%s %s, exit code %d", s.ProcessID, s.Status, *s.ExitCode)
	case s.Status == session.Lost:
		return s.ProcessID + " lost with its jail"
	}
	return s.ProcessID + " " + string(s.Status)
}

type pageResult struct {
	processState
	Output     string   `json:"output"`
	NextCursor int64    `json:"next_cursor"`
	HasMore    bool     `json:"has_more"`
	Refusals   []string `json:"refusals,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

func readPage(ctx context.Context, s *session.Session, call *session.Call, p *session.Process, cursor *int64, waitSeconds int64) (*result, error) {
	page, err := p.Read(ctx, call, cursor, time.Duration(waitSeconds)*time.Second)
	if err != nil {
		return nil, err
	}
	page.Text = s.Redactor().Piece(page.Text, redact.Cuts{Start: true, End: page.HasMore || page.Status == session.Running})
	out := &pageResult{processState: stateOf(p, page.State), Output: page.Text, NextCursor: page.Next, HasMore: page.HasMore, Refusals: page.Refusals}
	if page.Dropped > 0 {
		out.Warnings = []string{fmt.Sprintf("%d bytes before this output are no longer kept.", page.Dropped)}
	}
	if page.Hit != nil {
		out.Warnings = append(out.Warnings, limitWarning(page.Hit))
	}
	note := fmt.Sprintf("process %s; next_cursor=%d", out.processState, page.Next)
	if page.HasMore {
		note += "; process_output has more"
	}
	return &result{text: withNotes(withNotes(page.Text, note), page.Refusals...), structured: out, warnings: &out.Warnings}, nil
}

func waitParameter(field *int64) parameter {
	return integerParameter("wait_seconds", 0, maxWaitSeconds, into(field), "Wait up to this long for output or for the process to end. Default: 0.")
}

type startRequest struct {
	command string
	wait    int64
}

func (r *startRequest) parameters() []parameter {
	return []parameter{commandParameter(&r.command), waitParameter(&r.wait)}
}

func (r *startRequest) target() session.Target { return session.Target{Command: r.command} }

func (r *startRequest) run(ctx context.Context, s *session.Session, call *session.Call) (*result, error) {
	p, err := call.StartProcess(ctx, r.command)
	if err != nil {
		return nil, err
	}
	res, err := readPage(ctx, s, call, p, nil, r.wait)
	if err != nil {
		p.Stop() // the model never learns its ID
	}
	return res, err
}

// processRequest names a process.
type processRequest struct{ id string }

func (r *processRequest) idParameter() parameter {
	return stringParameter("process_id", &r.id, "As process_start returned it.").needed()
}

func (r *processRequest) target() session.Target { return session.Target{Name: abridge(r.id)} }

type outputRequest struct {
	processRequest
	cursor *int64
	wait   int64
}

func (r *outputRequest) parameters() []parameter {
	return []parameter{
		r.idParameter(), waitParameter(&r.wait),
		integerParameter("cursor", 0, unbounded, intoOptional(&r.cursor), "The byte to start from. Default: where the last read ended."),
	}
}

func (r *outputRequest) run(ctx context.Context, s *session.Session, call *session.Call) (*result, error) {
	p, err := s.Process(r.id)
	if err != nil {
		return nil, err
	}
	return readPage(ctx, s, call, p, r.cursor, r.wait)
}

type stopRequest struct{ processRequest }

func (r *stopRequest) parameters() []parameter { return []parameter{r.idParameter()} }

func (r *stopRequest) run(ctx context.Context, s *session.Session, call *session.Call) (*result, error) {
	p, err := s.Process(r.id)
	if err != nil {
		return nil, err
	}
	p.Stop()
	return readPage(ctx, s, call, p, nil, 0)
}

type inputRequest struct {
	processRequest
	text      string
	thenClose bool
}

type inputResult struct {
	processState
	BytesWritten int      `json:"bytes_written"`
	Warnings     []string `json:"warnings,omitempty"`
}

func (r *inputRequest) parameters() []parameter {
	return []parameter{
		r.idParameter(), stringParameter("text", &r.text, "Sent as it is; may be empty.").needed(),
		booleanParameter("close_stdin", into(&r.thenClose), "Then end the input. Default: false."),
	}
}

func (r *inputRequest) run(ctx context.Context, s *session.Session, _ *session.Call) (*result, error) {
	p, err := s.Process(r.id)
	if err == nil {
		err = p.Write(ctx, r.text, r.thenClose)
	}
	if err != nil {
		return nil, err
	}
	out := &inputResult{processState: stateOf(p, p.State()), BytesWritten: len(r.text)}
	return &result{text: fmt.Sprintf("Wrote %s; process %s.", count(len(r.text), "byte"), out.processState), structured: out, warnings: &out.Warnings}, nil
}

type listRequest struct{}

type listResult struct {
	Processes []listedProcess `json:"processes"`
	Warnings  []string        `json:"warnings,omitempty"`
}

type listedProcess struct {
	processState
	Command string `json:"command"`
}

func (listRequest) parameters() []parameter { return nil }
func (listRequest) target() session.Target  { return session.Target{} }

func (listRequest) run(_ context.Context, s *session.Session, _ *session.Call) (*result, error) {
	out := new(listResult)
	var rows []string
	for _, p := range s.Processes() {
		listed := listedProcess{stateOf(p, p.State()), abridge(p.Command)}
		out.Processes, rows = append(out.Processes, listed), append(rows, fmt.Sprintf("%s: %q", listed.processState, listed.Command))
	}
	if rows == nil {
		rows = []string{"[no background processes]"}
	}
	return &result{text: strings.Join(rows, "\n"), structured: out, warnings: &out.Warnings}, nil
}
