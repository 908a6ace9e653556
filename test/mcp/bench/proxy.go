package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"supervisor/test/mcp/client"
)

// proxyRows compares server-filesystem behind the supervisor with the same server on its own.
func proxyRows(command func(flags ...string) *exec.Cmd, direct *client.Conn, scratch, work, modules string) (rows []row, err error) {
	if modules, err = filepath.Abs(modules); err == nil {
		modules, err = filepath.EvalSymlinks(modules)
	}
	if err != nil {
		return nil, err
	}
	program := filepath.Join(modules, "@modelcontextprotocol/server-filesystem/dist/index.js")
	// Its result has a file's text twice.
	large := filepath.Join(work, "large.go")
	if err := os.WriteFile(large, []byte(source(4_650_000, "")), 0o644); err != nil {
		return nil, err
	}
	// A server that spends its start waiting shows whether starts overlap, on any number of processors.
	const slow = `sleep 1; exec python3 -ISc '
import json, sys
for line in sys.stdin:
    m = json.loads(line)
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "tools": [{"name": "ready", "inputSchema": {"type": "object"}}]}
    if "id" in m: print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": result}), flush=True)'`
	start := func(count int, tool, declaration string) (*client.Conn, error) {
		var config string
		for i := range count {
			config += fmt.Sprintf("[[mcp_servers]]\nname = 's%d'\ntransport = 'stdio'\n%s\n", i, declaration)
		}
		file := filepath.Join(scratch, "servers.toml")
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			return nil, err
		}
		return startListed(command("--auto-approve", "--policy", file), count, tool)
	}
	startAll := func(count int) step {
		return func(int) (time.Duration, error) {
			began := time.Now()
			// The time makes each declaration a new one, whose tools no list has before it has started.
			conn, err := start(count, "_ready", fmt.Sprintf("command = 'sh'\nargs = ['-c', %q, '%d']", slow, began.UnixNano()))
			if err != nil {
				return 0, err
			}
			return time.Since(began), conn.Close()
		}
	}
	proxied, err := start(1, "_read_text_file", fmt.Sprintf("command = 'node'\nargs = [%q, %q]\nreadable = [%q]\nworkspace = 'read'", program, work, modules))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, proxied.Close()) }()
	both := func(name string, rounds int, tool string, args client.Args) contest {
		return contest{name, rounds, 2, call(proxied, "s0_"+tool, args), call(direct, tool, args)}
	}
	for _, c := range []contest{
		both("a small call through the proxy / direct", 2000, "list_allowed_directories", client.Args{}),
		both("a 10 MB result through the proxy / direct", 20, "read_text_file", client.Args{"path": large}),
		{"ten slow servers' start / one's", 5, 2, startAll(10), startAll(1)},
	} {
		r, err := c.run()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		rows = append(rows, r)
	}
	const allowance = 0.3 // ms, which the proxy may add to any call
	rows[0].target = max(rows[0].target, 1+allowance/rows[0].baseline)
	return rows, nil
}

// startListed returns once a list has a tool from each server, and the news of their start has been read.
func startListed(serve *exec.Cmd, servers int, tool string) (*client.Conn, error) {
	conn, err := client.Start(serve)
	if err != nil {
		return nil, err
	}
	var line []byte
	for id := 1; id <= 2 && err == nil; id++ {
		line, err = conn.Exchange(client.Request(id, "tools/list", client.Args{}))
		for err == nil && strings.Contains(string(line), "list_changed") {
			line, err = conn.ReadLine()
		}
	}
	if err == nil && strings.Count(string(line), tool+`"`) != servers {
		err = errors.New("not every server has started")
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
