package policy

import (
	"slices"
	"testing"
)

func switches(auto, smart bool) func(*Policy) bool {
	return func(p *Policy) bool {
		return (p.Calls.AutoApprove.Origin != "") == auto && (p.Calls.SmartApprove.Origin != "") == smart && (p.Calls.Classifier != nil) == smart
	}
}

func TestBuiltInAgents(t *testing.T) {
	const plans = "/home/.vibe/plans/*"
	play(t, map[string]scene{
		"ask":                   {flags: agentFlag("ask"), want: values{"tools.edit.permission": Ask}, check: switches(false, false)},
		"ask's old name":        {files: files{vibeConfig: "default_agent = 'default'"}, want: values{"tools.edit.permission": Ask}},
		"accept-edits":          {want: values{"tools.edit.permission": Always, "tools.write_file.permission": Always}},
		"smart-approve":         {flags: agentFlag("smart-approve"), want: values{"tools.edit.permission": Ask}, check: switches(false, true)},
		"auto-approve":          {flags: agentFlag("auto-approve"), check: switches(true, false)},
		"the flag wins":         {flags: func(s *Sources) { s.Agent, s.SmartApprove = "auto-approve", true }, check: switches(false, true)},
		"the other flag":        {flags: func(s *Sources) { s.Agent, s.AutoApprove = "smart-approve", true }, check: switches(true, false)},
		"both flags":            {flags: func(s *Sources) { s.AutoApprove, s.SmartApprove = true, true }, err: "give one of them"},
		"unknown":               {files: files{userAgents + "mine.toml": ""}, flags: agentFlag("plna"), err: `--agent: no agent is named "plna" (did you mean "plan"?); the agents are accept-edits, ask, auto-approve, mine, plan, smart-approve`},
		"one of Vibe's":         {files: files{vibeConfig: "default_agent = 'lean'"}, want: values{"tools.edit.permission": Ask}, warnings: []string{"the agent is ask"}},
		"a slip in Vibe's file": {files: files{vibeConfig: "default_agent = 'acept-edits'"}, err: "no agent is named"},
		"unknown in our file":   {files: files{vibeConfig: "default_agent = 'lean'", userConfig: "default_agent = 'lean'"}, err: "no agent is named"},
		"the default written out": {
			files: files{vibeConfig: "default_agent = 'accept-edits'"}, flags: func(s *Sources) { s.SmartApprove = true },
			want: values{"tools.edit.permission": Ask}, check: switches(false, true),
		},
		"disabled":           {files: files{vibeConfig: "disabled_agents = ['auto-*']"}, flags: agentFlag("auto-approve"), err: "is switched off by"},
		"not enabled":        {files: files{vibeConfig: "enabled_agents = ['ask']"}, flags: agentFlag("plan"), err: "is switched off by"},
		"a disabled default": {files: files{vibeConfig: "disabled_agents = ['accept-edits']"}, want: values{"tools.edit.permission": Ask}},
		"plan": {
			files: files{userConfig: "tools.edit.allowlist = ['/a/*']"}, flags: agentFlag("plan"),
			want: values{"tools.edit.permission": Never, "tools.write_file.permission": Never, "tools.edit.allowlist": plans, "tools.read_file.allowlist": plans},
		},
		"plan without a home": {flags: func(s *Sources) { *s = Sources{Agent: "plan"} }, want: values{"tools.edit.permission": Never, "tools.edit.allowlist": ""}},
		"no layer undoes a veto": {
			files: files{vibeConfig: "enable_auto_approve = false", userConfig: "enable_auto_approve = true\nbypass_tool_permissions = true"},
			flags: func(s *Sources) { s.AutoApprove = true }, check: switches(false, false),
			warnings: []string{"--auto-approve: auto-approve stays off"},
		},
	})
}

func TestCustomAgents(t *testing.T) {
	say := func(text string) string { return "instructions = '" + text + "'" }
	play(t, map[string]scene{
		"Vibe's form": {
			files: files{vibeAgents + "review.toml": "display_name = 'Review'\nsafety = 'safe'\nsystem_prompt_id = 'x'\nbase_disabled = ['bash']\n" + "instructions = '''Read.\r\nReport.'''"},
			flags: agentFlag("review"), want: values{"disabled_tools": "bash", "tools.edit.permission": Ask},
			check: func(p *Policy) bool {
				return p.Calls.Instructions == "Read.\nReport." && slices.Contains(p.Files.Values(), p.Layers[1])
			},
		},
		"agent_paths first": {
			files: files{vibeConfig: "agent_paths = ['~/more']", "home/more/a.toml": say("1"), projectAgents + "a.toml": say("2")},
			flags: agentFlag("a"), want: values{"instructions": "1"},
		},
		"then the project": {
			files: files{"shop/.vibe/agents/a.toml": say("1"), userAgents + "a.toml": say("2")},
			flags: agentFlag("a"), want: values{"instructions": "1"},
		},
		"in a built-in's place": {files: files{vibeAgents + "accept-edits.toml": ""}, want: values{"tools.edit.permission": Ask}},
		"a subagent":            {files: files{vibeAgents + "a.toml": "agent_type = 'subagent'"}, flags: agentFlag("a"), err: "is a subagent"},
		"a climbing name":       {files: files{vibeConfig: "", vibeAgents + "a.toml": ""}, flags: agentFlag("../config"), err: "no agent is named"},
		"a climbing preset":     {flags: agentFlag("../ci"), err: "no agent is named"},
		"a broken file":         {files: files{userAgents + "a.toml": "\ntheme = 1"}, flags: agentFlag("a"), err: `a.toml:2: unknown key "theme"`},
		"a file in a root": {
			files: files{vibeAgents + "plan.toml": ""},
			flags: func(s *Sources) { s.Agent, s.Trusted, s.InRoot = "plan", false, func(string) bool { return true } },
			want:  values{"tools.edit.permission": Never}, warnings: []string{"plan.toml is ignored"},
		},
	})
}
