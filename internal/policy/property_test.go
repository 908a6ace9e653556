package policy

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"supervisor/internal/pathrule"

	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// choices has values for each key: entries for a list, and otherwise one of them in TOML.
var choices = map[string][]string{
	"enabled_tools[]":                   {"bash", "re:.*_file", "read"},
	"disabled_tools[]":                  {"edit", "g*"},
	"tools.bash.allowlist[]":            {"make", "npm test *", "/data/*", "~/data/*", "/bin/ls", "vibe-path:exact:/a"},
	"tools.bash.denylist[]":             {"rm -rf", "curl"},
	"tools.bash.sensitive_patterns[]":   {"doas", "sudo"},
	"tools.read.allowlist[]":            {"/old/*"},
	"tools.read_file.allowlist[]":       {"*/.env", "/o/f", "~/a"},
	"tools.read_file.denylist[]":        {"*/secret*", "/o/g"},
	"paths.writable[]":                  {"/a", "~/b"},
	"paths.hidden[]":                    {"a", "/b"},
	"secret_files.templates[]":          {".env"},
	"env.pass[]":                        {"A", "B_*"},
	"extends[]":                         {"ci"},
	"agent_paths[]":                     {"more"},
	"allowed_models[]":                  {"m"},
	"read_only":                         {"true", "false"},
	"enable_auto_approve":               {"true", "false"},
	"bypass_tool_permissions":           {"true", "false"},
	"default_agent":                     {"'ask'", "'auto-approve'", "'mine'"},
	"outside_workdir":                   {"'ask'", "'deny'"},
	"tools.bash.outside_workdir":        {"'ask'", "'deny'"},
	"tools.bash.permission":             {"'always'", "'ask'", "'never'"},
	"tools.read.permission":             {"'always'", "'never'"},
	"tools.read_file.permission":        {"'always'", "'ask'"},
	"utility_models.smart_approve":      {"'m'"},
	"models.m.provider":                 {"'mistral'"},
	"providers.mistral.api_base":        {"'https://a.invalid'"},
	"providers.mistral.api_key_env_var": {"'OTHER'"},
	"grants":                            {"[{tool = 'bash', write = '/a'}]"},
}

// A draft is a config: some keys, each with its values.
type draft map[string][]string

func drawDraft(t *rapid.T) draft {
	d := draft{}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(choices))), 0, 20).Draw(t, "keys") {
		if value := rapid.SampledFrom(choices[key]); strings.HasSuffix(key, "[]") {
			d[key] = rapid.SliceOfN(value, 0, 3).Draw(t, key)
		} else {
			d[key] = []string{value.Draw(t, key)}
		}
	}
	return d
}

// text writes the draft in some order.
func (d draft) text(t *rapid.T) string {
	var out strings.Builder
	for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(d))).Draw(t, "order") {
		name, isList := strings.CutSuffix(key, "[]")
		if !isList {
			out.WriteString(name + " = " + d[key][0] + "\n")
			continue
		}
		out.WriteString(name + " = [")
		for _, value := range rapid.Permutation(d[key]).Draw(t, "entries") {
			out.WriteString("'" + value + "',\n")
		}
		out.WriteString("]\n")
	}
	return out.String()
}

func drawDrafts(t *rapid.T, names ...string) map[string]draft {
	drafts := map[string]draft{}
	for _, name := range names {
		drafts[name] = drawDraft(t)
	}
	return drafts
}

func (w *world) loadDrafts(t *rapid.T, drafts map[string]draft) *Policy {
	for _, name := range slices.Sorted(maps.Keys(drafts)) {
		w.write(t, files{name: drafts[name].text(t)})
	}
	return w.load(t)
}

// rules returns a policy as a set of "key = value", without what a filter leaves out.
func rules(p *Policy, keep func(key string, e Entry) bool) []string {
	var all []string
	for _, s := range p.Effective() {
		for _, entry := range s.Values {
			if keep(s.Key, entry) {
				all = append(all, s.Key+" = "+entry.Value)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func isDenyRule(key string, e Entry) bool {
	return !e.Preset && slices.ContainsFunc([]string{
		"read_only", "hidden", "protected", "secret_files.names", "disabled_tools", "disabled_agents", "enable_auto_approve",
		"denylist", "denylist_standalone", "sensitive_patterns",
	}, func(end string) bool { return strings.HasSuffix(key, end) })
}

// openings lists what a policy opens beyond the default. It knows what is harmless without the help of the key tables.
func openings(p *Policy) []string {
	return rules(p, func(key string, e Entry) bool {
		switch {
		case e.Preset:
			return false
		case strings.HasPrefix(key, limitsPrefix):
			return raisesLimit(key, e)
		case strings.HasPrefix(key, "grants."), strings.HasPrefix(key, "providers."), strings.HasPrefix(key, "models."):
			return true
		case key == "tools.bash.allowlist", strings.HasPrefix(key, "tools.process_") && strings.HasSuffix(key, ".allowlist"):
			return pathrule.IsPath(e.Value)
		case strings.HasSuffix(key, ".allowlist"):
			_, err := pathrule.Allowing(e.Value, "")
			return err == nil
		case strings.HasSuffix(key, "outside_workdir"):
			return e.Value != "deny"
		}
		return !isDenyRule(key, e) && !slices.ContainsFunc([]string{
			"tools.", "enabled_", "default_agent", "bypass_", "display_name", "description", "safety", "agent_type", "instructions",
			"tokens.git_keys", "tokens.line_keys", "tokens.tables", "programs.shared_prefixes", "paths.instructions", "commands.", "smart_approve.guarded",
		}, func(start string) bool { return strings.HasPrefix(key, start) })
	})
}

func missingFrom(all, some []string) []string {
	return slices.DeleteFunc(some, func(rule string) bool { return slices.Contains(all, rule) })
}

func TestTheOrderOfRulesIsIrrelevant(t *testing.T) {
	w := newWorld(t, files{userAgents + "mine.toml": ""})
	rapid.Check(t, func(t *rapid.T) {
		drafts := drawDrafts(t, vibeConfig, userConfig, projectConfig)
		a, b := w.loadDrafts(t, drafts), w.loadDrafts(t, drafts)
		every := func(string, Entry) bool { return true }
		if !slices.Equal(rules(a, every), rules(b, every)) || !reflect.DeepEqual(a.Unapproved, b.Unapproved) {
			t.Fatalf("%q, %q\n%q, %q", missingFrom(rules(a, every), rules(b, every)), a.Unapproved, missingFrom(rules(b, every), rules(a, every)), b.Unapproved)
		}
	})
}

func TestAnUnapprovedProjectNeverWidens(t *testing.T) {
	w := newWorld(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		with := w.loadDrafts(t, drawDrafts(t, vibeConfig, userConfig, userAgents+"mine.toml", projectVibe, projectConfig, projectAgents+"ask.toml"))
		alone := *w
		alone.Projects = nil
		without := alone.load(t)
		// The person's own agent can replace an allowlist of theirs, and a project may choose another agent.
		persons := openings(without)
		for _, name := range []string{"ask", "auto-approve"} {
			alone.Agent = name
			persons = append(persons, openings(alone.load(t))...)
		}
		if opened := missingFrom(persons, openings(with)); len(opened) > 0 || (slices.Contains(with.Layers, "ci") && !slices.Contains(without.Layers, "ci")) {
			t.Fatalf("the project opened %q, with %q", opened, with.Layers)
		}
		if lost := missingFrom(rules(with, isDenyRule), rules(without, isDenyRule)); len(lost) > 0 {
			t.Fatalf("the project removed %q", lost)
		}
		for name, tool := range without.Calls.Tools {
			if tool.DenyOutside.Origin != "" && with.Calls.Tools[name].DenyOutside.Origin == "" {
				t.Fatalf("the project lets %s ask about the outside", name)
			}
		}
	})
}

func TestNoLayerRemovesAnothersDenyRule(t *testing.T) {
	w := newWorld(t, files{userAgents + "mine.toml": ""})
	approveAll(&w.Sources)
	rapid.Check(t, func(t *rapid.T) {
		drafts := drawDrafts(t, vibeConfig, userConfig, projectConfig)
		all := rules(w.loadDrafts(t, drafts), isDenyRule)
		drafts[rapid.SampledFrom([]string{vibeConfig, userConfig, projectConfig}).Draw(t, "left out")] = nil
		if lost := missingFrom(all, rules(w.loadDrafts(t, drafts), isDenyRule)); len(lost) > 0 {
			t.Fatalf("a layer removed %q", lost)
		}
	})
}
