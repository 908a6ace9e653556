package mcpproxy

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/redact"
)

// redactors know the secrets of one server, and those of the session. None is nil.
type redactors []*redact.Redactor

func newRedactors(all ...*redact.Redactor) redactors {
	return slices.DeleteFunc(all, func(r *redact.Redactor) bool { return r == nil })
}

// opaque are the members of a result that go back to the server as they came, and never to a client.
var opaque = []string{"requestState", "nextCursor"}

func (rs redactors) text(text string) string {
	for _, r := range rs {
		text = r.String(text)
	}
	return text
}

// message changes m. Every message passes here as it arrives, so nothing later can show a secret.
func (rs redactors) message(m *message) {
	if len(rs) > 0 {
		rs.object(m.Result, opaque...)
		rs.object(m.Error)
		rs.object(m.params)
	}
}

func (rs redactors) object(o Object, spared ...string) {
	for i, m := range o {
		if !slices.Contains(spared, m.Name) {
			o[i] = Member{rs.text(m.Name), rs.value(m.Value)}
		}
	}
}

// value redacts each name, string and number of well-formed JSON, and keeps all other bytes.
// Strings are decoded first, since escapes would hide a secret. A number that holds one becomes a string.
func (rs redactors) value(value jsontext.Value) jsontext.Value {
	var out []byte
	copied := 0
	for r := newReader(value); ; {
		if kind := r.PeekKind(); kind != '"' && kind != '0' {
			if _, err := r.ReadToken(); err != nil {
				break
			}
			continue
		}
		token, err := r.value()
		if err != nil {
			break
		}
		if len(token) < redact.MinLength {
			continue
		}
		text := TextOf(token)
		if token.Kind() == '0' {
			text = string(token)
		}
		if shown := rs.text(text); shown != text {
			end := int(r.InputOffset())
			out, copied = append(append(out, value[copied:end-len(token)]...), Quote(shown)...), end
		}
	}
	if copied == 0 {
		return value
	}
	return append(out, value[copied:]...)
}
