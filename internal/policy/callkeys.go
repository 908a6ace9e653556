package policy

// The keys that Calls is made of. In a name, "*" stands for a tool, a model's alias or a provider.
const (
	keyEnabledTools   = "enabled_tools"
	keyDisabledTools  = "disabled_tools"
	keyOutside        = "outside_workdir"
	keyBypass         = "bypass_tool_permissions"
	keyEnableBypass   = "enable_auto_approve"
	keyDefaultAgent   = "default_agent"
	keyEnabledAgents  = "enabled_agents"
	keyDisabledAgents = "disabled_agents"
	keyAgentPaths     = "agent_paths"
	keyActiveModel    = "active_model"
	keyAllowedModels  = "allowed_models"
	keyClassifier     = "utility_models.smart_approve"
	keyFastModel      = "smart_approve.fast_model"
	keyPatience       = "approvals.timeout_seconds"

	keyAgentType    = "agent_type"
	keyInstructions = "instructions"
	keyBaseDisabled = "base_disabled"

	keyPermission     = "tools.*.permission"
	keyAllowlist      = "tools.*.allowlist"
	keyDenylist       = "tools.*.denylist"
	keyStandalone     = "tools.*.denylist_standalone"
	keySensitive      = "tools.*.sensitive_patterns"
	keySensitiveFiles = "tools.*.sensitive_file_patterns"
	keyToolOutside    = "tools.*.outside_workdir"

	keyModelName     = "models.*.name"
	keyModelProvider = "models.*.provider"

	keyProviderName = "providers.*.name"
	keyAPIBase      = "providers.*.api_base"
	keyKeyVariable  = "providers.*.api_key_env_var"
	keyAPIStyle     = "providers.*.api_style"
	keyBackend      = "providers.*.backend"
	keyHeaders      = "providers.*.extra_headers"

	grantsPrefix = "grants.*."
)

const deny = "deny"

var callKeys = [...]key{
	{name: extendsKey, check: presetName},

	{name: keyEnabledTools, isVibes: true, read: toolFilter, merge: replaces, permits: true, emptyAllowsAll: true},
	{name: keyDisabledTools, isVibes: true, read: toolFilter, tightens: true},
	{name: keyOutside, isVibes: true, shape: aText, read: askOrDeny, merge: replaces, tightest: deny},
	{name: keyBypass, isVibes: true, shape: aSwitch, merge: replaces, permits: true, tightest: "false"},
	{name: keyEnableBypass, isVibes: true, shape: aSwitch, only: "false", tightens: true},

	{name: keyDefaultAgent, isVibes: true, shape: aText, merge: replaces, permits: true},
	{name: keyEnabledAgents, isVibes: true, read: nameFilter, permits: true, emptyAllowsAll: true},
	{name: keyDisabledAgents, isVibes: true, read: nameFilter, tightens: true},
	{name: keyAgentPaths, isVibes: true, read: agentFolder, contest: wholeList},

	{name: keyActiveModel, isVibes: true, shape: aText, merge: replaces},
	{name: keyAllowedModels, isVibes: true, read: nameFilter, merge: replaces, emptyAllowsAll: true},
	{name: keyClassifier, isVibes: true, shape: aText, merge: replaces},
	{name: keyFastModel, shape: aText, check: word, merge: replaces},

	{name: keyPatience, shape: aNumber, read: seconds, merge: replaces},
}

// agentKeys are those that only an agent's file has.
var agentKeys = [...]key{
	{name: "display_name", isVibes: true, shape: aText, merge: replaces, permits: true},
	{name: "description", isVibes: true, shape: aText, merge: replaces, permits: true},
	{name: "safety", isVibes: true, shape: aText, merge: replaces, permits: true},
	{name: keyAgentType, isVibes: true, shape: aText, read: agentType, merge: replaces, permits: true},
	{name: keyInstructions, isVibes: true, shape: aText, read: prose, merge: replaces, permits: true},
	{name: keyBaseDisabled, isVibes: true, read: toolFilter, tightens: true},
}

var toolKeys = [...]key{
	{name: keyPermission, shape: aText, read: permission, merge: replaces, permits: true, tightest: Never},
	{name: keyAllowlist, read: allowed, merge: replaces, permits: true},
	{name: keyDenylist, read: denied, merge: replacesPresets, tightens: true},
	{name: keyStandalone, read: denied, merge: replacesPresets, tightens: true},
	{name: keySensitive, read: denied, merge: replacesPresets, tightens: true},
	{name: keySensitiveFiles, read: secretName, tightens: true},
	{name: keyToolOutside, shape: aText, read: askOrDeny, merge: replaces, tightest: deny},
}

var modelKeys = [...]key{
	{name: keyModelName, shape: aText, check: word, merge: replaces},
	{name: keyModelProvider, shape: aText, check: word, merge: replaces},
}

var providerKeys = [...]key{
	{name: keyProviderName, shape: aText, merge: replaces},
	{name: keyAPIBase, shape: aText, merge: replaces},
	{name: keyKeyVariable, shape: aText, merge: replaces},
	{name: keyAPIStyle, shape: aText, merge: replaces},
	{name: keyBackend, shape: aText, merge: replaces},
	{name: keyHeaders, merge: replaces, contest: sameHeader},
}

// unusedRecordFields are accepted in our files too, so that a table can be copied from Vibe's.
var unusedRecordFields = [...]string{
	"alias", "temperature", "top_p", "thinking", "thinking_levels", "supports_images", "auto_compact_threshold",
	"input_price", "cached_input_price", "output_price", "max_output_tokens", "max_context_length",
	"reasoning_field_name", "project_id", "region", "browser_auth_base_url", "browser_auth_api_base_url",
	"emits_finish_reason", "preserve_api_base",
}

var grantKeys = [...]key{
	{name: grantsPrefix + string(GrantTool), shape: aSwitch, check: isTrue},
	{name: grantsPrefix + string(GrantPrefix), shape: aText, check: commandText},
	{name: grantsPrefix + string(GrantExact), shape: aText, check: commandText},
	{name: grantsPrefix + string(GrantRead), shape: aText, check: realPath},
	{name: grantsPrefix + string(GrantWrite), shape: aText, check: realPath},
	{name: grantsPrefix + string(GrantReadFolder), shape: aText, check: realPath},
	{name: grantsPrefix + string(GrantWriteFolder), shape: aText, check: realPath},
	{name: grantsPrefix + string(GrantHost), shape: aText, check: grantedHost},
}
