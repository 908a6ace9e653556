// Code generated from policies/trust/triggers.toml by "make generate". DO NOT EDIT.

package trust

var triggers = [...]trigger{
	{".supervisor/config.toml", true},
	{".supervisor/agents/", true},
	{".supervisor/plugins/", false},
	{".vibe/config.toml", true},
	{".vibe/agents/", true},
	{".vibe/skills/", true},
	{".vibe/prompts/", false},
	{".vibe/plugins/", false},
	{".vibe/tools/", false},
	{".vibe/hooks.toml", false},
	{".vibe/skills.toml", false},
	{".agents/skills/", true},
	{"AGENTS.md", false},
}
