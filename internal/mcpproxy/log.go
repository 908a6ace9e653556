package mcpproxy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

var logLevels = []mcp.LoggingLevel{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// IsLogLevel reports whether MCP has such a level.
func IsLogLevel(level mcp.LoggingLevel) bool { return slices.Contains(logLevels, level) }

// WantsLog reports whether a client that has chosen a level gets a log message with these parameters.
func WantsLog(chosen mcp.LoggingLevel, params Object) bool {
	return IsLogLevel(chosen) && slices.Index(logLevels, mcp.LoggingLevel(params.Text("level"))) >= slices.Index(logLevels, chosen)
}

// logOf names the server in its log message. It returns nil for a malformed one.
func logOf(server string, params Object) Object {
	if !IsLogLevel(mcp.LoggingLevel(params.Text("level"))) || params.Get("data") == nil {
		return nil
	}
	return params.only("level", "data").With("logger", Quote(strings.TrimSuffix(server+"/"+params.Text("logger"), "/")))
}

// lowerLogLevel makes an older server log at least what a client wants. The level is one for all clients.
func (l *link) lowerLogLevel(ctx context.Context, wanted mcp.LoggingLevel) {
	told, _ := l.logLevel.Load().(mcp.LoggingLevel)
	if !IsLogLevel(wanted) || told != "" && slices.Index(logLevels, told) <= slices.Index(logLevels, wanted) {
		return
	}
	if l.logLevel.Store(wanted); l.terms.Load().has("logging") {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = l.ask(ctx, mcp.MethodSetLogLevel, Object{{"level", Quote(wanted)}}) // the call matters more than its log
	}
}
