package pathguard

import (
	"os"
	"testing"
)

func TestAGuessedLinkCountsOnlyWhileItIsThere(t *testing.T) {
	link := t.TempDir() + "/link"
	if err := os.Symlink("/store/cache", link); err != nil {
		t.Fatal(err)
	}
	c := &Caller{cacheLink: guessLink(link+"/a/b", "/store/cache/a/b")}
	for path, want := range map[string]string{link + "/c": "/store/cache/c", link: link, link + "s/c": link + "s/c", "link/c": "link/c"} {
		if got := c.pastCacheLink(path); got != want {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
	if err := os.Remove(link); err != nil {
		t.Fatal(err)
	}
	if got := c.pastCacheLink(link + "/c"); got != link+"/c" {
		t.Errorf("a removed link leads to %s", got)
	}
}
