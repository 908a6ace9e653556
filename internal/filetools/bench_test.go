package filetools

import (
	"os"
	"strings"
	"testing"
)

// BenchmarkGrep searches the tree that FILETOOLS_BENCH_TREE names.
func BenchmarkGrep(b *testing.B) {
	root := os.Getenv("FILETOOLS_BENCH_TREE")
	if root == "" {
		b.Skip("FILETOOLS_BENCH_TREE is not set")
	}
	tools := New(plainFS{}, "")
	for _, pattern := range []string{"Zanzibar", "zanzibar", "interstate", `func \w+Zanzibar\(`, "zanzibar|interstate", `\d{9}[g-w]{9}`} {
		b.Run(pattern, func(b *testing.B) {
			for b.Loop() {
				_, err := tools.Grep(b.Context(), GrepArgs{Pattern: pattern, Path: root})
				check(b, err)
			}
		})
	}
}

// discardFS drops writes, so that a benchmark shows this package and not the disk.
type discardFS struct{ plainFS }

func (discardFS) Change(_ string, apply func(Store) error) error {
	return apply(func(...[]byte) error { return nil })
}

func BenchmarkFile(b *testing.B) {
	const line = "\tresult = append(result, transform(item, options))\n"
	for name, lines := range map[string]int{"1KB": 20, "4MB": 80_000} {
		content := strings.Repeat(line, lines) + "the\nend\n"
		workspace(b, tree{"f": content})
		tools, ctx := New(discardFS{}, ""), b.Context()
		run := func(tool string, call func() (any, error)) {
			b.Run(tool+"/"+name, func(b *testing.B) {
				for b.Loop() {
					_, err := call()
					check(b, err)
				}
			})
		}
		run("read", func() (any, error) { return tools.Read(ctx, ReadArgs{Path: "f"}) })
		run("write", func() (any, error) { return tools.Write(ctx, WriteArgs{Path: "f", Content: content}) })
		run("edit", func() (any, error) {
			return tools.Edit(ctx, EditArgs{FilePath: "f", OldString: "the\nend", NewString: "x"})
		})
	}
}
