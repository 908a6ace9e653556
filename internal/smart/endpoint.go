package smart

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"supervisor/internal/hostrule"
	"supervisor/internal/policy"
)

// endpoint is a model, and all that a request to it needs.
type endpoint struct {
	model  policy.Model
	url    *url.URL
	header http.Header
	// local says that only a loopback address may be dialled.
	local bool
	// secrets are the values that no reason may show, longest first.
	secrets []string
}

func newEndpoint(model policy.Model, keys keySource) (endpoint, error) {
	base, err := url.Parse(model.APIBase)
	if err != nil || base.Hostname() == "" || base.User != nil || (base.Scheme != "https" && base.Scheme != "http") {
		return endpoint{}, fmt.Errorf("the api_base of provider %q must be an https or http URL with no user name (%s)", model.Provider, model.Origin)
	}
	e := endpoint{model: model, url: base.JoinPath("chat/completions"), header: http.Header{}, local: hostrule.IsLoopback(base.Hostname())}
	if base.Scheme != "https" && !e.local && (model.KeyVariable != "" || len(model.Headers) > 0 || base.RawQuery != "") {
		return endpoint{}, fmt.Errorf("provider %q would get its credentials unencrypted; give it an https api_base (%s)", model.Provider, model.Origin)
	}
	for _, line := range model.Headers {
		name, value, _ := strings.Cut(line, ":")
		e.header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		// Any header may hold a credential, but striking out a short word would garble reasons.
		const shortestCredential = 12
		for word := range strings.FieldsSeq(value) {
			if len(word) >= shortestCredential {
				e.secrets = append(e.secrets, word)
			}
		}
	}
	e.header.Set("Content-Type", "application/json")
	e.header.Set("Accept", "application/json")
	if model.KeyVariable != "" {
		key, err := keys.key(model.KeyVariable)
		if err != nil {
			return endpoint{}, err
		}
		if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
			return endpoint{}, fmt.Errorf("%s has a space, a backslash or a character that is not ASCII; copy the key again", model.KeyVariable)
		}
		e.header.Set("Authorization", "Bearer "+key)
		e.secrets = append(e.secrets, key)
	}
	slices.SortFunc(e.secrets, func(a, b string) int { return len(b) - len(a) })
	return e, nil
}

// redact strikes the secrets out of text that the server chose.
func (e endpoint) redact(s string) string {
	for _, secret := range e.secrets {
		s = strings.ReplaceAll(s, secret, "[redacted]")
	}
	return s
}
