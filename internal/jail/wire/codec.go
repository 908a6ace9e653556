package wire

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"unsafe"
)

// The encoding is a struct's exported fields in order: integers as varints, and
// strings, slices and pointers after a count. JSON would corrupt the paths and
// arguments that are not UTF-8, and gob takes a millisecond to start. Both ends
// come from one build, so the format has no versions.

var errMalformed = errors.New("malformed message")

// Marshal encodes value, which holds only structs, pointers, slices, strings,
// integers and booleans.
func Marshal[T any](value *T) []byte { return encode(nil, reflect.ValueOf(value).Elem()) }

func encode(out []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && v.Bool():
		return append(out, 1)
	case kind == reflect.Bool, kind == reflect.Pointer && v.IsNil():
		return append(out, 0)
	case kind == reflect.Pointer:
		return encode(append(out, 1), v.Elem())
	case v.CanInt():
		return binary.AppendUvarint(out, uint64(v.Int()))
	case v.CanUint():
		return binary.AppendUvarint(out, v.Uint())
	case kind == reflect.String:
		return append(binary.AppendUvarint(out, uint64(v.Len())), v.String()...)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return append(binary.AppendUvarint(out, uint64(v.Len())), v.Bytes()...)
	case kind == reflect.Slice:
		const usualElement = 80 // bytes; growing in few steps touches fewer fresh pages
		out = binary.AppendUvarint(slices.Grow(out, usualElement*v.Len()), uint64(v.Len()))
		for i := range v.Len() {
			out = encode(out, v.Index(i))
		}
		return out
	}
	for i := range v.NumField() { // panics on any other kind, which is a fault in the message's type
		out = encode(out, v.Field(i))
	}
	return out
}

// Unmarshal decodes data into value. Strings and byte slices share data's memory,
// so the caller must not change it afterwards.
func Unmarshal[T any](data []byte, value *T) error {
	rest, err := decode(data, reflect.ValueOf(value).Elem())
	if err == nil && len(rest) > 0 {
		return errMalformed
	}
	return err
}

func decode(in []byte, v reflect.Value) (rest []byte, err error) {
	kind := v.Kind()
	if kind == reflect.Struct {
		for i := 0; i < v.NumField() && err == nil; i++ {
			in, err = decode(in, v.Field(i))
		}
		return in, err
	}
	n, size := binary.Uvarint(in)
	if size <= 0 {
		return nil, errMalformed
	}
	in = in[size:]
	switch {
	case kind == reflect.Bool:
		v.SetBool(n != 0)
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(n)
	case n == 0:
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(in, v.Elem())
	case n > uint64(len(in)):
		return nil, errMalformed // every element takes a byte, which bounds the memory too
	case kind == reflect.String:
		v.SetString(unsafe.String(&in[0], n))
		in = in[n:]
	case v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(in[:n:n])
		in = in[n:]
	default:
		v.Set(reflect.MakeSlice(v.Type(), int(n), int(n)))
		for i := 0; i < int(n) && err == nil; i++ {
			in, err = decode(in, v.Index(i))
		}
	}
	return in, err
}
