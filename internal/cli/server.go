package cli

import (
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
)

// Options returns the flags that the setting was found with.
func (s *Setting) Options() Options { return *s.options }

// ForServer returns the setting of an MCP server's jail, given that of the shell's.
func (s *Setting) ForServer(server policy.Server) (*Setting, error) {
	shells, err := s.Policy()
	if err != nil {
		return nil, err
	}
	expand := strings.NewReplacer(policy.WorkspaceMark, s.Workspace.Dir()).Replace
	server.Cwd, server.Command = expand(server.Cwd), slices.Clone(server.Command)
	for i, word := range server.Command {
		server.Command[i] = expand(word)
	}
	pol, err := shells.ForServer(&server)
	if err != nil {
		return nil, err
	}
	for _, variable := range server.Env {
		pol.SetEnv = append(pol.SetEnv, policy.Entry{Value: expand(variable), Origin: server.Origin})
	}
	// The server's own earlier runs are in the history.
	reach := s.Workspace.Reach(s.Host, shells)
	host, workspace := plan.NewHost(), *s.Workspace
	host.Env = beyond(reach, s.Host.Env)
	options := &Options{Backend: s.options.Backend, Image: s.options.Image}
	if server.Image != "" {
		options = &Options{Image: server.Image}
	}
	if workspace.Backend, _, err = options.backend(); err != nil {
		return nil, err
	}
	own := &Setting{Host: host, Workspace: &workspace, options: options, policy: pol, survey: s.survey}
	if options.Image != "" {
		err = admitTender(reach)
	} else if len(server.Command) > 0 {
		err = own.admitProgram(reach)
	}
	return own, err
}

// admitTender refuses to run on the host what the shell's jail has had the time to replace.
func admitTender(reach plan.Reach) error {
	program, err := Sibling(wire.TenderName)
	if err == nil && reach.Covers(program) {
		err = fmt.Errorf("a jailed process could have written %s; install the supervisor outside every workspace", program)
	}
	return err
}

// beyond returns an environment without the folders that a jail can fill. The plan takes toolchains from it.
func beyond(reach plan.Reach, env []string) (kept []string) {
	for _, variable := range env {
		switch name, value, _ := strings.Cut(variable, "="); {
		case name == "PATH":
			folders := slices.DeleteFunc(strings.Split(value, ":"), func(folder string) bool { return !path.IsAbs(folder) || reach.Covers(folder) })
			if len(folders) > 0 { // an empty one means the current folder
				kept = append(kept, "PATH="+strings.Join(folders, ":"))
			}
		case name == "HOME", strings.HasPrefix(name, "XDG_"), name == "VIBE_HOME", !path.IsAbs(value), !reach.Covers(value):
			kept = append(kept, variable)
		}
	}
	return kept
}

// admitProgram makes the server's program readable if the config gives its path. A manifest opens none.
//
// Invariant: a jail decides what the program is only if the config names a place that it can write.
// Checked by TestNoJailChoosesAServersProgram.
func (s *Setting) admitProgram(reach plan.Reach) error {
	server := s.policy.Server
	if rest, ok := strings.CutPrefix(server.Command[0], "~/"); ok {
		server.Command[0] = path.Join(s.Host.OwnPath("."), rest)
	}
	program := server.Command[0]
	if path.IsAbs(program) && !server.IsPlugins() {
		s.policy.Readable = append(s.policy.Readable, policy.Entry{Value: program, Origin: server.Origin})
	} else if !strings.Contains(program, "/") {
		_, search := s.inherited("PATH")
		for folder := range strings.SplitSeq(search, ":") {
			// A link that leads nowhere now may lead to something that a jail makes.
			if _, err := exec.LookPath(folder + "/" + program); err == nil || reach.Covers(folder+"/"+program) {
				program = folder + "/" + program
				break
			}
		}
	}
	if path.IsAbs(program) && reach.Covers(program) && !reach.Covers(path.Dir(program)) {
		return fmt.Errorf("%s: %s leads to %s, which a jailed process could have written; if you mean that, write that path in command",
			server.Origin, program, s.Host.Real(program))
	}
	return nil
}

// FetchFor reads a server's secrets, given the shell's setting: that knows what a jail could have arranged.
//
// Precondition: the process is not dumpable.
func (s *Setting) FetchFor(server *policy.Server) ([]secrets.Secret, error) {
	pol, err := s.Policy()
	if err != nil {
		return nil, err
	}
	wanted := *pol
	if wanted.Secrets, err = pol.SecretsOf(server); err != nil {
		return nil, err
	}
	return s.fetch(&wanted)
}
