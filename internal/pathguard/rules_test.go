package pathguard

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func named(texts ...string) (patterns []Pattern) {
	for _, text := range texts {
		patterns = append(patterns, Pattern{Text: text})
	}
	return patterns
}

func testSpec() Spec {
	return Spec{
		Areas: []Area{
			{Path: "/w", Zone: Root}, {Path: "/usr", Zone: System}, {Path: "/home", Zone: Private},
			{Path: "/home/cache", Zone: Cache}, {Path: "/proc", Zone: Proc}, {Path: "/dev", Zone: Device},
		},
		Anchors: []Anchor{
			{Path: "/w/.claude", Mark: Protected}, {Path: "/w/a/hooks", Mark: Protected}, {Path: "/w/vault", Mark: Hidden},
			{Path: "/w/store", Mark: GitDir}, {Path: "/w/b/team", Mark: GitConfig}, {Path: "/w/b/vars", Mark: Secret},
			{Path: "/home/.ssh", Mark: Hidden}, {Path: "/home", Mark: Expected},
		},
		SecretNames: named(".env", ".env.*", "*.secret"), Templates: named(".env*.example"), PackageFolders: named("node_modules"),
		LineTokenFiles: named(".npmrc"),
	}
}

func TestVerdicts(t *testing.T) {
	rules := NewRules(testSpec())
	for _, c := range []struct {
		op     Op
		path   string
		kind   Kind
		effect Effect
		rule   Rule
	}{
		{Write, "/w/main.go", File, Allow, RuleWorkspace},
		{Read, "/work", File, Deny, RuleOutside},
		{Read, "/W/main.go", File, Deny, RuleOutside},
		{Read, "/", Dir, Allow, RuleReadOnly},
		{Read, "/w/x/.ENV.local", File, Deny, RuleSecret},
		{Read, "/w/a.\u017fecret", File, Deny, RuleSecret},
		{Create, "/w/.env", Symlink, Deny, RuleSecret},
		{Create, "/w/.env", Dir, Allow, RuleWorkspace},
		{Write, "/w/.env.dev.example", File, Allow, RuleWorkspace},
		{Read, "/w/node_modules/.env", File, Deny, RuleSecret},
		{Read, "/w/node_modules/p/.env", File, Allow, RuleWorkspace},
		{Read, "/usr/app/.env", File, Deny, RuleSecret},
		{Write, "/home/.env", File, Allow, RulePrivate},
		{Read, "/home/cache/.env", File, Allow, RuleCache},
		{Create, "/home/cache/x.git/hooks/h", File, Deny, RuleGitHook},
		{Read, "/w/b/vars", File, Deny, RuleSecret},
		{Read, "/w/Vault/x", File, Deny, RuleHidden},
		{Read, "/w/.claude/x", File, Allow, RuleWorkspace},
		{Delete, "/w/.claude/x", File, Deny, RuleProtected},
		{Create, "/w/a", Symlink, Deny, RuleProtected},
		{Create, "/w/x/.claude", Dir, Allow, RuleWorkspace},
		{Create, "/w/.git/hooks/a.sample", File, Allow, RuleWorkspace},
		{Create, "/w/.git/hooks/a.sample", Symlink, Deny, RuleGitHook},
		{Delete, "/w/.git/hooks/a", File, Allow, RuleWorkspace},
		{Create, "/w/store/hooks/a", File, Deny, RuleGitHook},
		{Create, "/w/.git/modules/a/refs/b/hooks/c", File, Deny, RuleGitHook},
		{Create, "/w/.git/refs/heads/hooks/config", File, Allow, RuleWorkspace},
		{Write, "/w/.git/worktrees/config/config.worktree", File, Check, RuleGitConfig},
		{Write, "/w/b/team", File, Check, RuleGitConfig},
		{Link, "/w/.git/config", File, Copy, RuleGitConfig},
		{Create, "/w/.git/config", Special, Deny, RuleGitConfig},
		{Create, "/w/x/.git", File, Check, RuleGitPointer},
		{Create, "/w/x.git", Symlink, Deny, RuleGitPointer},
		{Write, "/w/.git/objects/info/alternates", File, Check, RuleGitPointer},
		{Create, "/w/.git/branches", Dir, Allow, RuleWorkspace},
		{Create, "/w/.git/branches", Symlink, Deny, RuleGitPointer},
		{Create, "/w/.git/branches/origin", File, Deny, RuleGitPointer},
		{Write, "/w/.git/remotes/x.git", File, Deny, RuleGitPointer},
		{Link, "/w/.git/remotes/origin", File, Deny, RuleGitPointer},
		{Read, "/w/.git/remotes/origin", File, Allow, RuleWorkspace},
		{Delete, "/w/.git/remotes/origin", File, Allow, RuleWorkspace},
		{Create, "/w/.git/refs/remotes/trunk", File, Allow, RuleWorkspace},
		{Create, "/w/.git/modules/a/remotes/config", File, Deny, RuleGitPointer},
		{Create, "/w/.git/modules/worktrees/branches/origin", File, Deny, RuleGitPointer},
		{Create, "/w/.git/modules/a/worktrees/remotes/origin", File, Deny, RuleGitPointer},
		{Create, "/w/.git/modules/a/worktrees/b/HEAD", File, Allow, RuleWorkspace},
		{Create, "/w/.git/worktrees/branches/HEAD", File, Allow, RuleWorkspace},
		{Create, "/w/.git/modules/a/logs/refs/remotes/origin/branches/b", File, Allow, RuleWorkspace},
		{Create, "/w/.git/modules/refs/x.git/worktrees/refs/remotes/origin", File, Deny, RuleGitPointer},
		{Read, "/w/x/.npmrc", File, Filter, RuleTokenFile},
		{Read, "/w/" + stagingPrefix + "1", File, Deny, RuleHidden},
		{Write, "/usr/x", File, Deny, RuleReadOnly},
		{Write, "/proc/7/comm", File, Allow, RuleReadOnly},
		{Write, "/proc/sys/kernel/core_pattern", File, Deny, RuleReadOnly},
		{Chmod, "/dev/null", Special, Deny, RuleReadOnly},
	} {
		if v := rules.Judge(c.op, c.path, c.kind); v.Effect != c.effect || v.Rule != c.rule {
			t.Errorf("%v %s (kind %d): got %d %s, want %d %s", c.op, c.path, c.kind, v.Effect, v.Rule, c.effect, c.rule)
		}
	}
	if v := NewRules(Spec{}).Judge(Read, "/etc/passwd", File); v.Effect != Deny {
		t.Error("the zero rules allow something")
	}
}

var vocabulary = strings.Fields(`a b vars team vault store cache .claude .ssh .env .env.example .npmrc node_modules
	.git x.git hooks config config.lock commondir modules worktrees objects info alternates h.sample refs remotes`)

func randomPath(random *rand.Rand, top string, most int) string {
	for range 1 + random.IntN(most) {
		top += "/" + vocabulary[random.IntN(len(vocabulary))]
	}
	return top
}

func randomFolder(random *rand.Rand) string {
	return randomPath(random, []string{"/w", "/w", "/home"}[random.IntN(3)], 3)
}

func randomQuestion(random *rand.Rand) (Op, Kind) {
	return Op(random.IntN(int(Connect))), Kind(random.IntN(int(Special) + 1))
}

func TestEqualPositionsJudgeAlike(t *testing.T) {
	random, rules, compared := rand.New(rand.NewPCG(1, 1)), NewRules(testSpec()), 0
	for range 100_000 {
		a, b := randomFolder(random), randomFolder(random)
		from, _ := rules.locate(a)
		to, _ := rules.locate(b)
		if a == b || !mayMove(from, to) {
			continue
		}
		compared++
		below := randomPath(random, "", 3)
		op, kind := randomQuestion(random)
		if x, y := rules.Judge(op, a+below, kind), rules.Judge(op, b+below, kind); x.Effect != y.Effect || x.Rule != y.Rule {
			t.Fatalf("%v of %s: %s in %s, %s in %s", op, below, x.Rule, a, y.Rule, b)
		}
	}
	if compared < 5000 {
		t.Errorf("only %d pairs were compared", compared)
	}
}

func TestADenyRuleNeverGrantsAndOrderIsIrrelevant(t *testing.T) {
	random, before := rand.New(rand.NewPCG(2, 2)), NewRules(testSpec())
	for range 300 {
		spec := testSpec()
		spec.Anchors = append(spec.Anchors, Anchor{Path: randomFolder(random), Mark: []Mark{Hidden, Protected}[random.IntN(2)]})
		spec.SecretNames = append(spec.SecretNames, named(vocabulary[random.IntN(len(vocabulary))])...)
		stricter := NewRules(spec)
		spec.Anchors, spec.Areas, spec.SecretNames = slices.Clone(spec.Anchors), slices.Clone(spec.Areas), slices.Clone(spec.SecretNames)
		slices.Reverse(spec.Anchors)
		slices.Reverse(spec.Areas)
		slices.Reverse(spec.SecretNames)
		reversed := NewRules(spec)
		for range 200 {
			path := randomPath(random, randomFolder(random), 2)
			op, kind := randomQuestion(random)
			was, is := before.Judge(op, path, kind).Effect, stricter.Judge(op, path, kind).Effect
			if (is != was && is != Deny) || is != reversed.Judge(op, path, kind).Effect {
				t.Fatalf("%v %s: %d became %d with %+v", op, path, was, is, spec.Anchors[0])
			}
		}
	}
}

func TestAHiddenPathInAnExpectedFolderIsStillShown(t *testing.T) {
	rules := NewRules(testSpec())
	for refusal, want := range map[Refusal]bool{
		{Path: "/home/x"}: true, {Path: "/home/x", Silent: true}: false, {Path: "/home/.ssh/key"}: false, {Path: "/homes"}: false,
	} {
		if rules.IsExpected(&refusal) != want {
			t.Errorf("%+v: want %v", refusal, want)
		}
	}
}

func TestLetterCaseAtAnImportFollowsTheFileSystem(t *testing.T) {
	for foldsCase, want := range map[bool]Effect{false: Allow, true: Deny} {
		rules := NewRules(Spec{
			Areas: []Area{{Path: "/w", Zone: Root}}, Anchors: []Anchor{{Path: "/w/build", Mark: FolderOnly}}, FoldsCase: foldsCase,
		})
		if other, same := rules.Judge(Create, "/w/BUILD", File), rules.Judge(Create, "/w/build", File); other.Effect != want || same.Effect != Deny {
			t.Errorf("folds case %t: got %v and %v", foldsCase, other.Effect, same.Effect)
		}
	}
}

func TestAnExpectedFolderDoesNotSilenceTheWorkInIt(t *testing.T) {
	rules := NewRules(Spec{
		Tops:    []string{"/var/lib/ci/job", "/opt"},
		Anchors: []Anchor{{Path: "/var/lib", Mark: Expected}, {Path: "/opt", Mark: Expected}, {Path: "/var/lib/ci/job/log", Mark: Expected}},
	})
	for name, want := range map[string]bool{
		"/var/lib/ci/job/.env": false, "/var/lib/ci/other/file": false, "/opt/.env": false,
		"/var/lib": true, "/var/lib/cities": true, "/var/lib/ci/job/log/a": true,
	} {
		if got := rules.IsExpected(&Refusal{Op: Read, Path: name, Rule: RuleOutside}); got != want {
			t.Errorf("%s: expected is %t", name, got)
		}
	}
}
