package cli

import (
	"fmt"
	"slices"

	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/trust"
)

// Options are the flags that describe a jail.
type Options struct {
	Workdir     string
	AddDirs     []string
	Policy      string
	Env         []string
	Importers   []string
	Backend     string
	Image       string
	AutoApprove bool

	Agent        string
	SmartApprove bool
	Trust        bool
	Worktree     string
	Task         string

	Secrets, AllowHosts, Publish []string
	SSHAgent                     bool

	// Interactive is no flag. It says that a person is at the terminal, and may be asked before the start.
	Interactive bool
}

// Flags returns the flags that set o.
func (o *Options) Flags() []Flag {
	return []Flag{
		{Name: "--workdir", Placeholder: "DIR", Value: &o.Workdir, Help: "the working directory (default: the current one)"},
		{Name: "--add-dir", Placeholder: "DIR", List: &o.AddDirs, Help: "another folder to read and write; may be repeated"},
		{Name: "--policy", Placeholder: "NAME|FILE", Value: &o.Policy, Help: "default, ci, read-only, an agent's name such as claude, or a TOML file"},
		{Name: "--protect-imports", Placeholder: "FILE", List: &o.Importers, Help: "protect an instruction file and all that it imports with @; may be repeated"},
		{Name: "--env", Placeholder: "NAME[=VALUE]", List: &o.Env, Help: "pass or set a variable; may be repeated"},
		{Name: "--backend", Placeholder: "NAME", Value: &o.Backend, Help: "auto, namespace, seccomp or container"},
		{Name: "--image", Placeholder: "REF", Value: &o.Image, Help: "the image of the container backend"},
		{Name: "--allow-host", Placeholder: "HOST[:PORT]", List: &o.AllowHosts, Help: "a host, *.DOMAIN or @GROUP that the jail may reach; may be repeated"},
		{Name: "--publish", Placeholder: "PORT", List: &o.Publish, Help: "show a server in the jail on the host's loopback; may be repeated"},
		{Name: "--secret", Placeholder: "NAME[@HOST]", List: &o.Secrets, Help: "give a secret, or a placeholder that works only toward HOST[:PORT]; may be repeated"},
		{Name: "--ssh-agent", Switch: &o.SSHAgent, Help: "let the jail sign with the keys in your ssh-agent"},
		{Name: "--agent", Placeholder: "NAME", Value: &o.Agent, Help: "ask, plan, accept-edits, smart-approve, auto-approve, or your own"},
		{Name: "--auto-approve", Switch: &o.AutoApprove, Help: "ask about no tool call; opens no wall"},
		{Name: "--smart-approve", Switch: &o.SmartApprove, Help: "let a model approve the tool calls that it finds safe"},
		{Name: "--task", Placeholder: "TEXT", Value: &o.Task, Help: "what the agent was asked to do, for smart-approve"},
		{Name: "--trust", Switch: &o.Trust, Help: "load the working directory's settings, for this run only"},
		{Name: "--worktree", Placeholder: "NAME", Value: &o.Worktree, Help: "work in a git worktree on the branch NAME, and trust it"},
	}
}

// Setting is a workspace on this host. It is not safe for concurrent use.
type Setting struct {
	Host      *plan.Host
	Workspace *plan.Workspace
	options   *Options
	warned    []string

	// These are set by the first call of Policy.
	policy  *policy.Policy
	loadErr error
	survey  *trust.Survey
}

// Find resolves the folders that the flags name. It makes none, so a worktree must exist.
func (o *Options) Find() (*Setting, error) {
	if o.Worktree != "" {
		return o.findWorktree()
	}
	backend, _, err := o.backend()
	if err != nil {
		return nil, err
	}
	host := plan.NewHost()
	workspace, err := plan.FindWorkspace(host, o.Workdir, o.AddDirs)
	if err == nil {
		workspace.Backend = backend
	}
	return &Setting{Host: host, Workspace: workspace, options: o}, err
}

// Rehearse returns the policy if a jail can be planned with these options. It makes and prints nothing, so it leaves the worktree out.
func (o *Options) Rehearse() (*policy.Policy, error) {
	if o.Worktree != "" && !isWorktreeName(o.Worktree) {
		return nil, fmt.Errorf("--worktree %s: %w", o.Worktree, errWorktreeName)
	}
	outside := *o
	outside.Worktree = ""
	s, err := outside.Find()
	if err != nil {
		return nil, err
	} else if s.Workspace.Backend == plan.Container && o.Image == "" {
		return nil, errNoImage
	}
	pol, err := s.Policy()
	if err == nil {
		_, err = plan.Compile(s.Host, s.Workspace, pol)
	}
	return pol, err
}

// Plan reads the policy and plans a jail. It changes nothing but what a person answers.
func (s *Setting) Plan() (*plan.Plan, error) {
	pol, err := s.Policy()
	if err != nil {
		return nil, err
	}
	p, err := plan.Compile(s.Host, s.Workspace, pol)
	if err != nil {
		return nil, err
	}
	for _, warning := range p.Warnings {
		if !slices.Contains(s.warned, warning) { // a second backend plans anew
			s.warned = append(s.warned, warning)
			Say(warning)
		}
	}
	return p, nil
}
