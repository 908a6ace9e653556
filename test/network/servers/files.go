package servers

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Files serves texts by their paths.
type Files map[string]string

func (f Files) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if text, ok := f[r.URL.Path]; ok {
		http.ServeContent(w, r, r.URL.Path, time.Time{}, strings.NewReader(text))
	} else {
		http.NotFound(w, r)
	}
}

// Zip returns the files as an archive.
func (f Files) Zip(t testing.TB) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, text := range f {
		entry, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(entry, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// TarGzip returns the files as an archive.
func (f Files) TarGzip(t testing.TB) string {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, text := range f {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))})
		if err == nil {
			_, err = io.WriteString(archive, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
