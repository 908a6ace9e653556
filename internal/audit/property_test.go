package audit

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/text"
)

func awkwardText(random *rand.Rand) (s string) {
	parts := []string{"a", "/", `"`, `\`, "\n", "\x00", "\x1b", "\x7f", "\xff", "\xef\xbf", "\u009b", "\u202e", "é", "😀", "\U000e0001", mark, "+1", "41", seqKey, kindRotate}
	for range random.IntN(12) {
		s += parts[random.IntN(len(parts))]
	}
	return s
}

// Whatever sessions and crashes come, the log is whole and ends with the calls
// that were made, and then any change to one byte shows.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		folder, bounds := t.TempDir(), small(1+random.IntN(4))
		logs := []*Log{session(t, folder, bounds), session(t, folder, bounds), session(t, folder, bounds)}
		var made, found []string
		for step := 60; step >= 0; step-- {
			i := random.IntN(len(logs))
			switch action := random.IntN(10); {
			case action > 1 || step == 0:
				made = append(made, awkwardText(random))
				must(t, logs[i].Call(Call{Target: made[len(made)-1]}))
			case action == 1:
				must(t, logs[i].Close())
				logs[i] = session(t, folder, bounds)
			default:
				setContent(t, folder, currentName, content(t, folder, currentName), []byte(opening[:1+random.IntN(len(opening))]))
			}
			if r := verify(t, folder); !r.Whole() {
				t.Fatalf("seed %d: %v", seed, r.Faults)
			}
		}
		for _, r := range records(t, folder, kindCall) {
			found = append(found, r.Target.String())
		}
		if len(found) == 0 || !slices.Equal(found, made[len(made)-len(found):]) {
			t.Fatalf("seed %d: made %q, found %q", seed, made, found)
		}
		data := content(t, folder, currentName)
		data[random.IntN(len(data)-1)] += byte(1 + random.IntN(255))
		if setContent(t, folder, currentName, data); verify(t, folder).Whole() {
			t.Fatalf("seed %d: a change went unseen", seed)
		}
	}
}

func FuzzLine(f *testing.F) {
	for _, line := range linesOf(f, "testdata/v1", currentName) {
		f.Add(bytes.TrimSpace(line))
	}
	f.Add([]byte("{\"v\":2,\t\"kind\":\"\u009b\u202e\xff\x7f\"}\r"))
	f.Add([]byte(`{"v":1,"kind":"call","time":"\u001b[2J","target":"\ufffd1b\ufffd"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		_, _ = unseal(line)
		if r, err := Parse(line); err == nil {
			asJSON := r.AppendJSON(nil)
			if shown := r.Text() + string(asJSON); text.Safe(shown) != shown || !json.Valid(asJSON) {
				t.Errorf("shown as %q", shown)
			}
		}

		// The same bytes as a path survive, in a line that needs no more escaping.
		path := prefix(string(line), maxLong)
		written, link := seal(Refusal{Path: path}.encode(members(opening+"1")), Link{Seq: uint64(len(line))})
		written = bytes.TrimSuffix(written, []byte("\n"))
		claim, err := unseal(written)
		must(t, err)
		r, err := Parse(written)
		must(t, err)
		if claim.Link != link || r.fields.Path.String() != path || !bytes.Equal(r.AppendJSON(nil), written) {
			t.Errorf("%q is written as %s", path, written)
		}
	})
}

func FuzzCommandText(f *testing.F) {
	f.Add(`TOKEN='a b' curl -H "Authorization: x" --key `, ` https://u:p@host/ "key": \`)
	f.Add(strings.Repeat("x", maxCommand-4), "\nbody")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "made-up'value"
		for _, got := range []string{CommandText(before+secret+after, []string{secret}), ArgsText([]string{before + secret, after}, []string{secret})} {
			if strings.Contains(got, "\n") || len(got) > 2*maxCommand || strings.Contains(got, "made") && !strings.Contains(before+after, "made") {
				t.Errorf("%q", got)
			}
		}
	})
}
