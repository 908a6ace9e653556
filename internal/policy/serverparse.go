package policy

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	serversTable  = "mcp_servers"
	maxServers    = 64
	maxServerName = 256
)

// serverKey is that of the one clause that holds a whole server, so that it is approved or left out whole.
var serverKey = key{name: serversTable + ".*"}

// The keys of a server: those of both kinds, of a jailed one, and of a remote one.
var (
	commonFields = []string{"name", "transport", "prompt", "startup_timeout_sec", "tool_timeout_sec", "sampling_enabled", "disabled", "disabled_tools"}
	stdioFields  = []string{"command", "args", "env", "cwd", "secrets", "workspace", "git", "readable", "writable", "hosts", "image"}
	staticFields = []string{"headers", "api_key_env", "api_key_secret", "api_key_header", "api_key_format"}
	remoteFields = append([]string{"url", "auth"}, staticFields...)
)

// servers reads the [[mcp_servers]] tables.
func (p *parser) servers(all *node) {
	switch notTable := func(n *node) bool { return n.kind != unstable.Table }; {
	case p.isAgent:
		p.fail(all, "an agent cannot add a server; put [[%s]] in your config, and choose its tools here with enabled_tools", serversTable)
	case all.kind != unstable.Array || slices.ContainsFunc(all.children, notTable):
		p.fail(all, `write [[%s]] above the keys of each server, with name = "..." among them`, serversTable)
	case len(all.children) > maxServers:
		p.fail(all.children[maxServers], "a file may declare at most %d servers", maxServers)
	}
	seen := map[string]string{}
	for i := 0; i < len(all.children) && p.err == nil; i++ {
		table := all.children[i]
		s := serverTable{p, table}.server()
		if earlier := seen[strings.ToLower(s.Name)]; earlier != "" {
			p.fail(table, "the server at %s is named %q too; give each its own name", earlier, s.Name)
		}
		seen[strings.ToLower(s.Name)] = s.Origin
		p.layer.clauses = append(p.layer.clauses, clause{key: &serverKey, name: s.Name, origin: s.Origin, values: List{{Origin: s.Origin}}, server: s})
	}
}

func (t serverTable) server() *Server {
	t.only(slices.Concat(commonFields, stdioFields, remoteFields))
	s := &Server{
		Name: serverName(t.text("name", ascii)), Origin: t.origin(t.node), Prompt: strings.ReplaceAll(t.text("prompt", nil), "\r\n", "\n"),
		DisabledTools: t.list("disabled_tools", word),
		Sampling:      t.value("sampling_enabled", aSwitch) != "false", Disabled: t.value("disabled", aSwitch) == "true",
		StartTimeout: t.duration("startup_timeout_sec"), CallTimeout: t.duration("tool_timeout_sec"),
	}
	if s.Name == "" || len(s.Name) > maxServerName {
		t.fail(t.at("name"), `each of [[%s]] needs a name = "..." with 1 to %d letters or digits`, serversTable, maxServerName)
	}
	transport := t.choice("transport", "stdio", "http", "streamable-http")
	if transport == "stdio" || (transport == "" && t.child("url") == nil) {
		t.without(remoteFields, `is for a remote server; remove it, or write transport = "streamable-http" and a url`)
		t.stdio(s)
	} else {
		t.without(stdioFields, "is for a server that runs here; remove it, or write a command in place of the url")
		t.remote(s)
	}
	return s
}

func ascii(name string) error {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return errors.New(`a tool's name starts with it, so use only the letters A to Z, digits, "-" and "_"`)
	}
	return nil
}

// serverName spells a name as Vibe does, so that rules for its tools hold in both.
func serverName(written string) string {
	return strings.Trim(strings.Map(func(r rune) rune {
		if r == '-' || isVariableName(string(r)) {
			return r
		}
		return '_'
	}, written), "_-")
}

func (t serverTable) stdio(s *Server) {
	if n := t.child("command"); n != nil && n.kind == unstable.Array {
		s.Command = t.list("command", argument)
	} else {
		t.text("command", func(line string) (err error) {
			s.Command, err = splitWords(line)
			return cmp.Or(err, argument(line))
		})
	}
	if len(s.Command) == 0 || s.Command[0] == "" {
		t.fail(t.at("command"), `the server %s needs a command = "...", or a url`, s.Name)
	} else if name, _, ok := strings.Cut(s.Command[0], "="); ok && isVariableName(name) {
		t.fail(t.at("command"), "no shell reads the command; set %s under env or secrets", name)
	}
	s.Command = append(s.Command, t.list("args", argument)...)
	s.Env = t.pairs("env", "=", func(name, value string) error { return cmp.Or(variableName(name), argument(value)) })
	t.list("secrets", s.addSecret)
	s.Cwd, s.Image = t.text("cwd", word), t.text("image", word)
	s.Readable, s.Writable, s.Hosts = t.list("readable", hostPath), t.list("writable", hostPath), t.list("hosts", allowedHost)
	s.Workspace, s.Git = t.access("workspace", NoAccess), t.access("git", WriteAccess)
}
