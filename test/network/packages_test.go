package network_test

import (
	"net/http"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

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
				n.HTTPS("registry.test", handler)
				for _, step := range prepare {
					step(n)
				}
				n.jail(flags, script)
			})
		})
	}
}

func always(f servers.Files) func(bool) http.Handler {
	return func(bool) http.Handler { return f }
}

func TestCurl(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	fetches(t, always(servers.Files{"/file": "fetched"}), `is "$(curl -fsS ${TOKEN:+--oauth2-bearer $TOKEN} https://registry.test/file)" fetched`)
}

func TestNpm(t *testing.T) {
	t.Parallel()
	harness.Need(t, "npm")
	fetches(t, always(servers.Npm(t, "https://registry.test", "left", "", servers.Files{"index.js": `console.log("fetched")`})), `echo {} > package.json
		[ -z "$TOKEN" ] || echo '//registry.test/:_authToken=${TOKEN}' > .npmrc
		npm install --registry https://registry.test --no-audit --no-update-notifier --fetch-retries 0 left
		is "$(node -e 'require("left")')" fetched`,
		func(n *internet) { // a company's settings, which hold only outside the jail
			n.Must(`printf 'cafile=/etc/ssl/certs/ca-certificates.crt\nhttps-proxy=http://proxy.test:8080\n' > ~/.npmrc`)
		})
}

func TestGo(t *testing.T) {
	t.Parallel()
	fetches(t, always(servers.GoProxy(t)), `export GOPROXY=https://${TOKEN:+me:$TOKEN@}registry.test GOSUMDB=off
		go mod init example.test/app; go get example.test/left@v1.0.0
		is "$(go list -f '{{.Name}}' example.test/left)" fetched`)
}

func TestPip(t *testing.T) {
	t.Parallel()
	harness.Need(t, "/usr/bin/python3")
	fetches(t, always(servers.PyPI(t)), `PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) python3 -m pip install -q --target . --disable-pip-version-check --retries 0 --index-url https://${TOKEN:+me:$TOKEN@}registry.test/simple left
		is "$(python3 -c 'import left')" fetched`)
}
