package cli

import (
	"errors"
	"fmt"
	"slices"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/refusals"
)

// The exit codes of explain, beside 0.
const (
	exitDenied = 1
	exitAsked  = 2
)

// Explain is the command line of explain. Kind is "read", "write", "command", "host" or "walls", or empty for the whole policy.
type Explain struct {
	Options      Options
	AsJSON       bool
	Kind, Target string
	// Server names the MCP server whose jail is meant, if it is not the shell's.
	Server string
}

// ParseExplain reads that command line.
func ParseExplain(args []string) (*Explain, error) {
	e := new(Explain)
	flags := append(e.Options.Flags(), JSONFlag(&e.AsJSON),
		Flag{Name: "--server", Placeholder: "NAME", Value: &e.Server, Help: "answer for the jail of this MCP server"})
	operands, err := Command{Name: "explain", Usage: "[flags] [walls | read PATH | write PATH | command TEXT | host HOST[:PORT]]", Flags: flags}.Parse(args)
	switch {
	case err != nil || len(operands) == 0:
		return e, err
	case len(operands) == 1 && operands[0] == "walls":
		operands = append(operands, "")
	case len(operands) != 2 || !slices.Contains([]string{"read", "write", "command", "host"}, operands[0]) || operands[1] == "":
		return nil, errors.New(`expected "walls", "read PATH", "write PATH", "host HOST[:PORT]" or "command TEXT" with the text as one argument, as in "supervisor explain read .env"`)
	case operands[0] == "command" && e.Server != "":
		return nil, errors.New("no rule judges the commands of a server; leave out --server, or ask about a path or a host")
	}
	e.Kind, e.Target = operands[0], operands[1]
	return e, nil
}

// Find returns the setting of the jail that is meant.
func (e *Explain) Find() (*Setting, error) {
	setting, err := e.Options.Find()
	if err != nil || e.Server == "" {
		return setting, err
	}
	if _, err := setting.Plan(); err != nil { // its warnings say why a server is missing
		return nil, err
	}
	server, err := setting.withPluginsServers(setting.policy).FindServer(e.Server)
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	} else if server.URL != "" {
		return nil, fmt.Errorf("--server: %s is a remote server, and has no jail", server.Name)
	}
	return setting.ForServer(*server)
}

// Policy returns the policy of a start with these flags. What would stop that start fails here too.
func (e *Explain) Policy() (*policy.Policy, error) {
	setting, err := e.Find()
	if err == nil {
		_, err = setting.Plan()
	}
	if err != nil {
		return nil, err
	}
	if e.Kind == "" && e.Server == "" {
		return setting.withPluginsServers(setting.policy), nil
	}
	return setting.Policy()
}

// Explanation is the output of explain for one target.
type Explanation struct {
	Operation string `json:"operation"`
	Path      string `json:"path,omitempty"`
	Command   string `json:"command,omitempty"`
	Host      string `json:"host,omitempty"`
	Verdict   string `json:"verdict"`
	// Rule is empty for a command, whose reason cites its rule.
	Rule   string `json:"rule,omitempty"`
	Origin string `json:"origin,omitempty"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy,omitempty"`
	// ReadOnly is "all" or "some", for the parts of a command that the kernel keeps from writing.
	ReadOnly string `json:"read_only,omitempty"`
	// Needs say what a yes would grant.
	Needs []string `json:"needs,omitempty"`
}

// Report prints the explanation, and returns the exit code for its verdict.
func (e Explanation) Report(asJSON bool) int {
	if !asJSON {
		e.print()
	} else if err := PrintJSON(e); err != nil {
		return Fail(err)
	}
	return map[string]int{"deny": exitDenied, "ask": exitAsked}[e.Verdict]
}

func (e Explanation) print() {
	lines := []string{e.Verdict + ": " + e.Operation + " " + e.Path + e.Command + e.Host, "  " + e.Reason}
	if e.Rule != "" {
		lines[1] += " (" + refusals.Cite(pathguard.Rule(e.Rule), e.Origin) + ")"
	}
	if e.ReadOnly != "" {
		lines = append(lines, "  "+e.ReadOnly+" of it runs with the workspace read-only")
	}
	for _, need := range e.Needs {
		lines = append(lines, "  a yes lets "+need)
	}
	if e.Remedy != "" {
		lines = append(lines, "  remedy: "+e.Remedy)
	}
	PrintLines(lines...)
}
