package redact

import "encoding/binary"

const (
	gramLength = 4
	// stride is the number of grams in a form's first MinLength bytes. So one of them is sampled, wherever the form lies.
	stride    = MinLength - gramLength + 1
	sieveBits = 18
)

// A sieve is a set of hashes of the grams with which forms begin. It lets ordinary text go by without the automaton.
type sieve [1 << sieveBits / 64]uint64

func hash(gram []byte) uint32 {
	return binary.LittleEndian.Uint32(gram) * 0x9E3779B1 >> (32 - sieveBits)
}

func (s *sieve) add(text string) {
	for i := range stride {
		h := hash([]byte(text[i : i+gramLength]))
		s[h/64] |= 1 << (h % 64)
	}
}

// skip returns the next range of indexes, ends included, at which a form may start, even one that text cuts short.
func (s *sieve) skip(text []byte, from int) (first, last int) {
	i := from + stride - 1
	for ; i <= len(text)-gramLength; i += stride {
		if h := hash(text[i : i+gramLength : i+gramLength]); s[h/64]&(1<<(h%64)) != 0 {
			break
		}
	}
	return i - (stride - 1), i
}
