package plan

import "supervisor/internal/pathguard"

// adaptToProfile keeps a plugin's agent that lacks git.write from changing any git folder.
func (p *Plan) adaptToProfile() {
	if profile := p.policy.Profile; profile != nil && !profile.WritesGit {
		p.Rules.GitFolders = &pathguard.Anchor{Mark: pathguard.Protected, Origin: profile.Origin}
	}
}
