package plan

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"supervisor/internal/pathguard"
)

func granted(zone pathguard.Zone, paths ...string) (grants []grant) {
	for _, path := range paths {
		grants = append(grants, grant{Area: pathguard.Area{Path: path, Zone: zone}})
	}
	return grants
}

func testFindings() findings {
	return findings{
		grants: slices.Concat(
			granted(pathguard.System, "/usr", "/opt"),
			granted(pathguard.Private, "/tmp", "/home/u", "/opt/home"),
			granted(pathguard.Root, "/home/u/src/app", "/home/u/src/app/inner", "/usr/src/lib"),
			granted(pathguard.ReadOnly, "/usr/local/bin", "/home/u/src/app/bin", "/tmp", "/disk/tools"),
			granted(pathguard.Cache, "/home/u/.cache/a", "/home/u/src/app/cache"),
			[]grant{
				{Area: pathguard.Area{Path: "/home/u/.npm", Zone: pathguard.Cache}, source: "/disk/npm"},
				{Area: pathguard.Area{Path: "/usr/missing", Zone: pathguard.Cache}, absent: true},
			}),
		aliases: []alias{
			{Link{"/bin", "/usr/bin"}, "/bin"},
			{Link{"/home/u/tools", "/disk/tools"}, "/home/u/tools"},
			{Link{"/home/u/tools/bin", "/disk/tools/bin"}, "/home/u/tools"},
			{Link{"/usr/local/seen", "/disk/tools"}, "/usr/local/seen"},
		},
		masks: []string{"/usr/keys", "/usr/keys", "/home/u/.ssh", "/home/u/src/app/vault"},
		files: []File{{Path: "/home/u/.gitconfig"}, {Path: "/home/u/src/app/own"}, {Path: "/run/made"}},
		tops:  []string{"/home/u/src/app"},
	}
}

func TestLayout(t *testing.T) {
	jail := layOut(testFindings())
	var mounts []string
	for _, m := range jail.Mounts {
		mounts = append(mounts, fmt.Sprint([...]string{"mask", "ro", "rw", "folder", "memory", "cache", "link"}[m.Kind], " ", m.Path))
	}
	want := []string{
		"ro /disk/tools", "folder /home/u", "link /home/u/.cache/a", "cache /home/u/.npm", "rw /home/u/src/app",
		"ro /opt", "memory /opt/home", "folder /tmp", "ro /usr", "mask /usr/keys", "rw /usr/src/lib",
	}
	if !slices.Equal(mounts, want) {
		t.Errorf("mounts:\n got %q\nwant %q", mounts, want)
	}
	if want := []Link{{"/bin", "/usr/bin"}, {"/home/u/tools", "/disk/tools"}}; !slices.Equal(jail.Links, want) {
		t.Errorf("links: %q", jail.Links)
	}
	if len(jail.Files) != 2 || jail.Files[1].Path != "/run/made" {
		t.Errorf("a file would be written into the workspace: %q", jail.Files)
	}
	rules := pathguard.NewRules(jail.Rules)
	for path, want := range map[string]pathguard.Zone{
		"/home/u/src/next": pathguard.Outside, "/home/u/new": pathguard.Private, "/home/u/src/app/bin/x": pathguard.Root,
		"/usr/local/bin/x": pathguard.System, "/run/made": pathguard.ReadOnly, "/run/other": pathguard.Outside,
	} {
		if got := rules.Judge(pathguard.Write, path, pathguard.File).Zone(); got != want {
			t.Errorf("%s: zone %d, want %d", path, got, want)
		}
	}
}

func TestTheOrderOfGrantsIsIrrelevant(t *testing.T) {
	random, want := rand.New(rand.NewPCG(3, 3)), layOut(testFindings())
	for range 100 {
		found := testFindings()
		random.Shuffle(len(found.grants), reflect.Swapper(found.grants))
		random.Shuffle(len(found.aliases), reflect.Swapper(found.aliases))
		if got := layOut(found); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v\nwant %+v", got, want)
		}
	}
}
