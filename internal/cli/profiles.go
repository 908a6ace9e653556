package cli

import (
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
)

// profiles returns the agents of the project's enabled plugins.
func (s *Setting) profiles() (all []policy.Profile) {
	enabled, _ := s.Plugins() // a plugin that does not load has no agent, which stops a start that names one
	for _, p := range enabled {
		for _, agent := range p.Manifest.Agents {
			has := agent.Permissions.Has
			all = append(all, policy.Profile{
				Name: p.Manifest.Exposed(agent.ID), Origin: p.Manifest.Origin(), Instructions: agent.Instructions, Tools: agent.Tools,
				Writes: has(manifest.WorkspaceWrite), WritesGit: has(manifest.GitWrite),
				HasHosts: has(manifest.NetworkAccess), HasSecrets: has(manifest.CredentialsRead),
			})
		}
	}
	return all
}
