package filetools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"supervisor/internal/bom"
	"supervisor/internal/dotenv"
)

const (
	defaultLines   = 2000
	maxListedLines = 500
	// maxCountedBytes is the largest file whose lines are counted.
	maxCountedBytes = 32 << 20
	// maxSeekBytes is how far Read looks for a line from either end.
	maxSeekBytes = 1 << 30
)

// ReadArgs are the arguments of read_file.
type ReadArgs struct {
	Path string `json:"path"`
	// Offset is the 0-based first line. A negative one counts from the end:
	// -1 is the last line.
	Offset int64 `json:"offset,omitempty"`
	// Limit is the most lines to return. Zero means 2000.
	Limit int64 `json:"limit,omitempty"`
}

// ReadResult is a range of lines, a directory listing or an image.
type ReadResult struct {
	Path string `json:"path"`
	// Content is valid UTF-8 with the file's own line endings and without its
	// byte-order mark. A directory gives one name a line, with a slash after
	// each subdirectory.
	Content       string `json:"content"`
	FileSizeBytes int64  `json:"file_size_bytes"`
	ReturnedBytes int    `json:"returned_bytes"`
	// Offset is the first line returned. It and NextOffset stay negative when
	// the request counted from the end and TotalLines is unknown.
	Offset    int64 `json:"offset"`
	LinesRead int64 `json:"lines_read"`
	// TotalLines is nil for an image and for a file of more than 32 MiB.
	TotalLines *int64 `json:"total_lines"`
	// NextOffset continues the read. It is nil after the last line.
	NextOffset   *int64 `json:"next_offset"`
	WasTruncated bool   `json:"was_truncated"`
	IsDirectory  bool   `json:"is_directory,omitempty"`
	// Image and MIMEType are set in place of Content for PNG, JPEG, GIF and WebP.
	Image    []byte   `json:"image,omitempty"`
	MIMEType string   `json:"mime_type,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Read returns a range of a text file or of a directory listing, or an image.
// Its memory use does not depend on the size of a text file.
func (t *Tools) Read(ctx context.Context, args ReadArgs) (ReadResult, error) {
	result, err := t.read(ctx, args)
	if err != nil {
		return ReadResult{}, failure("read", args.Path, err)
	}
	result.Path = args.Path
	result.ReturnedBytes = len(result.Content) + len(result.Image)
	return result, nil
}

func (t *Tools) read(ctx context.Context, args ReadArgs) (ReadResult, error) {
	if args.Limit < 0 {
		return ReadResult{}, fmt.Errorf("limit is %d; give 1 or more, or leave it out", args.Limit)
	}
	limit := cmp.Or(args.Limit, defaultLines)
	f, err := t.openArgument(args.Path)
	if err != nil {
		return ReadResult{}, err
	}
	defer f.close()
	if f.isDir {
		return readDirectory(ctx, f, args.Offset, min(limit, maxListedLines))
	}

	buf := newBuffer(chunkBytes)
	defer buf.release()
	src := &source{ctx: ctx, file: f, buf: buf.bytes}
	head := asString(src.slice(0, sniffBytes))
	if mimeType := imageType(head); mimeType != "" {
		return readImage(f, mimeType)
	}
	if err := checkText(head); err != nil {
		return ReadResult{}, fmt.Errorf("%w (it has %d bytes)", err, f.size)
	}
	isStandIn := f.links == 0 && strings.HasPrefix(head, dotenv.Header)
	result, err := readLines(src, args.Offset, limit)
	if isStandIn {
		result.Warnings = append(result.Warnings, "This is a stand-in for a secret file: its keys are real, and its values need not be. It cannot be written back.")
	}
	return result, cmp.Or(src.err, err)
}

// readDirectory pages through a listing as if it were a file.
func readDirectory(ctx context.Context, dir file, offset, limit int64) (ReadResult, error) {
	entries, err := readEntries(ctx, dir.fd)
	if err != nil {
		return ReadResult{}, err
	}
	var listing bytes.Buffer
	for _, e := range entries {
		listing.WriteString(listed(e.name + e.suffix()))
		listing.WriteByte('\n')
	}
	src := &source{ctx: ctx, file: file{size: int64(listing.Len())}, data: listing.Bytes(), atEnd: true}
	result, err := readLines(src, offset, limit)
	result.IsDirectory, result.FileSizeBytes = true, 0
	return result, err
}

func readLines(src *source, offset, limit int64) (ReadResult, error) {
	pos, offset, err := seekLine(src, offset)
	if err != nil {
		return ReadResult{}, err
	}
	result := ReadResult{Offset: offset, FileSizeBytes: src.file.size}
	if pos == 0 {
		pos = int64(markLength(asString(src.slice(0, len(bom.Mark)))))
	}
	size, lineCut := result.fill(src.slice(pos, MaxOutputBytes+utf8.UTFMax), limit)

	end, next := pos+int64(size), offset+result.LinesRead
	more := len(src.slice(end, 1)) > 0
	if lineCut {
		afterLine, _ := src.forward(end, 1, end+maxCountedBytes)
		more = len(src.slice(afterLine, 1)) > 0 && next != 0
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"The line at offset %d is too long: only its first %d bytes are shown. Use grep, or cut -b in bash, for the rest.", offset, size))
	}
	if more {
		result.NextOffset = &next
	}
	result.WasTruncated = more || lineCut
	if src.file.size <= maxCountedBytes {
		if last, lines := src.forward(pos, unlimited, maxCountedBytes); last <= maxCountedBytes {
			result.TotalLines, result.FileSizeBytes = new(offset+lines), last
		}
	}
	return result, nil
}

// seekLine finds the start of a line, and counts offset from the top where
// that is known.
func seekLine(src *source, offset int64) (pos, resolved int64, err error) {
	size := src.file.size
	src.seeking = size > maxCountedBytes
	defer func() { src.seeking = false }()
	if offset < 0 && size > maxCountedBytes {
		floor := max(0, size-maxSeekBytes)
		pos, _ = src.backward(size, -max(offset, -unlimited), floor)
		switch pos {
		case 0:
			return 0, 0, nil
		case floor:
			return 0, 0, errTooDeep()
		}
		return pos, offset, nil
	}
	if offset < 0 {
		_, total := src.forward(0, unlimited, maxSeekBytes)
		offset = max(0, total+offset)
	}
	pos, lines := src.forward(0, offset, maxSeekBytes)
	switch {
	case offset > 0 && len(src.slice(pos, 1)) == 0:
		return 0, 0, fmt.Errorf("offset %d is past the end, as there are %d lines; offsets start at 0, and -1 is the last line", offset, lines)
	case lines < offset:
		return 0, 0, errTooDeep()
	}
	return pos, offset, nil
}

func errTooDeep() error {
	return errors.New("that line lies more than 1 GiB into the file; count from the other end (-1 is the last line), or use sed or tail in bash")
}

// fill takes as many whole lines of data as the limits allow, or else a part
// of the first. data must exceed MaxOutputBytes unless it ends the file.
func (r *ReadResult) fill(data []byte, limit int64) (size int, lineCut bool) {
	wanted, _ := skipLines(data, limit)
	text := asString(data[:wanted])
	if size, _ = fit(text, MaxOutputBytes); size < wanted {
		whole := strings.LastIndexByte(text[:size], '\n') + 1
		lineCut = whole == 0
		text = text[:cmp.Or(whole, size)]
	}
	if text != "" {
		r.LinesRead = int64(lineAt(text, len(text)-1))
	}
	if r.Content = strings.Clone(visible(text)); r.Content != text {
		r.Warnings = append(r.Warnings, "Bytes that are not UTF-8 are shown as U+FFFD. They are kept by edits around them, and by a write that leaves their line unchanged.")
	}
	return len(text), lineCut
}
