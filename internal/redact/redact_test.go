package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"supervisor/internal/secrets"
	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

const (
	token   = "tok_4fJ9sLq2Zx7Vb1Nm8Kd3Hy6Tw0RcPe5A"
	awkward = "p@ss w/rd+=&<é😀>\"'\\~*(?>>>???)\nsecond line"
)

// redactorOf replaces the values with [0], [1] and so on.
func redactorOf(values ...string) *Redactor {
	var pairs []Pair
	for i, value := range values {
		pairs = append(pairs, Pair{secrets.New(value), fmt.Sprintf("[%d]", i)})
	}
	return New(pairs)
}

func written(r *Redactor, pieces ...string) (beforeClose, all string) {
	var out strings.Builder
	w := r.Writer(&out)
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
	}
	beforeClose = out.String()
	w.Close()
	return beforeClose, out.String()
}

func TestNothingToRedact(t *testing.T) {
	for _, r := range []*Redactor{New(nil), redactorOf(""), redactorOf(" 1234567\n")} {
		if shown, _ := written(r, "1234567"); r != nil || shown != "1234567" || r.String(token) != token {
			t.Errorf("%v shows %q", r, shown)
		}
	}
	if got := redactorOf("12345678\n").String("12345678\n"); got != "[0]\n" {
		t.Errorf("the shortest value gives %q", got)
	}
}

func TestOverlappingValues(t *testing.T) {
	r := redactorOf("abcdefgh", "abcdefghij", "ghijklmn", "zzzzzzzz", "abcdefgh")
	for text, want := range map[string]string{
		"abcdefghi.": "[0]i.", "abcdefghij": "[1]", "abcdefghijklmn": "[1][2]", "abcdefghabcdefgh": "[0][0]", "zzzzzzzzzzz.": "[3].",
	} {
		if got := r.String(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestGoEncoders(t *testing.T) {
	quoted, _ := json.Marshal(awkward)
	for _, text := range []string{
		awkward, strings.ReplaceAll(awkward, "\n", "\r\n"), string(quoted[1 : len(quoted)-1]),
		url.QueryEscape(awkward), url.PathEscape(awkward), url.User(awkward).String(),
		base64.StdEncoding.EncodeToString([]byte(awkward)), base64.RawURLEncoding.EncodeToString([]byte(awkward)),
	} {
		if got := redactorOf(awkward).String("<" + text + ">"); got != "<[0]>" {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestOtherEncoders(t *testing.T) {
	for program, args := range map[string][]string{
		"python3": {"-c", `import sys, json, urllib.parse as u
for f in u.quote, u.quote_plus, lambda v: json.dumps(v)[1:-1]: print(f(sys.argv[1]))`},
		"node": {"-e", `for (const f of [encodeURI, encodeURIComponent, v => JSON.stringify(v).slice(1, -1),
			v => String(new URLSearchParams({v})).slice(2), v => Object.assign(new URL("http://h"), {password: v}).password])
			console.log(f(process.argv[1]))`},
	} {
		t.Run(program, func(t *testing.T) {
			out, err := exec.Command(program, append(args, awkward)...).Output()
			if errors.Is(err, exec.ErrNotFound) {
				t.Skip(err)
			}
			if got := redactorOf(awkward).String(string(out)); err != nil || got == "" || strings.ReplaceAll(got, "[0]\n", "") != "" {
				t.Errorf("%v: %s", err, got)
			}
		})
	}
}

func wrapped(text string, width int, ending string) (out string) {
	for ; len(text) > width; text = text[width:] {
		out += text[:width] + ending
	}
	return out + text + ending
}

func TestBase64AtEveryOffset(t *testing.T) {
	long := strings.Repeat(awkward, 4)
	for _, value := range []string{token, long} {
		r := redactorOf(value)
		for before := range 120 {
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
				encoded := encoding.EncodeToString([]byte(strings.Repeat("x", before) + value + "and more"))
				for _, text := range []string{encoded, wrapped(encoded, 76, "\n"), wrapped(encoded, 64, "\r\n"), wrapped(encoded, 60, "\n")} {
					_, got := written(r, strings.Split(text, "")...)
					rest := strings.NewReplacer("\r", "", "\n", "", "[0]", "").Replace(got)
					if got != r.String(text) || strings.Count(got, "[0]") != 1 || len(rest) > len(encoded)-len(value)*4/3+1 {
						t.Fatalf("%q gives %q", text, got)
					}
				}
			}
		}
	}
}

func TestOnlyAPossibleValueIsHeld(t *testing.T) {
	first := base64.StdEncoding.EncodeToString([]byte(token))[:1]
	for text, want := range map[string]string{
		"Password: ": "Password: ", "50%\r": "50%\r", "a tok_4f": "a ", "a tok_4g.": "a tok_4g.", token: "[0]",
		"line " + first + "\n": "line " + first + "\n",
	} {
		if shown, all := written(redactorOf(token), text); shown != want || all != redactorOf(token).String(text) {
			t.Errorf("%q shows %q and then %q", text, shown, all)
		}
	}
}

func TestTheRestOfAValueIsReplacedAfterAFlush(t *testing.T) {
	var out bytes.Buffer
	w := redactorOf(token).Writer(&out).(*writer)
	fmt.Fprint(w, token[:4])
	if err := w.Flush(); err != nil || out.String() != "tok_" {
		t.Errorf("%v: %q", err, &out)
	}
	if fmt.Fprint(w, token[4:], "."); out.String() != "tok_[0]." {
		t.Errorf("%q", &out)
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, to := io.Pipe()
	_ = reader.Close()
	w := redactorOf(token).Writer(to)
	if _, err := io.WriteString(w, "text\n"); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
		t.Error(err)
	}
}

func TestARedactorPrintsNoValue(t *testing.T) {
	r := redactorOf(token)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		if printed := fmt.Sprintf(verb+verb, r, *r); strings.Contains(printed, token) {
			t.Errorf("%s prints it", verb)
		}
	}
}

func TestASlowWriterGivesAwayThreeBytesAtMost(t *testing.T) {
	var out bytes.Buffer
	w := redactorOf(token).Writer(&out).(Holder)
	for _, c := range token {
		fmt.Fprint(w, string(c))
		_ = w.Pause()
	}
	if out.String() != "tok[0]" {
		t.Errorf("%q", &out)
	}
}
