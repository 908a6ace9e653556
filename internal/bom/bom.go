// Package bom knows the byte-order mark that some editors put before UTF-8.
package bom

// Mark is that mark.
const Mark = "\ufeff"

// Trim returns text without it.
func Trim[T string | []byte](text T) T {
	if len(text) >= len(Mark) && string(text[:len(Mark)]) == Mark {
		return text[len(Mark):]
	}
	return text
}
