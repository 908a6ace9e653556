package main

import (
	"supervisor/internal/mcpproc"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/session"
)

// upstreams returns the MCP servers that the policy declares. No tool call may have run yet.
func upstreams(s *session.Session) ([]mcpproxy.Upstream, error) {
	pol, err := s.Setting().Policy()
	if err != nil {
		return nil, err
	}
	return mcpproc.Upstreams(s.Setting(), pol.Servers)
}
