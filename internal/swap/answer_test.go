package swap

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"supervisor/internal/secrets"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	say(w, text)
	_ = w.Close() // a buffer takes everything
	return out.String()
}

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

func TestAnEchoHoldsThePlaceholder(t *testing.T) {
	t.Parallel()
	r := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		w.Header().Set("Echo", given)
		switch r.URL.Path {
		case "/sized":
			fmt.Fprint(w, given)
		case "/bytes":
			w.Header().Set("Content-Length", strconv.Itoa(len(given)))
			for i := range given {
				say(w, given[i:i+1])
			}
		case "/pause":
			say(w, given[:len(given)-4])
			time.Sleep(4 * patience)
			say(w, given[len(given)-4:])
		case "/gzip":
			w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
			fmt.Fprint(w, gzipped(given))
		case "/trailer":
			say(w, given+"\n")
			w.Header().Set(http.TrailerPrefix+"Echo", given)
		}
	})
	w := r.secure()
	for _, path := range []string{"/sized", "/bytes", "/pause", "/gzip", "/trailer"} {
		for _, given := range []string{"Bearer " + placeholder, basic("a:" + placeholder), basic("ab:" + placeholder), basic(placeholder + ":abc")} {
			answer, body := w.ask("GET " + path + " HTTP/1.1\r\nHost: api.test\r\nAccept-Encoding: br, gzip;q=0.5\r\nAuthorization: " + given + "\r\n\r\n")
			if strings.TrimSpace(body) != given || answer.Header.Get("Echo") != given || answer.Header.Get("Content-Encoding") != "" ||
				(path == "/trailer" && answer.Trailer.Get("Echo") != given) || (path == "/sized" && answer.ContentLength != int64(len(given))) {
				t.Errorf("%s with %s: got %q in %+v", path, given, body, answer)
			}
		}
	}
}

func TestSpellings(t *testing.T) {
	t.Parallel()
	const odd, standIn = `made/up+value "with" signs?`, "abcdefghijklmnopqrstuvwxyz0"
	for _, echo := range []string{odd, url.QueryEscape(odd), url.PathEscape(odd), strconv.Quote(odd), basic(odd), basic("a" + odd), basic("ab" + odd + "c")} {
		data := []byte(echo)
		if !scrub(data, spellings(odd, standIn)) || scrub(data, spellings(odd, standIn)) {
			t.Errorf("%s became %s", echo, data)
		}
	}
}

func TestAnEchoThatTheServerHasRespeltIsScrubbed(t *testing.T) {
	t.Parallel()
	const telltale = "0123456789"
	asJSON := func(text string) string {
		encoded, _ := json.Marshal(text) // any string can be
		return string(encoded)
	}
	for name, c := range map[string]struct {
		value string
		echo  func(string) string
	}{
		"as it is":          {value, strings.Clone},
		"a blank at an end": {"made-up-" + telltale + " ", strings.Clone},
		"lower case":        {value, strings.ToLower},
		"Go's JSON":         {"made&up<" + telltale, asJSON},
		".NET's JSON":       {"made+up" + telltale, strings.NewReplacer("+", `\u002B`).Replace},
		"lower-case hex":    {"made/up" + telltale, strings.NewReplacer("/", "%2f").Replace},
	} {
		r := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
			if given := r.Header.Get("Authorization"); given == "Bearer "+strings.TrimSpace(c.value) {
				fmt.Fprint(w, "echo:"+c.echo(given)+".")
			}
		})
		r.Renew("TOKEN", secrets.New(c.value))
		if _, body := r.secure().ask(get("/")); !strings.HasPrefix(body, "echo:") || strings.Contains(body, telltale) {
			t.Errorf("%s: got %q", name, body)
		}
	}
}

func TestDownloadsAreUnchanged(t *testing.T) {
	t.Parallel()
	data := noise(3<<20) + strings.Repeat("text ", 1<<20) + value[:len(value)-1]
	archive := gzipped(data) + gzipped("a second member")
	w := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/archive" {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Content-Length", strconv.Itoa(len(archive)))
			say(w, archive)
		} else if r.Header.Get("Accept-Encoding") == "identity" {
			http.ServeContent(w, r, "data", time.Time{}, strings.NewReader(data))
		}
	}).secure()
	for request, want := range map[string]string{
		get("/"): data, get("/", "Accept-Encoding: gzip;q=0, br"): data, get("/archive"): archive,
		get("/", "Accept-Encoding: gzip", "Range: bytes=5-9"): data[5:10],
	} {
		if answer, body := w.ask(request); body != want || answer.ContentLength != int64(len(want)) {
			t.Errorf("%q: got %d bytes in %+v", request, len(body), answer)
		}
	}
}

func TestStoredGzipIsCutBeforeTheValue(t *testing.T) {
	t.Parallel()
	// The sizes put the value around the end of deflate's window.
	for _, before := range []int{0, 32<<10 - 20, 64<<10 - len(value) + 1, 200_000} {
		archive := gzipped(noise(before) + value + noise(100_000))
		w := scriptedRig(t, fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", len(archive), archive)).secure()
		body, err := io.ReadAll(w.start(get("/")).Body)
		text, _ := io.ReadAll(expanded(bytes.NewReader(body))) // it is cut
		if err == nil || len(text) > before {
			t.Errorf("with %d bytes before the value, %d arrived: %v", before, len(text), err)
		}
	}
}

func TestOddAnswers(t *testing.T) {
	t.Parallel()
	const ok = "HTTP/1.1 200 OK\r\n"
	for answer, want := range map[string]string{
		"HTTP/1.0 200 " + value + "\r\n\r\n" + value:                      "200 " + placeholder + " " + placeholder,
		ok + "Content-Encoding: UTF-8\r\n\r\n" + value:                    "200 OK " + placeholder,
		ok + "Content-Encoding: br\r\nContent-Length: 0\r\n\r\n":          "200 OK ",
		ok + "Content-Encoding: br\r\n\r\nx":                              "cannot be checked",
		ok + "Content-Encoding: gzip, gzip\r\n\r\nx":                      "cannot be checked",
		"HTTP/1.1 206 Partial Content\r\nContent-Encoding: gzip\r\n\r\nx": "cannot be checked",
		"HTTP/1.1 101 Switching Protocols\r\n\r\n":                        "changed protocols unasked",
		value + "\r\n\r\n":      "not valid HTTP/1.1",
		ok + value + "\r\n\r\n": "not valid HTTP/1.1",
		ok + "X: " + strings.Repeat("x", maxAnswerHead) + "\r\n\r\n" + value: "more than 256 KiB",
	} {
		got, body := scriptedRig(t, answer).secure().ask(get("/"))
		if all := got.Status + " " + body; !strings.Contains(all, want) || strings.Contains(all, value) {
			t.Errorf("%.80q: got %q, want %q", answer, all, want)
		}
	}
}

func TestABodyThatIsCutStaysCut(t *testing.T) {
	t.Parallel()
	for _, rest := range []string{"Content-Length: 99\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n63\r\n"} {
		w := scriptedRig(t, "HTTP/1.1 200 OK\r\n"+rest+"the "+value[:20]).secure()
		if body, err := io.ReadAll(w.start(get("/")).Body); err == nil || string(body) != "the " {
			t.Errorf("got %q, %v", body, err)
		}
	}
}

func TestAnHTTP10ClientGetsNoChunks(t *testing.T) {
	t.Parallel()
	w := httpsRig(t, func(w http.ResponseWriter, r *http.Request) { say(w, r.Header.Get("Authorization")) }).secure()
	if answer, body := w.ask(strings.Replace(get("/"), "1.1", "1.0", 1)); answer.TransferEncoding != nil || body != "Bearer "+placeholder {
		t.Errorf("got %q in %+v", body, answer)
	}
}

func TestWhatIsHeldBackDoesNotTellTheValue(t *testing.T) {
	t.Parallel()
	for _, guess := range []string{value[:6], "tok_mb", "zzzzzz"} {
		var out bytes.Buffer
		s := newScrubber(&out, spellings(value, placeholder), false)
		say(s, "data: one\n\n"+guess)
		held := out.String()
		if s.relent(); held != "data: one\n\n" || out.String() != held+guess {
			t.Errorf("for %s, %q went out at once and %q in the end", guess, held, &out)
		}
	}
}

func BenchmarkDownload(b *testing.B) {
	data := []byte(noise(16 << 20))
	w := httpsRig(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data)
	}).secure()
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := io.Copy(io.Discard, w.start(get("/")).Body); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkScrub(b *testing.B) {
	data := []byte(noise(copyBytes))
	s := newScrubber(io.Discard, spellings(value, placeholder), false)
	b.SetBytes(copyBytes)
	for b.Loop() {
		_, _ = s.Write(data)
	}
}
