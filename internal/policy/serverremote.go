package policy

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/hostrule"
)

func (t serverTable) remote(s *Server) {
	s.URL = t.text("url", nil)
	static := t
	if auth := t.child("auth"); auth != nil {
		t.without(staticFields, "belongs inside auth, since the server has that table")
		if static.node = auth; auth.kind != unstable.Table {
			t.fail(auth, `%s.auth must be a table, such as { type = "static", api_key_env = "NAME" }`, serversTable)
			return
		}
		if static.choice("type", "static", "oauth") == "oauth" {
			t.fail(auth, `OAuth is not supported; get a token from the service, store it with "supervisor secret set NAME", `+
				`and write api_key_secret = "NAME" in place of auth`)
		}
		static.only(append([]string{"type"}, staticFields...))
	}
	static.credentials(s)
	if _, err := s.Target(); err != nil {
		t.fail(t.at("url"), "%s.url: %v", serversTable, err)
	}
}

// credentials takes an empty value for none, as Vibe writes its defaults out.
func (t serverTable) credentials(s *Server) {
	optional := func(check func(string) error) func(string) error {
		return func(value string) error {
			if value == "" {
				return nil
			}
			return check(value)
		}
	}
	s.Headers = t.pairs("headers", ": ", func(name, value string) error { return cmp.Or(headerName(name), headerValue(value)) })
	s.Token.Name = t.text("api_key_secret", optional(notAToken))
	if variable := t.text("api_key_env", optional(notAToken)); variable != "" {
		t.without([]string{"api_key_secret"}, "and api_key_env both name the token; keep one")
		s.Token = ServerSecret{Name: variable, Source: SecretSource{Kind: FromEnv, Where: variable, Origin: t.origin(t.at("api_key_env"))}}
	}
	s.TokenHeader = t.text("api_key_header", optional(headerName))
	s.TokenFormat = t.text("api_key_format", optional(func(format string) error {
		if !strings.Contains(format, TokenMark) {
			return errors.New(`it must hold {token}, as in "Bearer {token}"`)
		}
		return headerValue(format)
	}))
}

func headerName(name string) error {
	if !isVariableName(strings.NewReplacer("-", "_", ".", "_").Replace(name)) {
		return errors.New(`a header's name has only letters, digits, "-", "." and "_"`)
	}
	return nil
}

func headerValue(value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return (r < ' ' && r != '\t') || r == '\x7f' }) {
		return errors.New("a header's value is one line, without control characters")
	}
	return nil
}

// Target returns the host and port of a remote server. Its error quotes nothing, since the URL may hold a token.
func (s *Server) Target() (hostrule.Target, error) {
	errForm := errors.New(`expected "https://HOST[:PORT]/PATH", or the same with http`)
	u, err := url.Parse(s.URL)
	if err != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		return hostrule.Target{}, errForm
	}
	number, portErr := hostrule.ParsePort(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	target, err := hostrule.NewTarget(u.Hostname(), number)
	switch {
	case err != nil || portErr != nil:
		return target, errForm
	case u.User != nil:
		return target, errors.New("it holds a user's name or password; put those in headers, or name a token with api_key_secret")
	case u.Scheme == "http" && !target.IsLoopback() && (s.Token.Name != "" || len(s.Headers) > 0 || u.RawQuery != ""):
		return target, errors.New("a token, a header or a query goes over plain http only to this machine; use https")
	}
	return target, nil
}
