package policy

import (
	"cmp"
	"slices"
	"strings"

	"supervisor/internal/text"
)

const misplaced = "; it belongs above the first [table] of the file"

// suggestKey returns a hint for an unknown key, whose last part is field.
func suggestKey(name, field string, siblings, all []string) string {
	hint := cmp.Or(listMeant(name, field), text.Suggest(name, siblings), text.Suggest(field, siblings), text.Suggest(field, all))
	if name != field && slices.Contains(all, field) {
		hint = text.Suggest(field, all) + misplaced
	}
	return hint
}

// mistypedRule returns a hint if a key of Vibe's file that we ignore is plainly meant as a rule.
func mistypedRule(name, field string, siblings []string) string {
	isTop := name == field
	switch {
	case isTop && (field == "read_only" || field == "paths" || field == "secret_files"):
		return "; it belongs in the supervisor's own config"
	case isTop && findField(toolKeys[:], field) != nil:
		return "; it belongs beneath a [tools.NAME] line"
	case !isTop && slices.ContainsFunc(callKeys[:], func(k key) bool { return k.isVibes && k.name == field }):
		return misplaced
	case isTop || strings.HasPrefix(name, "tools."):
		return cmp.Or(listMeant(name, field), text.Slip(field, siblings))
	}
	return ""
}

// listMeant knows the words that other programs have for a tool's two lists.
func listMeant(name, field string) string {
	if !strings.HasPrefix(name, "tools.") {
		return ""
	}
	switch strings.ToLower(field) {
	case "allow", "allowed", "allowed_commands", "whitelist":
		return ` (did you mean "allowlist"?)`
	case "deny", "denied", "denied_commands", "blacklist", "blocklist", "block":
		return ` (did you mean "denylist"?)`
	}
	return ""
}
