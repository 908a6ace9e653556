package pathguard

import (
	"fmt"
	"os"
	"testing"
)

// Git takes the name of a remote that is renamed or removed for a folder, in each checkout.
func TestManyCheckoutsLeaveRoomForRemotes(t *testing.T) {
	top := newBusyTop(t, 0)
	spec := Spec{Areas: []Area{{Path: top.folder, Zone: Root}}}
	for i := range 250 {
		spec.Anchors = append(spec.Anchors, Anchor{Path: top.at(fmt.Sprint("module", i)), Mark: Checkout})
	}
	guard, err := New(spec, nil)
	top.must(err)
	admits := func(remote string) bool {
		return gitFolder{guard: guard, rules: guard.Rules(), path: top.at(".git")}.LocalRemote(remote)
	}
	top.must(os.MkdirAll(top.at("module249/bare"), 0o755))
	if top.write("module249/bare/HEAD"); admits("bare") {
		t.Error("a bare repository in the last checkout was admitted")
	}
	admitted := 0
	for admitted < 100 && admits(fmt.Sprint("remote", admitted)) {
		admitted++
	}
	if admitted < 30 || admitted == 100 {
		t.Errorf("%d remotes were admitted", admitted)
	}
	if v := guard.Rules().Judge(Create, top.at("module249/remote0/HEAD"), File); v.Effect != Deny {
		t.Error("a remote's folder can be made a repository")
	}
}
