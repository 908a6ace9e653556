// Package secrets holds credentials on their way from a source to one process or one host.
// It is linked into the jail's init, so the sources live in packages of their own.
package secrets

import (
	"errors"
	"fmt"

	"supervisor/internal/hostrule"
)

// Value is a secret's text. No verb of fmt, no encoder and no walk by reflection shows it.
type Value struct{ reveal func() string }

// New wraps a secret's text.
func New(text string) Value { return Value{func() string { return text }} }

// Reveal returns the text. Each caller is a place where a secret leaves.
func (v Value) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

// Format implements fmt.Formatter.
func (Value) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[secret]") }

// MarshalText fails, so that a value cannot slip into a file or a log.
func (Value) MarshalText() ([]byte, error) { return nil, errors.New("a secret cannot be encoded") }

// Secret is one that a jail uses.
type Secret struct {
	// Name is also that of its variable in the jail.
	Name  string
	Value Value
	// Placeholder, unless it is empty, is what the jail gets instead. The proxy swaps it toward Hosts only.
	Placeholder string
	Hosts       []hostrule.Rule
}
