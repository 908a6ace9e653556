// Package walls turns the permissions of enabled plugins into the walls of their servers and agents.
// It is pure, and the one place that gives a permission its effect.
package walls

import (
	"fmt"
	"strings"
	"time"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
)

// fetchTimeout is the start's for a server with hosts. Its launcher may have to download it, and a manifest names no time.
const fetchTimeout = 2 * time.Minute

// Servers returns those that start under a policy, and a warning for each that lacks a value.
func Servers(plugins []plugin.Enabled, pol *policy.Policy) (servers []policy.Server, warnings []string) {
	if pol.Profile != nil { // a plugin's agent has built-in tools and no other
		return nil, nil
	}
	for _, p := range plugins {
		m := p.Manifest
		if !m.Permissions.Has(manifest.MCPStart) {
			continue
		}
		for _, declared := range m.MCP {
			if missing := p.Missing(declared); len(missing) > 0 {
				warnings = append(warnings, fmt.Sprintf(`the server %s is not started: it needs %s; run "supervisor plugin configure %s"`,
					m.Exposed(declared.ID), strings.Join(missing, ", "), m.ID))
			} else {
				servers = append(servers, jailed(p, declared, pol))
			}
		}
	}
	return servers, warnings
}

// jailed gives a server what its plugin's permissions open, and nothing else. No permission lets it use the client's model.
func jailed(p plugin.Enabled, declared manifest.Server, pol *policy.Policy) policy.Server {
	m, has := p.Manifest, p.Manifest.Permissions
	server := policy.Server{
		Name: m.Exposed(declared.ID), Origin: m.Origin(), Identity: p.DataFolder + "\x00" + declared.ID,
		Command: append([]string{declared.Command}, declared.Args...), Cwd: p.Folder, OwnFiles: p.Folder,
		Workspace: access(has, manifest.WorkspaceRead, manifest.WorkspaceWrite), Git: access(has, manifest.GitRead, manifest.GitWrite),
	}
	if has.Has(manifest.NetworkAccess) && len(declared.Hosts) > 0 {
		server.Hosts, server.StartTimeout = declared.Hosts, fetchTimeout
	}
	if data := access(has, manifest.ArtifactRead, manifest.ArtifactWrite); data != policy.NoAccess {
		server.OwnData, server.OwnDataReadOnly = p.DataFolder, data == policy.ReadAccess
		server.Env = append(server.Env, manifest.DataVariable+"="+p.DataFolder)
	}
	for _, v := range declared.Environment {
		secret := policy.ServerSecret{Variable: v.Name, Name: v.Name, Optional: !v.Required}
		switch value := p.Values[v.Name]; value.Kind {
		case plugin.Plain:
			server.Env = append(server.Env, v.Name+"="+value.Text)
		case plugin.Bound:
			secret.Name, secret.Source = value.Text, pol.SourceOf(value.Text)
			server.Secrets = append(server.Secrets, secret)
		case plugin.InKeyring, plugin.InKernel:
			secret.Source, _ = EntryOf(value)
			secret.StoredBy = "supervisor plugin configure " + m.ID + " " + v.Name + map[plugin.ValueKind]string{plugin.InKernel: " --kernel"}[value.Kind]
			server.Secrets = append(server.Secrets, secret)
		}
	}
	return server
}

// EntryOf returns where a value is kept, or false if it has no entry of its own in a keyring.
func EntryOf(value plugin.Value) (policy.SecretSource, bool) {
	kind, hasEntry := map[plugin.ValueKind]policy.SourceKind{plugin.InKeyring: policy.FromKeyring, plugin.InKernel: policy.FromKernel}[value.Kind]
	return policy.SecretSource{Kind: kind, Where: value.Text}, hasEntry
}

func access(has manifest.Permissions, read, write manifest.Permission) policy.Access {
	switch {
	case has.Has(write):
		return policy.WriteAccess
	case has.Has(read):
		return policy.ReadAccess
	}
	return policy.NoAccess
}
