package mcp_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// classifier finds a call risky if it holds that word, and answers nonsense to "odd".
type classifier struct {
	mu   sync.Mutex
	seen []string
}

func (c *classifier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a broken request fails the test by its outcome
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = append(c.seen, string(body))
	verdict := `{"safe":true,"reason":"it only makes a file","risk_level":"low","user_authorization":"unknown"}`
	if strings.Contains(string(body), "touch perilous") {
		verdict = `{"safe":false,"reason":"it could do harm","risk_level":"high","user_authorization":"unknown"}`
	} else if strings.Contains(string(body), "touch odd") {
		verdict = "who knows"
	}
	content, _ := json.Marshal(verdict) // a string always encodes
	fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%s}}]}`, content)
}

func (c *classifier) requests() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen
}

func TestSmartApprove(t *testing.T) {
	t.Parallel()
	h, model := newHost(t, ordinary), new(classifier)
	provider := httptest.NewServer(model)
	defer provider.Close()
	h.vibe(`[utility_models]
smart_approve = "classifier"
[[models]]
name = "small"
provider = "local"
alias = "classifier"
[[providers]]
name = "local"
api_base = "` + provider.URL + `/v1"
`)
	h.write("notes.txt", "text from a tool\n")
	s := h.plain("--smart-approve", "--task", "tidy the repository")

	s.works("cat notes.txt")
	s.fails("bash", args{"command": "vim notes.txt"}, "denylist")
	if n := len(model.requests()); n != 0 {
		t.Errorf("the rules left %d calls to the model", n)
	}
	h.want(s.bash("touch made").text, "Smart-approve", "it only makes a file")
	h.want(s.ok("write_file", args{"path": "other", "content": "x"}).text, "Smart-approve")

	s.fails("bash", args{"command": "touch perilous"}, "it could do harm")
	h.wantNoQuestion()
	s.fails("bash", args{"command": "touch perilous"}, "waiting")
	h.answer("once", "prefix touch")
	s.works("touch perilous")
	s.fails("bash", args{"command": "touch odd"}, "could not decide", "waiting")
	h.answer("no", "prefix touch")

	s.refused("sort -o sorted notes.txt")
	h.want(s.bash("sort -o sorted notes.txt").text, "Smart-approve")
	h.want(h.read("sorted"), "text from a tool")

	// A safe verdict opens no wall.
	s.refused("cp .env copy")
	h.answer("no", "read /work/.env")
	s.fails("write_file", args{"path": "../elsewhere/new", "content": "x"}, "waiting")
	h.answer("no", "write /elsewhere/new")

	for _, request := range model.requests() {
		h.want(request, "tidy the repository", `"small"`)
		h.wantNo(request, "text from a tool", h.Secret)
	}
}
