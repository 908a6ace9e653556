// Package mcpproxy is the client of the MCP servers whose tools "serve" offers. It trusts none of them.
package mcpproxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"supervisor/internal/redact"
)

// ErrReplaced ends a server whose secret the user has replaced. It is no fault, so the restart need not wait.
var ErrReplaced = errors.New("one of its secrets was replaced")

// Upstream is one MCP server. Exactly one of Start and Connect is set; each restart calls it again.
type Upstream struct {
	// Name is the prefix of its tools and prompts.
	Name string
	// Origin is the file and line, or the plugin, that declares it.
	Origin string
	// Identity is equal for two declarations that a person approved as one, wherever they stand in their file.
	// The pins of its tools are stored under it, so a new one starts with none.
	Identity string
	// Prompt is added to the instructions for the model.
	Prompt string
	// DisabledTools have no prefix.
	DisabledTools []string
	// Sampling lets it ask the client's model for a completion.
	Sampling bool
	// Roots are the folders that it is told of, in place of the client's.
	Roots []string

	// Both must be set.
	StartTimeout, CallTimeout time.Duration

	Start   func(context.Context) (Process, error)
	Connect func(context.Context) (*Remote, error)
}

// Process is a stdio server in its jail. Read and Write are its standard output and input.
type Process interface {
	io.ReadWriter
	// Redactor has the secrets that this start was given. It may be nil.
	Redactor() *redact.Redactor
	// Close ends the jail, and unblocks Read and Write. It may be called more than once.
	Close() error
	// Wait returns when the jail has ended. Its error, never nil, is fit to show: it has the exit
	// status, the last refusals and the end of standard error, redacted.
	Wait() error
}

// Remote is a server on the network.
type Remote struct {
	URL string
	// Client adds the credentials, and reaches no other host.
	Client   *http.Client
	Redactor *redact.Redactor
	// Stale is closed when the user has replaced its token. The client then fails with ErrReplaced. It may be nil.
	Stale <-chan struct{}
}
