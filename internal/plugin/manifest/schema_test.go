package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"supervisor/internal/bom"
	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

const schemaFile = "../../../docs/plugin.schema.json"

var update = flag.Bool("update", false, "write the published schema")

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	want, err := Schema()
	if err == nil && *update {
		err = os.WriteFile(schemaFile, want, 0o644)
	}
	if got, _ := os.ReadFile(schemaFile); err != nil || !bytes.Equal(got, want) {
		t.Errorf("run go test ./internal/plugin/manifest -update (%v)", err)
	}
}

// published returns the verdict of a validator that others wrote.
func published(t testing.TB) func(data []byte) error {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	return func(data []byte) error {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(bom.Trim(data)))
		if err != nil {
			return err
		}
		return compiled.Validate(value)
	}
}

func wellShaped(t testing.TB) []string {
	all := append([]string{string(everyField(t))}, valid...)
	for _, c := range inconsistent {
		all = append(all, c.manifest)
	}
	for _, one := range slices.Concat(spellings...) {
		all = append(all, with(spellingsNeed+one))
	}
	return all
}

func TestTheSchemaAgreesOnEachCase(t *testing.T) {
	judge := published(t)
	for _, manifest := range wellShaped(t) {
		if err := judge([]byte(manifest)); err != nil {
			t.Errorf("%.200s: %v", manifest, err)
		}
	}
	for _, c := range misshapen {
		if judge([]byte(c.manifest)) == nil {
			t.Errorf("the schema takes %.200s", c.manifest)
		}
	}
}

// mutate changes one place in a decoded manifest.
func mutate(t *rapid.T, value any) any {
	keys := []string{"id", "name", "title", "label", "type", "kind", "text", "value", "tool", "command", "permissions", "items", "x"}
	switch value := value.(type) {
	case map[string]any:
		key := rapid.SampledFrom(append(slices.Sorted(maps.Keys(value)), rapid.SampledFrom(keys).Draw(t, "new"))).Draw(t, "key")
		if rapid.IntRange(0, 5).Draw(t, "drop") == 5 {
			delete(value, key)
		} else {
			value[key] = mutate(t, value[key])
		}
		return value
	case []any:
		if i := rapid.IntRange(0, len(value)).Draw(t, "index"); i < len(value) {
			value[i] = mutate(t, value[i])
			return value
		}
	}
	return rapid.SampledFrom([]any{nil, true, 1, "", "a", "a b", "text", "grep", "mcp.start", []any{}, []any{"a", "a"}, map[string]any{}}).Draw(t, "value")
}

func TestTheSchemaAgreesOnMutations(t *testing.T) {
	judge, seeds := published(t), wellShaped(t)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			var value any
			seed := rapid.SampledFrom([]string{seeds[0], rapid.SampledFrom(seeds).Draw(t, "other")}).Draw(t, "seed")
			if err := json.Unmarshal(bom.Trim([]byte(seed)), &value); err != nil {
				t.Fatal(err)
			}
			data, _ := json.Marshal(mutate(t, value))
			if _, err := readShaped(data); (err == nil) != (judge(data) == nil) {
				t.Fatalf("%s\nours: %v\nschema: %v", data, err, judge(data))
			}
		}
	})
}

// FuzzParse wants problems, or a manifest that the schema takes, that a plain decoder reads alike, and that keeps to its root's permissions.
func FuzzParse(f *testing.F) {
	seeds := wellShaped(f)
	for _, c := range slices.Concat(misshapen, unreadable) {
		seeds = append(seeds, c.manifest)
	}
	for _, seed := range seeds {
		if len(seed) < 4096 {
			f.Add([]byte(seed))
		}
	}
	judge := published(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data, Context{})
		if err != nil {
			if problems, _ := errors.AsType[Problems](err); len(problems) == 0 || m != nil {
				t.Fatalf("%v, %v", m, err)
			}
			return
		}
		var plain struct {
			ID, Instructions string
			Permissions      Permissions
		}
		if err := errors.Join(judge(data), json.Unmarshal(bom.Trim(data), &plain)); err != nil {
			t.Fatal(err)
		}
		if !IsID(m.ID) || plain.ID != m.ID || plain.Instructions != m.Instructions || !slices.Equal(plain.Permissions, m.Permissions) {
			t.Fatalf("%+v is not %+v", m, plain)
		}
		var tools []string
		for _, a := range m.Tools {
			tools = append(tools, a.ID)
		}
		for _, p := range slices.Concat(m.Skills, m.Agents) {
			tools = append(tools, p.Tools...)
		}
		for _, tool := range tools {
			if needs, _ := Needs(m.BuiltIn(tool)); !m.Permissions.Has(needs) {
				t.Fatalf("%s without %q", tool, needs)
			}
		}
		for _, s := range m.MCP {
			if !m.Permissions.Has(MCPStart) || (s.Hosts != nil && !m.Permissions.Has(NetworkAccess)) {
				t.Fatalf("%+v with %v", s, m.Permissions)
			}
		}
	})
}
