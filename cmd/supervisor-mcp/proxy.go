package main

import (
	"supervisor/internal/audit"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/session"
	"supervisor/internal/tools"
)

const pinFolder = audit.Folder + "/pins"

// startProxy adds the policy's servers to config, and starts them. It returns nil if there is nothing to offer.
func startProxy(s *session.Session, toolbox *tools.Toolbox, config mcpproxy.Config) (*mcpproxy.Proxy, error) {
	declared, err := upstreams(s)
	if config.Upstreams = append(declared, config.Upstreams...); err != nil || config.IsEmpty() {
		return nil, err
	}
	for _, tool := range toolbox.Definitions() {
		config.OwnTools = append(config.OwnTools, tool.Name)
	}
	if folder := s.OwnPath(pinFolder); folder != "" && !s.Reaches(folder) {
		config.PinFolder = folder
	}
	config.Version = version
	return mcpproxy.New(s, config)
}
