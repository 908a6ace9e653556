package configfile

import (
	"fmt"
	"strings"
	"testing"
)

// history is shaped like Claude Code's file, and has some 5 MB for 1,000 projects.
func history(projects int) []byte {
	var out strings.Builder
	out.WriteString("{\n  \"numStartups\": 7,\n  \"projects\": {")
	for p := range projects {
		fmt.Fprintf(&out, "\n    \"/home/me/p%d\": {\n      \"allowedTools\": [],\n      \"history\": [", p)
		for h := range 40 {
			fmt.Fprintf(&out, "\n        {\n          \"display\": \"mend the \\\"test\\\" number %d,\\nand run it again\",\n          \"pastedContents\": {}\n        },", h)
		}
		out.WriteString("\n        null\n      ]\n    },")
	}
	return []byte(strings.TrimSuffix(out.String(), ",") + "\n  }\n}\n")
}

func addServer(t failer, d *Document) {
	parent := []string{}
	for _, key := range []string{"mcpServers", "supervisor", "env", "a", "b", "c"} {
		if err := d.Add(d.Root.Find(parent...), &Node{Key: key, Kind: Table}); err != nil {
			t.Fatalf("%v", err)
		}
		parent = append(parent, key)
	}
}

func TestAnEditCostsLittleInALargeFile(t *testing.T) {
	cost := func(projects int) float64 {
		d, err := Parse(JSON, history(projects))
		if err != nil {
			t.Fatal(err)
		}
		return testing.AllocsPerRun(1, func() {
			if addServer(t, d); d.Remove(d.Root.Find("mcpServers")) != nil {
				t.Fatal("the server stays")
			}
		})
	}
	if small, large := cost(1), cost(100); large > 2*small {
		t.Errorf("%v allocations beside one project, and %v beside 100", small, large)
	}
}

func BenchmarkAddAServerToALargeFile(b *testing.B) {
	data := history(1000)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		d, err := Parse(JSON, data)
		if err != nil {
			b.Fatal(err)
		}
		addServer(b, d)
	}
}

// What is left alone is not read again, which must not let a bad value through.
func TestAValueThatSpoilsItsNeighboursIsRefused(t *testing.T) {
	const text = `{"a": 1, "b": ["*/", "x"], "c": 2 /* */}`
	for source, isValid := range map[string]bool{`3`: true, `3, "d": [4]`: true, `3 /*`: false, `"`: false, `[`: false, ``: false} {
		d, err := Parse(JSON, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		err = d.Replace(d.Root.Find("a"), source)
		if (err == nil) != isValid || (string(d.Bytes()) == text) == isValid || d.Source(d.Root.Find("b", "x")) != `"x"` {
			t.Errorf("%q: %v, %s", source, err, d.Bytes())
		}
	}
}

func TestEveryEscapeIsRead(t *testing.T) {
	for token, want := range map[string]string{`"\"\\\b\f\n\r\t\u00e9'"`: "\"\\\b\f\n\r\té'", `"\/"`: "/", `"\ud83d\ude00"`: "\U0001f600", `"\ud83d"`: "\ufffd"} {
		if got := unquoteJSON(token); got != want {
			t.Errorf("%s: got %q", token, got)
		}
	}
}
