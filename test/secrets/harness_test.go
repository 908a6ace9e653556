// Package secrets_test runs the programs against a real GNOME Keyring. Each test has a bus and a home of its own.
package secrets_test

import (
	"os"
	"strings"
	"testing"

	"supervisor/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// prelude starts every script. A user namespace has a kernel keyring of its own, which list looks at too.
const prelude = `set -eu -o pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR
value=$SECRET; unset SECRET
config() { mkdir -p ~/.config/supervisor; printf '%s\n' "$@" > ~/.config/supervisor/config.toml; }
list() { unshare -c supervisor secret list "$@"; }
same() { [ "$1" = "$2" ] || { printf 'got  %s\nwant %s\n' "$1" "$2"; return 1; }; }
digest() { printf %s "$1" | sha256sum; }
# gets VALUE FLAG... checks what a jailed command finds in TOKEN. Output is redacted, so it compares digests.
gets() { same "$(supervisor run "${@:2}" -- sh -c 'printf %s "$TOKEN" | sha256sum')" "$(digest "$1")"; }
# refuses PATTERN COMMAND... wants status 125, and a message without the value.
refuses() {
	local status=0 said
	said=$("${@:2}" 2>&1) || status=$?
	[[ $status = 125 && $said = *$1* && $said != *"$value"* ]] || { printf 'status %s: %s\nwant 125: %s\n' $status "$said" "$1"; return 1; }
}
ask() { dbus-send --session --print-reply --dest="$1" "${@:2}"; }
keyring() {
	printf made-up | gnome-keyring-daemon --foreground --unlock --components=secrets > /dev/null 2>&1 &
	daemon=$!
	until ask org.freedesktop.secrets /org/freedesktop/secrets org.freedesktop.Secret.Service.ReadAlias string:default 2> /dev/null | grep login > /dev/null
	do kill -0 $daemon; sleep 0.05; done
}
lock() {
	ask org.freedesktop.secrets /org/freedesktop/secrets org.freedesktop.Secret.Service.Lock \
		array:objpath:/org/freedesktop/secrets/collection/login > /dev/null
}
store() { printf %s "$value" | supervisor secret set "$@"; }
`

// A host is a machine whose scripts have a made-up secret in $value.
type host struct {
	*harness.Machine
	t *testing.T
}

// each runs a test as an ordinary user and as root.
func each(t *testing.T, test func(host)) {
	t.Parallel()
	harness.Need(t, "gnome-keyring-daemon", "dbus-run-session", "dbus-send", "secret-tool", "unshare", "python3")
	for _, setup := range [...]harness.Setup{{}, {Root: true}} {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			h := host{harness.New(t, setup), t}
			bin := harness.Build(t, 0, "supervisor/cmd/supervisor-mcp", "supervisor/cmd/supervisor")
			// With this address, a script without a bus of its own cannot find the user's.
			h.Env = append(h.Env, "PATH="+bin+":/usr/bin:/bin", "XDG_RUNTIME_DIR="+h.Top+"/run", "DBUS_SESSION_BUS_ADDRESS=unix:path="+h.Top+"/run/bus")
			h.Must(`mkdir -m 700 "$TOP/run"; rm .env ~/.ssh/key ../elsewhere/private.txt`)
			h.write("bus.conf", harness.BusConfig(h.Top+"/run/bus"))
			test(h)
		})
	}
}

func (h host) write(name, content string) {
	h.t.Helper()
	if err := os.WriteFile(h.Top+"/"+name, []byte(content), 0o644); err != nil {
		h.t.Fatal(err)
	}
}

// run runs a script behind some words, and then looks for the secret in every file. A test that puts it in one removes that.
func (h host) run(wrapper, script string) {
	h.t.Helper()
	h.write("script", prelude+script)
	if out := h.Must(wrapper + ` bash "$TOP/script"`); strings.Contains(out, h.Secret) {
		h.t.Errorf("the secret was printed:\n%s", out)
	}
	if found := h.Shell(`grep -rlsF -D skip "$SECRET" "$TOP"`).Output; found != "" {
		h.t.Errorf("the secret is in %s", found)
	}
}

const onBus = `dbus-run-session --config-file="$TOP/bus.conf" --`

// play runs a script as both users.
func play(t *testing.T, wrapper, script string) {
	each(t, func(h host) { h.run(wrapper, script) })
}
