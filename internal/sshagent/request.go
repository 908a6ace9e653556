package sshagent

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// action is what becomes of a request. The zero value refuses.
type action uint8

const (
	refuse  action = iota
	decline        // an extension, which clients try unasked and manage without
	list
	sign
	bind // OpenSSH tells the agent which server it talks to, for a key's destination constraints
)

const sessionBind = "session-bind" + vendorSuffix

// request is a jail's message, judged.
type request struct {
	action  action
	use     Use     // for sign
	refusal Refusal // for refuse
}

// Use is what a signature is good for.
type Use struct {
	Key     string // its fingerprint
	Purpose Purpose
	// Untrusted is the user of a login, or the namespace of a message, as the jail wrote it.
	Untrusted string
}

// Purpose is the kind of data that was signed.
type Purpose string

// The purposes.
const (
	Login     Purpose = "login"
	Namespace Purpose = "namespace" // what "ssh-keygen -Y sign" and git make
	OtherData Purpose = "other"
)

// maxName bounds what a jail can write into the log with one signature.
const maxName = 64

// Refusal is a request that the agent never saw.
type Refusal struct {
	Cause Cause
	// What completes "asked the agent to".
	What string
}

// Cause is why a request was refused.
type Cause uint8

// The causes.
const (
	NotSigning Cause = iota
	KeyNotListed
	TooManyUses
)

// Keys are the fingerprints of the keys that a jail may use. Without any, it may use all.
type Keys []string

func (k Keys) has(key string) bool { return len(k) == 0 || slices.Contains(k, key) }

// judge decides a message, which is not empty.
//
// Invariant: only a whole request to list, to sign with one of the keys, or to bind passes,
// so the agent cannot read it as anything else. Checked by FuzzJudge.
func (k Keys) judge(message []byte) request {
	f := fields{rest: message[1:]}
	passed := request{}
	switch message[0] {
	case typeList:
		passed.action = list
	case typeSign:
		key, data := fingerprint(f.string()), f.string()
		f.number() // the flags, which choose a hash
		if f.isWhole() && !k.has(key) {
			return request{refusal: Refusal{KeyNotListed, "sign with " + key}}
		}
		purpose, name := purposeOf(data)
		passed = request{action: sign, use: Use{key, purpose, string(name[:min(len(name), maxName)])}}
	case typeExtension:
		if string(f.string()) != sessionBind {
			return request{action: decline}
		}
		for range 3 { // the server's key, the session and the server's signature
			f.string()
		}
		f.byte() // whether the agent is forwarded
		passed.action = bind
	default:
		return request{refusal: Refusal{NotSigning, wordingOf(message[0])}}
	}
	if !f.isWhole() {
		return request{refusal: Refusal{NotSigning, "read a malformed request"}}
	}
	return passed
}

func wordingOf(messageType byte) string {
	switch messageType {
	case 7, 17, 24, 25:
		return "add a key"
	case 8, 9, 18, 19:
		return "remove keys"
	case 20, 21, 26:
		return "load or unload a provider"
	case 22, 23:
		return "lock or unlock"
	}
	return "do something unknown"
}

// purposeOf reads the start of the data as a verifier would: a message's envelope
// (OpenSSH's PROTOCOL.sshsig) or a request to log in (RFC 4252, section 7). No data
// can be both, since the envelope's magic would be a length beyond maxMessage.
func purposeOf(data []byte) (Purpose, []byte) {
	const userAuthRequest = 50
	if envelope, ok := bytes.CutPrefix(data, []byte("SSHSIG")); ok {
		return Namespace, (&fields{rest: envelope}).string()
	}
	f := fields{rest: data}
	f.string() // the session
	if kind, user := f.byte(), f.string(); kind == userAuthRequest && !f.short {
		return Login, user
	}
	return OtherData, nil
}

// narrow returns the agent's list of keys with only those that the jail may use, and their number.
func (k Keys) narrow(answer []byte) (narrowed []byte, count uint32, ok bool) {
	f := fields{rest: answer}
	isList := f.byte() == typeKeys
	var kept []byte
	for left := f.number(); left > 0 && !f.short; left-- {
		if blob, comment := f.string(), f.string(); k.has(fingerprint(blob)) {
			kept = appendString(appendString(kept, blob), comment)
			count++
		}
	}
	return append(binary.BigEndian.AppendUint32([]byte{typeKeys}, count), kept...), count, isList && f.isWhole()
}
