package configfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"supervisor/internal/bom"
	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

type failer interface{ Fatalf(string, ...any) }

// decode is the libraries' reading, which shares nothing with the editor's tree.
func decode(t failer, format Format, text string) (whole map[string]any) {
	whole, text = map[string]any{}, bom.Trim(text)
	var err error
	if format == TOML {
		err = toml.Unmarshal([]byte(text), &whole)
	} else if data := strict(text); strings.Trim(string(data), blanks) != "" {
		decoder := json.NewDecoder(strings.NewReader(string(data)))
		decoder.UseNumber()
		err = decoder.Decode(&whole)
	}
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return whole
}

// all lists the nodes by their indexes from the top.
func all(n *Node, at []int) [][]int {
	found := [][]int{at}
	for i, child := range n.Children {
		found = append(found, all(child, append(slices.Clone(at), i))...)
	}
	return found
}

func nodeAt(n *Node, at []int) *Node {
	for _, i := range at {
		n = n.Children[i]
	}
	return n
}

// asTree checks that the text says what the tree does. An empty table of TOML's may come and go with its keys.
func asTree(t failer, d *Document, tree *Node) {
	want := d.Format.Encode(tree)
	if d.Format == TOML {
		want = ""
		for _, child := range tree.Children {
			want += TOML.item(Table, child) + "\n"
		}
	}
	got, wanted := decode(t, d.Format, d.text), decode(t, d.Format, want)
	if !reflect.DeepEqual(got, wanted) && fmt.Sprint(got) != fmt.Sprint(wanted) { // NaN is unequal to itself
		t.Fatalf("this text:\n%s\nshould say:\n%s", d.text, want)
	}
}

var additions = []func() *Node{
	func() *Node { return &Node{Kind: String, Text: "a \"b\" \\ # // é\n"} },
	func() *Node { return &Node{Text: "false"} },
	func() *Node { return &Node{Kind: List} },
	func() *Node { return &Node{Kind: Table} },
	func() *Node { return &Node{Kind: Table, Children: []*Node{{Key: "name", Kind: String, Text: "x"}}} },
	func() *Node { return &Node{Kind: List, Children: []*Node{{Kind: Table}}} },
}

const newKey = "new *key"

// checkEdits tries each edit at one node. Where strict, none may be refused, and removing an addition restores every byte.
func checkEdits(t failer, format Format, text string, where, what int, isStrict bool) {
	open := func() (*Document, *Node, []int) {
		d, _ := Parse(format, []byte(text))
		places := all(d.Root, nil)
		at := places[where%len(places)]
		return d, nodeAt(d.Root, at), at
	}
	made := func(d *Document, err error) bool {
		if err != nil && (isStrict || string(d.Bytes()) != text) {
			t.Fatalf("%v in:\n%s", err, text)
		}
		if isStrict && strings.Count(d.text, "note") < strings.Count(text, "kept note") {
			t.Fatalf("a comment is lost from:\n%s\nto:\n%s", text, d.text)
		}
		if fresh, _ := Parse(format, d.Bytes()); !reflect.DeepEqual(d.Root, fresh.Root) {
			t.Fatalf("the tree is not that of:\n%s", d.text)
		}
		return err == nil
	}
	d, n, at := open()
	asTree(t, d, d.Root)
	if child := additions[what%len(additions)](); !n.IsScalar() && n.Find(newKey) == nil {
		if n.Kind == Table {
			child.Key = newKey
		} else if n.value.isEmpty() {
			child = additions[4]()
		}
		if tree := d.Root; made(d, d.Add(n, child)) {
			n.add(child)
			asTree(t, d, tree)
			checkRemoval(t, d, text, at, isStrict)
		}
	}
	if d, n, _ = open(); n.IsScalar() {
		if tree := d.Root; made(d, d.Replace(n, `"other"`)) {
			n.Kind, n.Text = String, "other"
			asTree(t, d, tree)
		}
	}
	// A table that only its keys define goes with the last of them.
	if d, n, _ = open(); n.parent != nil && (n.IsScalar() || !isStrict) && (len(n.parent.Children) > 1 || !n.parent.item.isEmpty()) {
		tree := d.Root
		if made(d, d.Remove(n)) {
			n.parent.Children = slices.DeleteFunc(n.parent.Children, func(child *Node) bool { return child == n })
			asTree(t, d, tree)
		}
	}
}

func checkRemoval(t failer, d *Document, text string, at []int, isStrict bool) {
	if !isStrict {
		return
	}
	before, _ := Parse(d.Format, []byte(text))
	was, parent := nodeAt(before.Root, at), nodeAt(d.Root, at)
	added := parent.Children[len(parent.Children)-1]
	if parent.Kind == Table {
		added = parent.Find(newKey)
	}
	if err := d.Remove(added); err != nil {
		t.Fatalf("%v in:\n%s", err, d.text)
	}
	asTree(t, d, before.Root)
	gotHeader := was.item.isEmpty() != parent.item.isEmpty()
	if !gotHeader && string(d.Bytes()) != text {
		t.Fatalf("adding and removing turned\n%q\ninto\n%q", text, d.Bytes())
	}
}

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }

func bracketed(t *rapid.T, format Format, isTable bool, indent string) string {
	comments := map[Format][]string{JSON: {"", "", " // kept note, }", ` /* kept note " */`}, TOML: {"", " # kept note, ]"}}[format]
	spread := rapid.Bool().Draw(t, "") && (format == JSON || !isTable)
	count, out := rapid.IntRange(0, 3).Draw(t, ""), ""
	for i := range count {
		item := value(t, format, indent+"  ")
		if isTable && format == JSON {
			item = fmt.Sprintf(`"k%d"%s%s`, i, pick(t, ":", ": ", " : "), item)
		} else if isTable {
			item = fmt.Sprintf(`%sk%d = %s`, pick(t, "", "", "d."), i, item)
		}
		if i < count-1 || (rapid.Bool().Draw(t, "") && (format == JSON || !isTable)) {
			item += ","
		}
		if spread {
			item = "\n" + indent + "  " + item + pick(t, comments...)
		} else if i > 0 {
			item = " " + item
		}
		out += item
	}
	if spread && count > 0 {
		out += "\n" + indent
	}
	if isTable {
		return "{" + out + "}"
	}
	return "[" + out + "]"
}

func value(t *rapid.T, format Format, indent string) string {
	if len(indent) < 6 && rapid.Bool().Draw(t, "") {
		return bracketed(t, format, rapid.Bool().Draw(t, ""), indent)
	} else if format == TOML {
		return pick(t, "1_0", "true", `"a#b\""`, `'c:\'`, "\"\"\"\n[x]\n\"\"\"", "1979-05-27 07:32:00Z")
	}
	return pick(t, "1e999", "true", "null", `"http://a/*b\\"`, `"\",]"`)
}

func document(t *rapid.T, format Format) (text string) {
	if format == JSON {
		text = pick(t, "", "// kept note\n") + bracketed(t, JSON, true, "") + "\n"
	} else {
		text = pick(t, "", "# kept note\n", "# kept note\n\n")
		for section, header := range []string{"", "[a.b]", "[[list]]", "[ 'c' ] # kept note", "[[list]]", "[list.sub]", "[a.e]"} {
			if section > 0 && rapid.Bool().Draw(t, "") {
				continue
			} else if section > 0 {
				text += pick(t, "", "\n") + header + "\n"
			}
			for i := range rapid.IntRange(0, 2).Draw(t, "") {
				text += fmt.Sprintf("%s%sk%d = %s%s\n", pick(t, "", "\t"), pick(t, "", "d.", "d . e."), i, value(t, TOML, ""), pick(t, "", " # kept note"))
			}
		}
	}
	return pick(t, "", bom.Mark) + strings.ReplaceAll(strings.TrimSuffix(text, pick(t, "", "\n")), "\n", pick(t, "\n", "\r\n"))
}

func TestAnEditChangesOneValueAndNothingElse(t *testing.T) {
	for _, format := range []Format{JSON, TOML} {
		rapid.Check(t, func(t *rapid.T) {
			text := document(t, format)
			d, err := Parse(format, []byte(text))
			if err != nil {
				t.Fatalf("%v in:\n%s", err, text)
			}
			for where := range all(d.Root, nil) {
				checkEdits(t, format, text, where, rapid.IntRange(0, len(additions)).Draw(t, ""), true)
			}
		})
	}
}

func fuzzEdits(f *testing.F, format Format, seeds ...string) {
	for _, seed := range seeds {
		for where := range uint8(8) {
			f.Add(seed, where, where)
		}
	}
	f.Fuzz(func(t *testing.T, text string, where, what uint8) {
		if _, err := Parse(format, []byte(text)); err == nil {
			checkEdits(t, format, text, int(where), int(what), false)
		}
	})
}

func FuzzJSON(f *testing.F) {
	fuzzEdits(f, JSON, "", "// c", "{\n}", "{ // c\n}", "{\"a\" /* , */ : [1 // c\n , 2,], \"a\": {/**/}}", "{\n\t\"a\": {\n\t\t\"b\": \"\\\"//\"\n\t}}")
}

func FuzzTOML(f *testing.F) {
	fuzzEdits(f, TOML, "", "# c", "a = [ # c\n 1 # c\n ,2]\nb = {c.d = 1, e = {}}", "[a.b]\nc.d = 1\n[[e]]\n[e.f.g]\n[[e.h]]\n[[e]]\n[a]")
}

func TestErrorsNameTheLineAndQuoteNothing(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{JSON, "{\n\"key\": hunter2\n}", "line 2 is not valid JSON"},
		{JSON, "{\"key\": \"hunter2\" /* open", "line 1"},
		{JSON, "{,}", "line 1"},
		{JSON, "{\n\n“key”: 1}", "line 3 is not valid JSON (it has a no-break space or a curly quote)"},
		{JSON, `["hunter2"]`, "no JSON object"},
		{JSON, strings.Repeat("[", 1<<20), "nested too deeply"},
		{JSON, "\xff\xfe{\x00}\x00", "UTF-8"},
		{TOML, "a = 1\nkey = 2hunter2", "line 2 is not valid TOML"},
		{TOML, "a = 1\nkey = hunter2", "line 2 is not valid TOML"},
		{TOML, "[a]\n[a]", "line 2 is not valid TOML"},
		{TOML, "a = " + strings.Repeat("[", 1<<20), "not valid TOML"},
		{TOML, strings.Repeat("[[a]]\n", maxKeys+1), "10,000 keys"},
	} {
		if _, err := Parse(c.format, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestOnlyKeepsTheNamedKeys(t *testing.T) {
	for format, text := range map[Format]string{
		JSON: `{"a": {"b": [1], "c": "x", "key": 1}, /* key */ "d": true, "key": 2}`,
		TOML: "d = true # key\nkey = 2\n[a]\nb = [1]\nc = 'x'\nkey = 1",
	} {
		data, err := Only(format, []byte(text), []string{"a.b", "d", "a.c", "absent.e"})
		if got := fmt.Sprint(decode(t, format, string(data))); err != nil || got != "map[a:map[b:[1] c:x] d:true]" || strings.Contains(string(data), "key") {
			t.Errorf("%v: %s", err, data)
		}
	}
}

func TestOnlyTakesKeysInAnyOrder(t *testing.T) {
	for _, keys := range [][]string{{"a", "a.b"}, {"a.b", "a"}} {
		data, err := Only(JSON, []byte(`{"a": {"b": 1, "c": 2}}`), keys)
		if got := fmt.Sprint(decode(t, JSON, string(data))); err != nil || got != "map[a:map[b:1 c:2]]" {
			t.Errorf("%q: %v: %s", keys, err, data)
		}
	}
}
