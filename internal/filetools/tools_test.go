package filetools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// callEach calls every tool on one path.
func callEach(ctx context.Context, tools *Tools, path string) map[string]error {
	errs := make(map[string]error)
	_, errs["read"] = tools.Read(ctx, ReadArgs{Path: path})
	_, errs["grep"] = tools.Grep(ctx, GrepArgs{Path: path, Pattern: "a", MaxMatches: 1})
	_, errs["glob"] = tools.Glob(ctx, GlobArgs{Path: path, Pattern: "**", MaxMatches: 1})
	_, errs["edit"] = tools.Edit(ctx, EditArgs{FilePath: path, OldString: "a", NewString: "b"})
	_, errs["write"] = tools.Write(ctx, WriteArgs{Path: path, Content: "a"})
	return errs
}

func TestRefusalsKeepTheirRule(t *testing.T) {
	tools := workspace(t, tree{".env": "a"})
	for name, err := range callEach(t.Context(), tools, ".env") {
		if wall, ok := errors.AsType[refusal](err); !ok || wall.Refused() != secretRule {
			t.Errorf("%s: %v", name, err)
		}
	}
	wantFile(t, ".env", "a")
}

func TestUnusablePaths(t *testing.T) {
	tools := workspace(t, tree{"file": "a"})
	check(t, unix.Mkfifo("fifo", 0o600))
	check(t, unix.Mknod("socket", unix.S_IFSOCK|0o600, 0))
	for path, part := range map[string]string{
		"fifo": "FIFO", "socket": "socket", "a\x00b": "NUL", "file/x": "not a directory",
		strings.Repeat("x", 1<<20): "shorter",
	} {
		for _, err := range callEach(t.Context(), tools, path) {
			wantError(t, err, part)
			equal(t, len(err.Error()) < 1000, true)
		}
	}
	_, err := tools.Read(t.Context(), ReadArgs{Path: "/dev/zero"})
	wantError(t, err, "device")
}

func TestCancelledCallsChangeNothing(t *testing.T) {
	tools := workspace(t, tree{"dir/file": "a"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	onFile, onDir := callEach(ctx, tools, "dir/file"), callEach(ctx, tools, "dir")
	for i, err := range []error{onFile["read"], onFile["grep"], onFile["edit"], onFile["write"], onDir["read"], onDir["grep"], onDir["glob"]} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	wantFile(t, "dir/file", "a")
}

func TestNoDescriptorIsLeft(t *testing.T) {
	files := tree{".git/info/exclude": "x", "d0/.gitignore": "y"}
	for i := range 300 {
		files[fmt.Sprintf("d%d/f", i)] = "a\n"
	}
	tools := workspace(t, files)
	count := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(entries)
	}
	before := count()
	for _, path := range []string{".", "d0", "d0/f", "absent"} {
		callEach(t.Context(), tools, path)
	}
	equal(t, count(), before)
}
