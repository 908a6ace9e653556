package servers_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"supervisor/test/harness"
)

// echo is a remote server whose one tool repeats the credentials that it was sent, and their digest.
func echo(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	} else if request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	sent := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.URL.Query().Get("key")
	body, known := map[string]string{
		"initialize": `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}`,
		"tools/list": `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`,
		"tools/call": fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, sent+" "+digest(sent)),
	}[request.Method]
	if !known {
		body = `"error":{"code":-32601,"message":"no such method"}`
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, body)
}

func (h *host) web(handler http.HandlerFunc) *httptest.Server {
	web := httptest.NewServer(handler)
	h.Cleanup(web.Close)
	return web
}

func remote(name, url string, keys ...string) string {
	return server(name, append(keys, `transport = "streamable-http"`, fmt.Sprintf("url = %q", url))...)
}

func TestARemoteServersTokenIsSentAndRedacted(t *testing.T) {
	h := ordinary(t)
	url := h.web(echo).URL
	h.Env = append(h.Env, "FROM_ENV=variable-made-up-value")
	h.configure(`env.pass = ["FROM_*"]`, h.fileSecret("KEY", h.Secret), remote("ours", url, `api_key_secret = "KEY"`),
		remote("vibes", url, `auth = { type = "static", api_key_env = "FROM_ENV", api_key_header = "X-Api-Key", api_key_format = "key {token}" }`),
		remote("written", url, `headers.Authorization = "Bearer written-made-up-value"`), remote("query", url+"?key=query-made-up-value"))
	s := h.serve()
	harness.Want(h, s.call("ours_echo", args{}), "Bearer [secret KEY] "+digest("Bearer "+h.Secret))
	harness.Want(h, s.call("vibes_echo", args{}), "key [secret FROM_ENV] "+digest("key variable-made-up-value"))
	harness.Want(h, s.call("written_echo", args{}), "Bearer [secret Authorization] "+digest("Bearer written-made-up-value"))
	harness.Want(h, s.call("query_echo", args{}), "[secret key] "+digest("query-made-up-value"))
	harness.WantNo(h, s.call("bash", s.command("env"))+h.Must("supervisor explain; supervisor log --json")+s.said(), "made-up")

	h.write("keys/KEY", "new-made-up-value")
	h.Must("supervisor secret reload KEY")
	harness.Eventually(h, "the new token is sent", func() bool {
		text, _ := s.try("ours_echo", args{})
		return strings.Contains(text, "Bearer [secret KEY] "+digest("Bearer new-made-up-value"))
	})
}

func TestTheTokenGoesOnlyWhereTheConfigSays(t *testing.T) {
	h := ordinary(t)
	var reached atomic.Bool
	other := h.web(func(http.ResponseWriter, *http.Request) { reached.Store(true) })
	moved := h.web(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+"/mcp", http.StatusTemporaryRedirect)
	})
	h.configure(fmt.Sprintf("network.deny = [%q]", other.Listener.Addr()), h.fileSecret("KEY", h.Secret),
		remote("moved", moved.URL, `api_key_secret = "KEY"`), remote("denied", other.URL), remote("fine", h.web(echo).URL))
	s := h.serve()
	s.call("fine_echo", args{})
	s.awaitSaid("redirects to " + other.URL + "/mcp, which is not followed")
	s.awaitSaid("is a denied host")
	if reached.Load() {
		h.Error("the other host was reached")
	}
}

// tunnels starts a company's proxy that joins every CONNECT to one address, and counts those with its password.
func (h *host) tunnels(to string) (url string, count *atomic.Int32) {
	count = new(atomic.Int32)
	proxy := h.web(func(w http.ResponseWriter, r *http.Request) {
		server, err := net.Dial("tcp", to)
		if err != nil || r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		count.Add(1)
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	})
	return strings.Replace(proxy.URL, "://", "://user:made-up@", 1), count
}

func TestARemoteServerIsReachedThroughTheCompanysProxy(t *testing.T) {
	h := ordinary(t)
	web := httptest.NewTLSServer(http.HandlerFunc(echo))
	h.Cleanup(web.Close)
	proxy, count := h.tunnels(web.Listener.Addr().String())
	h.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
	// Only the proxy is dialled. The name is the one in the certificate of httptest.
	config := []string{fmt.Sprintf("network.proxy = %q", proxy), h.fileSecret("KEY", h.Secret), remote("far", "https://example.com/mcp", `api_key_secret = "KEY"`)}

	h.Env = append(h.Env, "SSL_CERT_FILE="+h.Top+"/authority.pem")
	h.configure(config...)
	h.serve().awaitSaid("unknown authority")

	h.configure(append([]string{`network.authorities = ["$TOP/authority.pem"]`}, config...)...)
	harness.Want(h, h.serve().call("far_echo", args{}), digest("Bearer "+h.Secret))
	if count.Load() < 2 {
		h.Error("the proxy was not used")
	}
}
