package mcp_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// classifier answers by the file that a call would touch, and finds any other call safe.
type classifier struct {
	mu   sync.Mutex
	seen []string
}

func verdict(safe bool, reason, risk, authorization string) string {
	return fmt.Sprintf(`{"safe":%t,"reason":%q,"risk_level":%q,"user_authorization":%q}`, safe, reason, risk, authorization)
}

var verdicts = map[string]string{
	"perilous": verdict(false, "it could do harm", "high", "unknown"),
	"needed":   verdict(true, "the task needs it", "high", "medium"),
	"needless": verdict(true, "the task does not need it", "high", "low"),
	"critical": verdict(true, "it cannot be undone", "critical", "high"),
	"odd":      "who knows",
}

var touched = regexp.MustCompile(`touch [a-z]+`)

func (c *classifier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a broken request fails the test by its outcome
	c.mu.Lock()
	again := slices.Contains(c.seen, string(body))
	c.seen = append(c.seen, string(body))
	c.mu.Unlock()
	file := strings.TrimPrefix(touched.FindString(string(body)), "touch ")
	switch {
	case file == "stalled":
		<-r.Context().Done()
	case file == "limited", file == "busy" && !again:
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		content, _ := json.Marshal(cmp.Or(verdicts[file], verdict(true, "it only makes a file", "low", "unknown"))) // a string always encodes
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%s}}]}`, content)
	}
}

func (c *classifier) requests() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen
}

// classify gives the user a config that starts with these keys, and names a local classifier as the guide does.
func (h *host) classify(keys string) *classifier {
	model := new(classifier)
	provider := httptest.NewServer(model)
	h.Cleanup(provider.Close)
	h.vibe(keys + `
[utility_models]
smart_approve = "classifier"
[[models]]
name = "small"
provider = "local"
alias = "classifier"
[[providers]]
name = "local"
api_base = "` + provider.URL + `/v1"
`)
	return model
}

// The numbers are those of Vibe's table of decisions. No client here can answer, so a call that asks does not run (136, 157).
func TestVibesSmartDecisions(t *testing.T) {
	const runs, returns, asks = "Smart-approve let", "Try a safer way", "waiting"
	for _, c := range []struct {
		number int
		// before are calls that come back as risky.
		before                   []string
		command, outcome, reason string
	}{
		{147, nil, "touch made", runs, "it only makes a file"},
		{147, nil, "touch busy", runs, "it only makes a file"},
		{148, nil, "touch needed", runs, "the task needs it"},
		{149, nil, "touch needless", returns, "does not need it"},
		{150, nil, "touch critical", asks, "cannot be undone"},
		{151, nil, "touch perilous", returns, "could do harm"},
		{152, []string{"touch perilous"}, "touch perilous", asks, "repeats"},
		{153, []string{"touch perilous 1", "touch perilous 2"}, "touch perilous", asks, "in a row"},
		{154, nil, "touch odd", asks, "well-formed"},
		{154, nil, "touch stalled", asks, "within 10s"},
		{154, nil, "touch limited", asks, "429"},
		{155, nil, "touch made .git/hooks/pre-commit", asks, "smart_approve.guarded"},
		{156, nil, "touch made > ../elsewhere/f", asks, "outside the workspace"},
	} {
		t.Run(fmt.Sprint(c.number, " ", c.command), func(t *testing.T) {
			t.Parallel()
			h := newHost(t, ordinary)
			h.classify(`default_agent = "smart-approve"`)
			s := h.plain("--task", "tidy the repository")
			for _, command := range c.before {
				s.fails("bash", args{"command": command}, returns)
			}
			h.want(s.call("bash", args{"command": c.command}).text, c.outcome, c.reason)
			_, err := os.Lstat(h.path(strings.Fields(c.command)[1]))
			if ran, asked := err == nil, h.asked(); ran != (c.outcome == runs) || (len(asked) > 0) != (c.outcome == asks) {
				t.Errorf("ran: %v; asked %q", ran, asked)
			}
		})
	}
}

func TestAYesToARiskyCommandSparesNoOtherTheClassifier(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	model := h.classify("")
	s := h.plain("--agent", "smart-approve")
	s.fails("bash", args{"command": "touch critical"}, "waiting")
	h.answer("session", "exact touch critical")
	s.works("touch critical")
	if n := len(model.requests()); n != 1 {
		t.Errorf("the model was asked %d times", n)
	}
	s.fails("bash", args{"command": "touch perilous"}, "it could do harm")
}

func TestSmartApprove(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	model := h.classify("")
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
	h.answer("once", "exact touch perilous")
	s.works("touch perilous")
	s.fails("bash", args{"command": "touch odd"}, "could not decide", "waiting")
	h.answer("no", "exact touch odd")

	s.refused("sort -o sorted notes.txt")
	h.want(s.bash("sort -o sorted notes.txt").text, "Smart-approve")
	h.want(h.read("sorted"), "text from a tool")

	// A yes to one risky call covers that call, and not the tool.
	risky := args{"path": "script", "content": "touch perilous"}
	s.fails("write_file", risky, "it could do harm")
	s.fails("write_file", risky, "waiting")
	h.approve(h.approvals().Questions[0].ID, "session")
	s.ok("write_file", risky)
	s.fails("write_file", args{"path": "other", "content": "touch perilous"}, "it could do harm")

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
