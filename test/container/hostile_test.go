//go:build software

package container_test

import (
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

// The image's loader would run first, with init's capabilities and outside every wall.
func TestADynamicSupervisorIsRefused(t *testing.T) {
	h := newHost(t, harness.Setup{})
	harness.Need(t, "gcc")
	h.Must("mkdir ../dynamic; cp $BIN/supervisor-* ../dynamic")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-w -linkmode=external", "-o", h.Top+"/dynamic/", "supervisor/cmd/supervisor")
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	h.expect("../dynamic/supervisor version", 0)
	h.expect("../dynamic/supervisor run --image debian:12 -- true", 125, "linked dynamically", "make build")
	h.wantClean()
}

// runc looks a group's number up as a name too.
func TestAnImageChoosesNoGroup(t *testing.T) {
	h := newHost(t, harness.Setup{})
	run := func(image string) string {
		cmd := h.Command(h.bin+"/supervisor", "run", "--image", image, "--", "id", "-G")
		cmd.SysProcAttr.Credential = new(*cmd.SysProcAttr.Credential)
		cmd.SysProcAttr.Credential.Groups = []uint32{54321}
		out, _ := cmd.CombinedOutput() // the output tells
		return string(out)
	}
	h.want(run("debian:12"), "65534 54321\n")
	h.want(run(h.image(nil, debian, h.layer(fstest.MapFS{"etc/group": file(0o644, "54321:x:54322:\n")}))), "the group 54322", "/etc/group")
	h.wantClean()
}

// What changes in a cache is copied to the host, with the owner and the mode that the image gave it.
func TestAnImageLeavesNoSetuidFile(t *testing.T) {
	bothUsers(t, func(h *host) {
		for name, mode := range map[string]fs.FileMode{"plain": 0, "setuid": fs.ModeSetuid, "setgid": fs.ModeSetgid} {
			image := h.image([]string{"GOMODCACHE=/" + name}, debian, h.layer(fstest.MapFS{name + "/" + name: file(mode|0o777, "shipped")}))
			h.expect("supervisor run --image "+image+" -- sh -c 'mv $0/$1 $0/$1-moved && cat $0/$1-moved' /"+name+" "+name, 0, "shipped")
		}
		h.expect(`is "$(find ~/.cache/supervisor -name '*-moved' -printf '%f %m' 2> /dev/null)" "plain-moved 777"`, 0)
	})
}

// A grant unmounts all that it finds in /.withdrawn, and a revoked mount goes there.
func TestAnImageTakesNoneOfTheSupervisorsPaths(t *testing.T) {
	h := newHost(t, harness.Setup{Root: true})
	h.Must(`printf '[tools.bash]\nallowlist = ["%s/later/*"]\n' $TOP > ../policy.toml`)
	const mounts = `grep -c ' /proc/' /proc/self/mountinfo`
	call := h.serve("--policy", h.Top+"/policy.toml", "--image", h.image(nil, debian, h.layer(fstest.MapFS{
		".withdrawn": link("/proc"), "run/supervisor/planted": file(0o644, ""),
	})))
	before := call("bash", client.Args{"command": mounts})
	h.Must("mkdir ../later; echo lent > ../later/file")
	h.want(call("bash", client.Args{"command": "cat ../later/file"}), "lent")
	if after := call("bash", client.Args{"command": mounts}); after != before || strings.HasPrefix(before, "0") {
		t.Errorf("the covers in /proc were %q, and are %q", before, after)
	}
	h.want(call("bash", client.Args{"command": "ls /run/supervisor/planted"}), "No such file")
	for cache, status := range map[string]int{"/.withdrawn": 1, "/run/supervisor/layers": 1, "/free": 0} {
		h.expect("supervisor run --image "+h.image([]string{"GOMODCACHE=" + cache}, debian)+" -- touch "+cache+"/x", status)
	}
}
