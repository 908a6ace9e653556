package mcp_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// enable imports, reviews and enables the plugin "kit", with members added to its manifest.
func (h *host) enable(members args) {
	h.Helper()
	members["id"], members["name"], members["version"] = "kit", "Kit", "1.0.0"
	manifest, err := json.Marshal(members)
	h.must(err)
	h.Must(`mkdir -p $TOP/kit; echo "$MANIFEST" > $TOP/kit/plugin.json; echo "$SERVER" > $TOP/kit/server.py
		supervisor plugin import $TOP/kit; eval "$(supervisor plugin review kit | tail -1)"`, "MANIFEST="+string(manifest), "SERVER="+shellServer)
}

// shellServer has one tool, which runs a script in the server's jail.
const shellServer = `
import json, subprocess, sys
for line in sys.stdin:
    m = json.loads(line)
    answer = {"error": {"code": -32601, "message": "no such method"}}
    if m.get("method") == "initialize":
        answer = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "sh", "version": "1"}}}
    elif m.get("method") == "tools/list":
        answer = {"result": {"tools": [{"name": "run", "inputSchema": {"type": "object"}}]}}
    elif m.get("method") == "tools/call":
        out = subprocess.run(["bash", "-c", m["params"]["arguments"]["script"]], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        answer = {"result": {"content": [{"type": "text", "text": out.stdout}], "structuredContent": {}}}
    if "id" in m:
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)`

func TestAnOfficialClientUsesEachContribution(t *testing.T) {
	withEachClient(t, "plugins.mjs", func(h *host) {
		h.enable(args{
			"permissions": []string{"workspace.read"}, "instructions": "Prefer small changes.",
			"tools":    []args{{"id": "look", "target": "read_file", "permissions": []string{"workspace.read"}}},
			"skills":   []args{{"id": "audit", "description": "Audit a file.", "instructions": "Read it twice.", "tools": []string{"look"}, "permissions": []string{"workspace.read"}}},
			"commands": []args{{"id": "go", "title": "Go", "prompt": "Go on."}},
			"ui": []args{
				{"id": "a", "type": "text", "text": "<b>plain</b>"}, {"id": "b", "type": "key_value", "items": []args{{"key": "Owner", "value": "us"}}},
				{"id": "c", "type": "badge", "text": "beta"}, {"id": "d", "type": "command", "command": "go"},
			},
		})
		h.write(".supervisor/plugins/review-helper/plugin.json", `{"manifestVersion": 1, "id": "review-helper", "name": "审查", "version": "1.0.0",
			"permissions": [], "commands": [{"id": "review", "title": "审查当前修改", "prompt": "检查当前项目的修改。"}], "sandbox": {"mode": "declarative"}}`)
		h.Must(`eval "$(supervisor plugin review review-helper | tail -1)"`)
	}, "--auto-approve")
}

func TestAnAliasObeysItsTargetsRules(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	alias := func(id, target, needs string) args {
		return args{"id": id, "target": target, "permissions": []string{needs}}
	}
	h.enable(args{"permissions": []string{"workspace.read", "workspace.write", "shell.execute"}, "tools": []args{
		alias("look", "read_file", "workspace.read"), alias("put", "write_file", "workspace.write"), alias("sh", "bash", "shell.execute"),
		alias("find", "grep", "workspace.read"), alias("ls", "glob", "workspace.read"), alias("ls2", "glob", "workspace.read"),
	}})
	h.write(h.Home+"/.config/supervisor/config.toml", `disabled_tools = ["grep", "kit_ls"]
		tools = {write_file.permission = "never", kit_put.permission = "always", kit_ls2.permission = "never", bash.denylist = ["touch"]}`)
	s := h.serve()
	if got := strings.Join(slices.Sorted(slices.Values(s.toolNames())), " "); !strings.Contains(got, " kit_look kit_put kit_sh process") || strings.Contains(got, "kit_find") {
		t.Errorf("listed: %s", got)
	}
	s.want(s.ok("kit_look", args{"file_path": "notes.txt"}).text, "plain")
	s.want(s.ok("kit_sh", args{"command": "echo ran"}).text, "ran")
	s.fails("kit_look", args{"file_path": ".env"}, "secret file")
	s.fails("kit_put", args{"file_path": "new.txt", "content": "x"}, "never")
	s.fails("kit_sh", args{"command": "touch x"}, "denylist")
	s.fails("kit_find", args{"pattern": "plain"}, "disabled_tools")
	s.fails("kit_ls", args{"pattern": "*"}, "disabled_tools")
	s.fails("kit_ls2", args{"pattern": "*"}, "never")

	// A new jail leaves the rules for calls as they were.
	h.write(h.Home+"/.config/supervisor/config.toml", `tools.kit_look.permission = "never"`)
	s.killInit()
	s.works("true")
	s.fails("kit_ls2", args{"pattern": "*"}, "never")
	s.ok("kit_look", args{"file_path": "notes.txt"})
}

// probes prints the name of each thing that a jail can do, given the workspace as $W.
const probes = `exec 2> /dev/null
	cat $W/notes.txt > /dev/null && echo read
	echo x > $W/new.txt && echo write
	cat $W/.git/HEAD > /dev/null && echo git-read
	echo x > $W/.git/description && echo git-write
	ls "${PLUGIN_DATA:-/none}" > /dev/null && echo data-read
	echo x > "${PLUGIN_DATA:-/none}/kept" && echo data-write
	cat $W/.env $TOP/home/.ssh/key $TOP/home/.local/state/supervisor/audit.jsonl
	echo x > $W/.git/hooks/pre-push && echo hook
	true`

func TestEachPermissionOpensOnlyItsOwnWallForAServer(t *testing.T) {
	for permissions, want := range map[string]string{
		"":                                       "",
		"git.write shell.execute":                "",
		"workspace.read":                         "read",
		"workspace.read git.write":               "read git-read",
		"workspace.write":                        "read write",
		"workspace.write git.read":               "read write git-read",
		"workspace.write git.write":              "read write git-read git-write",
		"artifact.read":                          "data-read",
		"artifact.write credentials.read":        "data-read data-write",
		"network.access artifact.write git.read": "data-read data-write",
	} {
		for _, setup := range []harness.Setup{ordinary, ownUser, {Backend: harness.Seccomp}} {
			t.Run(permissions+"/"+setup.String(), func(t *testing.T) {
				t.Parallel()
				h := newHost(t, setup)
				h.enable(args{"permissions": strings.Fields("mcp.start " + permissions), "mcp": []args{{
					"id": "sh", "command": "python3", "args": []string{"server.py"}, "permissions": []string{"mcp.start"},
				}}})
				script := "W=" + h.Work + " TOP=" + h.Top + "; echo x >> server.py && echo own-code; " + probes
				if got := strings.Join(strings.Fields(h.serve().ok("kit_sh_run", args{"script": script}).text), " "); got != want {
					t.Errorf("it can %q, want %q", got, want)
				}
			})
		}
	}
}

func TestAServerGetsItsValuesAndRunsTheReviewedBytes(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.enable(args{"permissions": []string{"mcp.start", "credentials.read"}, "mcp": []args{{
		"id": "sh", "command": "python3", "args": []string{"server.py"}, "permissions": []string{"mcp.start"},
		"environment": []args{{"name": "REGION", "required": true}, {"name": "TOKEN", "secret": true}},
	}}})
	s := h.serve()
	if slices.Contains(s.toolNames(), "kit_sh_run") {
		t.Error("it started without a required value")
	}
	h.eventually("the cause is named", func() bool { return strings.Contains(stderrOf(s.Cmd), "needs REGION") })

	h.write(h.Home+"/.config/supervisor/config.toml", "[secrets.MINE]\nfile = '~/.ssh/key'\n")
	h.Must(`supervisor plugin configure kit REGION=north; supervisor plugin configure kit --bind TOKEN=MINE; echo 'raise SystemExit' > $TOP/kit/server.py`)
	s = h.serve()
	got := s.ok("kit_sh_run", args{"script": `echo "$REGION $TOKEN"; [ "$TOKEN" = ` + h.Secret + ` ] && echo real`}).text
	s.want(got, "north [secret ", "real")
	s.wantNo(got+s.bash("env").text, h.Secret, "REGION")
}

func TestAPluginsAgentHasOnlyWhatItDeclares(t *testing.T) {
	for _, setup := range []harness.Setup{ordinary, {Backend: harness.Seccomp}} {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			tryAgents(newHost(t, setup))
		})
	}
}

func tryAgents(h *host) {
	// Neither of these opens a wall that the agent lacks.
	h.write(h.Home+"/.config/supervisor/config.toml", "bypass_tool_permissions = true\ngrants = [{tool = 'bash', write_folder = '"+h.Top+"/elsewhere'}]")
	all := []string{"shell.execute", "workspace.read", "workspace.write", "git.write"}
	h.enable(args{"permissions": append(all, "mcp.start"), "agents": []args{
		{"id": "reader", "instructions": "Only read.", "tools": []string{"bash", "grep"}, "permissions": all[:2]},
		{"id": "writer", "tools": []string{"bash"}, "permissions": all[:3]},
		{"id": "committer", "tools": []string{"bash"}, "permissions": all},
	}, "mcp": []args{{"id": "sh", "command": "python3", "args": []string{"server.py"}, "permissions": []string{"mcp.start"}}}})
	for agent, want := range map[string]string{"reader": "read git-read", "writer": "read write git-read", "committer": "read write git-read git-write"} {
		s := h.serve("--agent", "kit_"+agent)
		script := "W=" + h.Work + " TOP=" + h.Top + "; " + probes
		if got := strings.Join(strings.Fields(s.bash(script).Stdout), " "); got != want {
			h.Errorf("%s can %q, want %q", agent, got, want)
		}
		if got := slices.Sorted(slices.Values(s.toolNames())); agent == "reader" && (!slices.Equal(got, []string{"bash", "grep"}) || !strings.Contains(s.Instructions, "Only read.")) {
			h.Errorf("it has %v, and is told %q", got, s.Instructions)
		}
		s.fails("write_file", args{"file_path": "x", "content": ""}, "use another agent than kit_"+agent)
	}
	for agent, want := range map[string]string{"reader": "", "writer": "outside tree", "committer": "outside tree commit"} {
		got := h.Must(`supervisor run --worktree topic --agent kit_$AGENT -- sh -c "exec 2> /dev/null
			touch $TOP/elsewhere/x && echo outside; touch x && echo tree; git commit -qm x --allow-empty && echo commit; true" 2> /dev/null`, "AGENT="+agent)
		if got = strings.Join(strings.Fields(got), " "); got != want {
			h.Errorf("in a worktree %s can write %q, want %q", agent, got, want)
		}
	}
	h.want(h.Must(`supervisor run --agent kit_reader -- touch x 2>&1 || true
		supervisor plugin disable kit; supervisor run --agent kit_reader -- true 2>&1 || true`), "the plugin kit", "no agent is named")
}
