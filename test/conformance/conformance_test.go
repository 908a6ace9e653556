//go:build software

// Package conformance_test runs the official suite of MCP against a fixture, directly and through "supervisor serve".
package conformance_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"supervisor/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const older, stateless = "2025-11-25", "2026-07-28"

// statelessOnly want a server's own name for its request, which only a stateless server gives. An older one fails them directly too.
var statelessOnly = []string{
	"input-required-result-basic-elicitation", "input-required-result-ignore-extra-params", "input-required-result-multiple-input-requests",
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	here = must(os.Getwd())
	node = filepath.Join(here, "../../.tools/software/node_22/bin/node")
)

func TestTheProxyPassesWhatTheFixturePasses(t *testing.T) {
	if _, err := os.Stat(node); err != nil {
		t.Fatal(err, `; run "scripts/install-tools software"`)
	}
	for _, eras := range []string{"older", "both"} {
		t.Run(eras, func(t *testing.T) {
			fixture, direct := serveFixture(t, eras, "test_"), map[string]map[string]string{}
			for _, revision := range []string{older, stateless} {
				direct[revision] = runSuite(t, fixture, revision)
				for scenario, failure := range direct[revision] {
					if failure != "" && (eras == "both" || revision == older) {
						t.Errorf("the fixture itself fails %s of %s: %s", scenario, revision, failure)
					}
				}
			}
			for _, transport := range []string{"stdio", "http"} {
				t.Run(transport, func(t *testing.T) {
					proxied := serveProxy(t, transport, eras)
					for _, revision := range []string{older, stateless} {
						for scenario, failure := range runSuite(t, proxied, revision) {
							// The proxy also passes most of what an older server cannot, and must go on doing so.
							if failure != "" && (direct[revision][scenario] == "" || !slices.Contains(statelessOnly, scenario)) {
								t.Errorf("%s of %s fails: %s", scenario, revision, failure)
							}
						}
					}
				})
			}
		})
	}
}

// runSuite returns for each scenario that a revision requires why it fails, or nothing.
func runSuite(t *testing.T, address, revision string) map[string]string {
	suite, results := filepath.Join(here, "node_modules/@modelcontextprotocol/conformance"), t.TempDir()
	output, _ := exec.CommandContext(t.Context(), node, suite+"/dist/index.js", "server", "--url", address, "--requirements", revision, "-o", results).CombinedOutput()
	_, required, _ := strings.Cut(string(must(os.ReadFile(suite+"/requirements/"+revision+".yaml"))), "\nserver:")
	required, _, _ = strings.Cut(required, "\nclient:")
	failures := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(required, -1) {
		scenario := match[1]
		files := must(filepath.Glob(results + "/server-" + scenario + "-2*/checks.json"))
		if len(files) != 1 {
			t.Fatalf("%s has the results %v:\n%s", scenario, files, output)
		}
		var checks []struct{ ID, Status, ErrorMessage string }
		if err := json.Unmarshal(must(os.ReadFile(files[0])), &checks); err != nil || len(checks) == 0 {
			t.Fatal(scenario, "has no checks", err)
		}
		failures[scenario] = ""
		for _, check := range checks {
			if check.Status == "FAILURE" || check.Status == "WARNING" {
				failures[scenario] += fmt.Sprintf("\n%s %s: %.400s", check.Status, check.ID, check.ErrorMessage)
			}
		}
	}
	failed := slices.DeleteFunc(slices.Sorted(maps.Keys(failures)), func(scenario string) bool { return failures[scenario] == "" })
	t.Logf("%s: %d of %d pass; the others: %v", revision, len(failures)-len(failed), len(failures), failed)
	if len(failures) == 0 {
		t.Fatal("no scenario is required")
	}
	return failures
}

// start returns the first line of a stream of the command's that matches.
func start(t *testing.T, cmd *exec.Cmd, stream io.Reader, pattern string) []string {
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended; "serve" then waits for its servers
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(stream); lines.Scan(); t.Log(lines.Text()) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(os.Stderr, stream) //nolint:errcheck // it ends with the command
			return match
		}
	}
	t.Fatal(cmd, "has ended")
	return nil
}

func serveFixture(t *testing.T, eras, prefix string) string {
	cmd := exec.Command(node, "fixture.mjs", "http", eras, prefix)
	cmd.Stderr = os.Stderr
	return start(t, cmd, must(cmd.StdoutPipe()), `http:\S+`)[0]
}

// serveProxy returns the address of a front that only adds the bearer token, which the suite cannot send.
func serveProxy(t *testing.T, transport, eras string) string {
	setup := harness.Setup{Root: os.Geteuid() == 0}
	bin, machine := harness.Build(t, setup.Landlock, "supervisor/cmd/supervisor-mcp", "supervisor/cmd/supervisor"), harness.New(t, setup)
	config := "[[mcp_servers]]\nname = 'test'\nsampling_enabled = true\nstartup_timeout_sec = 60\n"
	if transport == "http" {
		config += fmt.Sprintf("transport = 'streamable-http'\nurl = %q\n", serveFixture(t, eras, ""))
	} else {
		program := must(filepath.EvalSymlinks(node))
		config += fmt.Sprintf("transport = 'stdio'\ncommand = %q\nargs = [%q, 'stdio', %q]\nreadable = [%q, %q]\n",
			program, here+"/fixture.mjs", eras, here, filepath.Dir(filepath.Dir(program)))
	}
	folder := machine.Home + "/.config/supervisor"
	must(0, os.MkdirAll(folder, 0o755))
	must(0, os.WriteFile(folder+"/config.toml", []byte(config), 0o600))
	cmd := machine.Command(bin+"/supervisor", "serve", "--auto-approve", "--listen", "0")
	match := start(t, cmd, must(cmd.StderrPipe()), `listening on (http://\S+)/mcp; the bearer token is in (\S+)`)
	token := strings.TrimSpace(string(must(os.ReadFile(match[2]))))
	front := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(match[1])))
		r.Out.Host = r.In.Host
		if r.Out.Body != nil { // net/http closes it at the response's first byte, which breaks off a stream if it is still being passed on
			r.Out.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(r.In.Body))))
		}
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
	t.Cleanup(front.Close)
	return front.URL + "/mcp"
}
