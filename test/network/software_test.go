//go:build software

package network_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

func TestCargo(t *testing.T) {
	t.Parallel()
	var minor int
	version, _ := exec.Command("cargo", "--version").Output() // no output is no version
	if _, err := fmt.Sscanf(string(version), "cargo 1.%d", &minor); err != nil || minor < 74 {
		harness.Missing(t, "cargo 1.74 or later, which can log in to a registry")
	}
	programs := rustForEveryone(t)
	crate := servers.Files{"left-1.0.0/Cargo.toml": "[package]\nname = \"left\"\nversion = \"1.0.0\"\n", "left-1.0.0/src/lib.rs": "// fetched\n"}.TarGzip(t)
	fetches(t, func(private bool) http.Handler {
		return servers.Files{
			"/config.json":                fmt.Sprintf(`{"dl": "https://registry.test/crates", "auth-required": %t}`, private),
			"/le/ft/left":                 fmt.Sprintf(`{"name": "left", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`, sha256.Sum256([]byte(crate))),
			"/crates/left/1.0.0/download": crate,
		}
	}, `export CARGO_REGISTRIES_OWN_INDEX=sparse+https://registry.test/ CARGO_NET_RETRY=0
		[ -z "$TOKEN" ] || export CARGO_REGISTRIES_OWN_TOKEN=$TOKEN CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token
		cargo new -q --vcs none app; cd app
		echo 'left = { version = "1", registry = "own" }' >> Cargo.toml
		cargo fetch; grep -q fetched ~/.cargo/registry/src/*/left-1.0.0/src/lib.rs`,
		func(n *internet) {
			n.Env = append(n.Env, "PATH="+filepath.Dir(n.Program)+":"+programs+":/usr/bin:/bin")
			n.Must(`mkdir ~/.cargo; printf '[http]\nproxy = "proxy.test:8080"\n' > ~/.cargo/config.toml`) // it holds only outside the jail
		})
}

// rustForEveryone returns a folder with cargo and rustc. Those of rustup lie in a home that other users cannot enter.
func rustForEveryone(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("/var/tmp", "supervisor-rust-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	const script = `root=$(rustc --print sysroot); chmod 755 "$1"
		[ "$root" = /usr ] || cp -al "$root/bin" "$root/lib" "$1" || cp -af "$root/bin" "$root/lib" "$1"`
	if out, err := exec.Command("sh", "-ec", script, "sh", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return folder + "/bin"
}

// A parent is the one thing that Maven fetches without needing a plugin.
func TestMaven(t *testing.T) {
	t.Parallel()
	harness.Need(t, "mvn")
	const (
		coordinates = `<groupId>example</groupId><artifactId>left</artifactId><version>1</version>`
		parent      = `<project><modelVersion>4.0.0</modelVersion>` + coordinates + `<packaging>pom</packaging><name>fetched</name></project>`
	)
	fetches(t, always(servers.Files{"/example/left/1/left-1.pom": parent, "/example/left/1/left-1.pom.sha1": fmt.Sprintf("%x", sha1.Sum([]byte(parent)))}), `
		echo '<project><modelVersion>4.0.0</modelVersion><parent>`+coordinates+`</parent><artifactId>app</artifactId><packaging>pom</packaging></project>' > pom.xml
		echo '<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>https://registry.test</url></mirror></mirrors>
			<servers><server><id>own</id><username>me</username><password>${env.TOKEN}</password></server></servers></settings>' > settings.xml
		mvn -B -q -C -s settings.xml validate; grep -q fetched ~/.m2/repository/example/left/1/left-1.pom`)
}
