package walls

import (
	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
)

// Profiles returns the plugins' agents.
func Profiles(plugins []plugin.Enabled) (all []policy.Profile) {
	for _, p := range plugins {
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
