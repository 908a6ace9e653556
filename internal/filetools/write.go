package filetools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// WriteArgs are the arguments of write_file.
type WriteArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// WriteResult describes a finished write.
type WriteResult struct {
	Path         string   `json:"path"`
	Target       string   `json:"-"` // the real path that was written
	BytesWritten int      `json:"bytes_written"`
	FileExisted  bool     `json:"file_existed"`
	Warnings     []string `json:"warnings,omitempty"`
}

// Write creates or replaces a file atomically. An existing text file keeps its
// byte-order mark and its line endings, and each line that comes back as Read
// showed it keeps its exact bytes.
func (t *Tools) Write(ctx context.Context, args WriteArgs) (WriteResult, error) {
	result := WriteResult{Path: args.Path}
	err := t.change(ctx, args.Path, func(target string, store Store) error {
		if err := checkSize(len(args.Content)); err != nil {
			return err
		}
		f, existed, err := t.openPrevious(target)
		if err != nil {
			return err
		}
		defer f.close()
		defer t.admit(f.size)()
		previous, err := f.loadForStyle()
		if err != nil {
			return err
		}
		defer previous.release()
		old := asString(previous.bytes)
		mark, body, err := restyle(args.Content, old)
		if err != nil {
			return err
		}
		result.Target, result.BytesWritten, result.FileExisted = target, len(mark)+len(body), existed
		result.Warnings = slices.Concat(encodingWarnings(body, old), endingWarnings(args.Content, body), f.replacementWarnings())
		return replace(ctx, store, mark, body)
	})
	if err != nil {
		return WriteResult{}, failure("write", args.Path, err)
	}
	return result, nil
}

// openPrevious opens what a write will replace. A file that is absent or unreadable counts as empty.
func (t *Tools) openPrevious(target string) (f file, existed bool, err error) {
	f, err = open(t.fs, target, unix.O_NOFOLLOW)
	_, refused := errors.AsType[refusal](err)
	if absent := errors.Is(err, unix.ENOENT); absent || (errors.Is(err, unix.EACCES) && !refused) {
		return file{fd: -1}, !absent, nil
	}
	return f, true, err
}

// loadForStyle reads the file, or only its first lines if it is huge.
func (f file) loadForStyle() (content *buffer, err error) {
	if f.isDir {
		return nil, unix.EISDIR
	}
	size := f.size
	if size > MaxFileBytes {
		size = chunkBytes
	}
	content = newBuffer(int(size))
	content.bytes, err = f.readAt(content.bytes, 0)
	return content, err
}

// endingWarnings tells a writer who meant to change the line endings that they stayed.
func endingWarnings(given, written string) []string {
	if len(given) == len(written) || strings.Count(given, "\r\n") == strings.Count(written, "\r\n") {
		return nil
	}
	return []string{"The file keeps its own line endings. To change them, use sed or dos2unix in bash."}
}

// restyle gives content the conventions of the file old.
func restyle(content, old string) (mark, body string, err error) {
	if checkText(old) != nil {
		return "", content, nil
	}
	if mark = old[:markLength(old)]; mark != "" {
		content = strings.TrimPrefix(content, mark)
	}
	body, err = conform(content, old[len(mark):], noEnding)
	return mark, body, err
}

func encodingWarnings(written, old string) (warnings []string) {
	switch {
	case isUTF16(old):
		return []string{"The file was UTF-16 and is now UTF-8. Convert it back with iconv if that matters."}
	case utf8.ValidString(old):
		return nil
	case strings.Contains(written, replacement):
		warnings = append(warnings, "The file had bytes that are not UTF-8. On changed lines, the U+FFFD that stood for them was written as it is.")
	}
	if !utf8.ValidString(written) && countNonASCII(written) > countNonASCII(old) {
		warnings = append(warnings, mixedEncodings)
	}
	return warnings
}
