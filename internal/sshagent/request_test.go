package sshagent

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

func strs(values ...string) (out []byte) {
	for _, value := range values {
		out = appendString(out, []byte(value))
	}
	return out
}

var (
	granted, withheld = strs("ssh-ed25519", "granted"), strs("ssh-ed25519", "withheld")
	narrowed          = Keys{fingerprint(granted)}
	binding           = slices.Concat([]byte{typeExtension}, strs(sessionBind, "key", "session", "signature"), []byte{0})
	bothKeys          = slices.Concat([]byte{typeKeys, 0, 0, 0, 2}, strs(string(withheld), "a", string(granted), "b"))
)

func signing(key []byte, data string) []byte {
	return slices.Concat([]byte{typeSign}, strs(string(key), data), make([]byte, 4))
}

func inNamespace(name string) []byte { return signing(granted, "SSHSIG"+string(strs(name, ""))) }

func TestJudge(t *testing.T) {
	signs := func(purpose Purpose, name string) request {
		return request{action: sign, use: Use{narrowed[0], purpose, name}}
	}
	malformed := request{refusal: Refusal{NotSigning, "read a malformed request"}}
	for _, c := range []struct {
		message []byte
		want    request
	}{
		{[]byte{typeList}, request{action: list}},
		{binding, request{action: bind}},
		{inNamespace("git"), signs(Namespace, "git")},
		{inNamespace(strings.Repeat("a", 999)), signs(Namespace, strings.Repeat("a", maxName))},
		{signing(granted, string(strs("session"))+"\x32"+string(strs("me", "ssh-connection"))), signs(Login, "me")},
		{signing(granted, "anything"), signs(OtherData, "")},
		{signing(withheld, ""), request{refusal: Refusal{KeyNotListed, "sign with " + fingerprint(withheld)}}},
		{append([]byte{typeExtension}, strs("query")...), request{action: decline}},
		{[]byte{19}, request{refusal: Refusal{NotSigning, "remove keys"}}},
		{[]byte{typeList, 0}, malformed},
		{[]byte{typeSign}, malformed},
		{append(inNamespace("git"), 19), malformed},
		{binding[:len(binding)-1], malformed},
	} {
		if got := narrowed.judge(c.message); got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.message, got, c.want)
		}
	}
}

func FuzzJudge(f *testing.F) {
	for _, seed := range [][]byte{{typeList}, {19}, binding, inNamespace("git"), signing(withheld, "data")} {
		f.Add(appendString(nil, seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		message, err := readMessage(bytes.NewReader(stream))
		if err != nil {
			return
		}
		ok := true
		switch r := narrowed.judge(message); r.action {
		case list:
			ok = bytes.Equal(message, []byte{typeList})
		case bind:
			ok = bytes.HasPrefix(message, append([]byte{typeExtension}, strs(sessionBind)...))
		case sign:
			key := message[5:][:binary.BigEndian.Uint32(message[1:])]
			ok = message[0] == typeSign && fingerprint(key) == narrowed[0] && r.use.Key == narrowed[0] && len(r.use.Untrusted) <= maxName
		case refuse, decline:
		}
		if !ok {
			t.Errorf("%q passes", message)
		}
	})
}

func FuzzNarrow(f *testing.F) {
	f.Add(bothKeys)
	f.Fuzz(func(t *testing.T, answer []byte) {
		if all, _, ok := Keys(nil).narrow(answer); ok && !bytes.Equal(all, answer) {
			t.Errorf("%q becomes %q", answer, all)
		}
		if _, count, _ := (Keys{"none"}).narrow(answer); count > 0 {
			t.Errorf("%q shows a key", answer)
		}
	})
}
