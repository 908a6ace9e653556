package permit

import (
	"fmt"
	"testing"
)

// BenchmarkDecision has 1,000 rules in each pair of lists, many of them for the programs that run.
func BenchmarkDecision(b *testing.B) {
	var allowed, denied, allowedPaths, deniedPaths []string
	for i := range 250 {
		allowed = append(allowed, fmt.Sprint("tool", i, " run"), fmt.Sprint("pnpm run task", i))
		denied = append(denied, fmt.Sprint("danger", i, " -rf"), fmt.Sprint("git push origin branch", i))
		allowedPaths = append(allowedPaths, fmt.Sprint("/w/gen", i, "/*"), fmt.Sprint("*/doc", i, ".md"))
		deniedPaths = append(deniedPaths, fmt.Sprint("/w/private", i, "/*"), fmt.Sprint("*.key", i))
	}
	r := rules(b, alsoAllow(allowed...), deny("bash", denied...), allow("edit", allowedPaths...), deny("edit", deniedPaths...))
	for _, c := range [][2]string{
		{"simple", "git status --short"},
		{"mixed", "cd web && pnpm run task7 --silent 2>&1 | tail -n 20"},
		{"asked", "timeout 60 go test ./... && git commit -am 'Fix the test'"},
	} {
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r.Command("bash", c[1], nil)
			}
		})
	}
	b.Run("file", func(b *testing.B) {
		for b.Loop() {
			r.File("edit", Target{Path: "/w/internal/server/handler.go"}, nil)
		}
	})
}
