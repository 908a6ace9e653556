package session

import (
	"bytes"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// memoryFiles is a folder in memory. A nil one refuses every file.
type memoryFiles map[string]*memoryFile

type memoryFile struct{ bytes.Buffer }

func (*memoryFile) Close() error { return nil }

func (m memoryFiles) create(path string) (io.WriteCloser, error) {
	if m == nil {
		return nil, fs.ErrPermission
	}
	m[path] = new(memoryFile)
	return m[path], nil
}

func (m memoryFiles) remove(path string) { delete(m, path) }

func TestCaptureKeepsBothEndsWhateverTheChunks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "start" + strings.Repeat(rapid.SampledFrom([]string{"a", "é", "€", "😀"}).Draw(t, "letter"), rapid.IntRange(0, 40_000).Draw(t, "count")) + "end"
		saved := memoryFiles{}
		c := newCapture(newSpool(saved), 1, "stdout")
		for chunk := range slices.Chunk([]byte(text), rapid.IntRange(1, chunkSize).Draw(t, "chunk")) {
			c.write(chunk)
		}
		out := c.finish(true)
		if len(text) <= MaxInlineBytes {
			if out != (Output{Text: text}) {
				t.Fatalf("a short output became %+v", out)
			}
			return
		}
		parts := strings.Split(out.Text, "\n")
		omitted := len(text) - len(parts[0]) - len(parts[2])
		if !strings.HasPrefix(text, parts[0]) || !strings.HasSuffix(text, parts[2]) || !strings.HasPrefix(parts[1], "["+strconv.Itoa(omitted)+" ") ||
			len(parts[0])+len(parts[2]) > MaxInlineBytes || saved[out.File].String() != text {
			t.Fatalf("wrong ends, count or file: %s", parts[1])
		}
	})
}

func TestCaptureSaysWhenItCannotSave(t *testing.T) {
	c := newCapture(newSpool(memoryFiles(nil)), 1, "stdout")
	c.write(make([]byte, MaxInlineBytes+1))
	if out := c.finish(true); out.File != "" || !out.Truncated || !strings.Contains(out.Text, "could not be saved") {
		t.Errorf("got the file %q", out.File)
	}
}

func TestSpoolDropsTheOldest(t *testing.T) {
	saved := memoryFiles{}
	s := newSpool(saved)
	data := make([]byte, MaxSavedBytes+1)
	var open []*spooled
	for i := range maxSpoolBytes/MaxSavedBytes + 1 {
		open = append(open, s.create(strconv.Itoa(i)))
		open[i].write(data)
	}
	if first, last := open[0], open[len(open)-1]; first.size != MaxSavedBytes || last.size != 0 {
		t.Errorf("the sizes are %d and %d", first.size, last.size)
	}
	for _, f := range open {
		f.close()
	}
	next := s.create("next")
	if next.write(data); next.size != MaxSavedBytes || saved[open[0].path] != nil || saved[open[1].path] == nil {
		t.Errorf("the next file has %d bytes, or the wrong one was dropped", next.size)
	}
}

func TestRingIsTheEndOfItsStream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := ring{size: rapid.IntRange(1, 20).Draw(t, "size")}
		var all []byte
		for _, chunk := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "chunks") {
			r.write(chunk)
			all = append(all, chunk...)
		}
		at, limit := rapid.IntRange(max(0, len(all)-r.size), len(all)).Draw(t, "at"), rapid.IntRange(0, 30).Draw(t, "limit")
		if got := r.from(int64(at), limit); !bytes.Equal(got, all[at:min(len(all), at+limit)]) {
			t.Fatalf("got %v", got)
		}
	})
}
