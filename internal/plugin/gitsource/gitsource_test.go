package gitsource

import (
	"context"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"supervisor/internal/plugin/bundle"
)

func TestParse(t *testing.T) {
	for source, want := range map[string]string{
		"owner/name": "https://github.com/owner/name.git HEAD", "owner/name.git#v1.0": "https://github.com/owner/name.git v1.0",
		"https://git.invalid/a#feature/x": "https://git.invalid/a feature/x", "file:///a/b": "file:///a/b HEAD",
		"http://127.0.0.1:8000/a": "http://127.0.0.1:8000/a HEAD", "http://git.invalid/a": "use https",
		"https://me:made-up@git.invalid/a": "credentials", "https://git.invalid/a?token=made-up": "credentials",
		"git@git.invalid:a/b": "clone any other", "ssh://git.invalid/a": "clone any other", "ext::sh -c x://": "clone any other",
		"owner/name#--upload-pack=x": "not valid", "owner/name#a:b": "not valid", "owner/name#": "not valid",
	} {
		remote, err := Parse(source, "")
		got := remote.URL + " " + remote.Revision
		if err != nil {
			got = err.Error()
		}
		if !IsRemote(source) || !strings.Contains(got, want) || strings.Contains(got, "made-up") {
			t.Errorf("%s: %s", source, got)
		}
	}
	for _, path := range []string{"name", "./a", "../a", "a/b/c", "/a", "a/plugin.json", "a/..", "a/"} {
		if IsRemote(path) {
			t.Errorf("%s is taken for a repository", path)
		}
	}
}

// repository returns one that has a manifest in its first commit, after a script has run in it, and what that printed.
func repository(t *testing.T, script string) (folder, printed string) {
	t.Helper()
	folder = t.TempDir()
	cmd := exec.Command("bash", "-ec", `git config --global user.name T; git config --global user.email t@example.invalid
		save() { git add -A; git commit -qm change; }
		git init -q -b main repo; cd repo; echo first > plugin.json; save
		`+script)
	cmd.Dir, cmd.Env = folder, []string{"HOME=" + folder, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return folder + "/repo", strings.TrimSpace(string(out))
}

func fetch(ctx context.Context, t *testing.T, source string, env ...string) ([]bundle.File, string, error) {
	t.Helper()
	remote, err := Parse(source, "")
	if err != nil {
		t.Fatal(err)
	}
	return Git{Folder: t.TempDir(), Path: filepath.SplitList(os.Getenv("PATH")), Env: env}.Fetch(ctx, remote)
}

func TestRevisionsFromAFolderAndOverHTTP(t *testing.T) {
	repo, out := repository(t, `git tag -am one v1; git rev-parse HEAD; echo second > plugin.json; save; git rev-parse HEAD`)
	first, second, _ := strings.Cut(out, "\n")
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repo), "GIT_HTTP_EXPORT_ALL=1"}})
	defer server.Close()
	for _, url := range []string{"file://" + repo, server.URL + "/repo"} {
		for revision, want := range map[string][2]string{"": {second, "second\n"}, "#main": {second, "second\n"}, "#v1": {first, "first\n"}, "#" + first: {first, "first\n"}} {
			if files, commit, err := fetch(t.Context(), t, url+revision); err != nil || commit != want[0] || string(files[0].Data) != want[1] {
				t.Errorf("%s%s: %s, %v", url, revision, commit, err)
			}
		}
		if _, _, err := fetch(t.Context(), t, url+"#absent"); err == nil || !strings.Contains(err.Error(), "full hash") {
			t.Error(err)
		}
	}
}

func TestLimitsHoldForARepository(t *testing.T) {
	for script, want := range map[string]string{
		`touch f{1..127}; mkdir node_modules; ln -s / node_modules/x; save`: "",
		`touch f{1..128}; save`:                                                                                       "more than 128 files",
		`truncate -s $((8*1024*1024-6)) big; save`:                                                                    "",
		`truncate -s $((8*1024*1024-5)) big; save`:                                                                    "more than 8 MiB",
		`mkdir -p 1/2/3/4/5/6/7/8; touch $_/f; save`:                                                                  "",
		`mkdir -p 1/2/3/4/5/6/7/8/9; touch $_/f; save`:                                                                "more than 8 levels",
		`ln -s plugin.json link; save`:                                                                                "symbolic link",
		`git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm sub`:                     "submodule",
		`git config core.compression 0; mkdir node_modules; truncate -s 65M node_modules/big; save`:                   "larger than 64 MiB",
		`git reset -q $(git commit-tree -m x $(printf '040000 tree %s\t..\n' $(git write-tree) | git mktree)) --soft`: "hasDotdot",
	} {
		repo, _ := repository(t, script)
		if _, _, err := fetch(t.Context(), t, "file://"+repo); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s:\n got %v\nwant %q", script, err, want)
		}
	}
}

func TestNothingInARepositoryRuns(t *testing.T) {
	repo, _ := repository(t, `printf '#!/bin/sh\ntouch %s/ran; cat\n' "$HOME" > ../mark; chmod +x ../mark; cp ../mark run
		echo '* filter=f text eol=crlf export-ignore' > .gitattributes; git add .gitattributes run; git commit -qm more
		for hook in post-checkout reference-transaction pre-auto-gc; do cp ../mark .git/hooks/$hook; done
		for scope in --local --global; do
			git config $scope core.hooksPath "$PWD/.git/hooks"
			for key in filter.f.smudge core.fsmonitor core.alternateRefsCommand uploadpack.packObjectsHook; do git config $scope $key "$HOME/mark"; done
		done`)
	home := filepath.Dir(repo)
	hasRun := func() bool { return os.Remove(home+"/ran") == nil }
	env := []string{"HOME=" + home, "GIT_CONFIG_GLOBAL=" + home + "/.gitconfig", "GIT_CONFIG_PARAMETERS='core.hooksPath=" + repo + "/.git/hooks'"}
	files, _, err := fetch(t.Context(), t, "file://"+repo, env...)
	if err != nil || hasRun() || len(files) != 3 || string(files[1].Data) != "first\n" || !files[2].IsExecutable {
		t.Errorf("%+v, %v", files, err)
	}
	control := exec.Command("git", "clone", "-q", "file://"+repo, t.TempDir())
	control.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	if _ = control.Run(); !hasRun() { // the mark is no real hook, so the clone may fail
		t.Error("a plain clone ran nothing either")
	}

	partial, _ := repository(t, `git config core.repositoryformatversion 1; git config extensions.partialClone origin
		git config remote.origin.url "$PWD"; git config remote.origin.promisor true; git config remote.origin.uploadpack "touch $HOME/ran; false"
		rm .git/objects/$(git rev-parse HEAD:plugin.json | sed 's|..|&/|')`)
	home = filepath.Dir(partial)
	if _, _, err := fetch(t.Context(), t, "file://"+partial); err == nil || hasRun() {
		t.Errorf("a partial clone: %v", err)
	}
}

func TestAServerThatHangsOrAsksForAPassword(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/hangs") {
			<-r.Context().Done() // Close waits for this, so git's helper must have been ended too
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	if _, _, err := fetch(t.Context(), t, server.URL+"/private"); err == nil || !strings.Contains(err.Error(), "private repository") {
		t.Error(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, _, err := fetch(ctx, t, server.URL+"/hangs"); err == nil || !strings.Contains(err.Error(), "in time") {
		t.Error(err)
	}
}

func FuzzParseListing(f *testing.F) {
	f.Add("100644 blob abc       6\tplugin.json\x00100755 blob def 1\ta/b c\x00")
	f.Add("160000 commit abc -\tsub\x00")
	f.Fuzz(func(t *testing.T, listing string) {
		blobs, _ := parseListing(listing)
		var total int64
		for _, b := range blobs {
			if total += b.size; !filepath.IsLocal(b.Path) || filepath.Clean(b.Path) != b.Path || b.size < 0 || total > bundle.MaxBytes {
				t.Fatalf("%+v", b)
			}
		}
	})
}

func TestGitRunsUnderAMemoryLimit(t *testing.T) {
	folder := t.TempDir()
	// Git runs an alias as it does its own children.
	alias := "alias.limit=!grep 'Max data size' /proc/self/limits"
	out, err := Git{Folder: folder, Path: filepath.SplitList(os.Getenv("PATH"))}.run(t.Context(), noProtocol, nil, maxMessage, "-c", alias, "limit")
	if err != nil || strings.Count(string(out), " 1073741824 ") != 2 {
		t.Errorf("%s, %v", out, err)
	}
}
