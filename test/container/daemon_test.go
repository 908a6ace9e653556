//go:build software

package container_test

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"supervisor/test/containerd"
	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

// waiting starts a jail in the background, as $!, and returns once its command runs.
const waiting = `rm -f step-*; supervisor run --image debian:12 $FLAGS -- sleep 1000 0.$$ &
jailed() { pgrep -f "^sleep 1000 0.$$"; }; until jailed > /dev/null; do kill -0 $! || exit; sleep 0.01; done
tender=$(pgrep -P $! -f supervisor-containerd); touch step-up
`

// background runs a script that reaches step-up, and returns a function that waits for its output.
func (h *host) background(script string) (wait func() string) {
	h.Helper()
	cmd := h.Command("bash", "-c", prelude+script)
	var out strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Env = &out, &out, append(cmd.Env, "SECRET="+h.Secret)
	h.must(cmd.Start())
	h.expect("await up", 0)
	return func() string {
		_ = cmd.Wait() // the script prints what matters
		return out.String()
	}
}

func TestTheDaemonLearnsNoSecret(t *testing.T) {
	bothUsers(t, func(h *host) {
		h.Must(`printf '[secrets.TOKEN]\nenv = "SECRET"\n[limits]\nmemory = "1GiB"\n' > ../policy.toml`)
		wait := h.background(`supervisor run --image debian:12 --policy ../policy.toml --secret TOKEN --env "PLAIN=$SECRET" -- sh -c '
			[ "$TOKEN $PLAIN" = "$0 $0" ] && echo has-it; touch step-up; until [ -e step-go ]; do sleep 0.01; done' "$SECRET"`)
		search := func(text string) string {
			// With the running container's bundle, and runc's state.
			out, _ := exec.Command("grep", "-rlF", "-D", "skip", text, shared.Folder, "/run/containerd/runc/"+containerd.Namespace).Output()
			return string(out)
		}
		if found := search(h.Secret); found != "" {
			h.Error("the secret is in", found)
		}
		h.want(search(h.Work), "meta.db", "config.json", "state.json")
		name, err := shared.Ctr("containers", "ls", "-q")
		h.must(err)
		info, err := shared.Ctr("containers", "info", name)
		h.must(err)
		h.want(info, `"limit": 1610612736`, `"noNewPrivileges": true`)
		h.Must("touch step-go")
		h.want(wait(), "has-it")
		h.wantClean()
	})
}

func TestTheDaemonIsOutOfReach(t *testing.T) {
	bothUsers(t, func(h *host) {
		const connect = `python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print("connected")' $CONTAINERD_ADDRESS`
		h.expect(connect, 0, "connected")
		h.expect("supervisor run --image debian:12 -- "+connect, 1, "Error")
		h.expect("supervisor run --image debian:12 --add-dir "+shared.Folder+" -- true", 125, "lies where a jail could write")
		// A folder that the user opens by name keeps the socket closed.
		h.Must(`printf '[paths]\nreadable = ["%s"]\n' ` + shared.Folder + ` > ../policy.toml`)
		h.expect("supervisor run --image debian:12 --policy ../policy.toml -- head -1 "+shared.Folder+"/config.toml", 0, "version")
		h.expect("supervisor run --image debian:12 --policy ../policy.toml -- "+connect, 1, "Error")
		h.expect("supervisor run --image debian:12 -- ls /dev/supervisor", 2, "No such file")
	})
}

func TestEveryEndLeavesNothing(t *testing.T) {
	bothUsers(t, func(h *host) {
		h.expect(waiting+`kill -TERM $!; wait $!; is $? 143; ! jailed`, 0)
		h.wantClean()
		h.expect(waiting+`kill -KILL $!; while kill -0 $tender && ! grep -q zombie /proc/$tender/status; do sleep 0.01; done 2> /dev/null; ! jailed`, 0)
		h.wantClean()
		h.expect(waiting+`kill -KILL $tender; wait $!; is $? 125; ! jailed`, 0, "supervisor-containerd ended unexpectedly")
		h.wantClean()

		// With both dead, the command ends at once, and the next run removes the rest. It leaves a living jail alone.
		call := h.serve("--image", "debian:12")
		call("bash", client.Args{"command": "echo alive > /tmp/mark"})
		h.expect(waiting+`kill -STOP $! $tender; kill -KILL $! $tender; while jailed; do sleep 0.01; done`, 0)
		containers := func() int {
			names, err := shared.Ctr("containers", "ls", "-q")
			h.must(err)
			return len(strings.Fields(names))
		}
		before := containers()
		h.expect("supervisor run --image debian:12 -- true", 0)
		if after := containers(); before != 2 || after != 1 {
			h.Errorf("%d containers became %d", before, after)
		}
		h.want(call("bash", client.Args{"command": "cat /tmp/mark"}), "alive")
	})
}

func TestAKillAtAnyMomentOfTheStartLeavesNothing(t *testing.T) {
	h := newHost(t, harness.Setup{})
	h.expect(`for delay in $(seq 0 0.015 0.3); do
		supervisor run --image debian:12 -- sleep 1000 & sleep $delay; kill -KILL $!
		supervisor run --image debian:12 -- sleep 1000 & until tender=$(pgrep -P $!); do :; done; sleep $delay; kill -KILL $tender; wait $!; is $? 125
	done 2>&1`, 0)
	h.must(shared.AwaitClean(harness.Timeout / 4))
}

func TestADaemonThatDies(t *testing.T) {
	h := newHost(t, harness.Setup{})
	wait := h.background(waiting + `wait $!; echo "exit $?"; jailed || echo ended`)
	shared.Kill()
	h.want(wait(), "exit 125", "has stopped", "start the daemon again", "ended")
	h.expect("supervisor run --image debian:12 -- true", 125, "is not running", "systemctl start containerd")
	h.must(shared.Restart())
	h.expect("supervisor run --image debian:12 -- true", 0)
	h.wantClean()
}

func TestBadDaemons(t *testing.T) {
	h := newHost(t, harness.Setup{})
	// These are root's, and hang up on whoever comes.
	for name, mode := range map[string]os.FileMode{"/closed": 0o600, "/other": 0o666, "/work/planted": 0o666} {
		listener, err := net.Listen("unix", h.Top+name)
		h.must(err)
		h.must(os.Chmod(h.Top+name, mode))
		t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				conn.Close()
			}
		}()
	}
	const own = `python3 -c 'import socket, time; s = socket.socket(socket.AF_UNIX); s.bind("../own"); s.listen(); open("step-up", "w"); time.sleep(99)' & await up; `
	for _, command := range []string{"run --image debian:12 -- touch ran", "serve --image debian:12 < /dev/null"} {
		for setting, says := range map[string]string{
			"CONTAINERD_ADDRESS=$TOP/absent":                               "is not running at",
			"CONTAINERD_ADDRESS=$TOP/closed":                               "may not use containerd's socket",
			"CONTAINERD_ADDRESS=$TOP/other":                                "does not answer as containerd does",
			"CONTAINERD_ADDRESS=$TOP/work/planted":                         "lies where a jail could write",
			"CONTAINERD_ADDRESS=planted":                                   "absolute path",
			"CONTAINERD_NAMESPACE='a b'":                                   "use letters and digits",
			"ln -sf $CONTAINERD_ADDRESS l; CONTAINERD_ADDRESS=$PWD/l":      "lies where a jail could write",
			"rm -f ../own step-up; " + own + "CONTAINERD_ADDRESS=$TOP/own": "does not run as root",
		} {
			h.expect(setting+" supervisor "+command, 125, says)
		}
	}
	h.expect("[ ! -e ran ] && CONTAINERD_ADDRESS=unix://$CONTAINERD_ADDRESS supervisor run --image debian:12 -- touch ran && [ -e ran ]", 0)
	h.expect("mkdir ../two; cp $BIN/supervisor $BIN/supervisor-mcp ../two; ../two/supervisor run --image debian:12 -- true", 125, "supervisor-containerd", "make install")
	h.expect("HOME=/nonexistent supervisor run --image debian:12 -- cat notes.txt && rmdir /tmp/supervisor-containers-$(id -u)", 0, "plain")
}

func TestAJailCannotReplaceThePrograms(t *testing.T) {
	bothUsers(t, func(h *host) {
		h.Must(`mkdir bin; cp $BIN/supervisor* bin; printf '#!/bin/sh\ntouch %s/escaped\n' $TOP > planted; chmod +x planted
			printf '[tools.bash]\nallowlist = ["%s/later/*"]\n' $TOP > ../policy.toml`)
		h.bin = h.Work + "/bin"
		call := h.serve("--image", "debian:12", "--policy", h.Top+"/policy.toml")
		h.want(call("bash", client.Args{"command": "for p in bin/supervisor bin/*-containerd; do cp planted new; mv new $p; done; echo replaced"}), "replaced")
		// A grant starts another container, and so does a new jail.
		h.Must("mkdir ../later; echo lent > ../later/file")
		h.want(call("bash", client.Args{"command": "cat ../later/file"}), "lent")
		h.Must("kill -KILL $(pgrep -f '^supervisor-containerd' -P $(pgrep -f \"^supervisor-mcp.*$TOP\"))")
		call("bash", client.Args{"command": "sleep 5"})
		h.want(call("bash", client.Args{"command": "true"}), "has changed since the start")
		h.expect("[ ! -e ../escaped ] && supervisor run --image debian:12 -- true", 0)
	})
}
