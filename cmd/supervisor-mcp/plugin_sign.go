package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"supervisor/internal/bom"
	"supervisor/internal/cli"
	"supervisor/internal/plugin/bundle"
	"supervisor/internal/plugin/manage"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

const (
	keyBlock   = "PRIVATE KEY"
	maxKeyFile = 16 << 10
)

func signPlugin(c *pluginCall, args []string) error {
	var keyFile, publisher string
	var isNew bool
	operands, err := c.parse(args,
		cli.Flag{Name: "--key", Placeholder: "FILE", Value: &keyFile, Help: "an Ed25519 private key, as PKCS #8 in PEM"},
		cli.Flag{Name: "--new-key", Switch: &isNew, Help: "make that file first; it must not exist"},
		cli.Flag{Name: "--publisher", Placeholder: "NAME", Value: &publisher, Help: "the name to publish under"},
	)
	if err != nil {
		return err
	}
	if keyFile == "" {
		return errors.New("sign needs --key FILE; add --new-key to make one there")
	}
	at, err := packagePath(operands[0])
	if err != nil {
		return fmt.Errorf("%s: %w; name the package's folder", operands[0], err)
	}
	keyAt, err := packagePath(keyFile)
	if err == nil && (sys.Within(keyAt, at) || sys.Within(c.setting.Host.Real(keyAt), at)) {
		err = errors.New("it would be published with the package; keep it outside")
	}
	var key ed25519.PrivateKey
	if err == nil && isNew {
		_, key, err = ed25519.GenerateKey(nil)
	} else if err == nil {
		key, err = readKey(keyFile)
	}
	if err != nil {
		return fmt.Errorf("--key %s: %w", keyFile, err)
	}
	b, before, after, err := c.reader().Sign(at, key, publisher)
	if err != nil {
		return fmt.Errorf("%s: %w", operands[0], err)
	}
	if isNew {
		if err := writeKey(keyFile, key); err != nil {
			return fmt.Errorf("cannot make the key: %w; choose another path, or leave out --new-key", err)
		}
	}
	if err := replaceManifest(at, before, after); err != nil {
		return err
	}
	signed := manage.Package{Bundle: b, Source: at}.Copy()
	return answer(c, validation{true, b.Manifest.ID, signed, manifest.Problems{}},
		fmt.Sprintf("Signed %s %s with the key %s: %s", b.Manifest.ID, signed.Version, signed.Signer, signed.Digest))
}

func replaceManifest(at string, before, after []byte) error {
	if info, err := os.Lstat(at); err == nil && info.IsDir() {
		at = filepath.Join(at, manifest.FileName)
	}
	return statefile.Update(at, func(old []byte) ([]byte, error) {
		if !bytes.Equal(old, before) {
			return nil, fmt.Errorf("%s: %w", at, bundle.ErrChanging)
		}
		return after, nil
	})
}

// readKey also takes a pipe, so that the key can come from a password manager.
func readKey(path string) (ed25519.PrivateKey, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; add --new-key to make one", errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile))
	if block, _ := pem.Decode(bom.Trim(data)); err == nil && block != nil && block.Type == keyBlock {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // the remedy is the same
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New(`it is no unencrypted Ed25519 key in PKCS #8; make one with --new-key, or with "openssl genpkey -algorithm ed25519"`)
}

func writeKey(path string, key ed25519.PrivateKey) error {
	data, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(file, &pem.Block{Type: keyBlock, Bytes: data}), file.Sync(), file.Close())
}
