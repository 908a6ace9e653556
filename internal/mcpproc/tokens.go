package mcpproc

import (
	"net/url"
	"slices"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/bell"
)

// tokens are what one start of a server is given.
type tokens struct {
	fetched []secrets.Secret
	// written are those that the config holds itself, in env or headers.
	written []secrets.Secret
	// replaced is closed when the user has replaced one, until release.
	replaced <-chan struct{}
	release  func()
}

func (t *tokens) all() []secrets.Secret { return slices.Concat(t.fetched, t.written) }

// fetch takes the shell's setting and policy.
func fetch(setting *cli.Setting, pol *policy.Policy, s *policy.Server) (*tokens, error) {
	wanted, err := pol.SecretsOf(s)
	if err != nil {
		return nil, err
	}
	t := &tokens{written: writtenTokens(pol, s)}
	var deaf []error
	t.replaced, t.release, deaf = bell.Listen(setting.Host.OwnPath(bell.Folder), wanted)
	for _, err := range deaf {
		cli.Say("the MCP server " + s.Name + " " + err.Error())
	}
	if t.fetched, err = setting.FetchFor(s); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

func writtenTokens(pol *policy.Policy, s *policy.Server) (found []secrets.Secret) {
	add := func(name, value string) {
		if pol.IsToken(name, value) && value != "" {
			found = append(found, secrets.Secret{Name: name, Value: secrets.New(value)})
		}
	}
	addPair := func(pair string) {
		name, value, _ := strings.Cut(pair, "=")
		add(name, value)
	}
	for _, variable := range s.Env {
		addPair(variable)
	}
	for _, header := range s.Headers {
		// A server repeats a token without its scheme, such as "Bearer", and each cookie by itself.
		name, value, _ := strings.Cut(header, ": ")
		if value = strings.TrimSpace(value); !strings.EqualFold(name, "Cookie") {
			add(name, value[strings.LastIndexByte(value, ' ')+1:])
			continue
		}
		for cookie := range strings.SplitSeq(value, ";") {
			add(name, strings.TrimSpace(cookie[strings.IndexByte(cookie, '=')+1:]))
		}
	}
	_, query, _ := strings.Cut(s.URL, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		addPair(parameter)
		if decoded, err := url.QueryUnescape(parameter); err == nil && decoded != parameter { // as the server has it
			addPair(decoded)
		}
	}
	return found
}
