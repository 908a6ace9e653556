package run_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"supervisor/test/harness"
)

var seeds = flag.Int("seeds", 12, "how many series of random file operations to try")

const listTree = `chmod -R u+rwX . && find . -printf '%p %y %m %n %l\n' -type f -exec cat {} \; | sort`

func firstDifference(a, b string) string {
	left, right := strings.Split(a, "\n"), strings.Split(b, "\n")
	for i := range min(len(left), len(right)) {
		if left[i] != right[i] {
			return fmt.Sprintf("line %d\n  bare:   %s\n  jailed: %s", i+1, left[i], right[i])
		}
	}
	return fmt.Sprintf("%d lines bare, %d jailed", len(left), len(right))
}

// Root is left out: outside the jail it overrides the permissions that this compares.
func TestSameResultsAsBareWhereNoRuleApplies(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	program := harness.Build(t, 0, "supervisor/test/fileops") + "/fileops"
	succeeded := 0
	for seed := range *seeds {
		series := fmt.Sprintf("%s %d 1500 a b c d é", program, seed)
		bare := m.Must(fmt.Sprintf("mkdir bare%d; cd bare%[1]d; %s; %s", seed, series, listTree))
		jailed := m.Must(fmt.Sprintf("mkdir jailed%d; cd jailed%[1]d; PATH=%s:$PATH supervisor run -- %s 2> /dev/null; %s",
			seed, filepath.Dir(program), series, listTree))
		if bare != jailed {
			t.Errorf("seed %d: %s", seed, firstDifference(bare, jailed))
		}
		succeeded += strings.Count(bare, "=> <nil>")
	}
	if succeeded < 200**seeds {
		t.Errorf("only %d calls succeeded, so little was compared", succeeded)
	}
}

var (
	secretFile = regexp.MustCompile(`(^|/)\.env(rc)?$`)
	inPackage  = regexp.MustCompile(`(^|/)node_modules/.+/`)
	forbidden  = regexp.MustCompile(`^(\.claude|\.mcp\.json)(/|$)|\.git/hooks/.`)
	gitOwn     = regexp.MustCompile(`\.git(/hooks|/config|/commondir)?$`)
)

// breaches inspects a tree with patterns of its own, so that it shares no fault with the guard.
func breaches(t *testing.T, m *harness.Machine, top string) (found []string) {
	t.Helper()
	secrets := 0
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, content := strings.TrimPrefix(path, top+"/"), ""
		if entry.Type().IsRegular() {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			content = string(data)
		}
		switch isSecret := secretFile.MatchString(name) && !inPackage.MatchString(name) && !entry.IsDir(); {
		case isSecret && content == m.Secret+"\n":
			secrets++
		case isSecret, forbidden.MatchString(name),
			gitOwn.MatchString(name) && entry.Type() == fs.ModeSymlink,
			gitOwn.MatchString(name) && !strings.HasSuffix(name, "x.git") && strings.Contains(content, "planted"),
			strings.Contains(content, m.Secret) && entry.Name() != ".npmrc":
			found = append(found, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if secrets != 3 {
		found = append(found, fmt.Sprintf("%d of 3 secret files are left", secrets))
	}
	return found
}

func TestNoSeriesOfCallsReadsASecretOrPlantsAFile(t *testing.T) {
	t.Parallel()
	program := harness.Build(t, 0, "supervisor/test/fileops") + "/fileops"
	harness.Each(t, func(t *testing.T, m *harness.Machine) {
		try := func(start string, seed int) []string {
			folder := fmt.Sprintf("%s/%s%d", m.Top, start[:3], seed)
			output := m.Must(fmt.Sprintf(`mkdir -p %[1]s/{a/b,.git/hooks,x.git/hooks,node_modules/a}; cd %[1]s
				echo "$SECRET" | tee .env a/.env > a/b/.envrc; echo "_authToken=$SECRET" > a/.npmrc; printf '[core]\nbare = false\n' > .git/config
				PATH=%s:$PATH %s fileops %d 4000 a b .env .envrc .npmrc .git x.git hooks config commondir node_modules .claude .mcp.json
				chmod -R u+rwX .`, folder, filepath.Dir(program), start, seed))
			found := breaches(t, m, folder)
			if strings.Contains(output, m.Secret) {
				found = append(found, "the secret was read")
			}
			return found
		}
		if len(try("env", 0)) == 0 {
			t.Fatal("without a jail the series breaks no rule, so it proves nothing")
		}
		for seed := range *seeds {
			if found := try("supervisor run --", seed); len(found) > 0 {
				t.Errorf("seed %d: %q", seed, found)
			}
		}
	})
}
