package network_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

// files serves texts by their paths.
type files map[string]string

func (f files) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if text, ok := f[r.URL.Path]; ok {
		http.ServeContent(w, r, r.URL.Path, time.Time{}, strings.NewReader(text))
	} else {
		http.NotFound(w, r)
	}
}

func (f files) zip(t *testing.T) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, text := range f {
		entry, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(entry, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func (f files) tarGzip(t *testing.T) string {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, text := range f {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))})
		if err == nil {
			_, err = io.WriteString(archive, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// fetches has a script fetch from https://registry.test: through a tunnel, and then with a
// placeholder from a registry that wants the token. The script sets no proxy and no authority.
func fetches(t *testing.T, registry func(private bool) http.Handler, script string, prepare ...func(*internet)) {
	t.Helper()
	for flags, private := range map[string]bool{"--allow-host registry.test": false, "--secret TOKEN@registry.test:443": true} {
		t.Run(map[bool]string{false: "tunnelled", true: "swapped"}[private], func(t *testing.T) {
			t.Parallel()
			each(t, func(_ *testing.T, n *internet) {
				handler := registry(private)
				if private {
					handler = servers.Guarded(n.token, handler)
				}
				n.https("registry.test", handler)
				for _, step := range prepare {
					step(n)
				}
				n.jail(flags, script)
			})
		})
	}
}

func (f files) always(bool) http.Handler { return f }

func TestCurl(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	fetches(t, files{"/file": "fetched"}.always, `is "$(curl -fsS ${TOKEN:+--oauth2-bearer $TOKEN} https://registry.test/file)" fetched`)
}

func TestNpm(t *testing.T) {
	t.Parallel()
	harness.Need(t, "npm")
	tarball := files{"package/package.json": `{"name": "left", "version": "1.0.0"}`, "package/index.js": `console.log("fetched")`}.tarGzip(t)
	fetches(t, files{
		"/left": fmt.Sprintf(`{"name": "left", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "left", "version": "1.0.0",
			"dist": {"tarball": "https://registry.test/left.tgz", "shasum": "%x"}}}}`, sha1.Sum([]byte(tarball))),
		"/left.tgz": tarball,
	}.always, `echo {} > package.json
		[ -z "$TOKEN" ] || echo '//registry.test/:_authToken=${TOKEN}' > .npmrc
		npm install --registry https://registry.test --no-audit --no-update-notifier --fetch-retries 0 left
		is "$(node -e 'require("left")')" fetched`,
		func(n *internet) { // a company's settings, which hold only outside the jail
			n.Must(`printf 'cafile=/etc/ssl/certs/ca-certificates.crt\nhttps-proxy=http://proxy.test:8080\n' > ~/.npmrc`)
		})
}

func TestGo(t *testing.T) {
	t.Parallel()
	const module = "module example.test/left\n"
	fetches(t, files{
		"/example.test/left/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"/example.test/left/@v/v1.0.0.mod":  module,
		"/example.test/left/@v/v1.0.0.zip":  files{"example.test/left@v1.0.0/go.mod": module, "example.test/left@v1.0.0/left.go": "package fetched\n"}.zip(t),
	}.always, `export GOPROXY=https://${TOKEN:+me:$TOKEN@}registry.test GOSUMDB=off
		go mod init example.test/app; go get example.test/left@v1.0.0
		is "$(go list -f '{{.Name}}' example.test/left)" fetched`)
}

func TestPip(t *testing.T) {
	t.Parallel()
	harness.Need(t, "/usr/bin/python3")
	fetches(t, files{
		"/simple/left/": `<!DOCTYPE html><a href="/left-1.0-py3-none-any.whl">left-1.0-py3-none-any.whl</a>`,
		"/left-1.0-py3-none-any.whl": files{
			"left.py":                     `print("fetched")`,
			"left-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: left\nVersion: 1.0\n",
			"left-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"left-1.0.dist-info/RECORD":   "",
		}.zip(t),
	}.always, `PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) python3 -m pip install -q --target . --disable-pip-version-check --retries 0 --index-url https://${TOKEN:+me:$TOKEN@}registry.test/simple left
		is "$(python3 -c 'import left')" fetched`)
}
