package filetools

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// change runs apply with the real path behind a tool argument.
//
// Invariant: a file is read and replaced under the lock of its real path, so
// calls through any link or spelling see each other's work. Checked by
// TestParallelEditsLoseNothing.
func (t *Tools) change(ctx context.Context, untrusted string, apply func(target string, store Store) error) error {
	path, err := t.expand(untrusted)
	if err != nil {
		return err
	}
	if strings.HasSuffix(path, "/") {
		return errors.New("a path that ends in a slash names a directory; name a file")
	}
	target, err := t.fs.Target(path)
	if err != nil {
		return err
	}
	return t.locks.with(ctx, target, func() error {
		return t.fs.Change(target, func(store Store) error { return apply(target, store) })
	})
}

// replace stores the pieces, unless the call was cancelled.
func replace(ctx context.Context, store Store, pieces ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	content := make([][]byte, len(pieces))
	for i, piece := range pieces {
		content[i] = asBytes(piece)
	}
	return store(content...)
}

// admit lets one large file at a time be held in memory, and returns its release.
func (t *Tools) admit(size int64) func() {
	const large = 4 << 20
	if size < large {
		return func() {}
	}
	t.large.Lock()
	return t.large.Unlock
}

// checkSize refuses new content of more than MaxFileBytes.
func checkSize(size int) error {
	if size > MaxFileBytes {
		return fmt.Errorf("the file would exceed the limit of %d MiB; produce it with bash", MaxFileBytes>>20)
	}
	return nil
}
