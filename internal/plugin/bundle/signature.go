package bundle

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/bom"
	"supervisor/internal/plugin/manifest"
)

// signedPrefix keeps a signature of a package from being one of anything else.
const signedPrefix = "supervisor plugin signature v1\n"

// Signer returns the key that signed the package, in base64, or nothing.
func (b *Bundle) Signer() string {
	if b.Manifest.Signature == nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString(b.Manifest.Publisher.PublicKey)
}

// signed returns the listing, in which the manifest is in the form of RFC 8785 and lacks its signature.
func (b *Bundle) signed() ([]byte, error) {
	files := slices.Clone(b.Files)
	own := &files[b.manifestIndex()]
	root, err := readMembers(own.Data)
	if err != nil {
		return nil, err
	}
	canonical := root.without("signature").value()
	err = canonical.Canonicalize()
	own.Data, own.IsExecutable = canonical, false
	return append([]byte(signedPrefix), listing(files)...), err
}

func (b *Bundle) verify() error {
	if b.Manifest.Signature == nil {
		return nil
	}
	message, err := b.signed()
	if err != nil || !ed25519.Verify(b.Manifest.Publisher.PublicKey, message, b.Manifest.Signature) {
		return manifest.Problems{{Path: "$.signature", Message: "it does not match the package and the publisher's key; " +
			`take the whole folder as it was signed or, if it is yours, run "supervisor plugin sign" again`}}
	}
	return nil
}

// Sign returns the package at a path as it is once signed, and its manifest before and after.
// A publisher's name, unless it is empty, replaces the one there.
func (r Reader) Sign(absolute string, key ed25519.PrivateKey, publisher string) (b *Bundle, before, after []byte, err error) {
	files, context, err := r.readSteady(absolute)
	if err != nil {
		return nil, nil, nil, err
	}
	if b = (&Bundle{Files: files}); b.manifestIndex() < 0 {
		return nil, nil, nil, errNoManifest
	}
	own := &files[b.manifestIndex()]
	before = own.Data
	root, err := readMembers(before)
	if err != nil {
		_, problems := manifest.Parse(before, context)
		return nil, nil, nil, cmp.Or(problems, err)
	}
	root = root.without("signature").withPublisher(publisher, key)
	own.Data = root.value()
	if b, err = parse(files, context); err != nil {
		_, problems := manifest.Parse(before, context) // these have the lines of the author's file
		return nil, nil, nil, cmp.Or(problems, err)
	}
	message, err := b.signed()
	if err != nil {
		return nil, nil, nil, err
	}
	signature := members{}.with("algorithm", quoted("ed25519")).with("value", encoded(ed25519.Sign(key, message)))
	whole := root.with("signature", signature.value()).value()
	if err := whole.Indent(jsontext.WithIndent("  ")); err != nil {
		return nil, nil, nil, err
	}
	own.Data = append([]byte(whole), '\n')
	var budget Budget
	for _, f := range files {
		if err := budget.Admit(f.Path, int64(len(f.Data))); err != nil {
			return nil, nil, nil, err
		}
	}
	b, err = verified(files, context)
	return b, before, own.Data, err
}

// members are a JSON object in its author's order.
type members []member

type member struct {
	name  string
	value jsontext.Value
}

func readMembers(data []byte) (all members, err error) {
	data = bom.Trim(data)
	if value := jsontext.Value(data); value.Kind() != '{' || !value.IsValid() {
		return nil, errors.New(`the manifest is no JSON object of valid Unicode; mend any \u escape that is half a pair`)
	}
	d := jsontext.NewDecoder(bytes.NewReader(data))
	_, err = d.ReadToken()
	for err == nil && d.PeekKind() == '"' {
		var m member
		if err = json.UnmarshalDecode(d, &m.name); err == nil {
			err = json.UnmarshalDecode(d, &m.value)
		}
		all = append(all, m)
	}
	return all, err
}

func (m members) index(name string) int {
	return slices.IndexFunc(m, func(one member) bool { return one.name == name })
}

func (m members) without(name string) members {
	return slices.DeleteFunc(slices.Clone(m), func(one member) bool { return one.name == name })
}

func (m members) with(name string, value jsontext.Value) members {
	if i := m.index(name); i >= 0 {
		return slices.Replace(slices.Clone(m), i, i+1, member{name, value})
	}
	return append(slices.Clone(m), member{name, value})
}

func (m members) withPublisher(name string, key ed25519.PrivateKey) members {
	var publisher members
	if i := m.index("publisher"); i >= 0 {
		var err error
		if publisher, err = readMembers(m[i].value); err != nil {
			publisher = members{{"name", m[i].value}}
		}
	}
	if name != "" {
		publisher = publisher.with("name", quoted(name))
	}
	return m.with("publisher", publisher.with("publicKey", encoded(key.Public().(ed25519.PublicKey))).value())
}

func (m members) value() jsontext.Value {
	var parts [][]byte
	for _, one := range m {
		parts = append(parts, slices.Concat(quoted(one.name), []byte(":"), one.value))
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
}

func quoted(s string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, s) // bytes that are not UTF-8 are replaced
	return value
}

func encoded(data []byte) jsontext.Value { return quoted(base64.StdEncoding.EncodeToString(data)) }
