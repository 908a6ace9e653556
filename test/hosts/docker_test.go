//go:build software

package hosts_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type object = map[string]any

// What Docker gives a container that asks for nothing.
const (
	capabilities = `CAP_CHOWN CAP_DAC_OVERRIDE CAP_FSETID CAP_FOWNER CAP_MKNOD CAP_NET_RAW CAP_SETGID CAP_SETUID CAP_SETFCAP
		CAP_SETPCAP CAP_NET_BIND_SERVICE CAP_SYS_CHROOT CAP_KILL CAP_AUDIT_WRITE`
	masked   = "/proc/acpi /proc/asound /proc/kcore /proc/keys /proc/latency_stats /proc/timer_list /proc/sched_debug /proc/scsi /sys/firmware"
	readOnly = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"
)

// contain runs script in a runc container without a network. Its image is this machine's programs, read-only.
func contain(t *testing.T, script string) transcript {
	bundle, err := os.MkdirTemp("/var/tmp", "supervisor-bundle-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(bundle)) })
	execute(t, exec.Command("install", "-d", "-m", "755", bundle+"/rootfs", bundle+"/rootfs/var", bundle+"/rootfs/root"))
	execute(t, exec.Command("install", "-d", "-m", "1777", bundle+"/rootfs/tmp", bundle+"/rootfs/var/tmp"))
	mount := func(at, kind, source string, options ...string) object {
		return object{"destination": at, "type": kind, "source": source, "options": options}
	}
	mounts := []object{
		mount("/proc", "proc", "proc", "nosuid", "noexec", "nodev"),
		mount("/dev", "tmpfs", "tmpfs", "nosuid", "mode=755"),
		mount("/dev/pts", "devpts", "devpts", "nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
		mount("/dev/shm", "tmpfs", "shm", "nosuid", "noexec", "nodev", "mode=1777", "size=64m"),
		mount("/sys", "sysfs", "sysfs", "nosuid", "noexec", "nodev", "ro"),
		mount("/suite", "bind", withStart(t, pack(t, "amd64", "auto"), script), "bind", "ro"),
	}
	goRoot := strings.TrimSpace(string(execute(t, exec.Command("go", "env", "GOROOT"))))
	for _, folder := range []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", goRoot} {
		if target, err := os.Readlink(folder); err == nil && filepath.Dir(folder) == "/" {
			must(t, os.Symlink(target, bundle+"/rootfs"+folder))
		} else {
			mounts = append(mounts, mount(folder, "bind", folder, "bind", "ro"))
		}
	}
	held := strings.Fields(capabilities)
	linux := object{
		"namespaces":  []object{{"type": "pid"}, {"type": "mount"}, {"type": "network"}, {"type": "ipc"}, {"type": "uts"}},
		"maskedPaths": strings.Fields(masked), "readonlyPaths": strings.Fields(readOnly),
	}
	spec := object{
		"ociVersion": "1.0.2", "root": object{"path": "rootfs"}, "mounts": mounts, "linux": linux,
		"process": object{
			"args": []string{"/suite/start"}, "cwd": "/", "env": []string{"PATH=" + goRoot + "/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
			"user": object{"uid": 0, "gid": 0}, "capabilities": object{"bounding": held, "effective": held, "permitted": held},
		},
	}
	encode := func() []byte {
		data, err := json.Marshal(spec)
		must(t, err)
		return data
	}
	profile := exec.Command("go", "run", ".")
	profile.Dir, profile.Stdin = "dockerprofile", bytes.NewReader(encode())
	linux["seccomp"] = json.RawMessage(execute(t, profile))
	must(t, os.WriteFile(bundle+"/config.json", encode(), 0o600))
	return watch(t, exec.CommandContext(t.Context(), "runc", "--root", bundle+"/state", "run", "--bundle", bundle, filepath.Base(bundle)))
}

func TestDocker(t *testing.T) {
	s := contain(t, `
grep -E '^(CapEff|Seccomp):' /proc/self/status
unshare -U true
probe
suite run -test.run '^Test(Guards|Work)$/./-seccomp$'
suite limits -test.run '^Test(Memory|Processes|FileSize|Time)$/-seccomp$'`)
	s.has(`^CapEff:\s+00000000a80425fb$`)
	s.has(`^Seccomp:\s+2$`)
	s.has(`^unshare: .*Operation not permitted`)
	s.has(`^host: .*"backend":"seccomp"`)
	for test, file := range map[string]string{"TestGuards/": "guards.toml", "TestWork/": "work.toml"} {
		for name, c := range scenarios(t, file) {
			if c.Unshared {
				continue
			}
			if s.passed(test+name, rootSeccomp); !c.Root {
				s.passed(test+name, userSeccomp)
			}
		}
	}
	s.passed("TestMemory", userSeccomp, rootSeccomp)
}
