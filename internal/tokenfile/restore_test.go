package tokenfile

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/bom"
)

func TestRestore(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		format                 Format
		original, edited, want string
	}{
		{Lines, "a=1\n# CI\ntoken=S3CRET\nb=2\n", "a=3\n# CI\nb=2\nc=4", "a=3\n# CI\ntoken=S3CRET\nb=2\nc=4"},
		{Lines, "a=1\ntoken=S3CRET", "a=1", "a=1\ntoken=S3CRET\n"},
		{Lines, "token=S3CRET\n", "token = mine\n", "token = mine\n"},
		{Lines, "a=1\ntoken=S3CRET\n", "[s]\n", "token=S3CRET\n[s]\n"},
		{Lines, "[a]\ntoken=S3CRET\n[b]\nk=1\n", "[b]\nk=1\n[a]\n", "[b]\nk=1\n[a]\ntoken=S3CRET\n"},
		{Lines, "[vault]\nkey=S3CRET\n", "[other]\n", "[other]\n[vault]\nkey=S3CRET\n"},
		{Lines, "r=https://S3CRET@a.test\n", "r = \"https://a.test\"\n", "r=https://S3CRET@a.test\n"},
		{Lines, "r=https://S3CRET@a.test\n", "r=https://b.test\ns=https://a.test\n", "r=https://b.test\ns=https://a.test\n"},
		{Lines, "r=https://S3CRET@a.test\n", "r=https://a.test\n .b.test/a=b\n", "r=https://a.test\n .b.test/a=b\n"},
		{Lines, "[vault]\nkey=S3CRET\n", "a=\\", refused},
		{Lines, "[vault]\nkey=S3CRET\n", "a=\"\"\"\n", refused},
		{Git, "[http]\nextraheader=S3CRET\n", "[a]k=\\", refused},
		{Git, "[http]\nextraheader=S3CRET\n", "[a]k=\"", refused},
		{Git, "[http]\nextraheader=S3CRET\n", "[a]k=v #", "[a]k=v #\n[http]\nextraheader=S3CRET\n"},
		{Git, "[credential]\nhelper=\nhelper=S3CRET\n", "[credential]\nhelper=\n[a]\n", "[credential]\nhelper=\nhelper=S3CRET\n[a]\n"},
		{
			Git, "[url \"https://S3CRET@a.test\"]\ninsteadOf=a\n", "[url \"https://a.test\"]\ninsteadOf=a\ninsteadOf=b\n",
			"[url \"https://S3CRET@a.test\"]\ninsteadOf=a\n[url \"https://a.test\"]\ninsteadOf=b\n",
		},
		{Git, "[remote.a]\nurl=https://S3CRET@a.test\n", "[remote.b]\nurl=https://a.test\n", "[remote.b]\nurl=https://S3CRET@a.test\n"},
		{Git, "[remote.a]\nurl=https://S3CRET@a.test\n", "[remote.b]\nurl=https://b.test\n", "[remote.b]\nurl=https://b.test\n"},
		{Git, "[remote.a]\nurl=https://S3CRET@a.test\n", "[submodule.a]\nurl=https://a.test\n", "[submodule.a]\nurl=https://a.test\n"},
		{
			Git, "[remote.a]\nurl=https://S3CRET@a.test\n", "[remote.b]\nurl=https://a.test\n[remote.a]\nurl=https://a.test\n",
			"[remote.b]\nurl=https://a.test\n[remote.a]\nurl=https://S3CRET@a.test\n",
		},
		{Maven, "<servers>S3CRET</servers>", "<a/>", refused},
	} {
		got, err := Restore(c.format, keysFor(c.format), []byte(c.original), []byte(c.edited))
		if err != nil {
			got = []byte(refused)
		}
		if string(got) != c.want {
			t.Errorf("%q edited to %q: got %q, %v, want %q", c.original, c.edited, got, err, c.want)
		}
	}
}

const checkoutConfig = `[core]
	bare = false
[remote "origin"]
	url = https://x:S3CRET@a.test/r
	fetch = +refs/heads/*:refs/remotes/origin/*
[http "https://a.test/"]
	extraheader = AUTHORIZATION: basic S3CRET
	sslVerify = true
[url "https://S3CRET@b.test/"]
	insteadOf = b:
[credential]
	helper =
	helper = !echo S3CRET
[gc]
	auto = 0
`

// gitConfig runs the real `git config` on data, and returns the file and the output.
func gitConfig(t *testing.T, data []byte, args ...string) (file, out []byte) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "config")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("git", append([]string{"config", "--file", path}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git config %v: %v\n%s", args, err, out)
	}
	if file, err = os.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	return file, out
}

func TestEditingTheViewIsLikeEditingTheFile(t *testing.T) {
	original := []byte(checkoutConfig)
	view, _, err := View(Git, gitKeys, original)
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{
		"user.name N", "core.bare true", "remote.origin.prune true", "remote.origin.url https://c.test/r",
		"--unset core.bare", "--unset http.https://a.test/.sslVerify", "--unset gc.auto",
		"http.https://a.test/.sslVerify false", "--remove-section remote.origin", "--rename-section remote.origin remote.up",
	} {
		edited, _ := gitConfig(t, view, strings.Fields(command)...)
		direct, _ := gitConfig(t, original, strings.Fields(command)...)
		restored, err := Restore(Git, gitKeys, original, edited)
		_, got := gitConfig(t, restored, "--list")
		if _, want := gitConfig(t, direct, "--list"); err != nil || !bytes.Equal(got, want) {
			t.Errorf("git config %s: %v, got\n%s\nwant\n%s", command, err, got, want)
		}
	}
}

// checkRestore reports whether the edit was accepted.
func checkRestore(t *testing.T, f Format, original, edited []byte) bool {
	t.Helper()
	keys := keysFor(f)
	result, err := Restore(f, keys, original, edited)
	if err != nil {
		return false
	}
	view, _, err := View(f, keys, result)
	if err != nil || bytes.Contains(view, []byte("CRET")) {
		t.Fatalf("%q edited to %q gives %q, viewed as %q, %v", original, edited, result, view, err)
	}
	if bytes.Contains(result, []byte(secret+"@evil")) {
		t.Fatalf("%q edited to %q gives %q", original, edited, result)
	}
	return true
}

func TestNoEditRevealsAToken(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	pieces := []string{
		`\`, "\\\n", `"`, `"""`, "\n", "\r\n", " ", "\n  ", "#", "[", "]", "[x]", "[http]\n", "\nk=v\n", "\nk = [",
		"\ntoken =", "evil", "@", "https://", bom.Mark,
	}
	const rounds = 20000
	accepted := 0
	for range rounds {
		c := viewCases[r.IntN(len(viewCases))]
		if r.IntN(4) == 0 {
			c.format, c.data = Git, checkoutConfig
		}
		edited, _, _ := View(c.format, keysFor(c.format), []byte(c.data))
		for range 1 + r.IntN(3) {
			at := r.IntN(len(edited) + 1)
			switch lines := bytes.SplitAfter(edited, []byte("\n")); r.IntN(4) {
			case 0:
				edited = slices.Delete(edited, at, min(at+r.IntN(20), len(edited)))
			case 1:
				lines[r.IntN(len(lines))] = lines[r.IntN(len(lines))]
				edited = bytes.Join(lines, nil)
			default:
				edited = slices.Insert(edited, at, []byte(pieces[r.IntN(len(pieces))])...)
			}
		}
		if checkRestore(t, c.format, []byte(c.data), edited) {
			accepted++
		}
	}
	if accepted < rounds/3 {
		t.Errorf("only %d edits were accepted", accepted)
	}
}

func FuzzRestore(f *testing.F) {
	for i, c := range viewCases {
		f.Add(uint8(i), []byte(c.want+"\n"))
	}
	f.Fuzz(func(t *testing.T, which uint8, edited []byte) {
		c := viewCases[int(which)%len(viewCases)]
		if !bytes.Contains(edited, []byte("RET")) {
			checkRestore(t, c.format, []byte(c.data), edited)
		}
		// As an original, any bytes must be cut into units that lose nothing.
		if doc, err := parse(c.format, keysFor(c.format), edited); err == nil && !bytes.Equal(doc.text(), edited) {
			t.Fatalf("%q was read as %q", edited, doc.text())
		}
		_, _ = Restore(c.format, keysFor(c.format), edited, []byte(c.want))
	})
}
