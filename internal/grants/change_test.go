package grants

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"supervisor/internal/approval"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

var somePaths = []string{"/a", "/a/b", "/a/b/c", "/a/d", "/a-b", "/e"}

// top returns the index of the mount that a path leads to, or -1.
func top(stack []mount, path string) int {
	found := -1
	for i, m := range stack {
		if sys.Within(path, m.path) {
			found = i
		}
	}
	return found
}

func TestAChangeShowsExactlyWhatIsWanted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stack []mount
		for range 6 {
			var wanted []mount
			inode := rapid.Uint64Range(1, 2).Draw(t, "inode")
			for _, path := range rapid.SliceOfN(rapid.SampledFrom(somePaths), 0, 4).Draw(t, "paths") {
				wanted = append(wanted, mount{object{path: path, inode: inode}, rapid.Bool().Draw(t, "write")})
			}
			c := planChange(stack, wanted)
			for _, m := range c.remove {
				i := top(stack, m.path)
				if i < 0 || stack[i] != m {
					t.Fatalf("%v cannot be reached in %v", m, stack)
				}
				stack = slices.Delete(stack, i, i+1)
			}
			for _, m := range c.alter {
				stack[top(stack, m.path)].write = m.write
			}
			if !slices.Equal(stack, c.kept) {
				t.Fatalf("the steps leave %v, not %v", stack, c.kept)
			}
			stack = append(stack, c.add...)
			for _, path := range somePaths {
				covers := func(write bool) bool {
					return slices.ContainsFunc(wanted, func(w mount) bool { return sys.Within(path, w.path) && (w.write || !write) })
				}
				if i := top(stack, path); (i >= 0) != covers(false) || i >= 0 && (stack[i].write != covers(true) || stack[i].inode != inode) {
					t.Fatalf("%s in %v, for %v", path, stack, wanted)
				}
			}
			if again := planChange(stack, wanted); len(again.remove)+len(again.alter)+len(again.add) > 0 {
				t.Fatalf("a second change is not empty: %v", again)
			}
		}
	})
}

func TestManyFilesAreAskedForAsTheirFolder(t *testing.T) {
	read := func(rule pathguard.Rule, path string) approval.Need {
		return approval.Need{Grant: policy.Grant{Tool: "bash", Kind: policy.GrantRead, Target: path}, OnlyOutside: rule == pathguard.RuleOutside}
	}
	needs := []approval.Need{read(pathguard.RuleOutside, "/few/1"), read(pathguard.RuleSecret, "/many/.env")}
	for i := range ManyFiles {
		needs = append(needs, read(pathguard.RuleOutside, fmt.Sprint("/many/", i)), read(pathguard.RuleOutside, fmt.Sprint("/home/", i)))
	}
	var got []string
	for _, need := range gather(needs, func(folder string) bool { return folder != "/home" }) {
		got = append(got, string(need.Grant.Kind)+" "+need.Grant.Target)
	}
	want := []string{"read /few/1", "read /many/.env", "read /home/0", "read /home/1", "read /home/2", "read /home/3", "read_folder /many"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
