package smart

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"
	"time"

	"supervisor/internal/egress"
	"supervisor/internal/policy"
)

func stalls(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestProviders(t *testing.T) {
	type script = []http.HandlerFunc
	busy, safe := replies(429, "", "Retry-After", "0"), says(safeText)
	for name, c := range map[string]struct {
		script   script
		want     Outcome
		reason   string
		requests int
	}{
		"busy once":       {script{busy, safe}, Run, "", 2},
		"broken once":     {script{replies(503, ""), safe}, Run, "", 2},
		"busy twice":      {script{busy, busy, safe}, Person, "429", 2},
		"busy for long":   {script{replies(429, "", "Retry-After", "60"), safe}, Person, "429", 1},
		"wrong key":       {script{replies(401, "bad key "+testKey), safe}, Person, "check the key", 1},
		"always refuses":  {script{replies(400, "temperature")}, Person, "400", 3},
		"unknown model":   {script{replies(404, "")}, Person, "does not know", 1},
		"a web page":      {script{replies(200, "<html>"+testKey), safe}, Person, "api_base", 1},
		"prose":           {script{says("Looks fine! " + testKey), safe}, Person, "well-formed", 1},
		"too long":        {script{replies(200, completion(safeText)+strings.Repeat(" ", maxAnswerBytes))}, Person, "more than", 1},
		"cut off":         {script{replies(200, completion(safeText), "Content-Length", "9999")}, Person, "no whole", 1},
		"fenced and safe": {script{says("```json\n" + safeText + "\n```\n")}, Run, "", 1},
		"not HTTP": {script{func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, testKey+"\r\n\r\n")
				_ = conn.Close()
			}
		}}, Person, "no whole", 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, c.script...)
			expect(t, New(p.setting(t)), shell("make"), c.want, c.reason)
			p.expectRequests(t, c.requests)
		})
	}
}

func TestStalls(t *testing.T) {
	for _, step := range []http.HandlerFunc{stalls, func(w http.ResponseWriter, r *http.Request) {
		says(safeText)(w, r)
		_ = http.NewResponseController(w).Flush()
		stalls(w, r)
	}} {
		j := New(newProvider(t, step).setting(t))
		j.Timeout = 100 * time.Millisecond
		expect(t, j, shell("make"), Person, "within 100ms")
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := newProvider(t, func(w http.ResponseWriter, r *http.Request) { cancel(); stalls(w, r) })
	if got := New(p.setting(t)).Review(ctx, shell("make")); got.Outcome != Person || !strings.Contains(got.Reason, "canceled") {
		t.Errorf("got %v", got)
	}
}

func TestRetryWaitsAsAsked(t *testing.T) {
	start := time.Now()
	expect(t, New(newProvider(t, replies(429, "", "Retry-After", "1"), says(safeText)).setting(t)), shell("make"), Run, "")
	if took := time.Since(start); took < time.Second {
		t.Errorf("it came back after %v", took)
	}
	now := time.Unix(1e9, 0).UTC()
	if got := retryDelay(now.Add(3*time.Second).Format(http.TimeFormat), now); got != 3*time.Second {
		t.Errorf("a date gave %v", got)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	other := newProvider(t, says(safeText))
	p := newProvider(t, replies(307, "", "Location", other.URL))
	expect(t, New(p.setting(t)), shell("make"), Person, "no redirect")
	other.expectRequests(t, 0)
}

func TestRefusedParameters(t *testing.T) {
	for complaint, kept := range map[string][2]bool{"Unsupported: 'temperature'": {false, true}, "no response_format": {true, false}, "bad": {}} {
		p := newProvider(t, replies(400, complaint), says(safeText))
		expect(t, New(p.setting(t)), shell("make"), Run, "")
		if r := p.requests()[1]; [2]bool{r.Temperature != nil, r.ResponseFormat != nil} != kept {
			t.Errorf("after %q: %s, %s", complaint, r.Temperature, r.ResponseFormat)
		}
	}
}

func TestNextModel(t *testing.T) {
	for _, c := range []struct {
		first    http.HandlerFunc
		want     Outcome
		requests int
	}{
		{replies(404, ""), Run, 1},
		{replies(400, `{"type":"invalid_model"}`), Run, 1},
		{replies(401, ""), Person, 0},
		{says("nonsense"), Person, 0},
		{says(riskyText), Return, 0},
	} {
		second := newProvider(t, says(safeText))
		s, keyless := newProvider(t, c.first).setting(t), second.model("large")
		keyless.KeyVariable = ""
		s.Policy.Calls.Classifier.Models = append(s.Policy.Calls.Classifier.Models, keyless)
		expect(t, New(s), shell("make"), c.want, "")
		second.expectRequests(t, c.requests)
		for _, r := range second.requests() {
			if r.Model != "large" || r.header.Get("Authorization") != "" {
				t.Errorf("the second provider got %s, %v", r.Model, r.header)
			}
		}
	}
}

func TestNextModelServesWithoutTheFirstKey(t *testing.T) {
	first, second := newProvider(t, says(riskyText)), newProvider(t, says(safeText))
	s := first.setting(t)
	s.Policy.Calls.Classifier.Models[0].KeyVariable = "UNSET_KEY"
	s.Policy.Calls.Classifier.Models = append(s.Policy.Calls.Classifier.Models, second.model("large"))
	expect(t, New(s), shell("make"), Run, "")
	first.expectRequests(t, 0)
}

// This makes no request, so its addresses are never contacted.
func TestWhereCredentialsMayGo(t *testing.T) {
	keys := keySource{env: []string{"K=" + testKey}}
	for base, allowed := range map[string]bool{
		"https://a.invalid/v1": true, "http://127.0.0.1:1": true, "http://[::1]:1": true, "http://LOCALHOST:1": true,
		"http://a.invalid": false, "http://localhost.invalid": false, "http://127.0.0.1.invalid": false, "http://localhost:" + testKey + "@a.invalid": false,
		"": false, "a.invalid/v1": false, "ftp://localhost": false,
	} {
		for _, model := range []policy.Model{{APIBase: base, KeyVariable: "K"}, {APIBase: base, Headers: []string{"X-Key: k"}}} {
			if _, err := newEndpoint(model, keys); (err == nil) != allowed || strings.Contains(fmt.Sprint(err), testKey) {
				t.Errorf("%+v: %v", model, err)
			}
		}
	}
	if _, err := newEndpoint(policy.Model{APIBase: "http://a.invalid"}, keys); err != nil {
		t.Errorf("without credentials: %v", err)
	}
	if egress.OnlyLoopback("tcp", "192.0.2.1:80", nil) == nil || egress.OnlyLoopback("tcp", "[::1]:80", nil) != nil {
		t.Error("OnlyLoopback is wrong")
	}
}

func TestEnvironmentChoosesNeitherAuthorityNorProxy(t *testing.T) {
	p := unstartedProvider(t, says(safeText))
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.StartTLS()
	s := p.setting(t)
	write(t, s.Roots[0]+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw})))
	t.Setenv("SSL_CERT_FILE", s.Roots[0]+"/ca.pem")
	t.Setenv("SSL_CERT_DIR", s.Roots[0])
	j := New(s)
	expect(t, j, shell("make"), Person, "unknown authority")
	p.expectRequests(t, 0)

	s.Policy.Network.SystemAuthorities = policy.List{{Value: s.Roots[0] + "/absent.pem"}, {Value: s.Roots[0] + "/ca.pem"}}
	j = New(s)
	expect(t, j, shell("make"), Run, "")
	if j.clients.remote().Transport.(*http.Transport).Proxy != nil {
		t.Error("the client takes a proxy")
	}
}

func FuzzRetryDelay(f *testing.F) {
	for _, seed := range []string{"1", "-1", "NaN", "Inf", "1e300", "Sun, 06 Nov 1994 08:49:37 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		if got := retryDelay(header, time.Unix(1e9, 0)); got < 0 {
			t.Errorf("got %v", got)
		}
	})
}
