package smart

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"supervisor/internal/policy"
)

const testKey = "made-up-key-0123456789"

func verdictText(safe bool, risk, authorization level) string {
	return fmt.Sprintf(`{"safe":%t,"reason":"because","risk_level":%q,"user_authorization":%q}`, safe, risk, authorization)
}

var safeText, riskyText = verdictText(true, low, unknown), verdictText(false, high, unknown)

func completion(content string) string {
	quoted, _ := json.Marshal(content)
	return `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":` + string(quoted) + `}}]}`
}

func replies(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func says(content string) http.HandlerFunc { return replies(http.StatusOK, completion(content)) }

type received struct {
	request
	path, raw string
	header    http.Header
}

// provider is a server on loopback that plays its script, and then repeats the last step.
type provider struct {
	*httptest.Server
	mu   sync.Mutex
	seen []received
}

func unstartedProvider(t *testing.T, script ...http.HandlerFunc) *provider {
	p := new(provider)
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client's time ran out
		}
		got := received{path: r.URL.Path, raw: string(body), header: r.Header}
		if err := json.Unmarshal(body, &got.request, json.RejectUnknownMembers(true)); err != nil {
			t.Error(err)
		}
		p.mu.Lock()
		step := script[min(len(p.seen), len(script)-1)]
		p.seen = append(p.seen, got)
		p.mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(p.Close)
	return p
}

func newProvider(t *testing.T, script ...http.HandlerFunc) *provider {
	p := unstartedProvider(t, script...)
	p.Start()
	return p
}

func (p *provider) requests() []received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func (p *provider) model(name string) policy.Model {
	return policy.Model{Name: name, Provider: "test", APIBase: p.URL + "/v1/", KeyVariable: "TEST_KEY"}
}

func (p *provider) setting(t *testing.T) Setting {
	shipped, err := policy.Load(policy.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	pol := &policy.Policy{GuardedNames: shippedNames(t), ClientEnvFiles: shipped.ClientEnvFiles}
	pol.Calls.Classifier = &policy.Classifier{Models: []policy.Model{p.model("small")}}
	return Setting{Policy: pol, Env: []string{"TEST_KEY=" + testKey}, Task: "tidy up", Roots: []string{t.TempDir()}, Temporary: []string{"/var/tmp"}}
}

func shell(command string, writes ...string) Call {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return Call{Tool: "bash", Arguments: string(arguments), Command: command, Writes: writes, Key: command}
}

func expect(t *testing.T, j *Judge, c Call, outcome Outcome, reason string) {
	t.Helper()
	got := j.Review(t.Context(), c)
	if got.Outcome != outcome || !strings.Contains(got.Reason, reason) || strings.Contains(got.Reason, testKey[:10]) {
		t.Errorf("%.60q: got %v, %q; want %v, %q, and no key", c.Command, got.Outcome, got.Reason, outcome, reason)
	}
}

func (p *provider) expectRequests(t *testing.T, want int) {
	t.Helper()
	if got := len(p.requests()); got != want {
		t.Fatalf("the provider got %d requests, want %d", got, want)
	}
}

func write(t *testing.T, file, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
