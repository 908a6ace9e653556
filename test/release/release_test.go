//go:build software

// Package release_test installs the supervisor in each way that users do, from the last
// commit, and runs the examples for CI services with what it installed.
package release_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"supervisor/test/harness"
)

var checkout, _ = filepath.Abs("../..")

func TestMain(m *testing.M) { harness.Main(m) }

// asBuilder runs a script as the tests' own user, who has the Go modules.
func asBuilder(folder, script string) error {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "CHECKOUT="+checkout)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return nil
}

// The clone is removed, so that nothing installed can lean on it.
var buildRelease = sync.OnceValue(func() error {
	return asBuilder(harness.BuildFolder(), `
		git clone -q "file://$CHECKOUT" clone
		make -s -C clone install PREFIX="$PWD/made"
		make -s -C clone install PREFIX="$PWD/unmade"
		make -s -C clone uninstall PREFIX="$PWD/unmade"
		GOBIN=$PWD/go-installed/bin go install -C clone -buildvcs=true ./cmd/...
		make -s -C clone dist
		mv clone/dist dist
		make -s -C clone dist ARCHITECTURES=$(go env GOARCH)
		mv clone/dist again
		rm -rf clone`)
})

// newMachine has no supervisor on its PATH, and the release in $RELEASE.
func newMachine(t *testing.T) *harness.Machine {
	t.Helper()
	if err := buildRelease(); err != nil {
		t.Fatal(err)
	}
	m := harness.New(t, harness.Setup{})
	m.Env = append(m.Env, "PATH=/usr/bin:/bin:/usr/sbin:/sbin", "RELEASE="+harness.BuildFolder(), "ARCH="+runtime.GOARCH,
		"DPKG_ROOT="+m.Top+"/system", "DPKG_FORCE=script-chrootless,not-root")
	m.Must(`mkdir -p $DPKG_ROOT/var/lib/dpkg/{updates,info} $DPKG_ROOT/var/log; touch $DPKG_ROOT/var/lib/dpkg/status`)
	return m
}

func want(t *testing.T, m *harness.Machine, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) || strings.Contains(got, m.Secret) {
			t.Fatalf("want %q and no secret in\n%s", part, got)
		}
	}
}

const useIt = `
supervisor version
supervisor doctor > /dev/null
supervisor run -- bash -c 'cat notes.txt .env' || true
coproc supervisor serve --auto-approve
for message in '"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}' \
	'"method":"tools/call","params":{"name":"bash","arguments":{"command":"echo served-$((6*7)); cat .env"}}'; do
	echo "{\"jsonrpc\":\"2.0\",\"id\":1,$message}" >&${COPROC[1]}
	read -r answer <&${COPROC[0]}
done
echo "$answer"`

func TestEachInstallationRunsAndServesForAnOrdinaryUser(t *testing.T) {
	for name, install := range map[string]string{
		"make install": `PATH=$RELEASE/made/bin:$PATH`,
		"go install":   `PATH=$RELEASE/go-installed/bin:$PATH`,
		"archive":      `mkdir ~/.local; tar -C ~/.local --strip-components=1 -xf $RELEASE/dist/*-$ARCH.tar.gz; PATH=~/.local/bin:$PATH`,
		"package":      `dpkg -i $RELEASE/dist/*_$ARCH.deb; PATH=$DPKG_ROOT/usr/bin:$PATH`,
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			got := m.Must(install + useIt)
			if want(t, m, got, "plain\n", "served-42", "it is a secret file"); strings.Contains(got, "supervisor devel") {
				t.Errorf("it has no version:\n%s", got)
			}
		})
	}
}

func TestAReleaseIsWholeAndRepeatable(t *testing.T) {
	m := newMachine(t)
	want(t, m, m.Must(`
		cd $RELEASE/dist
		sha256sum -c SHA256SUMS
		sha256sum -c ../again/SHA256SUMS > /dev/null
		[ -z "$(find ../unmade -type f)" ]
		# A folder's size depends on the builder's file system, so it must not count.
		[ $(dpkg-deb -f *_amd64.deb Installed-Size) = $(dpkg-deb -c *_amd64.deb | awk '{ sum += int(($3 + 1023) / 1024) } END { print sum }') ]
		for arch in amd64 arm64; do
			echo $arch $(dpkg-deb -f *_$arch.deb Package Architecture) machine $(tar -xOf *-$arch.tar.gz --wildcards '*/bin/supervisor' | od -An -j18 -N1 -tx1)
		done
		dpkg-deb -c *_amd64.deb`),
		"amd64 Package: agent-supervisor Architecture: amd64 machine 3e", "arm64 Package: agent-supervisor Architecture: arm64 machine b7",
		"bin/supervisor-mcp", "bin/supervisor-containerd", "man1/supervisor.1.gz", "completions/supervisor", "_supervisor", "supervisor.fish", "docs/security.md")
}

func TestThePackageSwitchesItsProfileOnOnlyWhereAppArmorKnowsIt(t *testing.T) {
	m := newMachine(t)
	want(t, m, m.Must(`
		profiles=$DPKG_ROOT/etc/apparmor.d
		mkdir -p $profiles/abi
		dpkg -i $RELEASE/dist/*_$ARCH.deb
		[ ! -L $profiles/agent-supervisor ]
		touch $profiles/abi/4.0
		dpkg -i $RELEASE/dist/*_$ARCH.deb
		cat $DPKG_ROOT$(readlink $profiles/agent-supervisor)
		dpkg -r agent-supervisor
		[ ! -L $profiles/agent-supervisor ] && [ ! -e $DPKG_ROOT/usr/bin/supervisor ]`), "/usr/bin/supervisor", "userns,")
}

func TestTheManualPageAndCompletions(t *testing.T) {
	harness.Need(t, "mandoc", "zsh", "fish")
	m := newMachine(t)
	m.Env = append(m.Env, "PATH="+harness.BuildFolder()+"/made/bin:/usr/bin:/bin", "SHARE="+harness.BuildFolder()+"/made/share")
	want(t, m, m.Must(`
		mandoc -Tlint -Werror $SHARE/man/man1/supervisor.1
		mandoc -Tascii $SHARE/man/man1/supervisor.1 | sed 's/.\x08//g'`), "--add-dir DIR", "plugin import", "secret set", "--suggest", "It takes the flags of")
	want(t, m, m.Must(`
		. $SHARE/bash-completion/completions/supervisor
		COMP_WORDS=(supervisor plugin val) COMP_CWORD=2; _supervisor; echo "bash: ${COMPREPLY[*]}."
		echo "fish: $(fish -c 'source $SHARE/fish/vendor_completions.d/supervisor.fish; complete -C "supervisor run --add"; complete -C "supervisor run -- cat not"' | xargs)."
		zsh -fc '
			zmodload zsh/zpty; zpty z zsh -f
			zpty -w z "fpath+=$SHARE/zsh/site-functions; autoload compinit; compinit -u -D"
			zpty -w z "$(printf "supervisor expl\twr\t.env")"
			zpty -r z out "*secret*"; echo "zsh: $out"'`), "bash: validate.", "fish: --add-dir notes.txt.", "deny: write")
}
