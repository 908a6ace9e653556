package policy

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/bom"
	"supervisor/policies"
)

func addConfigs(add func(data []byte)) {
	for _, name := range []string{"default.toml", "groups/tools.toml", "groups/models.toml", "agents/plan.toml"} {
		data, _ := policies.Files.ReadFile(name)
		add(data)
	}
	add([]byte(wideProject))
	add([]byte("paths = {hidden = ['a']}\nread_only = true\n[[x]]\n[x.y]\n[[x]]\na.b = [{c.d = 1}]"))
	add([]byte("\ufeff[[grants]] # a\r\nprefix = 'a'\r\ntool = 'bash'"))
}

// FuzzParse reads a config and an agent's file, ours and Vibe's, and lays them over the default.
func FuzzParse(f *testing.F) {
	addConfigs(func(data []byte) {
		f.Add(data, false, true)
		f.Add(data, true, false)
	})
	f.Fuzz(func(t *testing.T, data []byte, isVibes, isAgent bool) {
		l := newLoader(Sources{Home: someFolders.home, VibeHome: someFolders.vibeHome, SmartApprove: true}, parsedDefault)
		if err := l.file(source{path: "f", standing: project, isVibes: isVibes, isAgent: isAgent}, "", data); err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		l.fillLimits()
		l.policy.Settings = l.settings.sorted()
		l.fillCalls()
		if opened := openings(l.policy); len(opened) > 0 {
			t.Fatalf("a project opened %q", opened)
		}
		for _, k := range schema {
			for _, entry := range *k.list(l.policy) {
				if k.check != nil && k.check(entry.Value) != nil {
					t.Fatalf("%s accepted %q", k.name, entry.Value)
				}
			}
		}
	})
}

// FuzzTree holds our tree against the library's decoder.
func FuzzTree(f *testing.F) {
	addConfigs(func(data []byte) { f.Add(data) })
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := readTree("f", data)
		if err != nil || bytes.HasPrefix(data, []byte(bom.Mark)) {
			return
		}
		whole := map[string]any{}
		must(t, toml.Unmarshal(data, &whole))
		if !isSame(root, whole) {
			t.Fatalf("the tree differs from %v", whole)
		}
	})
}

func isSame(n *node, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range n.children {
			if inner, ok := value[child.key]; !ok || !isSame(child, inner) {
				return false
			}
		}
		return n.kind == unstable.Table && len(n.children) == len(value)
	case []any:
		for i, child := range n.children {
			if i >= len(value) || !isSame(child, value[i]) {
				return false
			}
		}
		return n.kind == unstable.Array && len(n.children) == len(value)
	case string:
		return n.kind == unstable.String && n.text == value
	}
	return n.kind != unstable.String && len(n.children) == 0
}

func FuzzGrantEditor(f *testing.F) {
	addConfigs(func(data []byte) { f.Add(data, "bash", "prefix", "a") })
	f.Add([]byte("# a"), someGrants[1].Tool, string(someGrants[1].Kind), someGrants[1].Target)
	f.Fuzz(func(t *testing.T, before []byte, tool, kind, target string) {
		g := Grant{tool, GrantKind(kind), target}
		saved, err := withGrants("f", before, []Grant{g})
		if g.checkSavable() != nil || err != nil {
			return
		}
		hadIt, rest := meaning(t, before, g)
		if has, others := meaning(t, saved, g); !has || !bytes.HasPrefix(saved, before) || !reflect.DeepEqual(others, rest) {
			t.Fatalf("saving gave %q", saved)
		}
		forgotten, err := withoutGrant("f", saved, g)
		if err != nil && hadIt {
			return // it is in an inline list
		}
		must(t, err)
		if has, others := meaning(t, forgotten, g); has || !reflect.DeepEqual(others, rest) {
			t.Fatalf("forgetting gave %q", forgotten)
		}
	})
}

// meaning reports whether a config has a grant, and all else that it says.
func meaning(t *testing.T, data []byte, g Grant) (has bool, others []string) {
	parsed, err := parse(source{path: "f", standing: personal}, data, someFolders)
	must(t, err)
	for _, c := range parsed.clauses {
		if kind, ok := strings.CutPrefix(c.key.name, grantsPrefix); ok && newGrant(c.name, kind, c.values[0].Value) == g {
			has = true
		} else {
			others = append(others, lines([]clause{c})...)
		}
	}
	return has, others
}
