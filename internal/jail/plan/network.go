package plan

import (
	"slices"

	"supervisor/internal/pathguard"
)

// The jail's proxy listens here. The port lies above those that the kernel hands out.
const (
	ProxyHost = "127.0.0.1"
	ProxyPort = 61080
)

// AddFile gives a jail that is not yet built a read-only file of the supervisor's, and returns its path.
func (p *Plan) AddFile(name string, content []byte) string {
	file := File{Path: p.Rules.Folder + ownFolder + "/" + name, Content: content}
	p.Files = append(p.Files, file)
	p.Rules.Areas = append(p.Rules.Areas, pathguard.Area{Path: file.Path, Zone: pathguard.ReadOnly})
	return file.Path
}

// AddVariables gives commands variables that describe the jail. What the policy sets still wins.
func (p *Plan) AddVariables(variables ...string) {
	p.ownVariables = slices.Concat(p.ownVariables, variables)
	p.Env = environment(p.host.Env, p.policy, p.ownVariables, nil)
}
