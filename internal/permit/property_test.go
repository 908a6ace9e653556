package permit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"supervisor/internal/policy"
	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func joined(separator string, least, most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), least, most), func(s []string) string { return strings.Join(s, separator) })
}

var (
	someCommand = rapid.Custom(func(t *rapid.T) string {
		return joined(" ", 1, 1, "ls", "git", "rm", "env", "sudo", "sort").Draw(t, "program") + " " +
			joined(" ", 0, 2, "status", "push", "-r", "-f", "-rf", "--force", "rm", "ls").Draw(t, "args")
	})
	someText = rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"%s #%s", "%s && %s", "%s | %s", "%s $(%s)", "%s; sh -c '%s'", "%s > f; %s"}).Draw(t, "form")
		return fmt.Sprintf(form, someCommand.Draw(t, "first"), someCommand.Draw(t, "second"))
	})
	somePattern = joined("", 1, 1, "/w/*", "/w/a", "*/a", "*.key", "/w/*/b", "vibe-path:directory_recursive:/w/d")
	someName    = joined("", 1, 1, "bash", "edit", "*", "re:e.*", "b*", "other")
)

// config is a policy as lists, in the order of options.
type config struct {
	lists      [6][]string
	permission string
	auto       bool
}

func drawConfig(t *rapid.T) (c config) {
	for i, entry := range entryKinds {
		c.lists[i] = rapid.SliceOfN(entry, 0, [...]int{6, 3, 3, 2, 1, 1}[i]).Draw(t, "list")
	}
	c.permission = rapid.SampledFrom([]string{policy.Ask, policy.Always, policy.Never}).Draw(t, "permission")
	c.auto = rapid.IntRange(0, 4).Draw(t, "auto") == 4
	return c
}

var entryKinds = [...]*rapid.Generator[string]{someCommand, someCommand, somePattern, somePattern, someName, someName}

func (c config) rules(t *rapid.T) *Rules {
	options := []option{
		allow("bash", c.lists[0]...), deny("bash", c.lists[1]...), allow("edit", c.lists[2]...), deny("edit", c.lists[3]...),
		enabled(c.lists[4]...), disabled(c.lists[5]...), permission("bash", c.permission), permission("edit", c.permission),
	}
	if c.auto {
		options = append(options, autoApprove)
	}
	return rules(t, options...)
}

// compare decides the same calls under two configs.
func compare(t *rapid.T, first, second config, agree func(a, b Decision) bool) {
	a, b := first.rules(t), second.rules(t)
	for _, text := range rapid.SliceOfN(someText, 20, 20).Draw(t, "texts") {
		if x, y := decide(t, a, text), decide(t, b, text); !agree(x, y) {
			t.Fatalf("%q: %+v, then %+v", text, x, y)
		}
	}
	for _, path := range []string{"/w/a", "/w/d/b", "/w/x.key", "/o/a"} {
		if x, y := a.File("edit", Target{Path: path}, nil), b.File("edit", Target{Path: path}, nil); !agree(x, y) {
			t.Fatalf("%s: %+v, then %+v", path, x, y)
		}
	}
}

func same(a, b Decision) bool { return outcome(a, "") == outcome(b, "") && a.Script == b.Script }

func TestADenyRuleNeverGrants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := drawConfig(t)
		after, i := before, rapid.SampledFrom([]int{1, 3, 5}).Draw(t, "denylist")
		after.lists[i] = append([]string{entryKinds[i].Draw(t, "entry")}, before.lists[i]...)
		compare(t, before, after, func(a, b Decision) bool { return b.Verdict == Deny || same(a, b) })
	})
}

func TestTheOrderOfRulesIsIrrelevant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := drawConfig(t)
		after := before
		for i, entries := range before.lists {
			after.lists[i] = rapid.Permutation(slices.Clone(entries)).Draw(t, "order")
		}
		compare(t, before, after, same)
	})
}

func FuzzCommand(f *testing.F) {
	for _, text := range []string{"ls | make all 2>&1", "make $(ls) && env -i rm -rf d", "cd a; sh -c 'ls > b'", "find -exec a \\; <<E\n`b`\nE"} {
		f.Add(text)
	}
	asking, auto := rules(f, strictList, alsoAllow("make")), rules(f, strictList, autoApprove)
	f.Fuzz(func(t *testing.T, text string) {
		if a, b := decide(t, asking, text), decide(t, auto, text); (a.Verdict == Deny) != (b.Verdict == Deny) || b.Verdict == Ask {
			t.Fatalf("%q: %+v, and under auto-approve %+v", text, a, b)
		}
	})
}
