package tools

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/limits"
	"supervisor/internal/session"
)

const (
	defaultTimeoutSeconds = 120
	maxTimeoutSeconds     = 600
)

func shellTools() []tool {
	return []tool{{
		name: "bash", title: "Run a command", byTarget: true, output: mcp.WithOutputSchema[bashResult](),
		newRequest: func() request { return &bashRequest{timeout: defaultTimeoutSeconds} },
		description: fmt.Sprintf("Run a command with bash in the sandbox. Each call is a new shell in the working directory, "+
			"with no terminal and no input; /tmp and loopback are shared between calls. Hosts that the user has not allowed, secret files "+
			"(.env), git hooks and paths outside the workspace are refused: the result says why and what the user can do. "+
			"A stream of more than %d bytes keeps both ends, and the result names a file with the rest. "+
			"For a server or a watcher use process_start. To end another call's job use process_stop or pkill; lsof and fuser cannot see it.", session.MaxInlineBytes),
	}}
}

type bashRequest struct {
	command string
	timeout int64
}

type bashResult struct {
	Command      string   `json:"command"`
	Stdout       string   `json:"stdout"`
	Stderr       string   `json:"stderr"`
	ReturnCode   int      `json:"returncode"`
	WasTruncated bool     `json:"was_truncated"`
	TimedOut     bool     `json:"timed_out"`
	Limit        string   `json:"limit,omitempty"`
	StdoutFile   string   `json:"stdout_file,omitempty"`
	StderrFile   string   `json:"stderr_file,omitempty"`
	Refusals     []string `json:"refusals,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
}

func commandParameter(field *string) parameter {
	return nameParameter("command", field, session.MaxCommandBytes, "put it in a file with write_file and run that", "The command, as bash -c takes it.").
		needed().then(func() error {
		if strings.TrimSpace(*field) == "" {
			return errors.New("must not be empty")
		}
		return nil
	})
}

func (r *bashRequest) parameters() []parameter {
	return []parameter{
		commandParameter(&r.command),
		integerParameter("timeout_seconds", 1, maxTimeoutSeconds, into(&r.timeout),
			"After this long, the command and all that it started are killed. Default: "+strconv.Itoa(defaultTimeoutSeconds)+".").or("timeout"),
	}
}

func (r *bashRequest) target() session.Target { return session.Target{Command: r.command} }

func (r *bashRequest) run(ctx context.Context, _ *session.Session, call *session.Call) (*result, error) {
	f, err := call.Run(ctx, r.command, time.Duration(r.timeout)*time.Second)
	if err != nil && f != nil {
		return nil, errors.New(withNotes(bothStreams(f), append(f.Refusals, err.Error())...))
	} else if err != nil {
		return nil, err
	}
	out := &bashResult{
		Command: abridge(r.command), Stdout: f.Stdout.Text, Stderr: f.Stderr.Text, ReturnCode: f.Status, TimedOut: f.TimedOut,
		WasTruncated: f.Stdout.Truncated || f.Stderr.Truncated, StdoutFile: f.Stdout.File, StderrFile: f.Stderr.File, Refusals: f.Refusals,
	}
	if f.TimedOut {
		out.Warnings = append(out.Warnings, fmt.Sprintf("Timed out after %d s, and all that it started was killed. Raise timeout_seconds, or use process_start.", r.timeout))
	}
	if f.Hit != nil {
		out.Limit, out.Warnings = f.Hit.Key(), append(out.Warnings, limitWarning(f.Hit))
	}
	if f.LeftJobs {
		out.Warnings = append(out.Warnings, "A job is still running, and its later output is discarded. To follow one, use process_start or send its output to a file.")
	}
	body := withNotes(withNotes(bothStreams(f), "exit code "+strconv.Itoa(f.Status)), f.Refusals...)
	return &result{text: body, structured: out, warnings: &out.Warnings}, nil
}

func limitWarning(hit *limits.Hit) string {
	return "The command " + hit.Cause() + ". Use less, or ask the user to raise it."
}

func bothStreams(f *session.Finished) string {
	if f.Stderr.Text == "" {
		return f.Stdout.Text
	}
	return withNotes(f.Stdout.Text, "stderr") + "\n" + f.Stderr.Text
}

// abridge shortens a command for a result: the model has it already.
func abridge(command string) string {
	const limit = 200
	if len(command) <= limit {
		return command
	}
	return strings.ToValidUTF8(command[:limit], "") + "…"
}
