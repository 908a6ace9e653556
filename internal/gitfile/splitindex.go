package gitfile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
)

// SharedIndex returns the name, "sharedindex.<hex>", of the file beside a split
// index that holds most of its entries. ok is false for any other index.
func SharedIndex(index []byte, hashSize int) (name string, ok bool) {
	id, _, ok := splitLink(index, hashSize)
	if !ok {
		return "", false
	}
	return "sharedindex." + hex.EncodeToString(id), true
}

// SplitIndexBlob is IndexBlob for a split index and its shared index. Asking
// each in turn would give stale answers: the split index deletes and replaces
// shared entries by position, without naming them.
func SplitIndexBlob(index, shared []byte, hashSize int, path string) (oid []byte, found bool, err error) {
	if oid, found, err = IndexBlob(index, hashSize, path); found || err != nil {
		return oid, found, err
	}
	id, bitmaps, ok := splitLink(index, hashSize)
	if !ok || !bytes.HasSuffix(shared, id) {
		return nil, false, indexError("the shared index does not belong to this git index")
	}
	position := -1
	_, err = walkIndex(shared, hashSize, func(e indexEntry) {
		if string(e.name) == path {
			position, oid = e.position, e.blob
		}
	})
	if err != nil || position < 0 {
		return nil, false, err
	}
	if len(bitmaps) > 0 {
		deleted, rest, ok := probeBitmap(bitmaps, position)
		replaced, _, okToo := probeBitmap(rest, position)
		switch {
		case !ok || !okToo:
			return nil, false, errDamagedIndex
		case deleted.set:
			oid = nil
		case replaced.set:
			// The replacements come first in the split index, in bitmap order.
			oid = nil
			_, err = walkIndex(index, hashSize, func(e indexEntry) {
				if e.position == replaced.setBefore && len(e.name) == 0 {
					oid = e.blob
				}
			})
		}
	}
	return bytes.Clone(oid), oid != nil, err
}

// splitLink returns the two parts of the "link" extension.
func splitLink(index []byte, hashSize int) (id, bitmaps []byte, ok bool) {
	rest, err := walkIndex(index, hashSize, func(indexEntry) {})
	for err == nil && len(rest) >= 8 {
		signature, size := string(rest[:4]), uint64(binary.BigEndian.Uint32(rest[4:]))
		if rest = rest[8:]; size > uint64(len(rest)) {
			break
		}
		if signature == "link" && size >= uint64(hashSize) {
			id = rest[:hashSize]
			return id, rest[hashSize:size], len(bytes.Trim(id, "\x00")) > 0
		}
		rest = rest[size:]
	}
	return nil, nil, false
}

// bit describes one position of a bitmap.
type bit struct {
	set       bool
	setBefore int
}

// probeBitmap reads one position of the EWAH bitmap that starts data, without
// expanding its runs, and returns what follows the bitmap.
func probeBitmap(data []byte, position int) (b bit, rest []byte, ok bool) {
	const header, trailer = 8, 4
	if len(data) < header {
		return bit{}, nil, false
	}
	end := header + 8*uint64(binary.BigEndian.Uint32(data[4:]))
	if end+trailer > uint64(len(data)) {
		return bit{}, nil, false
	}
	literals := uint64(0)
	for words, left := data[header:end], int64(position); len(words) > 0 && left >= 0; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		if literals > 0 {
			literals--
			b.set = word>>left&1 == 1
			b.setBefore += bits.OnesCount64(word & (1<<left - 1))
			left -= 64
			continue
		}
		// A marker holds a bit, how many words repeat it, and how many literal
		// words follow those.
		run := int64(uint32(word>>1)) * 64
		literals = word >> 33
		if word&1 == 1 {
			b.set = left < run
			b.setBefore += int(min(left, run))
		}
		left -= run
	}
	return b, data[end+trailer:], true
}
