package pathguard

import (
	"path"
	"testing"
)

// The jail writes the list, so no line of it may lead out of the cache.
func FuzzParseUnfolded(f *testing.F) {
	f.Add("1 \"/a/b\"\n2 \"/../c\"\n3 \"d\"\n4 \"/a")
	f.Fuzz(func(t *testing.T, list string) {
		for relative := range parseUnfolded(list) {
			if joined := "/cache" + relative; relative != "/" && (path.Clean(joined) != joined || path.Join("/cache", relative) != joined) {
				t.Errorf("%q is no path in the cache", relative)
			}
		}
	})
}
