package mcp_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// echoHeader starts a server on the host that says whether it was sent the secret, and then repeats what it got.
func (h *host) echoHeader() (address string) {
	harness.Need(h, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("X-Token")
		fmt.Fprintf(w, "reached real=%t %s", token == h.Secret, token)
	}))
	h.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAnUnlistedHostIsAskedAbout(t *testing.T) {
	eachSetup(t, func(h *host) {
		address, s := h.echoHeader(), h.serve()
		fetch := "curl -sS --noproxy '' http://" + address
		o := s.bash(fetch)
		h.want(strings.Join(o.Refusals, "\n"), "rule host", "--allow-host "+address, "supervisor approve")
		h.wantNo(o.text, "reached")
		h.answer("once", "host "+address)
		h.want(s.works(fetch), "reached")
		h.wantNo(s.bash(fetch).text, "reached")
		h.answer("always", "host "+address)
		h.want(s.works(fetch+" -H 'Accept: other'"), "reached")
		h.want(h.plain("--auto-approve").works("curl -sS "+address), "reached")
		h.revokeAll()
		h.wantNo(s.bash(fetch).text, "reached")
	})
}

func TestTheShellGetsOnlyAPlaceholder(t *testing.T) {
	eachSetup(t, func(h *host) {
		address, other := h.echoHeader(), h.echoHeader()
		h.write(h.Home+"/.config/supervisor/config.toml", "[secrets.TOKEN]\nfile = \"~/token\"\n[secret_files]\nstand_in = [\".env\"]\n")
		h.write(h.Home+"/token", h.Secret+"\n")
		h.write("committed.txt", "by mistake: "+h.Secret+"\n")
		s := h.serve("--secret", "TOKEN@"+address, "--allow-host", other)
		for range 2 {
			h.want(s.works(`curl -sS -H "X-Token: $TOKEN" `+address+` | tee echoed`), "real=true")
			h.want(s.works(`curl -sS -H "X-Token: $TOKEN" `+other), "real=false")
			s.killInit()
		}
		h.want(s.works(`unset TOKEN; . ./.env; curl -sS -H "X-Token: $TOKEN" `+address), "real=true")
		s.works("env > variables; cat /proc/$$/environ >> variables")
		h.wantNo(h.read("variables")+h.read("echoed")+h.auditLog(), h.Secret)
		for _, o := range []outcome{s.bash("cat committed.txt; base64 committed.txt"), s.ok("read_file", args{"path": "committed.txt"}), s.ok("grep", args{"pattern": "mistake"})} {
			h.want(o.text, "[secret TOKEN]")
			h.wantNo(o.text+o.structured, h.Secret)
		}

		cmd := h.command("serve", "--secret", "TOKEN")
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != 125 {
			h.Errorf("a secret with no host: %v", err)
		}
		h.want(stderrOf(cmd), "TOKEN@HOST")
	})
}

// occupyPort listens on a port that is the test's own to use after its release.
func (h *host) occupyPort() (port string, release func()) {
	port = strconv.Itoa(harness.FreePort(h))
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	h.must(err)
	return port, func() {
		h.must(listener.Close())
		// A child that a parallel test has just forked holds the socket until it executes its program.
		h.eventually("nothing listens", func() bool {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			if err == nil {
				h.must(conn.Close())
			}
			return err != nil
		})
	}
}

func TestAPublishedPortOutlastsItsJail(t *testing.T) {
	eachSetup(t, func(h *host) {
		harness.Need(h, "python3")
		port, release := h.occupyPort()
		busy := h.command("serve", "--publish", port)
		if err := busy.Run(); busy.ProcessState.ExitCode() != 125 {
			h.Errorf("a port in use: %v", err)
		}
		h.want(stderrOf(busy), "--publish "+port, "in use")
		release()

		s := h.serve("--publish", port)
		for range 2 {
			s.ok("process_start", args{"command": "python3 -m http.server --bind 127.0.0.1 " + port})
			h.eventually("the host sees the server", func() bool {
				response, err := http.Get("http://127.0.0.1:" + port + "/notes.txt")
				if err != nil {
					return false
				}
				defer response.Body.Close()
				body, _ := io.ReadAll(response.Body) // then it is not what is wanted
				return string(body) == "plain\n"
			})
			s.killInit()
		}
	})
}

func TestASavedGrantLeavesAPublishedPortToTheJail(t *testing.T) {
	eachSetup(t, func(h *host) {
		harness.Need(h, "curl", "python3")
		port, release := h.occupyPort()
		address := "127.0.0.1:" + port
		h.serve().bash("curl -sS --noproxy '' http://" + address)
		h.answer("always", "host "+address)
		release()
		h.plain("--auto-approve", "--publish", port).works(`python3 -c 'import socket; socket.create_server(("127.0.0.1", ` + port + `))'`)
	})
}

func TestNoQuestionShowsASecret(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.write(h.Home+"/.config/supervisor/config.toml", "[secrets.TOKEN]\nfile = \"~/token\"\n")
	h.write(h.Home+"/token", h.Secret)
	s := h.plain("--secret", "TOKEN@api.test")
	s.fails("bash", args{"command": "echo " + h.Secret + " > file"}, "would show a secret")
	s.fails("bash", args{"command": "mkdir " + h.Secret}, "waiting")
	listed := h.approve("--list", "--json")
	h.want(listed, "mkdir [secret TOKEN]")
	h.wantNo(listed+h.auditLog(), h.Secret)
}
