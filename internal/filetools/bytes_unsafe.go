package filetools

import "unsafe"

// asString views b as a string without a copy. The string must not be used
// once b changes or returns to its pool.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// asBytes views s as bytes without a copy. They must never be written.
func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
