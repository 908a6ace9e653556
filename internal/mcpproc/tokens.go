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
	add := func(pair, separator string, token func(value string) string) {
		if name, value, _ := strings.Cut(pair, separator); pol.IsToken(name, token(value)) && value != "" {
			found = append(found, secrets.Secret{Name: name, Value: secrets.New(token(value))})
		}
	}
	whole := func(value string) string { return value }
	for _, variable := range s.Env {
		add(variable, "=", whole)
	}
	for _, header := range s.Headers {
		// A server repeats a token without its scheme, such as "Bearer".
		add(header, ": ", func(value string) string {
			value = strings.TrimSpace(value)
			return value[strings.LastIndexByte(value, ' ')+1:]
		})
	}
	_, query, _ := strings.Cut(s.URL, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		add(parameter, "=", whole)
		if decoded, err := url.QueryUnescape(parameter); err == nil && decoded != parameter { // as the server has it
			add(decoded, "=", whole)
		}
	}
	return found
}
