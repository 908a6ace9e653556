package pathguard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// A busyTop is a root that the test changes as the host would, between a guard's calls.
type busyTop struct {
	*testing.T
	folder string
	guard  *Guard
}

func newBusyTop(t *testing.T, entries int) busyTop {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	top := busyTop{T: t, folder: folder}
	top.must(err)
	for i := range entries {
		top.write(fmt.Sprint("filler", i))
	}
	top.guard, err = New(Spec{Areas: []Area{{Path: folder, Zone: Root}}, Tops: []string{folder}, SecretNames: named("*.secret")}, nil)
	top.must(err)
	return top
}

func (b busyTop) must(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b busyTop) at(name string) string { return filepath.Join(b.folder, name) }

func (b busyTop) write(name string) { b.must(os.WriteFile(b.at(name), nil, 0o644)) }

func (b busyTop) wantSecret(name string, want bool) {
	b.Helper()
	fd, err := b.guard.Open(nil, Name{Dir: unix.AT_FDCWD, Untrusted: b.at(name)}, How{})
	if refusal, refused := errors.AsType[*Refusal](err); err == nil && !want {
		unix.Close(fd)
	} else if !want || !refused || refusal.Rule != RuleSecret {
		b.Fatalf("%s: got %v, want secret = %v", name, err, want)
	}
}

func TestTheNextCallKnowsOfANewSecret(t *testing.T) {
	for _, entries := range []int{0, 10 * crowded} {
		for way, alias := range map[string]func(target, name string) error{"symbolic": os.Symlink, "hard": os.Link} {
			t.Run(fmt.Sprint(way, entries), func(t *testing.T) {
				top := newBusyTop(t, entries)
				for i := range 30 {
					name := fmt.Sprint("vars", i)
					top.write(name)
					top.wantSecret(name, false)
					top.must(alias(top.at(name), top.at(name+".secret")))
					top.wantSecret(name, true)
				}
			})
		}
	}
}

func TestTheNextCallKnowsWhereADeepLinkLeadsNow(t *testing.T) {
	top := newBusyTop(t, 0)
	top.must(errors.Join(os.Mkdir(top.at("d"), 0o755), os.Symlink("d/current", top.at("a.secret"))))
	for i := range 300 { // for longer than the top's stamp is in doubt
		name := fmt.Sprint("d/vars", i)
		top.write(name)
		top.wantSecret(name, false)
		top.must(errors.Join(os.Symlink(top.at(name), top.at("d/next")), os.Rename(top.at("d/next"), top.at("d/current"))))
		top.wantSecret(name, true)
	}
}

func TestACrowdedTopIsNotListedAfterEachChange(t *testing.T) {
	const changes = 200
	top := newBusyTop(t, 20*crowded)
	listed := map[int64]bool{}
	for i := range changes {
		top.write(fmt.Sprint("new", i))
		top.wantSecret("filler0", false)
		listed[(*top.guard.tops.listings.Load())[0].began.UnixNano()] = true
	}
	if len(listed) > changes/2 {
		t.Errorf("%d listings for %d changes", len(listed), changes)
	}
}
