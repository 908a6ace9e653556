package swap

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/hostrule"
)

// request is ready for the server.
type request struct {
	exchange
	// head holds the secrets.
	head   []byte
	parsed *http.Request
}

// prepare decides what the server gets. The head is always written anew from what was
// parsed, so the server cannot read another host or another end of the body into it.
func (c *connection) prepare(parsed *http.Request) (*request, *refusal) {
	addressed := namesTarget(parsed.Host, c.target, c.encrypted)
	path := parsed.RequestURI
	switch {
	case parsed.ProtoMajor != 1:
		return nil, &refusal{http.StatusHTTPVersionNotSupported, "use HTTP/1.1 toward a host that has a secret"}
	case slices.Contains([]string{http.MethodTrace, "TRACK", http.MethodConnect}, strings.ToUpper(parsed.Method)):
		return nil, &refusal{http.StatusMethodNotAllowed,
			fmt.Sprintf("%s could hand back the secret for %s; use another method", parsed.Method, c.target)}
	case parsed.URL.IsAbs() && (!addressed || parsed.URL.Host == ""):
		return nil, &refusal{http.StatusMisdirectedRequest, fmt.Sprintf("this connection leads to %s; open another", c.target)}
	case parsed.URL.IsAbs():
		path = parsed.URL.RequestURI()
	}
	header := parsed.Header
	r := &request{parsed: parsed, exchange: exchange{
		method: parsed.Method, ancient: !parsed.ProtoAtLeast(1, 1), last: parsed.Close || !parsed.ProtoAtLeast(1, 1),
	}}
	r.upgrading, r.gzipped = keepAnswerLegible(header)
	header.Del("Proxy-Authorization")
	header.Del("Proxy-Connection")
	declareFraming(header, parsed.TransferEncoding != nil, parsed.Trailer)

	var due []secret
	for _, one := range c.current() {
		if one.isFor(c.target) {
			r.spellings = append(r.spellings, one.spellings...)
		}
		switch {
		case addressed && one.isFor(c.target):
			due = append(due, one)
		case mentionsPlaceholder([]byte(path+fmt.Sprint(header)), one.spellings):
			c.note(Event{Secret: one.Name, Target: c.target})
		}
	}
	swapped, err := swapHeaders(header, due)
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, err.Error()}
	}
	for _, name := range swapped.names {
		c.note(Event{Secret: name, Target: c.target, Swapped: true})
	}
	r.spellings = append(swapped.credentials, r.spellings...)

	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s %s\r\nHost: %s\r\n", parsed.Method, path, parsed.Proto, parsed.Host)
	r.head = endHead(&head, header)
	return r, nil
}

func (r *request) send(server io.Writer) error {
	if _, err := server.Write(r.head); err != nil || r.parsed.Body == http.NoBody {
		return err
	}
	if r.parsed.TransferEncoding == nil {
		return copyStream(server, r.parsed.Body)
	}
	chunks := &chunker{out: server}
	if err := copyStream(chunks, r.parsed.Body); err != nil {
		return err
	}
	return chunks.end(r.parsed.Trailer, nil)
}

// namesTarget reports whether a Host header means the target. Behind a shared front
// end, any other name may belong to someone else.
func namesTarget(host string, target hostrule.Target, encrypted bool) bool {
	port := "80"
	if encrypted {
		port = "443"
	}
	parts := url.URL{Host: host}
	if parts.Port() != "" {
		port = parts.Port()
	}
	if port != strconv.Itoa(int(target.Port)) || strings.ContainsFunc(host, func(c rune) bool { return c > '~' }) {
		return false
	}
	name := strings.TrimSuffix(strings.ToLower(parts.Hostname()), ".")
	return slices.Contains(aliases(target), name) && strings.Contains(name, ":") == strings.HasPrefix(host, "[")
}

// keepAnswerLegible withdraws each offer that would let a server answer in a form that cannot be scrubbed.
func keepAnswerLegible(header http.Header) (upgrading, gzipped bool) {
	header.Del("Sec-WebSocket-Extensions")
	if slices.ContainsFunc(tokens(header, "Upgrade"), func(name string) bool {
		return strings.HasPrefix(name, "h2") || strings.HasPrefix(name, "http/") || strings.HasPrefix(name, "tls/")
	}) {
		header.Del("Upgrade")
		header.Del("HTTP2-Settings")
		header.Del("Connection")
	}
	// A part of a compressed body cannot be expanded.
	gzipped = header.Get("Range") == "" && slices.ContainsFunc(tokens(header, "Accept-Encoding"), acceptsGzip)
	if gzipped {
		header.Set("Accept-Encoding", "gzip")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
	return header.Get("Upgrade") != "", gzipped
}

func acceptsGzip(offer string) bool {
	name, weight, weighted := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q=")
	return name == "gzip" && (!weighted || strings.Trim(weight, "0.") != "")
}

// swaps is what was done to a request's headers.
type swaps struct {
	names []string
	// credentials are those of Basic authentication, as the server and as the client know them.
	credentials []spelling
}

// swapHeaders puts values in place of placeholders, in header values and inside Basic authentication.
func swapHeaders(header http.Header, due []secret) (swaps, error) {
	var done swaps
	swap := func(text string) string {
		for _, one := range due {
			if strings.Contains(text, one.Placeholder) {
				text = strings.ReplaceAll(text, one.Placeholder, one.Value.Reveal())
				done.names = append(done.names, one.Name)
			}
		}
		return text
	}
	for name, values := range header {
		for i, value := range values {
			if scheme, encoded, plain, ok := cutBasic(value); ok {
				if swapped := swap(plain); swapped != plain {
					swapped = base64.StdEncoding.EncodeToString([]byte(swapped))
					values[i] = scheme + " " + swapped
					done.credentials = append(done.credentials, newSpelling(strings.TrimRight(swapped, "="), encoded))
					continue
				}
			}
			values[i] = swap(value)
			if strings.ContainsFunc(values[i], func(c rune) bool { return c < ' ' && c != '\t' }) {
				return swaps{}, fmt.Errorf("the secret in %s has a line break or another control character; store it without", name)
			}
		}
	}
	return done, nil
}

func cutBasic(value string) (scheme, encoded, plain string, ok bool) {
	scheme, encoded, _ = strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", "", "", false
	}
	encoded = strings.Trim(encoded, " =")
	decoded, err := base64.RawStdEncoding.DecodeString(encoded)
	return scheme, encoded, string(decoded), err == nil
}
