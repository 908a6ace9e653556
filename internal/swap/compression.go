package swap

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
)

// coding is how an answer's body is compressed.
type coding int

const (
	uncompressed coding = iota
	// gzipAsked would have been expanded by the client, so we may do that.
	gzipAsked
	// gzipStored came unasked, as object stores label archives. The client expects these very bytes.
	gzipStored
	illegible
)

// compressions are the registered content codings that hide their text. Servers put other words
// in the header by mistake, such as a character set.
var compressions = []string{"gzip", "x-gzip", "br", "zstd", "deflate", "compress", "x-compress", "dcb", "dcz"}

func (x exchange) codingOf(answer *http.Response) coding {
	used := slices.DeleteFunc(tokens(answer.Header, "Content-Encoding"), func(name string) bool { return !slices.Contains(compressions, name) })
	switch {
	case len(used) == 0 || answer.Body == http.NoBody:
		return uncompressed
	case len(used) > 1 || (used[0] != "gzip" && used[0] != "x-gzip") || answer.StatusCode == http.StatusPartialContent:
		return illegible
	case x.gzipped:
		return gzipAsked
	}
	return gzipStored
}

// expanded reads gzip. It takes nothing before the first read, so that the head need not wait for the body.
func expanded(compressed io.Reader) io.Reader {
	var plain *gzip.Reader
	return readerFunc(func(data []byte) (n int, err error) {
		if plain == nil {
			if plain, err = gzip.NewReader(compressed); err != nil {
				return 0, err
			}
		}
		return plain.Read(data)
	})
}

// maxUnvetted bounds the compressed bytes that may pass without yielding any text.
const maxUnvetted = 1 << 20

var errNotVetted = errors.New("a compressed body holds a secret, or cannot be checked for one")

// vetter passes gzip on unchanged, one step behind a check of its text.
type vetter struct {
	source *bufio.Reader
	text   io.Reader
	check  *scrubber
	// window is larger than deflate's, so one read yields all the text of what was taken.
	window [copyBytes]byte
	// taken was read from the source and is not released yet; cleared is.
	taken   []byte
	cleared bytes.Buffer
	err     error
}

// vetted returns the bytes of a gzip stream, and fails before those that hold a value.
func vetted(compressed io.Reader, spellings []spelling) io.Reader {
	v := &vetter{source: bufio.NewReader(compressed), check: newScrubber(io.Discard, spellings, false)}
	v.text = expanded(taker{v})
	return v
}

func (v *vetter) Read(data []byte) (int, error) {
	for v.cleared.Len() == 0 && v.err == nil {
		v.step()
	}
	if v.cleared.Len() == 0 {
		return 0, v.err
	}
	return v.cleared.Read(data)
}

func (v *vetter) step() {
	earlier := len(v.taken)
	n, err := v.text.Read(v.window[:])
	_, _ = v.check.Write(v.window[:n]) // it only discards
	if err != nil {
		_ = v.check.Close()
	}
	switch {
	case v.check.found:
		v.err = errNotVetted
	case errors.Is(err, io.EOF):
		v.cleared.Write(v.taken)
		v.err = io.EOF
	case err != nil:
		v.err = err
	case n >= len(v.check.tail): // else the earlier bytes may have begun a value that is still incomplete
		v.cleared.Write(v.taken[:earlier])
		v.taken = v.taken[:copy(v.taken, v.taken[earlier:])]
	}
}

// taker records what the decompressor takes. Being a ByteReader keeps that from reading ahead.
type taker struct{ *vetter }

func (t taker) ReadByte() (byte, error) {
	if len(t.taken) >= maxUnvetted {
		return 0, errNotVetted
	}
	c, err := t.source.ReadByte()
	if err == nil {
		t.taken = append(t.taken, c)
	}
	return c, err
}

func (t taker) Read(data []byte) (int, error) {
	if len(t.taken) >= maxUnvetted {
		return 0, errNotVetted
	}
	n, err := t.source.Read(data)
	t.taken = append(t.taken, data[:n]...)
	return n, err
}
