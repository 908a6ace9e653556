package run_test

import (
	"fmt"
	"net"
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
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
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
