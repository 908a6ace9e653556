package dotenv

import "testing"

var dotenvFiles = map[string]string{
	"K=v": "v", "\uFEFFK=v\r\n": "v", "A=1\rK=v\r": "v", "  export\tK = v  # mine\n": "v", `K="v" # "x"`: "v", "K='v #1'": "v #1",
	"K=a#b=": "a#b=", "K=old\nK=v": "v", "K=v\n#K=old\n# K=old": "v", "it's broken\n=\nK=v": "v", "K=${OTHER}": "${OTHER}", `K="a\"b"`: `a"b`,
	"K=v\nPEM=\"a\nK=inside\n\"\n": "v", "A=\"open\nK=v": "v", `K="open`: "", "KK=v\nk=v\nK": "", "K= # none": "",
}

func TestValue(t *testing.T) {
	for content, want := range dotenvFiles {
		if got := Value(content, "K"); got != want {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func FuzzValue(f *testing.F) {
	for seed := range dotenvFiles {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if got := Value(content+"\nK=last\n", "K"); got != "last" {
			t.Errorf("got %q", got)
		}
	})
}
