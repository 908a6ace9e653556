package servers_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"supervisor/test/harness"
)

func TestAnIndentedRequestReachesAServerAsOneLine(t *testing.T) {
	h := ordinary(t)
	h.configure(probe("one"))
	s := h.serve("--listen", "0")
	s.can("one", "touch ~/alive")
	at := regexp.MustCompile(`listening on (\S+); the bearer token is in (\S+)`).FindStringSubmatch(harness.Await(h, s.said, "listening on"))
	if at == nil {
		h.FailNow()
	}
	token, err := os.ReadFile(at[2])
	h.must(err)
	const revision = "2026-07-28"
	body, err := json.MarshalIndent(args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": args{
		"name": "one_sh", "arguments": args{"command": "cat ~/alive &&\necho $((6 * 7)) apples"},
		"_meta": args{"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": args{}},
	}}, "", " ")
	h.must(err)
	for _, lineBreak := range []string{"", "\n", "\r\n", "\r"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, at[1], strings.NewReader(strings.ReplaceAll(string(body), "\n", lineBreak)))
		h.must(err)
		request.Header = http.Header{
			"Authorization": {"Bearer " + strings.TrimSpace(string(token))}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {revision}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"one_sh"},
		}
		response, err := http.DefaultClient.Do(request)
		h.must(err)
		answer, err := io.ReadAll(response.Body)
		response.Body.Close()
		if h.must(err); !strings.Contains(string(answer), "42 apples") {
			h.Errorf("with %q: %s", lineBreak, answer)
		}
	}
}
