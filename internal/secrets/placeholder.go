package secrets

import (
	"math"
	"math/rand/v2"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	digits     = "0123456789"
	lower      = "abcdefghijklmnopqrstuvwxyz"
	upper      = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	separators = "-_.:"

	// placeholderBits is the least that is random in a placeholder. An AWS key's id has just above that.
	placeholderBits = 80
)

// NewPlaceholder returns fresh text that passes for the value where a client checks its form.
//
// It keeps the longest of prefixes that fits, the length, the separators and base64's padding.
// The rest is drawn from the classes of characters that the value has anywhere, since the class
// at each position would give away a quarter of it. A value that is too short for an unguessable
// placeholder is also short enough to guess, so it keeps neither its length nor its separators.
func NewPlaceholder(value Value, prefixes []string) string {
	text, prefix := value.Reveal(), ""
	for _, known := range prefixes {
		if len(known) > len(prefix) && len(known) < len(text) && strings.HasPrefix(text, known) {
			prefix = known
		}
	}
	body := text[len(prefix):]
	alphabet := alphabetOf(body)
	least := int(math.Ceil(placeholderBits / math.Log2(float64(len(alphabet)))))
	shape, free := shapeOf(body)
	if free < least {
		shape = make([]byte, least)
	}
	for {
		// Redaction would damage a placeholder that holds a short value by chance.
		if drawn := prefix + fill(shape, alphabet); text == "" || !strings.Contains(drawn, text) {
			return drawn
		}
	}
}

func alphabetOf(body string) (alphabet string) {
	for _, hex := range [...]string{digits + lower[:6], digits + upper[:6]} {
		if strings.Trim(body, hex+separators) == "" && strings.ContainsAny(body, hex[len(digits):]) {
			return hex
		}
	}
	for _, class := range [...]string{digits, lower, upper} {
		if strings.ContainsAny(body, class) {
			alphabet += class
		}
	}
	if alphabet == "" {
		return lower
	}
	return alphabet
}

// shapeOf returns the bytes to keep, with zero for each of the free ones.
func shapeOf(body string) (shape []byte, free int) {
	shape = make([]byte, len(body))
	padding := max(len(strings.TrimRight(body, "=")), len(body)-2)
	for i := range shape {
		if i >= padding || strings.IndexByte(separators, body[i]) >= 0 {
			shape[i] = body[i]
		} else {
			free++
		}
	}
	return shape, free
}

// fill avoids crypto/rand, whose packages every jail's init would have to initialise.
func fill(shape []byte, alphabet string) string {
	var seed [32]byte
	if n, err := unix.Getrandom(seed[:], 0); n != len(seed) {
		panic(err) // so short a read cannot fail once the kernel has booted
	}
	random, out := rand.New(rand.NewChaCha8(seed)), make([]byte, len(shape))
	for i, kept := range shape {
		if out[i] = kept; kept == 0 {
			out[i] = alphabet[random.IntN(len(alphabet))]
		}
	}
	return string(out)
}
