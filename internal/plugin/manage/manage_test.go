package manage

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"supervisor/internal/plugin"
)

// A world is one project, with a clock that a test sets.
type world struct {
	Manager
	t   *testing.T
	top string
	now time.Time
}

func newWorld(t *testing.T) *world {
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{t: t, top: top, now: time.Now()}
	w.must(err)
	w.Manager = Manager{Store: plugin.NewStore(top+"/stores", top+"/project", top+"/project"), Now: func() time.Time { return w.now }}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, want string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		w.t.Fatalf("got %v, want %q", err, want)
	}
}

func (w *world) write(folder, version, more string) string {
	w.must(os.MkdirAll(folder, 0o755))
	w.must(os.WriteFile(folder+"/plugin.json", fmt.Appendf(nil, `{"id":%q,"name":"N","version":%q%s}`, filepath.Base(folder), version, more), 0o644))
	return folder
}

func (w *world) importFrom(folder string) error {
	b, err := w.Reader.Read(folder)
	if err != nil {
		return err
	}
	return w.Import(Package{Bundle: b, Source: folder})
}

func (w *world) add(id, version, more string) {
	w.t.Helper()
	w.must(w.importFrom(w.write(w.top+"/"+id, version, more)))
}

func (w *world) review(id string) *Report {
	w.t.Helper()
	report, err := w.Review(id)
	w.must(err)
	return report
}

func (w *world) accept(id string) {
	w.t.Helper()
	w.must(w.Enable(id, w.review(id).Token, false))
}

// runs checks the enabled plugins, each as ID@VERSION.
func (w *world) runs(want string) []plugin.Enabled {
	w.t.Helper()
	enabled, got := w.Store.Enabled()
	for _, e := range enabled {
		got = append(got, e.Manifest.ID+"@"+e.Manifest.Version)
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("got %q, want %q", got, want)
	}
	return enabled
}

func TestATokenServesOnceForFiveMinutes(t *testing.T) {
	w := newWorld(t)
	w.add("p", "1.0.0", "")
	issued, token := w.now, w.review("p").Token
	for _, age := range []time.Duration{-time.Second, TokenLife + time.Nanosecond} {
		w.now = issued.Add(age)
		w.refused(w.Enable("p", token, false), "expired")
	}
	w.now = issued.Add(5 * time.Minute)
	w.refused(w.Enable("p", "", false), "not that of the last review")
	w.runs("")
	results := make([]error, 8)
	var all sync.WaitGroup
	for i := range results {
		all.Go(func() { results[i] = w.Enable("p", token, false) })
	}
	all.Wait()
	if refusals := strings.Count(fmt.Sprint(results), "used up"); refusals != len(results)-1 {
		t.Errorf("%d refusals", refusals)
	}
	w.runs("p@1.0.0")
	w.must(w.Disable("p"))
	w.refused(w.Enable("p", token, false), "used up")
	w.runs("")
}

func TestATokenIsForOneContentPluginAndProject(t *testing.T) {
	w := newWorld(t)
	w.add("p", "1.0.0", "")
	w.add("q", "1.0.0", "")
	token := w.review("p").Token
	w.review("q")
	w.refused(w.Enable("q", token, false), "token")

	other := *w
	other.Store = plugin.NewStore(w.top+"/stores", w.top+"/other", w.top+"/other")
	w.must(os.CopyFS(other.Store.Folder, os.DirFS(w.Store.Folder)))
	w.refused(other.Enable("p", token, false), "token")

	w.add("p", "1.0.0", `,"permissions":["shell.execute"]`)
	w.refused(w.Enable("p", token, false), "token")
	w.accept("p")
	other.runs("")
}

func TestAnUpdateWaitsForItsReview(t *testing.T) {
	w := newWorld(t)
	w.add("p", "1.0.0", "")
	w.accept("p")
	first := w.runs("p@1.0.0")[0]
	w.add("p", "2.0.0", `,"permissions":["mcp.start","network.access"],"mcp":[{"id":"s","command":"x","permissions":["mcp.start"],"hosts":["a.invalid","10.0.0.1:80","localhost:81"]}]`)
	report := w.review("p")
	w.runs("p@1.0.0")
	page := strings.Join(report.Lines(), "\n")
	for _, want := range []string{"new permissions  mcp.start, network.access", "changed files    plugin.json", "\nWARNING: it reaches this machine or its private network: 10.0.0.1:80, localhost:81"} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is not in\n%s", want, page)
		}
	}
	w.must(w.Enable("p", report.Token, false))
	if _, err := os.Stat(first.Folder); err != nil || w.runs("p@2.0.0")[0].DataFolder != first.DataFolder {
		t.Errorf("a running server lost its copy or its data: %v", err)
	}
	_, err := w.Remove("p")
	left, _ := filepath.Glob(w.Store.Folder + "/*/*")
	if w.runs(""); err != nil || left != nil {
		t.Errorf("%v, %v", left, err)
	}
}

func TestAProjectsOwnPlugin(t *testing.T) {
	w := newWorld(t)
	w.write(w.ownFolder("p"), "1.0.0", "")
	w.write(w.ownFolder("bad"), "one", "")
	w.must(os.Symlink("p", w.ownFolder("link")))
	entries, err := w.List()
	if err != nil || len(entries) != 3 || !strings.Contains(entries[0].Problem, "$.version") || entries[1].Status != Invalid || entries[2].Status != Discovered {
		t.Fatalf("%+v, %v", entries, err)
	}
	w.runs("")
	token := w.review("p").Token
	w.write(w.ownFolder("p"), "1.0.1", "")
	w.refused(w.Enable("p", token, false), "changed since the review")
	w.accept("p")
	w.write(w.ownFolder("p"), "1.0.2", "")
	w.runs("p@1.0.1")
	if entries, _ = w.List(); entries[2].Update.Version != "1.0.2" {
		t.Errorf("%+v", entries[2])
	}
	w.write(w.top+"/outside", "1.0.0", "")
	_, err = w.Review("../../../outside")
	w.refused(err, "has no plugin")
}

func TestAProjectHasAtMost64Plugins(t *testing.T) {
	w := newWorld(t)
	for i := range 63 {
		w.write(w.ownFolder(fmt.Sprint("own-", i)), "1.0.0", "")
	}
	w.add("p", "1.0.0", "")
	w.add("p", "1.0.1", "")
	w.accept("own-0")
	w.refused(w.importFrom(w.write(w.top+"/q", "1.0.0", "")), "at most 64")
	w.write(w.ownFolder("own-63"), "1.0.0", "")
	_, err := w.List()
	w.must(err)
	w.write(w.ownFolder("own-64"), "1.0.0", "")
	_, err = w.List()
	w.refused(err, "more than 64")
	w.runs("own-0@1.0.0")
}

func TestAPublisherIsApprovedForOneProject(t *testing.T) {
	w := newWorld(t)
	signed := func(id, version string, seed byte) string {
		folder := w.write(w.top+"/"+id, version, "")
		_, _, after, err := w.Reader.Sign(folder, ed25519.NewKeyFromSeed(append(make([]byte, 31), seed)), "Someone")
		w.must(errors.Join(err, os.WriteFile(folder+"/plugin.json", after, 0o644)))
		return folder
	}
	w.must(errors.Join(w.importFrom(signed("p", "1.0.0", 1)), w.importFrom(signed("q", "1.0.0", 1)), w.importFrom(signed("r", "1.0.0", 2))))
	token := w.review("p").Token
	w.refused(w.Enable("p", token, false), "--approve-publisher")
	w.must(w.Enable("p", token, true))
	w.accept("q")
	w.refused(w.Enable("r", w.review("r").Token, false), "--approve-publisher")

	w.refused(w.importFrom(signed("p", "2.0.0", 2)), "same key")
	w.refused(w.importFrom(w.write(w.top+"/p", "2.0.0", "")), "same key")
	w.must(w.importFrom(signed("p", "2.0.0", 1)))
	w.runs("p@1.0.0 q@1.0.0")

	w.Store = plugin.NewStore(w.top+"/stores", w.top+"/other", w.top+"/other")
	w.must(w.importFrom(w.top + "/p"))
	w.refused(w.Enable("p", w.review("p").Token, false), "--approve-publisher")
}

func TestAnUpdateKeepsOnlyTheValuesThatItMayHave(t *testing.T) {
	w := newWorld(t)
	const servers = `,"permissions":["mcp.start"%s],"mcp":[{"id":"s","command":"x","permissions":["mcp.start"],"environment":[{"name":"A","secret":%t,"required":true},{"name":"B"},{"name":"C"}]}]`
	w.add("p", "1.0.0", fmt.Sprintf(servers, `,"credentials.read"`, false))
	w.accept("p")
	c, err := w.Configuration("p")
	w.must(err)
	_, err = w.Set(c, map[string]*plugin.Value{"A": {Kind: plugin.Plain, Text: "a"}, "B": {Kind: plugin.Bound, Text: "MINE"}, "C": {Kind: plugin.InKeyring, Text: c.Account("C")}})
	w.must(err)
	if e := w.runs("p@1.0.0")[0]; e.Values["A"].Text != "a" || e.Values["B"].Text != "MINE" || e.Missing(e.Manifest.MCP[0]) != nil {
		t.Errorf("%+v", e)
	}
	w.add("p", "2.0.0", fmt.Sprintf(servers, "", true))
	w.accept("p")
	if e := w.runs("p@2.0.0")[0]; len(e.Values) != 1 || e.Values["C"].Text != c.Account("C") || !reflect.DeepEqual(e.Missing(e.Manifest.MCP[0]), []string{"A"}) {
		t.Errorf("%+v", e)
	}
}

func TestADamagedStoreFailsClosed(t *testing.T) {
	w := newWorld(t)
	w.add("p", "1.0.0", "")
	report := w.review("p")
	w.must(os.WriteFile(report.Folder+"/more", nil, 0o644))
	w.refused(w.Enable("p", report.Token, false), "damaged")
	w.add("p", "1.0.0", "")
	w.accept("p")
	for state, want := range map[string]string{
		``: "damaged", `{`: "damaged", `{"version":2}`: "newer", `{"version":1,"plugins":{"p":null}}`: "damaged",
		`{"version":1,"plugins":{"p":{"instance":"p","enabled":true,"reviewed":{"digest":"../x"}}}}`: "damaged",
	} {
		w.must(os.WriteFile(w.Store.File(), []byte(state), 0o600))
		w.refused(w.importFrom(w.top+"/p"), want)
		enabled, warnings := w.Store.Enabled()
		if kept, _ := os.ReadFile(w.Store.File()); enabled != nil || len(warnings) != 1 || string(kept) != state {
			t.Errorf("%s: %v, %v", state, enabled, warnings)
		}
	}
}
