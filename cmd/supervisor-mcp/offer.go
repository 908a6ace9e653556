package main

import (
	"slices"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/contrib"
	"supervisor/internal/mcpproc"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/session"
	"supervisor/internal/tools"
)

const pinFolder = audit.Folder + "/pins"

// offer gathers all that a client sees: our tools, the plugins' contributions, and the MCP
// servers, which it starts. The proxy is nil if it would have nothing to offer.
//
// Precondition: no tool call has run.
func offer(s *session.Session) (*tools.Toolbox, *mcpproxy.Proxy, error) {
	pol, err := s.Setting().Policy()
	if err != nil {
		return nil, nil, err
	}
	plugins, warnings := s.Setting().Plugins()
	more, library := contrib.Gather(plugins, pol, s.Offers), s.Skills()
	for _, warning := range slices.Concat(warnings, more.Warnings, library.Add(more.Skills)) {
		cli.Say(warning)
	}
	toolbox := tools.New(s, library, more.Tools)

	config := mcpproxy.Config{Version: cli.Version(version), Prompts: more.Prompts, Resources: more.Resources}
	if config.Upstreams, err = mcpproc.Upstreams(s.Setting(), slices.Concat(pol.Servers, more.Servers)); err != nil || config.IsEmpty() {
		return toolbox, nil, err
	}
	for _, tool := range toolbox.Definitions() {
		config.OwnTools = append(config.OwnTools, tool.Name)
	}
	if folder := s.OwnPath(pinFolder); folder != "" && !s.Reaches(folder) {
		config.PinFolder = folder
	}
	proxy, err := mcpproxy.New(s, config)
	return toolbox, proxy, err
}
