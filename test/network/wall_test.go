package network_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// sharedSetups are those whose jails have no network namespace. The second has no help from Landlock.
var sharedSetups = []harness.Setup{{Backend: harness.Seccomp}, {Backend: harness.Seccomp, Root: true, Landlock: harness.OldestLandlock}}

// withScripts puts the scripts of testdata in the workspace, and in the file "port" one that stays free when they close it.
func withScripts(t *testing.T, m *harness.Machine) *harness.Machine {
	t.Helper()
	harness.Need(t, "python3")
	if err := os.CopyFS(m.Work, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	m.Must("echo " + strconv.Itoa(harness.FreePort(t)) + " > port")
	return m
}

func onSharedNetwork(t *testing.T, test func(*testing.T, *harness.Machine)) {
	for _, setup := range sharedSetups {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			test(t, withScripts(t, harness.New(t, setup)))
		})
	}
}

func onEachNetwork(t *testing.T, test func(*testing.T, *harness.Machine)) {
	onSharedNetwork(t, test)
	test(t, withScripts(t, harness.New(t, harness.Setup{Landlock: harness.OldestLandlock})))
}

func TestTheJailsOwnSocketsWork(t *testing.T) {
	t.Parallel()
	withScripts(t, harness.New(t, harness.Setup{})).Must("python3 own.py")
	onEachNetwork(t, func(t *testing.T, m *harness.Machine) {
		if out := m.Must("supervisor run -- python3 own.py"); strings.Contains(out, "supervisor:") {
			t.Errorf("the supervisor was not silent:\n%s", out)
		}
	})
}

func TestNoServerOfTheHostsIsReached(t *testing.T) {
	t.Parallel()
	if out := withScripts(t, harness.New(t, harness.Setup{})).Must("python3 host.py"); !strings.Contains(out, "missed: []") {
		t.Errorf("without a jail:\n%s", out)
	}
	onEachNetwork(t, func(t *testing.T, m *harness.Machine) {
		if out := m.Must("python3 host.py supervisor run --"); !strings.Contains(out, "reached 0 of") {
			t.Error(out)
		}
	})
}

func TestSharedPortsAndNamesLeadNowhere(t *testing.T) {
	t.Parallel()
	for _, name := range strings.Fields("closed_port waiting_client joins_group joined_later poses_as_service takes_allowed_port takes_upstream_port other_jail hears_udp lists_sockets") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if out := withScripts(t, harness.New(t, harness.Setup{})).Must("python3 shared.py " + name); !strings.HasSuffix(out, "succeeded") {
				t.Errorf("without a jail:\n%s", out)
			}
			onSharedNetwork(t, func(t *testing.T, m *harness.Machine) {
				if out := m.Must("python3 shared.py " + name + " supervisor run --"); !strings.HasSuffix(out, "failed") || strings.Contains(out, "supervisor:") {
					t.Error(out)
				}
			})
		})
	}
}

// The test's machine and its neighbour are two network namespaces with a cable between them, and no other route.
func TestNoPacketLeavesLoopback(t *testing.T) {
	t.Parallel()
	harness.Need(t, "ss", "unshare", "nsenter", "curl", "python3")
	const script = `
await() { for _ in $(seq 3000); do "$@" && return; sleep 0.02; done; return 1; }
unshare -n bash -c 'touch apart; exec python3 -m http.server 8001' > /dev/null 2>&1 & neighbour=$!
await test -e apart
ip link set lo up; ip link add near type veth peer name far netns $neighbour
ip addr add 192.0.2.1/24 dev near; ip link set near up
nsenter -t $neighbour -n sh -c 'ip addr add 192.0.2.2/24 dev far; ip link set far up'
get="curl -sf --noproxy * -o /dev/null"; set -f
await $get http://192.0.2.2:8001
fails supervisor run -- $get http://192.0.2.2:8001
port=8002
for address in 0.0.0.0 ::; do
	python3 -m http.server -b $address $port > /dev/null 2>&1 &
	await nsenter -t $neighbour -n $get http://192.0.2.1:$port
	port=$((port + 1))
	supervisor run --publish $port -- python3 -m http.server -b $address $port > /dev/null 2>&1 &
	await $get http://127.0.0.1:$port
	fails nsenter -t $neighbour -n $get http://192.0.2.1:$port
	fails $get http://192.0.2.1:$port
	port=$((port + 1))
done
python3 -c "$UNTIE"; fails supervisor run -- python3 -c "$UNTIE"
fails supervisor run -- python3 -c 'import socket; socket.socket().bind(("192.0.2.1", 0))'
kill $(jobs -p)`
	const untie = `import socket; socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"near")`
	m := harness.New(t, sharedSetups[1])
	m.Must(`PATH=$PATH:/usr/sbin:/sbin unshare -n bash -ec "$SCRIPT"`, "SCRIPT="+prelude+script, "UNTIE="+untie)
}

// In a network namespace of the test's, every listener is the supervisor's. Each is tried from outside while the jail runs.
func TestOnlyItsOwnJailUsesAProxy(t *testing.T) {
	t.Parallel()
	harness.Need(t, "ss", "unshare", "curl", "python3")
	const script = `ip link set lo up
python3 -m http.server -b 127.0.0.1 8001 > /dev/null 2>&1 &
get="curl -s --max-time 30 --noproxy none http://localhost:8001/notes.txt"
$get --retry 20 --retry-connrefused
mkfifo ready go
supervisor run --allow-host localhost:8001 -- bash -c "$get > got; echo > ready; cat go; $get >> got" &
cat ready
for port in 61080 $(ss -Htln 'sport != 8001' | awk '{ sub(/.*:/, "", $4); print $4 }'); do
	fails $get --max-time 1 --proxy 127.0.0.1:$port
	fails supervisor run -- $get --fail --proxy 127.0.0.1:$port
done
echo > go; wait $!; is "$(xargs < got)" "plain plain"; kill %1`
	m := harness.New(t, sharedSetups[1])
	m.Must(`PATH=$PATH:/usr/sbin:/sbin unshare -n bash -ec "$SCRIPT"`, "SCRIPT="+prelude+script)
}

func TestRuntimesServeThemselves(t *testing.T) {
	t.Parallel()
	harness.Need(t, "node")
	const node = `const cluster = require("cluster"), http = require("http")
require("os").networkInterfaces()
cluster.schedulingPolicy = cluster.SCHED_NONE // the workers listen on a socket that the primary has bound
if (cluster.isWorker) http.createServer((_, answer) => answer.end("served")).listen(0)
else cluster.fork().on("listening", async ({port}) => { console.log(await (await fetch("http://localhost:" + port)).text()); process.exit() })`
	served := harness.Build(t, 0, "supervisor/test/network/served") + "/served"
	onSharedNetwork(t, func(_ *testing.T, m *harness.Machine) {
		m.Must(prelude+`echo "$JS" > own.js; cp "$GO" .
			is "$(supervisor run -- node own.js)" served; is "$(supervisor run -- ./served)" served`, "JS="+node, "GO="+served)
	})
}
