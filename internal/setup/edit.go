package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/configfile"
	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

// An Edit is a change to one file.
type Edit struct {
	Path string
	// Lines say what changes. They hold none of the user's values.
	Lines []string

	// These are nil for a file that is absent.
	old, new []byte
	// made is the highest folder that goes with the file, if nothing else is in it.
	made string
	// flags are those of the server, if the file names it.
	flags []string
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func highestMissing(absolute string) (highest string) {
	for ; !exists(absolute) && absolute != "/"; absolute = path.Dir(absolute) {
		highest = absolute
	}
	return highest
}

// open returns an edit that changes nothing yet.
func open(path string) (*Edit, error) {
	data, err := sys.ReadFile(unix.AT_FDCWD, path, 0, configfile.MaxSize)
	switch {
	case err == nil:
		data = append([]byte{}, data...)
	case errors.Is(err, fs.ErrNotExist) && exists(path):
		return nil, fmt.Errorf("%s is a link that leads nowhere; fix or remove it", path)
	case errors.Is(err, sys.ErrTooLarge):
		return nil, fmt.Errorf("%s has more than %d MiB; make it smaller", path, configfile.MaxSize>>20)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot read %s: %w; fix the file", path, err)
	}
	return &Edit{Path: path, old: data, new: data}, nil
}

func (e *Edit) changes() bool { return !bytes.Equal(e.old, e.new) || (e.old == nil) != (e.new == nil) }

// turn writes the file only if it still holds what was read.
func (e *Edit) turn(from, to []byte) error {
	err := statefile.UpdateUpTo(configfile.MaxSize, e.Path, func(now []byte) ([]byte, error) {
		switch {
		case !bytes.Equal(now, from):
			return nil, fmt.Errorf("%s has just been changed by another program; close the agent and try again", e.Path)
		case to == nil:
			return now, os.Remove(e.Path)
		}
		return to, nil
	})
	if err != nil || to != nil || e.made == "" {
		return err
	}
	for folder := path.Dir(e.Path); sys.Within(folder, e.made) && unix.Rmdir(folder) == nil; {
		folder = path.Dir(folder)
	}
	return nil
}

// applyAll makes every edit, or none.
func applyAll(edits []*Edit) error {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e *Edit) bool { return !e.changes() })
	for i, e := range edits {
		err := e.turn(e.old, e.new)
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(edits[:i]) {
			if failed := done.turn(done.new, done.old); failed != nil {
				return fmt.Errorf("%w; the change to %s stays: %w", err, done.Path, failed)
			}
		}
		return fmt.Errorf("%w. Nothing was changed", err)
	}
	return nil
}
