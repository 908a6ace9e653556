package smart

import (
	"encoding/json"
	"strings"
	"testing"
)

func altered(old, replacement string) string { return strings.Replace(safeText, old, replacement, 1) }

var goodVerdicts = []string{safeText, " \n" + safeText + "\r\n", "```" + safeText + "```", "```JSON\r\n" + safeText + "\r\n```", altered("{", `{"note":1,`)}

var badVerdicts = []string{
	"", "null", "true", "{}", "[" + safeText + "]", safeText + safeText, "Sure: " + safeText, safeText + " ok", "```json\n" + safeText,
	"```\n" + riskyText + "\n```\n```\n" + safeText + "\n```", safeText[:len(safeText)-1],
	altered("true", `"true"`), altered("true", "1"), altered("true", "null"), altered(`"safe":true,`, ""), altered(`"safe"`, `"Safe"`),
	altered("{", `{"safe":false,`), altered("{", `{"s\u0061fe":false,`), altered(`"because"`, `" "`), altered(`"because"`, "7"),
	altered("low", "none"), altered("low", "unknown"), altered("low", "LOW"), altered("unknown", "critical"), altered(`"unknown"`, "null"),
}

func TestParseVerdict(t *testing.T) {
	for _, content := range goodVerdicts {
		if got, err := parseVerdict(content); err != nil || got != (verdict{true, "because", low, unknown}) {
			t.Errorf("%q: %v, %v", content, got, err)
		}
	}
	for _, content := range badVerdicts {
		if got, err := parseVerdict(content); err == nil {
			t.Errorf("%q gave %v", content, got)
		}
	}
}

var completions = map[string]string{
	completion("x"): "x",
	`{"choices":[{"finish_reason":null,"message":{"content":[{"type":"thinking","text":"hm"},{"type":"text","text":"x"}]}}]}`: "x",
	`{"choices":[{"message":{"content":"x"}},{"message":{"content":"y"}}]}`:                                                   "",
	`{"choices":[{"message":{"content":"x","content":"y"}}]}`:                                                                 "",
	`{"choices":[{"finish_reason":"length","message":{"content":"x"}}]}`:                                                      "",
	`{"choices":[{"message":{"content":null}}]}`:                                                                              "",
	`{"choices":[{"message":{"content":7}}]}`:                                                                                 "",
	`{"choices":[{}]}`: "",
	`{"error":"x"}`:    "",
}

func TestParseCompletion(t *testing.T) {
	for body, want := range completions {
		if got, _ := parseCompletion([]byte(body)); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func FuzzParseVerdict(f *testing.F) {
	for _, seed := range append(goodVerdicts, badVerdicts...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		v, err := parseVerdict(content)
		if err != nil {
			return
		}
		var other map[string]json.RawMessage
		object := content[strings.Index(content, "{") : strings.LastIndex(content, "}")+1]
		if err := json.Unmarshal([]byte(object), &other); err != nil || (string(other["safe"]) == "true") != v.safe {
			t.Errorf("got %v, and another parser %s, %v", v, other, err)
		}
	})
}

func FuzzParseCompletion(f *testing.F) {
	for seed := range completions {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if content, err := parseCompletion(body); content != "" && (err != nil || !json.Valid(body)) {
			t.Errorf("got %q, %v", content, err)
		}
	})
}
