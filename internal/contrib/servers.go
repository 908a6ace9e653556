package contrib

import (
	"fmt"
	"strings"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
)

func (s *Set) addServers(p plugin.Enabled, pol *policy.Policy) {
	m := p.Manifest
	if !m.Permissions.Has(manifest.MCPStart) {
		return
	}
	for _, declared := range m.MCP {
		if missing := p.Missing(declared); len(missing) > 0 {
			s.Warnings = append(s.Warnings, fmt.Sprintf(`the server %s is not started: it needs %s; run "supervisor plugin configure %s"`,
				m.Exposed(declared.ID), strings.Join(missing, ", "), m.ID))
		} else {
			s.Servers = append(s.Servers, jailed(p, declared, pol))
		}
	}
}

// jailed gives a server what its plugin's permissions open, and nothing else. No permission lets it use the client's model.
func jailed(p plugin.Enabled, declared manifest.Server, pol *policy.Policy) policy.Server {
	m, has := p.Manifest, p.Manifest.Permissions
	server := policy.Server{
		Name: m.Exposed(declared.ID), Origin: m.Origin(), Identity: p.DataFolder + "\x00" + declared.ID,
		Command: append([]string{declared.Command}, declared.Args...), Cwd: p.Folder, OwnFiles: p.Folder,
		Workspace: access(has, manifest.WorkspaceRead, manifest.WorkspaceWrite), Git: access(has, manifest.GitRead, manifest.GitWrite),
	}
	if has.Has(manifest.NetworkAccess) {
		server.Hosts = declared.Hosts
	}
	if data := access(has, manifest.ArtifactRead, manifest.ArtifactWrite); data != policy.NoAccess {
		server.OwnData, server.OwnDataReadOnly = p.DataFolder, data == policy.ReadAccess
		server.Env = append(server.Env, manifest.DataVariable+"="+p.DataFolder)
	}
	for _, v := range declared.Environment {
		if value, isPlain := p.Values[v.Name]; isPlain {
			server.Env = append(server.Env, v.Name+"="+value)
		} else if account := p.Keyring[v.Name]; account != "" {
			server.Secrets = append(server.Secrets, policy.ServerSecret{Name: v.Name, Source: policy.SecretSource{Kind: policy.FromKeyring, Where: account}})
		} else if key := p.Kernel[v.Name]; key != "" {
			server.Secrets = append(server.Secrets, policy.ServerSecret{Name: v.Name, Source: policy.SecretSource{Kind: policy.FromKernel, Where: key}})
		} else if own := p.Bound[v.Name]; own != "" && has.Has(manifest.CredentialsRead) {
			server.Secrets = append(server.Secrets, policy.ServerSecret{Variable: v.Name, Name: own, Source: pol.SourceOf(own)})
		}
	}
	return server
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
