package plan

import (
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"supervisor/internal/pathguard"
)

func TestLayOverImage(t *testing.T) {
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
	}
	tree := fstest.MapFS{
		"bin": link("usr/bin"), "usr/bin/sh": {}, "usr/src/other/x": {}, "usr/src/app/covered": {}, "tool": {}, "fifo": {Mode: fs.ModeNamedPipe},
		"srv": {Mode: fs.ModeDir}, "tmp/junk": {}, "home": link("usr"), "go/pkg/mod/m": {}, "go/bin/b": {},
		"root/.profile": {}, "root/.nvm/node": {}, "root/.cargo/bin/cargo": {}, "root/.cargo/registry/r": {}, "root/linked": link("/usr"),
	}
	jail := Jail{
		Home: "/root", Image: &Image{InHome: []string{"/root/.cargo", "/root/.cargo/bin", "/root/.nvm", "/root/absent", "/root/linked"}},
		Mounts: []Mount{
			{Kind: Folder, Path: "/root"}, {Kind: CacheLink, Path: "/root/.cargo/registry"}, {Kind: Folder, Path: "/tmp"},
			{Kind: Writable, Path: "/home/u/w", Source: "/staged/0"}, {Kind: Writable, Path: "/usr/src/app", Source: "/staged/1"},
			{Kind: Cache, Path: "/go/pkg/mod", Source: InImage}, {Kind: Cache, Path: "/go/pkg/sumdb", Source: InImage},
		},
		Rules: pathguard.Spec{Areas: []pathguard.Area{{Path: "/usr", Zone: pathguard.System}}},
	}
	if err := jail.LayOverImage(tree, "/empty"); err != nil {
		t.Fatal(err)
	}
	var mounts, areas []string
	for _, m := range jail.Mounts {
		if m.Source != m.Path {
			m.Path += "<" + m.Source
		}
		mounts = append(mounts, m.Path)
	}
	for _, area := range jail.Rules.Areas {
		areas = append(areas, area.Path)
	}
	if want := []string{
		"/go/bin", "/go/pkg/mod", "/go/pkg/sumdb</empty", "/home/u/w</staged/0", "/root<", "/root/.cargo/bin", "/root/.cargo/registry<",
		"/root/.nvm", "/tmp<", "/tool", "/usr/bin", "/usr/src/app</staged/1", "/usr/src/other",
	}; !slices.Equal(mounts, want) {
		t.Errorf("mounts:\n got %q\nwant %q", mounts, want)
	}
	if want := []string{"/usr", "/go/bin", "/tool", "/root/.cargo/bin", "/root/.nvm"}; !slices.Equal(areas, want) {
		t.Errorf("areas: %q", areas)
	}
	if !slices.Equal(jail.Links, []Link{{"/bin", "usr/bin"}}) {
		t.Errorf("links: %q", jail.Links)
	}
}
