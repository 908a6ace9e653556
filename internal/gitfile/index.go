package gitfile

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// The layout is described in gitformat-index(5).
const (
	indexHeaderSize = 12
	statSize        = 40
	modeOffset      = 24

	flagExtended = 0x4000
	flagStage    = 0x3000
	flagNameSize = 0x0fff

	modeType    = 0o170000
	modeFile    = 0o100000
	modeSymlink = 0o120000
)

// indexError is a constant error, so that it costs nothing at start-up.
type indexError string

func (e indexError) Error() string { return string(e) }

const errDamagedIndex indexError = "the git index is damaged"

// IndexBlob returns the id of the blob that an index of version 2, 3 or 4 holds
// for path, which is relative to the top of the working tree. A conflicted path
// or a submodule is not found. hashSize is 20 or 32. The checksum is ignored,
// as git ignores it. For a split index (see SharedIndex) use SplitIndexBlob.
func IndexBlob(index []byte, hashSize int, path string) (oid []byte, found bool, err error) {
	_, err = walkIndex(index, hashSize, func(e indexEntry) {
		if path != "" && string(e.name) == path {
			oid = e.blob
		}
	})
	if err != nil {
		return nil, false, err
	}
	return bytes.Clone(oid), oid != nil, nil
}

type indexEntry struct {
	position int
	name     []byte // valid during the visit only
	blob     []byte // nil unless this is a file or a symlink at stage 0
}

// walkIndex visits every entry, and returns the extensions that follow them.
func walkIndex(index []byte, hashSize int, visit func(indexEntry)) ([]byte, error) {
	if hashSize != 20 && hashSize != 32 {
		return nil, errors.New("the hash size is neither 20 nor 32")
	}
	if len(index) < indexHeaderSize+hashSize || string(index[:4]) != "DIRC" {
		return nil, errDamagedIndex
	}
	r := indexReader{
		rest:     index[indexHeaderSize : len(index)-hashSize],
		version:  binary.BigEndian.Uint32(index[4:]),
		hashSize: hashSize,
	}
	if r.version < 2 || r.version > 4 {
		return nil, errors.New("the git index has an unknown version")
	}
	for position := range binary.BigEndian.Uint32(index[8:]) {
		blob, ok := r.next()
		if !ok {
			return nil, errDamagedIndex
		}
		visit(indexEntry{position: int(position), name: r.name, blob: blob})
	}
	return r.rest, nil
}

type indexReader struct {
	rest     []byte
	version  uint32
	hashSize int
	name     []byte // of the last entry; version 4 stores the difference from it
}

func (r *indexReader) next() (blob []byte, ok bool) {
	entry := r.rest
	size := statSize + r.hashSize + 2
	// Two more bytes always follow: extended flags, or a name's end and padding.
	if len(entry) < size+2 {
		return nil, false
	}
	flags := binary.BigEndian.Uint16(entry[size-2:])
	if flags&flagExtended != 0 {
		size += 2
	}
	shared := 0
	if r.version == 4 {
		drop, n := offsetVarint(entry[size:], len(r.name))
		if n == 0 {
			return nil, false
		}
		shared, size = len(r.name)-drop, size+n
	}
	suffix, _, ended := bytes.Cut(entry[size:], []byte{0})
	r.name = append(r.name[:shared], suffix...)
	size += len(suffix) + 1
	if r.version < 4 {
		size = (size + 7) &^ 7
	}
	// Git trusts the length in the flags, so it must agree with the NUL.
	if !ended || size > len(entry) || int(flags&flagNameSize) != min(len(r.name), flagNameSize) {
		return nil, false
	}
	r.rest = entry[size:]
	kind := binary.BigEndian.Uint32(entry[modeOffset:]) & modeType
	if flags&flagStage == 0 && (kind == modeFile || kind == modeSymlink) {
		blob = entry[statSize : statSize+r.hashSize]
	}
	return blob, true
}

// offsetVarint decodes git's variable-length number. Its size is 0 if the
// number is cut short or above limit.
func offsetVarint(data []byte, limit int) (value, size int) {
	for i, c := range data {
		if value = value<<7 | int(c&0x7f); value > limit {
			break
		}
		if c < 0x80 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}
