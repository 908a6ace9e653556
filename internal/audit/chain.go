package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
)

// The envelope is the same in every version of the format, so that any release
// can verify and continue the chain of any other:
//
//	{"v":N, ... ,"seq":N,"prev":"HEX","hash":"HEX"}
//
// The hash is the SHA-256 of the line's bytes before hashKey. Nothing is decoded
// first, so no two readers can disagree about what was hashed.
const (
	version = 1
	opening = `{"v":`
	seqKey  = `,"seq":`
	prevKey = `,"prev":"`
	hashKey = `,"hash":"`

	hexSize     = 2 * sha256.Size
	hashedFrom  = len(hashKey) + hexSize + len(`"}`) // counted from the line's end
	maxTrailer  = len(seqKey) + len("18446744073709551615") + len(prevKey) + hexSize + len(`"`) + hashedFrom
	maxLineSize = 64 << 10 // with its newline
)

type digest [sha256.Size]byte

// Link is a place in the chain. Its zero value comes before the first record.
type Link struct {
	Seq  uint64
	hash digest
}

// Hash returns the hash of the record, in hexadecimal.
func (l Link) Hash() string { return hex.EncodeToString(l.hash[:]) }

// seal finishes the record in out as the successor of last.
func seal(out []byte, last Link) ([]byte, Link) {
	out = strconv.AppendUint(append(out, seqKey...), last.Seq+1, 10)
	out = append(hex.AppendEncode(append(out, prevKey...), last.hash[:]), '"')
	next := Link{Seq: last.Seq + 1, hash: sha256.Sum256(out)}
	return append(hex.AppendEncode(append(out, hashKey...), next.hash[:]), "\"}\n"...), next
}

// trailer is what a line claims about its place in the chain.
type trailer struct {
	Link
	prev digest
}

func (t trailer) follows(last Link) bool { return t.Seq == last.Seq+1 && t.prev == last.hash }

// parseTrailer reads the end of a line that has no newline.
func parseTrailer(line []byte) (t trailer, ok bool) {
	line = line[max(0, len(line)-maxTrailer):]
	line, closed := bytes.CutSuffix(line, []byte("}"))
	line, hasHash := cutDigest(line, hashKey, &t.hash)
	line, hasPrev := cutDigest(line, prevKey, &t.prev)
	_, number, _ := bytes.Cut(line[max(0, bytes.LastIndexByte(line, ',')):], []byte(seqKey))
	seq, err := strconv.ParseUint(string(number), 10, 64)
	t.Seq = seq
	return t, closed && hasHash && hasPrev && err == nil
}

// cutDigest takes a last member off a line. Only lower case counts, since no
// hash covers the spelling of the last hash.
func cutDigest(line []byte, key string, into *digest) (rest []byte, ok bool) {
	line, quoted := bytes.CutSuffix(line, []byte(`"`))
	if !quoted || len(line) < hexSize {
		return nil, false
	}
	digits := line[len(line)-hexSize:]
	if _, err := hex.Decode(into[:], digits); err != nil || bytes.ContainsAny(digits, "ABCDEF") {
		return nil, false
	}
	return bytes.CutSuffix(line[:len(line)-hexSize], []byte(key))
}

var (
	errNotRecord = errors.New("the line is not a record")
	errChanged   = errors.New("the record does not match its hash")
)

// unseal checks one line, without its newline, against its own hash.
func unseal(line []byte) (trailer, error) {
	t, ok := parseTrailer(line)
	switch {
	case !ok || !bytes.HasPrefix(line, []byte(opening)):
		return t, errNotRecord
	case sha256.Sum256(line[:len(line)-hashedFrom]) != t.hash:
		return t, errChanged
	}
	return t, nil
}
