package egress

import (
	"crypto/rand"
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// program returns a way to run a real client in a folder, with none of the user's settings.
func program(t *testing.T, name, folder string) func(args ...string) string {
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	return func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			return string(out) + err.Error()
		}
		return string(out) + "done"
	}
}

// site serves example.com with and without TLS, and returns the file of its certificate.
func (w *world) site(handler http.Handler) string {
	secure := httptest.NewTLSServer(handler)
	w.t.Cleanup(secure.Close)
	w.names["example.com"] = public
	w.servers[public+":80"], w.servers[public+":443"] = webServer(w.t, handler.ServeHTTP), secure.Listener.Addr().String()
	file := filepath.Join(w.t.TempDir(), "site.pem")
	must(w.t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	return file
}

func TestCurl(t *testing.T) {
	curl, w := program(t, "curl", t.TempDir()), newWorld(t, "example.com", Config{})
	authority := w.site(http.HandlerFunc(mirror))
	for _, proxy := range []string{"http://", "socks5h://"} {
		for _, url := range []string{"http://example.com/", "https://example.com/"} {
			got := curl("-sS", "--http2", "-x", proxy+w.start(), "--cacert", authority, "-H", "Expect: 100-continue", "-d", "body", url+"1", url+"2")
			contains(t, got, "POST example.com /1 ", "POST example.com /2 ", "bodydone")
		}
	}
	contains(t, curl("-sS", "-x", w.start(), "http://b.test/"), "b.test:80 is not listed")
	contains(t, curl("-sSv", "-x", w.start(), "https://b.test/"), "b.test:443 is not listed", "exit status 56")
}

func TestGitClonesAndPushes(t *testing.T) {
	top := t.TempDir()
	git, w := program(t, "git", top), newWorld(t, "example.com", Config{})
	path, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: path, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + top, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	authority := w.site(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Package cgi refuses a chunked body, though it can pass one on.
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	}))
	contains(t, git("init", "--bare", "-b", "main", "origin.git"), "done")
	for name, way := range map[string][2]string{"plain": {"http://", "http://"}, "tunnel": {"http://", "https://"}, "socks": {"socks5h://", "https://"}} {
		run := func(args ...string) {
			t.Helper()
			settings := []string{"-c", "http.proxy=" + way[0] + w.start(), "-c", "http.sslCAInfo=" + authority, "-c", "user.name=a", "-c", "user.email=a@a.test"}
			if out := git(append(settings, args...)...); out[len(out)-4:] != "done" {
				t.Fatalf("%s: git %s: %s", name, args, out)
			}
		}
		run("clone", way[1]+"example.com/origin.git", name)
		// Git sends chunks from 1 MiB on.
		data := make([]byte, 2<<20)
		_, _ = rand.Read(data)
		must(t, os.WriteFile(filepath.Join(top, name, name), data, 0o600))
		run("-C", name, "add", name)
		run("-C", name, "commit", "-m", name)
		run("-C", name, "push", "origin", "HEAD:main")
	}
	contains(t, git("-C", "origin.git", "log", "--format=%s"), "plain", "tunnel", "socks")
	contains(t, git("-c", "http.proxy="+w.start(), "ls-remote", "http://b.test/a.git"), "b.test:80 is not listed")
}
