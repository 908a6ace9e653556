package run_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// greeter starts a server on the host that speaks first, as a database does, and returns its port.
func greeter(t *testing.T) string {
	harness.Need(t, "curl")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer func() { _ = conn.Close() }()
				fmt.Fprint(conn, "HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\ngreeting\n")
				for buf := make([]byte, 512); err == nil; {
					_, err = conn.Read(buf)
				}
			}()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // the library wrote it
	return port
}

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	t.Parallel()
	allowed, other := greeter(t), greeter(t)
	clients := map[string]string{
		"no proxy": `exec 3<> /dev/tcp/127.0.0.1/$PORT && head -4 <&3`,
		"HTTP":     `curl -sS --noproxy "" http://127.0.0.1:$PORT`,
		"CONNECT":  `curl -sS --noproxy "" --proxytunnel http://localhost:$PORT`,
		"SOCKS5":   `curl -sS --noproxy "" --socks5-hostname ${HTTP_PROXY#http://} http://localhost:$PORT`,
	}
	harness.Each(t, func(t *testing.T, m *harness.Machine) {
		for name, client := range clients {
			for port, reached := range map[string]bool{allowed: true, other: false} {
				out := m.Shell("supervisor run --allow-host localhost:" + allowed + " --env PORT=" + port + " -- bash -c '" + client + "'").Output
				if strings.Contains(out, "greeting") != reached {
					t.Errorf("%s to port %s: %s", name, port, out)
				}
				if !reached && name != "no proxy" && !strings.Contains(out, "pass --allow-host") {
					t.Errorf("%s: no remedy in %s", name, out)
				}
			}
		}
		m.Must(`supervisor log | grep -q 'grant.*host .*:` + allowed + ` by --allow-host'; supervisor log --denied | grep -q :` + other)
	})
}

func TestHostsWithoutAConnection(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(`printf '[network]\nallow = ["*.example.test:443"]\ndeny = ["bad.example.test"]\n' > ../policy.toml`)
	for _, c := range []struct {
		command string
		status  int
		want    string
	}{
		{"explain --policy ../policy.toml host WWW.example.test", 0, "policy.toml:2"},
		{"explain --policy ../policy.toml host example.test", 1, "--allow-host example.test:443"},
		{"explain --policy ../policy.toml host www.example.test:22", 1, "--allow-host www.example.test:22"},
		{"explain --policy ../policy.toml --allow-host bad.example.test host bad.example.test", 1, "policy.toml:3"},
		{"explain --secret TOKEN@api.test --json host api.test", 0, "secret TOKEN"},
		{"explain host 169.254.169.254:80", 1, "deny"},
		{"explain host 'a b'", 125, "explain host"},
		{"run --allow-host localhost -- true", 125, "port"},
		{"run --allow-host localhost:8000 --publish 8000 -- true", 125, "publish another"},
		{"run --allow-host localhost:61080 -- true", 125, "in use"},
		{"explain --allow-host localhost:5432 host '[2002:7f00:1::5]:5432'", 1, "deny"},
		{"run -- curl -sS https://unlisted.test", 56, "pass --allow-host unlisted.test:443"},
		{"run -- bash -c 'printf nonsense > /dev/tcp/127.0.0.1/61080; curl -sS http://unlisted.test'", 0, "rule host"},
	} {
		if got := m.Shell("supervisor " + c.command); got.Status != c.status || !strings.Contains(got.Output, c.want) {
			t.Errorf("%s: exit %d: %s", c.command, got.Status, got.Output)
		}
	}
}

func TestAJailCannotReplaceItsProxy(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	out := m.Must(`mkdir bin; cp "$(dirname "$(command -v supervisor)")"/supervisor* bin
printf '#!/bin/sh\ntouch "%s/escaped"\n' "$TOP" > planted; chmod +x planted
bin/supervisor run -- bash -c 'cat planted > bin/supervisor-mcp; mv planted bin/supervisor-mcp; curl -sS http://unlisted.test'
test ! -e ../escaped`)
	if !strings.Contains(out, "rule host") {
		t.Error(out)
	}
}

func TestAHostIsAskedAboutAtTheTerminal(t *testing.T) {
	t.Parallel()
	first, second := greeter(t), greeter(t)
	s := newScreen(t, harness.Setup{})
	s.press(jailedShell, "inner> ")
	fetch := func(port string) string { return "curl -sS --noproxy '' http://127.0.0.1:" + port }
	s.press(fetch(first)+"\n", "connect to 127.0.0.1:"+first, prompt)
	s.press("session\n", "greeting", "inner> ")
	s.press(fetch(second)+"\n", prompt)
	s.press("no\n", "refused to connect", "inner> ")
	if out := s.unasked(fetch(first) + "; " + fetch(second)); strings.Count(out, "greeting") != 1 {
		t.Error(out)
	}
}

func TestAFewNoesAnswerForTheConnectionsThatWait(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	s := newScreen(t, harness.Setup{})
	s.press(jailedShell, "inner> ")
	s.press("curl -s -o /dev/null --parallel --parallel-immediate 'http://h[1-40].test' > /dev/null 2>&1; "+sayReady+"\n", prompt)
	s.awaitRest() // the other connections arrive
	s.press("no\n", prompt)
	s.press("no\n", prompt)
	s.press("no\n", "ready", "inner> ")
	s.press("curl -s http://later.test\n", "connect to later.test:80", prompt)
}

func TestTheJailsOwnServersAreReachedThroughTheProxy(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	const script = `import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.2", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://127.0.0.2:%d/notes.txt" % server.server_port).read())`
	harness.Each(t, func(t *testing.T, m *harness.Machine) {
		if out := m.Must(`supervisor run -- python3 -c "$SCRIPT"`, "SCRIPT="+script); !strings.Contains(out, "plain") {
			t.Error(out)
		}
	})
}

func TestAJailChoosesNoAuthority(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(`mkdir ../earlier; supervisor run --workdir ../earlier -- touch ca.pem; ln -s ../elsewhere link`)
	for _, file := range []string{"/work/ca.pem", "/earlier/ca.pem", "/work/link/ca.pem"} {
		got := m.Shell(`printf '[network]\nauthorities = ["%s"]\n' "$TOP$FILE" > ../policy.toml; supervisor run --policy ../policy.toml -- true`, "FILE="+file)
		if got.Status != 125 || !strings.Contains(got.Output, "could have written") {
			t.Errorf("%s: exit %d: %s", file, got.Status, got.Output)
		}
	}
	m.Must(`SSL_CERT_FILE=$TOP/stale.pem supervisor run --allow-host allowed.test -- true`)
}

func TestAPrivilegedPortHasItsOwnRemedy(t *testing.T) {
	t.Parallel()
	if start, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start"); string(start) != "1024\n" {
		t.Skip("this host has no privileged ports")
	}
	if got := harness.New(t, harness.Setup{}).Shell("supervisor run --publish 1 -- true"); got.Status != 125 || !strings.Contains(got.Output, "above 1023") {
		t.Errorf("exit %d: %s", got.Status, got.Output)
	}
}
