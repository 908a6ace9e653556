package plan

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

// serversFolder has the stores of servers. Those that get a workspace have theirs in its store.
const serversFolder = "servers"

// Server returns the MCP server that the jail is for, or nil.
func (p *Plan) Server() *policy.Server {
	if p.policy == nil {
		return nil
	}
	return p.policy.Server
}

// adaptToServer gives a server's jail its working directory, its rule for git folders and its own store.
func (p *Plan) adaptToServer() {
	server := p.Server()
	if server == nil {
		return
	}
	p.Workdir = cmp.Or(serverWorkdir(p.host, p.workspace, server), p.Home)
	p.AddVariables("PWD=" + p.Workdir)
	switch server.Git {
	case policy.NoAccess:
		p.Rules.GitFolders = &pathguard.Anchor{Mark: pathguard.Hidden, Origin: server.Origin}
	case policy.ReadAccess:
		p.Rules.GitFolders = &pathguard.Anchor{Mark: pathguard.Protected, Origin: server.Origin}
	}
	workspace := *p.workspace
	workspace.history = workspace.history.of(server)
	p.workspace, p.repositoryTop, p.policyFiles = &workspace, "", nil
}

// serverWorkdir is empty for the jail's home.
func serverWorkdir(host *Host, workspace *Workspace, server *policy.Server) string {
	if rest, ok := strings.CutPrefix(server.Cwd, "~/"); ok && rest != "" {
		return host.Real(path.Join(host.home(), rest))
	} else if ok || server.Cwd == "" || server.Cwd == "~" {
		return ""
	}
	return host.Real(pathguard.AbsoluteFrom(workspace.Dir(), server.Cwd))
}

// of returns the history with a server's store. What one workspace makes a server keep must not run in another.
func (h history) of(server *policy.Server) *history {
	if server.Workspace == policy.NoAccess {
		h.store = h.all
	}
	if h.store != "" {
		identity := cmp.Or(server.Identity, server.Origin+"\x00"+server.Name)
		h.store = path.Join(h.store, serversFolder, keyOf(identity+"\x00"+strconv.Itoa(h.identity.UID)))
	}
	return &h
}
