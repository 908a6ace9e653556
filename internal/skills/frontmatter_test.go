package skills

import (
	"strings"
	"testing"
)

var goodManifests = []string{
	"---\nname: a-1\ndescription: Do it well\n---\nBody\n---\n",
	"\n--- \n# note\ndescription: 'Do it well'\nname: \"a-1\"\n---\t\n\nBody\n---\n",
	"---\nname: a-1\ndescription: >-\n  Do it\n  well\nmetadata:\n  name: other\nallowed-tools: [bash]\n---\nBody\n---\n",
	"---\nname: a-1\ndescription: |\n  Do it\n\n  well\nnote: |\n  ---\n---\nBody\n---\n",
}

var badManifests = map[string]string{
	"":                    "no front matter",
	"# Title\n---\n":      "no front matter",
	"---\nname: a\n":      "does not end",
	"---\n---\n":          `no "name"`,
	"---\n- a\n---\n":     "line 2",
	"---\nname: a\n---\n": `no "description"`,
	"---\nname: a\ndescription: Use when: asked\n---\n":                                  "line 3",
	"---\nname: a\ndescription: [b]\n---\n":                                              "as text",
	"---\nname: a\nname: b\ndescription: c\n---\n":                                       "once each",
	"---\nname: A\ndescription: c\n---\n":                                                "not valid",
	"---\nname: a--b\ndescription: c\n---\n":                                             "not valid",
	"---\nname: -a\ndescription: c\n---\n":                                               "not valid",
	"---\nname: ../a\ndescription: c\n---\n":                                             "not valid",
	"---\nname: " + strings.Repeat("a", maxName+1) + "\ndescription: c\n---\n":           "not valid",
	"---\nname: a\ndescription: " + strings.Repeat("c", maxFrontMatterBytes) + "\n---\n": "does not end within",
}

func TestManifests(t *testing.T) {
	want := manifest{Name: "a-1", Description: "Do it well", body: "Body\n---\n"}
	for _, content := range goodManifests {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			if got, err := parseManifest(strings.ReplaceAll(content, "\n", ending)); err != nil || got != want {
				t.Errorf("%q with %q: %+v, %v", content, ending, got, err)
			}
		}
	}
	for content, cause := range badManifests {
		if _, err := parseManifest(content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80q: got %v, want %q", content, err, cause)
		}
	}
}

func FuzzManifest(f *testing.F) {
	for _, seed := range goodManifests {
		f.Add(seed)
	}
	for seed := range badManifests {
		f.Add(seed[:min(len(seed), 200)])
	}
	f.Fuzz(func(t *testing.T, content string) {
		m, err := parseManifest(content)
		if err == nil && (m.Name == "" || m.Description == "" || strings.ContainsAny(m.Name, "/. \n") || strings.ContainsAny(m.Description, "\r\n")) {
			t.Errorf("got %+v", m)
		}
	})
}
