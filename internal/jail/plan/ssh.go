package plan

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// SSHAgent is the grant of the host's ssh-agent.
type SSHAgent struct {
	Origin string
	Keys   policy.List // fingerprints; without any, all keys
	// OnHost is the real path of the agent's socket, and InJail that of its stand-in.
	OnHost, InJail string
	// Err says why there is no OnHost. It stops only a jail that is to use the agent.
	Err error

	named policy.Entry // the socket, as the user wrote it
}

const agentVariable = "SSH_AUTH_SOCK"

// Unusable adds the socket and the remedy to a fault of the agent.
func (a *SSHAgent) Unusable(cause error) error {
	return fmt.Errorf(`cannot use the ssh-agent at %s (%s): %w; restart the agent or correct the path, until "ssh-add -l" works there`,
		a.named.Value, a.named.Origin, cause)
}

// addSSH comes after the roots, and after the user's git config has been read.
func (s *survey) addSSH() {
	if len(s.policy.SSHAgent) == 0 {
		return
	}
	a := &SSHAgent{Origin: s.policy.SSHAgent[0].Origin, Keys: s.policy.SSHKeys, InJail: s.runtimeFolder() + "/ssh-agent"}
	a.named = policy.Entry{Value: s.host.Getenv(agentVariable), Origin: agentVariable}
	if named := s.policy.SSHSocket; len(named) > 0 {
		a.named = named[len(named)-1]
	}
	a.OnHost, a.Err = s.findAgent(a)
	s.sshAgent = a

	first := len(s.files)
	config := sshConfig
	if s.workspace.Backend.SharesHost() {
		config += sshOwnKnownHosts
	}
	s.files = append(s.files, File{Path: s.home + "/.ssh/config", Content: []byte(config)})
	s.addPublicFiles()
	// OpenSSH takes the home folder from the account, where the jail cannot always have a link.
	if owner, _ := s.host.account(s.workspace.Identity.UID); path.IsAbs(owner.home) {
		for _, file := range s.files[first:] {
			if sys.Within(file.Path, s.home+"/.ssh") {
				s.files = append(s.files, File{Path: path.Join(owner.home, file.Path[len(s.home):]), Content: file.Content})
			}
		}
	}
	s.files = append(s.files, File{Path: sshConnect, Content: fmt.Appendf(nil, "proxy=%s/%d\n%s", ProxyHost, ProxyPort, sshConnectScript)})
	for _, entry := range s.policy.SSHEmptied {
		if at, ok := s.expand(entry.Value); ok {
			if route, err := s.host.follow(at.onHost); err == nil && route.IsDir {
				s.masks = append(s.masks, route.Real)
			}
		}
	}
}

// findAgent refuses a socket whose place a jail could decide: it could turn the supervisor
// on any other socket of the user's, or listen in on a later jail.
func (s *survey) findAgent(a *SSHAgent) (string, error) {
	if a.named.Value == "" {
		return "", fmt.Errorf(`%s: there is no ssh-agent, since %s is not set; start one with 'eval "$(ssh-agent)"; ssh-add', `+
			"or name its socket as ssh.socket in your config", a.Origin, agentVariable)
	}
	at, ok := s.expand(a.named.Value)
	if !ok {
		return "", a.Unusable(errors.New("the path is relative, or its variable is not set"))
	}
	route, err := s.host.follow(at.onHost)
	inRoot := func(g grant) bool { return g.Zone == pathguard.Root && sys.Within(route.Real, g.Path) }
	if s.workspace.Reach(s.host, s.policy).Covers(at.onHost) || slices.ContainsFunc(s.grants, inRoot) {
		return "", fmt.Errorf("a jail could have planted the ssh-agent's socket %s (%s), or a link on the way to it; "+
			`keep it outside every folder that a jail could write, as with "ssh-agent -a ~/.ssh/agent"`, a.named.Value, a.named.Origin)
	}
	if err != nil {
		return "", a.Unusable(err)
	}
	return route.Real, nil
}

// noteSSHFile keeps a path from the user's git config, if its key names one of ssh's files.
// A signing key can also be given as text, and git reads a relative path from wherever it runs.
func (s *survey) noteSSHFile(key, value string) {
	if len(s.policy.SSHAgent) > 0 && slices.Contains(s.policy.SSHGitFiles.Values(), key) && (path.IsAbs(value) || strings.HasPrefix(value, "~/")) {
		s.sshFiles = append(s.sshFiles, value)
	}
}
