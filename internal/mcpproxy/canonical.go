package mcpproxy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/jsonstring"
)

const (
	maxDefinition = 256 << 10
	maxDepth      = 100
)

// canonical differs for two values that any reader could tell apart, other than by white space, the order of members
// or the escapes of valid text. RFC 8785 would not do: it rounds numbers. A repeated name is refused, since readers differ on it.
func canonical(value jsontext.Value) (jsontext.Value, error) {
	if len(value) > maxDefinition {
		return nil, fmt.Errorf("its definition has more than %d KiB", maxDefinition>>10)
	}
	r := newReader(value, jsontext.AllowDuplicateNames(false))
	out, err := r.canonical()
	if err != nil {
		return nil, err
	}
	return out, r.end()
}

func (r reader) canonical() (jsontext.Value, error) {
	kind := r.PeekKind()
	if kind != '{' && kind != '[' {
		value, err := r.value()
		if text, size := jsonstring.Read(value); size > 0 {
			return Quote(text), err
		}
		return value, err
	}
	if _, err := r.ReadToken(); err != nil {
		return nil, err
	} else if r.StackDepth() > maxDepth {
		return nil, fmt.Errorf("its definition is nested more than %d deep", maxDepth)
	}
	var parts []string
	for next := r.PeekKind(); next != '}' && next != ']'; next = r.PeekKind() {
		part, err := r.canonical()
		if err != nil {
			return nil, err
		}
		if _, count := r.StackIndex(r.StackDepth()); kind == '{' && count%2 == 0 {
			parts[len(parts)-1] += ":" + string(part)
		} else {
			parts = append(parts, string(part))
		}
	}
	closing, err := r.ReadToken()
	if err != nil {
		return nil, err
	} else if kind == '{' {
		slices.Sort(parts)
	}
	return jsontext.Value(kind.String() + strings.Join(parts, ",") + closing.Kind().String()), nil
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
