package approval

import (
	"fmt"
	"strings"
	"testing"

	"supervisor/internal/policy"
	"supervisor/internal/text"
)

func TestText(t *testing.T) {
	q := about("cat x\nrm \x1b[8m", read("/etc/x"), policy.Grant{Tool: "bash", Kind: policy.GrantPrefix, Target: "git push"})
	q.Note, q.Needs[1].Reason = "the classifier failed", ""
	const want = `Allow this call of bash?
  | cat x
  | rm \x1b[8m
Note: the classifier failed
A yes lets:
  - bash read /etc/x
    asked because it is outside
  - bash run any command that starts with "git push" (with once, only the call above)`
	if got := q.Text(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestWhatIsLeftOutIsCounted(t *testing.T) {
	q := about("start" + strings.Repeat("\n", 1000) + "end")
	for i := range 1000 {
		q.Needs = append(q.Needs, Need{Grant: read(fmt.Sprint("/data/set/", i)), Reason: "it is outside"})
	}
	q.Needs = append(q.Needs, Need{Grant: read("/work/.env"), Reason: "it is a secret file"})
	for _, want := range []string{
		"| start", "[962 bytes of the call are NOT SHOWN", "| end", "989 more",
		`988 of the kind "read", at or under /data/set`, "/work/.env\n    asked because it is a secret file",
	} {
		if got := q.Text(); !strings.Contains(got, want) {
			t.Fatalf("no %q in\n%s", want, got)
		}
	}
}

func checkText(t *testing.T, q *Question) {
	got := q.Text()
	for i, line := range strings.Split(got, "\n") {
		if text.Safe(line) != line || i > 0 && !strings.HasPrefix(line, "  ") && !strings.HasPrefix(line, "Note: ") && !strings.HasPrefix(line, "A yes ") {
			t.Fatalf("the line %q", line)
		}
	}
	for line := range strings.SplitSeq(q.Call, "\n") {
		if !strings.Contains(got, text.Safe(line)) && !strings.Contains(got, "NOT SHOWN") {
			t.Fatalf("%q is missing from %q", line, got)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\n\x1b]\u202e\xff", "/a b/../\n", uint16(1), uint8(1))
	f.Add("é\n", "/x", uint16(3000), uint8(40))
	f.Fuzz(func(t *testing.T, call, target string, repeats uint16, needs uint8) {
		q := about(strings.Repeat(call[:min(len(call), 20)], int(repeats)))
		for i := range int(needs) {
			q.Needs = append(q.Needs, Need{Grant: read(target[:i%(len(target)+1)]), Reason: call[:i%(len(call)+1)]})
		}
		q.Note = q.Call
		checkText(t, q)
	})
}
