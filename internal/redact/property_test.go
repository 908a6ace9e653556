package redact

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var lineEnd = regexp.MustCompile(`[-+/=\w]{60}(\r\n|\r|\n)`)

// model tries every form at every offset. It also returns the first offset at which a form has begun and not ended.
func model(r *Redactor, text string) (out string, open int) {
	isEnding := make([]bool, len(text))
	for _, at := range lineEnd.FindAllStringSubmatchIndex(text, -1) {
		isEnding[at[2]], isEnding[at[3]-1] = true, true
	}
	var found []match
	open = len(text)
	for _, a := range []*automaton{r.known.Load().plain, r.known.Load().base64} {
		for _, f := range a.forms {
			for start := range len(text) {
				end, rest := start, f.text
				for ; end < len(text) && rest != ""; end++ {
					if text[end] == rest[0] {
						rest = rest[1:]
					} else if !a.wraps || !isEnding[end] || end == start {
						break
					}
				}
				if rest == "" {
					found = append(found, match{start, end, f.with})
				} else if end == len(text) {
					open = min(open, start)
				}
			}
		}
	}
	slices.SortStableFunc(found, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var last match
	for _, m := range found {
		switch {
		case m.end <= last.end:
			continue
		case m.start >= last.end:
			out += text[last.end:m.start] + m.with
		case m.with != last.with:
			out += m.with
		}
		last = m
	}
	return out + text[last.end:], open
}

// check compares with the model: the text whole, cut in two at every offset, and a byte at a time.
func check(t rapid.TB, r *Redactor, text string) {
	want, open := model(r, text)
	if got := r.String(text); got != want {
		t.Fatalf("%q gives %q, want %q", text, got, want)
	}
	splits := [][]string{strings.Split(text, "")}
	for cut := range len(text) + 1 {
		splits = append(splits, []string{text[:cut], text[cut:]})
	}
	for _, pieces := range splits {
		var out strings.Builder
		w := r.Writer(&out).(*writer)
		for _, piece := range pieces {
			_, _ = w.Write([]byte(piece))
		}
		if w.stream.done < open || w.stream.settled() != open {
			t.Fatalf("%q is held from %d, want %d", pieces, w.stream.settled(), open)
		}
		if w.Close() != nil || out.String() != want {
			t.Fatalf("%q gives %q, want %q", pieces, &out, want)
		}
	}
}

func TestEverySplitAgreesWithTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Few letters make values overlap each other and themselves.
		values := rapid.SliceOfN(rapid.StringMatching(`[ab]{8,10}|a[ab/ \n"é]{6,70}b`), 1, 4).Draw(t, "values")
		r := redactorOf(values...)
		whole := rapid.SampledFrom(slices.Concat(r.known.Load().plain.forms, r.known.Load().base64.forms))
		piece := rapid.OneOf(
			rapid.StringMatching(`[ab\r\n =]{0,9}`),
			rapid.Map(whole, func(f form) string { return f.text }),
			rapid.Custom(func(t *rapid.T) string {
				text := whole.Draw(t, "form").text
				return text[:rapid.IntRange(0, len(text)).Draw(t, "cut")]
			}),
			rapid.Custom(func(t *rapid.T) string {
				text := strings.Repeat("x", rapid.IntRange(30, 50).Draw(t, "before")) + rapid.SampledFrom(values).Draw(t, "value")
				ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "ending")
				return wrapped(base64.StdEncoding.EncodeToString([]byte(text)), rapid.IntRange(59, 64).Draw(t, "width"), ending)
			}),
		)
		check(t, r, strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "pieces"), ""))
	})
}

func FuzzRedactor(f *testing.F) {
	f.Add(token, awkward, "a "+token+awkward+token[:9])
	f.Add("aaaaaaaa", "aaaaaaaaab", "aaaaaaaaaaaaab aaaaaaaaa")
	f.Add(token, "", wrapped(base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 44)+token)), 60, "\r\n"))
	f.Fuzz(func(t *testing.T, first, second, text string) {
		if r := redactorOf(first, second); r != nil && len(first)+len(second)+len(text) < 500 {
			check(t, r, text)
			check(t, r, text+first+text)
		}
	})
}
