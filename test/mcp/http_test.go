package mcp_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"supervisor/test/mcp/client"
)

// endpoint is a server that listens, with no client on its standard streams.
type endpoint struct {
	*host
	cmd                   *exec.Cmd
	url, token, tokenFile string
	web                   *http.Client
}

func (h *host) listen(address string) *endpoint { return h.listenWith(address, "--auto-approve") }

func (h *host) listenWith(address string, flags ...string) *endpoint {
	h.Helper()
	cmd := h.command(append([]string{"serve", "--listen", address}, flags...)...)
	h.must(cmd.Start())
	h.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have ended it
		_ = cmd.Wait()
	})
	announcement := regexp.MustCompile(`listening on (\S+).*; the bearer token is in (\S+)\n`)
	h.eventually("the server speaks", func() bool { return strings.Contains(stderrOf(cmd), "\n") })
	found := announcement.FindStringSubmatch(stderrOf(cmd))
	if found == nil {
		h.Fatal(stderrOf(cmd))
	}
	transport := &http.Transport{DisableKeepAlives: true}
	e := &endpoint{host: h, cmd: cmd, url: found[1], tokenFile: found[2], token: strings.TrimSpace(h.read(found[2])), web: &http.Client{Transport: transport}}
	if socket, ok := strings.CutPrefix(e.url, "unix:"); ok {
		e.url = "http://localhost/mcp"
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	}
	return e
}

// bashRequest is a stateless call with all that the server wants.
func (e *endpoint) bashRequest(ctx context.Context, command string) *http.Request {
	body := client.Request(1, "tools/call", args{"name": "bash", "arguments": args{"command": command}, "_meta": args{
		"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": args{},
	}})
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	e.must(err)
	r.Header = http.Header{
		"Authorization": {"Bearer " + e.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"bash"},
	}
	return r
}

func (e *endpoint) do(r *http.Request, status int) string {
	e.Helper()
	response, err := e.web.Do(r)
	e.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if e.must(err); response.StatusCode != status {
		e.Errorf("got %s, want %d: %.300s", response.Status, status, body)
	}
	return string(body)
}

func (e *endpoint) bash(command string) string {
	e.Helper()
	return e.do(e.bashRequest(e.Context(), command), http.StatusOK)
}

func (h *host) wantOwnerOnly(path string) {
	h.Helper()
	info, err := os.Stat(path)
	if h.must(err); info.Mode().Perm() != 0o600 {
		h.Errorf("%s has the mode %v", path, info.Mode())
	}
}

func TestHTTPChecksEveryRequest(t *testing.T) {
	eachSetup(t, func(h *host) {
		for _, address := range []string{"127.0.0.1:0", "unix:" + h.Top + "/socket"} {
			e := h.listen(address)
			for _, c := range []struct {
				header, value string
				status        int
			}{
				{"Authorization", "", 401}, {"Authorization", "Bearer ", 401}, {"Authorization", "Bearer " + e.token + "x", 401},
				{"Origin", "http://evil.invalid", 403}, {"Origin", "http://localhost:3000", 403}, {"Origin", "null", 403},
				{"Host", "evil.invalid", 403}, {"Host", "localhost.evil.invalid", 403},
			} {
				r := e.bashRequest(h.Context(), "echo >ran")
				if r.Header.Set(c.header, c.value); c.header == "Host" {
					r.Host = c.value
				}
				e.do(r, c.status)
			}
			h.wantNo(e.bash("ls"), "ran")
			for body, status := range map[string]int{`{"broken`: 400, strings.Repeat(" ", 32<<20+1): 413} {
				r := e.bashRequest(h.Context(), "")
				r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
				e.do(r, status)
			}
			h.wantOwnerOnly(e.tokenFile)
			h.wantNo(e.bash("env; cat "+e.tokenFile+" /proc/*/cmdline")+stderrOf(e.cmd)+h.auditLog(), e.token)
			h.must(e.cmd.Process.Signal(syscall.SIGTERM))
			h.must(e.cmd.Wait())
			h.wantNo(h.read(e.tokenFile), e.token)
		}
	})
}

func TestJailCannotReachTheListener(t *testing.T) {
	h := newHost(t, ordinary)
	e := h.listen("0")
	port := strings.TrimSuffix(strings.TrimPrefix(e.url, "http://127.0.0.1:"), "/mcp")
	h.want(e.bash("echo >/dev/tcp/127.0.0.1/"+port), "Connection refused")

	socket := h.Top + "/socket"
	e = h.listen("unix:" + socket)
	h.wantOwnerOnly(socket)
	h.want(e.bash("stat "+socket), "No such file")
	h.refusesToStart("in use", "--listen", "unix:"+socket)
	h.must(e.cmd.Process.Kill())
	_ = e.cmd.Wait() // it was killed
	h.listen("unix:" + socket).bash("true")

	h.must(os.Symlink(h.Work, h.Top+"/link"))
	h.refusesToStart("could reach", "--listen", "unix:socket")
	h.refusesToStart("could reach", "--listen", "unix:"+h.Top+"/link/socket")
	h.refusesToStart("expected PORT", "--listen", "unix:")
}

func TestOneClientCannotCancelAnothersCall(t *testing.T) {
	e := newHost(t, ordinary).listen("0")
	answer := make(chan string)
	go func() {
		answer <- e.do(e.bashRequest(t.Context(), "echo > up; until [ -e go ]; do sleep 0.01; done; echo fini''shed"), http.StatusOK)
	}()
	e.awaitFile("up")
	cancel := e.bashRequest(t.Context(), "")
	const body = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	cancel.Body, cancel.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	cancel.Header.Set("Mcp-Method", "notifications/cancelled")
	e.do(cancel, http.StatusAccepted)
	e.write("go", "")
	e.want(<-answer, "finished")
}

func TestClosedConnectionCancelsTheCall(t *testing.T) {
	h := newHost(t, ordinary)
	e := h.listen("localhost:0")
	ctx, cancel := context.WithCancel(t.Context())
	r := e.bashRequest(ctx, "echo $$ >pid; sleep 1000")
	go func() {
		if response, err := e.web.Do(r); err == nil {
			<-ctx.Done()
			response.Body.Close()
		}
	}()
	h.awaitFile("pid")
	cancel()
	h.eventually("the command ends", func() bool { return strings.Contains(e.bash("kill -0 $(cat pid)"), "No such process") })
}
