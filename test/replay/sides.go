package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"supervisor/internal/text"
	"supervisor/test/mcp/client"
)

const envValue = "made-up-value"

// A side is one way to run the session, on a clone of its own.
type side struct {
	name, work string
	env        []string
	// wrapper is a peer's command line, which a shell follows. server is ours. The bare side has neither.
	wrapper []string
	server  *client.Conn
	// once spares the later rounds a peer that is far behind.
	once  bool
	edits map[string]int
}

// peers gives each the same walls: it may write the workspace and Go's cache, and may not read a .env.
func peers(modules, home, goCache string) ([]*side, error) {
	const rules = `"filesystem": {"allowWrite": [".", "/tmp", "/dev/null", "~/.config", %q], "denyRead": [".env", "**/.env", "**/.env.*"], "denyWrite": []`
	err := os.MkdirAll(home+"/.codex", 0o700)
	for name, content := range map[string]string{
		"srt.json":       `{` + rules + `}, "network": {"allowedDomains": [], "deniedDomains": []}}`,
		"landstrip.json": `{` + rules + `, "allowRead": ["."]}, "network": {"allowNetwork": false}}`,
		".codex/config.toml": `default_permissions = "replay"
			[permissions.replay]
			extends = ":workspace"
			[permissions.replay.filesystem]
			%q = "write"
			":workspace_roots" = {".git" = "write", "**/.env" = "deny", "**/.env.*" = "deny"}`,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(home, name), fmt.Appendf(nil, content, goCache), 0o600))
	}
	// Where a peer's package has a native program, that is timed without its Node launcher.
	return []*side{
		{name: "landstrip", wrapper: []string{modules + "/@landstrip/landstrip-linux-x64/bin/landstrip", "run", "-p", home + "/landstrip.json", "--", "bash", "-c"}},
		{name: "codex sandbox", wrapper: []string{modules + "/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex", "sandbox", "--", "bash", "-c"}},
		{name: "sandbox-runtime", wrapper: []string{"node", modules + "/@anthropic-ai/sandbox-runtime/dist/cli.js", "--settings", home + "/srt.json", "-c"}, once: true},
	}, err
}

// do makes one call, and returns its output.
func (s *side) do(c call) ([]byte, error) {
	before, after := mark(s.edits[c.text]), mark(s.edits[c.text]+1)
	if c.kind == edit {
		s.edits[c.text]++
	}
	file, word := filepath.Join(s.work, c.text), text.ShellWord(c.text)
	switch isServed, isBare := s.server != nil, s.wrapper == nil; {
	case c.kind == read && isServed:
		return s.tool("read_file", client.Args{"path": c.text})
	case c.kind == search && isServed:
		return s.tool("grep", client.Args{"pattern": c.text, "ignore_case": false, "max_matches": 1000})
	case c.kind == edit && isServed:
		return s.tool("edit", client.Args{"file_path": c.text, "old_string": before, "new_string": after})
	case isServed:
		return s.tool("bash", client.Args{"command": c.text})
	// An agent without a sandbox reads and edits in its own process, and starts ripgrep with no shell.
	case c.kind == read && isBare:
		return os.ReadFile(file)
	case c.kind == search && isBare:
		return s.run("rg", "-n", c.text, ".")
	case c.kind == edit && isBare:
		content, err := os.ReadFile(file)
		return nil, errors.Join(err, os.WriteFile(file, bytes.Replace(content, []byte(before), []byte(after), 1), 0o644))
	case c.kind == read:
		return s.script("cat " + word)
	case c.kind == search:
		return s.script("rg -n " + word + " .")
	case c.kind == edit:
		return s.script("sed -i 's|" + before + "|" + after + "|' " + word)
	}
	return s.script(c.text)
}

func (s *side) script(script string) ([]byte, error) {
	if s.wrapper == nil {
		return s.run("bash", "-c", script)
	}
	return s.run(append(s.wrapper[:len(s.wrapper):len(s.wrapper)], script)...)
}

func (s *side) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.work, s.env
	return cmd
}

func (s *side) run(args ...string) ([]byte, error) { return s.command(args...).CombinedOutput() }

func (s *side) tool(name string, args client.Args) ([]byte, error) {
	line, err := s.server.Exchange(client.Call(1, name, args))
	if err == nil && bytes.Contains(line, []byte(`"isError":true`)) {
		err = errors.New("the tool failed")
	}
	return line, err
}

// checkGuard makes sure that a sandbox hides .env and nothing else, so that no side wins by doing less.
func (s *side) checkGuard() error {
	out, _ := s.do(call{shell, "cat .env internal/.env; head -1 go.mod"}) // cat fails where the file is hidden
	if isBare := s.wrapper == nil && s.server == nil; bytes.Contains(out, []byte(envValue)) != isBare || !bytes.Contains(out, []byte("module supervisor")) {
		return fmt.Errorf("%s does not guard as it should: %s", s.name, out)
	}
	return nil
}
