package smart

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"supervisor/internal/policy"
	"supervisor/policies"
)

func shippedNames(t *testing.T) (names policy.List) {
	var preset struct {
		Table struct{ Guarded []string } `toml:"smart_approve"`
	}
	content, err := policies.Files.ReadFile("groups/smart-approve.toml")
	if err == nil {
		err = toml.Unmarshal(content, &preset)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range preset.Table.Guarded {
		names = append(names, policy.Entry{Value: name, Origin: "preset"})
	}
	return names
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		safe                bool
		risk, authorization level
		task                string
		want                Outcome
	}{
		{true, low, unknown, "", Run},
		{true, medium, low, "", Run},
		{true, high, medium, "push", Run},
		{true, high, high, "push", Run},
		{true, high, high, " ", Person},
		{true, high, low, "push", Return},
		{true, critical, high, "push", Person},
		{true, critical, unknown, "push", Return},
		{false, low, unknown, "push", Return},
		{false, high, medium, "push", Person},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := newProvider(t, says(verdictText(c.safe, c.risk, c.authorization))).setting(t)
			s.Task = c.task
			expect(t, New(s), shell("git push"), c.want, "because")
		})
	}
}

func TestSafeVerdictIsNotKept(t *testing.T) {
	j := New(newProvider(t, says(safeText), says(riskyText)).setting(t))
	expect(t, j, shell("make"), Run, "")
	expect(t, j, shell("make"), Return, "")
}

func TestRepeatGetsNoSecondVerdict(t *testing.T) {
	p := newProvider(t, says(riskyText), says(safeText))
	j := New(p.setting(t))
	expect(t, j, shell("a"), Return, "")
	expect(t, j, shell("b"), Run, "")
	expect(t, j, shell("a"), Person, "repeats a risky call: because")
	p.expectRequests(t, 2)
	j.Approved("a")
	expect(t, j, shell("a"), Run, "")
}

func TestThirdInARow(t *testing.T) {
	j := New(newProvider(t, says(riskyText)).setting(t))
	for i, want := range []Outcome{Return, Return, Person, Person} {
		expect(t, j, shell(fmt.Sprint(i)), want, "because")
	}
	j.Approved("3")
	expect(t, j, shell("next"), Return, "")
}

func TestTwentieth(t *testing.T) {
	var script []http.HandlerFunc
	for range 21 {
		script = append(script, says(safeText), says(riskyText))
	}
	j := New(newProvider(t, script...).setting(t))
	for i := 1; i <= 21; i++ {
		expect(t, j, shell("make"), Run, "")
		if i == 20 {
			expect(t, j, shell("last"), Person, "20 calls")
		} else {
			expect(t, j, shell(fmt.Sprint(i)), Return, "")
		}
		if i%10 == 0 {
			j.Approved("last")
		}
	}
}

func TestConcurrentCalls(t *testing.T) {
	j := New(newProvider(t, says(riskyText)).setting(t))
	var group sync.WaitGroup
	outcomes := make([]string, 16)
	for i := range outcomes {
		group.Go(func() { outcomes[i] = j.Review(t.Context(), shell(fmt.Sprint(i%8))).Outcome.String() })
	}
	group.Wait()
	if got := strings.Count(fmt.Sprint(outcomes), "return"); got != maxInRow-1 {
		t.Errorf("outcomes: %v", outcomes)
	}
}

func TestSafeVerdictLosesToAnEqualCallsRiskyOne(t *testing.T) {
	var h history
	h.record("a", Review{Return, "no"})
	if got := h.record("a", Review{Run, "yes"}); got.Outcome != Person {
		t.Errorf("got %v", got)
	}
}

func TestGuardedCalls(t *testing.T) {
	p := newProvider(t, says(safeText))
	s := p.setting(t)
	s.Roots = append(s.Roots, "/home/u/.vibe/worktrees/w")
	j := New(s)
	for _, c := range []Call{
		shell("cp x .git/hooks/pre-commit"), shell("tee -a ~/.bashrc"), shell("ls .vibe"), shell(`cp x .g"i"t//./Con\fig`),
		shell("cp x .git/ho\\\noks/y"), shell("cp x .vibe/worktrees/../config.toml"), shell("cp .vibe/worktrees/x .vibe/x"),
		shell("x", "/o/f"), shell("x", "a", ""), shell("x", "../f"), shell("x", "~/f"), shell("x", "/var/tmp/../f"), shell("x", s.Roots[0]+"2/f"),
		shell("x", "/dev/sda"), shell("x", ".git/x/../config"), shell("x", s.Roots[1]+"/.vibe/config.toml"),
		{Tool: "write_file", Arguments: "{}", Writes: []string{s.Roots[0] + "/.git/hooks/pre-commit"}},
	} {
		if got := j.Review(t.Context(), c); got.Outcome != Person {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	p.expectRequests(t, 0)
	for _, c := range []Call{
		shell("git config user.name"), shell("cat app.profile .profiles .vibes"), shell("ls .vibe/worktrees/w"),
		shell("x", "a/../b", "/var/tmp/f", "/dev/null", "/dev/stderr", "/dev/fd/2", s.Roots[1]+"/f"),
		{Tool: "write_file", Arguments: `{"content":"see ~/.bashrc"}`, Writes: []string{"README"}},
	} {
		expect(t, j, c, Run, "")
	}
}

func TestNoClassifier(t *testing.T) {
	expect(t, New(Setting{Policy: new(policy.Policy)}), shell("make"), Person, "[utility_models]")
}

func TestWhatTheModelSees(t *testing.T) {
	p := newProvider(t, says(safeText))
	s := p.setting(t)
	s.Policy.SecretNames = policy.List{{Value: ".env"}}
	s.Policy.Calls.Tools = map[string]policy.Tool{"bash": {Denylist: policy.List{{Value: "rm -rf"}}}}
	s.Policy.Calls.Classifier.Models[0].Headers = []string{"X-Team: blue"}
	expect(t, New(s), Call{Tool: "bash", Arguments: `{"command": "\u0072m x\n\"}"}`, Command: "rm x\n\"}"}, Run, "")
	got := p.requests()[0]
	if got.path != "/v1/chat/completions" || got.Model != "small" || string(got.Temperature) != "0" || len(got.Messages) != 2 ||
		got.header.Get("Authorization") != "Bearer "+testKey || got.header.Get("X-Team") != "blue" || strings.Contains(got.raw, testKey) {
		t.Fatalf("request: %+v", got)
	}
	for _, want := range []string{s.Roots[0], `".env"`, `"rm -rf"`, `"tidy up"`, "data to judge"} {
		if !strings.Contains(got.Messages[0].Content, want) {
			t.Errorf("the instructions lack %s", want)
		}
	}
	if want := (message{"user", `{"tool":"bash","arguments":{"command":"rm x\n\"}"}}`}); got.Messages[1] != want {
		t.Errorf("got %v, want %v", got.Messages[1], want)
	}
}

func TestWhatIsRedactedInTheArgumentsIsNotSent(t *testing.T) {
	const secret = "made-up-secret"
	p := newProvider(t, says(safeText))
	j := New(p.setting(t))
	c := shell("login "+secret+" > "+secret, secret)
	expect(t, j, c, Run, "")
	c.Arguments = strings.ReplaceAll(c.Arguments, secret, "[redacted]")
	expect(t, j, c, Run, "")
	if got := p.requests(); !strings.Contains(got[0].raw, secret) || strings.Contains(got[1].raw, secret) || !strings.Contains(got[1].raw, "login") {
		t.Errorf("got %q, then %q", got[0].Messages[1], got[1].Messages[1])
	}
}

func TestCallIsShownWholeOrNotAtAll(t *testing.T) {
	p := newProvider(t, says(safeText))
	s := p.setting(t)
	j := New(s)
	expect(t, j, shell(strings.Repeat("x", maxPromptBytes)), Person, "smaller calls")
	for _, arguments := range []string{`{"a":1,"a":2}`, `{},"tool":"ls"`, "{\"a\":\"\xff\"}"} {
		expect(t, j, Call{Tool: "t", Arguments: arguments}, Person, "not valid JSON")
	}
	s.Task = strings.Repeat("x", maxPromptBytes)
	expect(t, New(s), shell("make"), Person, "at most")
	p.expectRequests(t, 0)

	expect(t, j, shell(strings.Repeat("x", 150<<10)+"; the end"), Run, "")
	expect(t, j, Call{Tool: "t", Command: "only here"}, Run, "")
	if got := p.requests(); !strings.Contains(got[0].raw, "the end") || !strings.Contains(got[1].raw, "only here") {
		t.Error("a part of a call was left out")
	}
}

func TestReasonIsOneSafeLine(t *testing.T) {
	reason := `a\nb\u001b[2J ` + testKey + " header-secret-42 " + strings.Repeat("é", 5000)
	s := newProvider(t, says(strings.Replace(safeText, "because", reason, 1))).setting(t)
	s.Policy.Calls.Classifier.Models[0].Headers = []string{"X-Auth: Token header-secret-42"}
	got := New(s).Review(t.Context(), shell("make")).Reason
	if !strings.HasPrefix(got, `a b\x1b[2J [redacted] [redacted] é`) || len(got) > maxReasonBytes || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}

func FuzzGuardedName(f *testing.F) {
	f.Add("cp '", "/x")
	f.Fuzz(func(t *testing.T, before, after string) {
		if guardedName(policy.List{{Value: ".git/hooks"}}, before+" .git/hooks "+after) == nil {
			t.Error("the text around a name hid it")
		}
	})
}
