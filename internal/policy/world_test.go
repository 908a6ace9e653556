package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The files of a world, beneath its folder.
const (
	vibeConfig    = "home/.vibe/config.toml"
	userConfig    = "home/.config/supervisor/config.toml"
	projectVibe   = "shop/.vibe/config.toml"
	projectConfig = "shop/.supervisor/config.toml"

	vibeAgents    = "home/.vibe/agents/"
	userAgents    = "home/.config/supervisor/agents/"
	projectAgents = "shop/.supervisor/agents/"
)

type files map[string]string

// fataler is a test of the testing package, or of rapid.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world is a home and a trusted project.
type world struct {
	Sources
	top string
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func newWorld(t *testing.T, content files) *world {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{top: top, Sources: Sources{
		Home: top + "/home", VibeHome: top + "/home/.vibe", UserConfig: top + "/" + userConfig,
		Projects: []string{top + "/shop"}, Trusted: true,
	}}
	w.write(t, content)
	return w
}

func (w *world) write(t fataler, content files) {
	t.Helper()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
		must(t, os.WriteFile(w.path(name), []byte(text), 0o600))
	}
}

func (w *world) path(name string) string { return filepath.Join(w.top, name) }

func (w *world) load(t fataler) *Policy {
	t.Helper()
	p, err := Load(w.Sources)
	must(t, err)
	return p
}

// value returns what a key comes to, with the world's folder left out.
func (w *world) value(p *Policy, key string) string {
	for _, s := range p.Effective() {
		if s.Key == key {
			return strings.ReplaceAll(strings.Join(s.Values.Values(), "|"), w.top, "")
		}
	}
	return ""
}

// A scene is some files, and what they must come to.
type scene struct {
	files files
	flags func(*Sources)
	// want has the values of keys, joined by "|".
	want  map[string]string
	check func(*Policy) bool
	// Each of warnings is a part of one warning, and there are no others. err is a part of the error.
	warnings []string
	err      string
}

func play(t *testing.T, scenes map[string]scene) {
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, s.files)
			if s.flags != nil {
				s.flags(&w.Sources)
			}
			p, err := Load(w.Sources)
			if err != nil || s.err != "" {
				if err == nil || s.err == "" || !strings.Contains(err.Error(), s.err) {
					t.Fatalf("got the error %v, want %q", err, s.err)
				}
				return
			}
			for key, want := range s.want {
				if got := w.value(p, key); got != want {
					t.Errorf("%s is %q, want %q", key, got, want)
				}
			}
			if s.check != nil && !s.check(p) {
				t.Errorf("unexpected: %+v, %+v, %+v", p.Calls, p.Calls.Classifier, p.Unapproved)
			}
			if !slices.EqualFunc(p.Warnings, s.warnings, strings.Contains) {
				t.Errorf("got the warnings %q, want %q", p.Warnings, s.warnings)
			}
		})
	}
}

func agentFlag(name string) func(*Sources) { return func(s *Sources) { s.Agent = name } }

func approveAll(s *Sources) { s.IsApproved = func(Widening) bool { return true } }
