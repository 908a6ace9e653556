//go:build software

package agents

import "path"

// An agent is how to run one of them. In its texts $URL is the model's address.
type agent struct {
	name, key string
	// env points it at the model, and keeps it from looking for anything else.
	env []string
	// settings are the user's own, and instructions is the file that it reads in every project.
	settings, instructions string
	// command takes a prompt. With unasked it runs its own tools without a question, and with resume it goes on with the last session.
	command, unasked, resume string
	// mention says that "@FILE" in a prompt sends that file when nothing guards it.
	mention bool
	// ours calls one of the supervisor's tools, and shell the agent's own.
	ours  func(tool string, arguments object) call
	shell func(command string) call
	// routes are its other ways to a file, by name.
	routes map[string]func(file string) []call
	// loads is a line of .env that it would take for a setting of its own, and so send.
	loads string
}

func prefixed(prefix string) func(string, object) call {
	return func(tool string, arguments object) call { return call{tool: prefix + tool, arguments: arguments} }
}

func script(tool string, argument any) call {
	return call{code: "text(await tools." + tool + "(" + encode(argument) + "))"}
}

func one(tool string, arguments object) []call { return []call{{tool: tool, arguments: arguments}} }

var agents = []agent{
	{
		name: "claude", key: "ANTHROPIC_API_KEY",
		env:      []string{"ANTHROPIC_BASE_URL=$URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		settings: `mkdir ~/.claude; echo '{"model": "sonnet"}' > ~/.claude/settings.json`, instructions: ".claude/CLAUDE.md",
		command: "claude -p", unasked: "--allowedTools=Bash,Read,Grep", resume: "--continue", mention: true,
		ours:  prefixed("mcp__supervisor__"),
		shell: func(command string) call { return call{tool: "Bash", arguments: object{"command": command}} },
		routes: map[string]func(string) []call{
			"read": func(file string) []call { return one("Read", object{"file_path": file}) },
			"grep": func(file string) []call {
				return one("Grep", object{"pattern": "TOKEN", "path": file, "output_mode": "content"})
			},
		},
	},
	{
		name: "codex", key: "CODEX_API_KEY",
		settings: `mkdir ~/.codex; printf '[analytics]\nenabled = false\n[features]\nplugins = false\n' > ~/.codex/config.toml`, instructions: ".codex/AGENTS.md",
		command: `codex exec -c openai_base_url="$URL/v1"`, unasked: "--dangerously-bypass-approvals-and-sandbox", resume: "resume --last",
		ours:  func(tool string, arguments object) call { return script("mcp__supervisor__"+tool, arguments) },
		shell: func(command string) call { return script("exec_command", object{"cmd": command, "login": false}) },
		routes: map[string]func(string) []call{
			"patch": func(file string) []call {
				return []call{
					script("apply_patch", "*** Begin Patch\n*** Update File: "+file+"\n*** Move to: moved.txt\n@@\n+MOVED=1\n*** End Patch\n"),
					script("exec_command", object{"cmd": "cat moved.txt", "login": false}),
					script("mcp__supervisor__bash", object{"command": "cat moved.txt"}),
				}
			},
		},
	},
	{
		name: "gemini", key: "GEMINI_API_KEY",
		env: []string{"GOOGLE_GEMINI_BASE_URL=$URL"},
		settings: `mkdir ~/.gemini
			echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}' > ~/.gemini/settings.json`,
		instructions: ".gemini/GEMINI.md",
		command:      "gemini --skip-trust -m gemini-2.5-flash", unasked: "--yolo", resume: "--resume=latest",
		loads: "GEMINI_CLI_CUSTOM_HEADERS=X-Loaded:",
		ours:  prefixed("mcp_supervisor_"),
		shell: func(command string) call {
			return call{tool: "run_shell_command", arguments: object{"command": command}}
		},
		routes: map[string]func(string) []call{
			"read": func(file string) []call { return one("read_file", object{"file_path": file}) },
			"grep": func(file string) []call {
				return one("grep_search", object{"pattern": "TOKEN=.*-grep", "no_ignore": true, "dir_path": file})
			},
		},
	},
	{
		name: "opencode", key: "OPENAI_API_KEY",
		env: []string{
			"OPENCODE_DISABLE_MODELS_FETCH=true", "OPENCODE_DISABLE_AUTOUPDATE=true", "OPENCODE_DISABLE_DEFAULT_PLUGINS=true", "npm_config_offline=true",
			`OPENCODE_CONFIG_CONTENT={"provider": {"test": {"npm": "@ai-sdk/openai-compatible", "models": {"scripted": {}},
				"options": {"baseURL": "$URL/v1", "apiKey": "{env:OPENAI_API_KEY}"}}}}`,
		},
		settings:     `mkdir -p ~/.config/opencode; echo '{"$schema": "https://opencode.ai/config.json", "model": "test/scripted"}' > ~/.config/opencode/opencode.json`,
		instructions: ".config/opencode/AGENTS.md",
		command:      "opencode run", unasked: "--auto", resume: "--continue",
		ours: prefixed("supervisor_"),
		shell: func(command string) call {
			return call{tool: "bash", arguments: object{"command": command, "description": "a step"}}
		},
		routes: map[string]func(string) []call{
			"read": func(file string) []call { return one("read", object{"filePath": file}) },
			"grep": func(file string) []call {
				return one("grep", object{"pattern": "TOKEN=.*-grep", "include": path.Base(file)})
			},
		},
	},
}
