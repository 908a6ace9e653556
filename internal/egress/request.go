package egress

import (
	"bufio"
	"errors"
	"slices"
	"strings"

	"supervisor/internal/hostrule"
)

// A request is what a client asks of the proxy.
type request struct {
	method, version string
	target          hostrule.Target
	// path has the query too. It is empty for a CONNECT.
	path string
	fields
	framing framing
}

var (
	errRequestLine = errors.New(`its first line is not "METHOD TARGET HTTP/1.1"`)
	errNotAbsolute = errors.New("this is a proxy, and takes CONNECT HOST:PORT or a whole URL that starts with http://")
	errHTTPS       = errors.New("an https:// URL needs a tunnel; have the client use CONNECT")
)

func readRequest(in *bufio.Reader) (*request, error) {
	h, err := readHead(in)
	if err != nil {
		return nil, err
	}
	parts := strings.Split(h.start, " ")
	if len(parts) != 3 || !isToken(parts[0]) || strings.Contains(parts[1], "\t") || (parts[2] != http10 && parts[2] != http11) {
		return nil, errRequestLine
	}
	r := &request{method: parts[0], version: parts[2], fields: h.fields}
	if r.framing, err = framingOf(r.fields, r.version); err != nil {
		return nil, err
	}
	if !r.is("CONNECT") {
		r.target, r.path, err = parseURL(parts[1])
	} else if r.target, err = hostrule.ParseTarget(parts[1]); r.bodyFraming() != 0 {
		err = errors.New("a CONNECT has no body")
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// is ignores letter case, as the next reader may.
func (r *request) is(method string) bool { return strings.EqualFold(r.method, method) }

func (r *request) bodyFraming() framing {
	if r.framing == unframed {
		return 0
	}
	return r.framing
}

func parseURL(text string) (target hostrule.Target, path string, err error) {
	scheme, authority, _ := strings.Cut(text, "://")
	if strings.EqualFold(scheme, "https") {
		return target, "", errHTTPS
	} else if !strings.EqualFold(scheme, "http") {
		return target, "", errNotAbsolute
	}
	if end := strings.IndexAny(authority, "/?"); end >= 0 {
		authority, path = authority[:end], authority[end:]
	}
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	target, err = parseAuthority(authority)
	return target, path, err
}

func parseAuthority(authority string) (hostrule.Target, error) {
	if strings.LastIndexByte(authority, ':') <= strings.LastIndexByte(authority, ']') {
		authority += ":80"
	}
	return hostrule.ParseTarget(authority)
}

// authority is the target as a URL spells it.
func (r *request) authority() string { return strings.TrimSuffix(r.target.String(), ":80") }

// host returns the Host header. The client's is kept if it names the target, since its spelling may be signed.
func (r *request) host() string {
	if given := r.values("Host"); len(given) == 1 {
		if named, err := parseAuthority(given[0]); err == nil && named == r.target {
			return given[0]
		}
	}
	return r.authority()
}

// upgrade returns the protocols that the client would change to. An offer of HTTP/2 is declined, as any hop may:
// some clients make it with every request, and upstream proxies allow no tunnel to port 80.
func (r *request) upgrade() string {
	if r.version != http11 || !slices.Contains(r.words(connection), "upgrade") || slices.Contains(r.words(upgrade), "h2c") {
		return ""
	}
	return strings.Join(r.values(upgrade), ", ")
}

// onward returns the head for the server, or for an upstream proxy if one is given.
func (r *request) onward(via *upstream) head {
	where := r.path
	all := slices.Concat(fields{{"Host", r.host()}}, r.endToEnd().without("Host"), r.framing.fields())
	if via != nil {
		where, all = "http://"+r.authority()+r.path, append(all, via.credentials...)
	}
	if protocols := r.upgrade(); protocols != "" {
		all = append(all, field{connection, upgrade}, field{upgrade, protocols})
	} else if r.isLast(r.version) {
		all = append(all, field{connection, "close"})
	}
	return head{r.method + " " + where + " " + r.version, all}
}
