//go:build software

package hosts_test

import (
	"flag"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// boot does what an init system would, with a cgroup v2 that the limits' tests delegate from.
const boot = `
export PATH=/usr/sbin:/usr/bin
# The kernel's panic at the end would drop what the console has not yet sent. A change of its mode waits for that.
trap 'stty -echo' EXIT
mkdir -p /dev/pts /dev/shm
ln -s /proc/self/fd /dev/fd; ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mount -t devpts -o ptmxmode=666 pts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t cgroup2 -o nsdelegate cgroup /sys/fs/cgroup
echo '+memory +pids +cpu' > /sys/fs/cgroup/cgroup.subtree_control
export SUPERVISOR_TEST_CGROUP=/sys/fs/cgroup
for module in overlay inet_diag tcp_diag udp_diag unix_diag; do insmod /modules/$module.ko; done
ip link set lo up
probe
`

// quicker suits an emulator, which can reuse translated code only at the same address.
const quicker = "norandmaps mitigations=off tsc=reliable init_on_alloc=0 transparent_hugepage=never"

// emulate boots Debian's kernel, without a network, and runs script as its first process. The test
// becomes a parallel one. A guest's processors take turns on one thread: with one each, QEMU 7.2 can keep
// a stale breakpoint from the kernel's patching of its own code, and the guest then spins for ever.
func emulate(t *testing.T, arch, packed string, processors int, script string) transcript {
	guest, disk := filepath.Join(top, ".tools/software", "debian_"+arch), t.TempDir()+"/suite.img"
	execute(t, exec.Command("/sbin/mkfs.ext4", "-q", "-O", "^has_journal", "-d", withStart(t, packed, boot+script), disk, "256M"))
	t.Parallel()
	program, console, machine := "qemu-system-x86_64", "ttyS0", []string{"-machine", "q35"}
	if arch == "arm64" {
		program, console, machine = "qemu-system-aarch64", "ttyAMA0", []string{"-machine", "virt", "-cpu", "cortex-a57"}
	}
	return watch(t, exec.CommandContext(t.Context(), program, append(machine,
		"-accel", "tcg,thread=single", "-smp", strconv.Itoa(processors), "-m", "2G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-drive", "if=none,id=root,format=raw,snapshot=on,file="+guest+"/root.img", "-drive", "if=none,id=suite,format=raw,snapshot=on,file="+disk,
		"-device", "nvme,serial=disks", "-device", "nvme-ns,drive=root,nsid=1", "-device", "nvme-ns,drive=suite,nsid=2",
		// The kernel panics when the script ends, and QEMU then exits.
		"-kernel", guest+"/vmlinuz", "-append", "console="+console+" root=/dev/nvme0n1 rw rootwait init=/start panic=-1 loglevel=0 "+quicker,
	)...))
}

var everySetup = flag.Bool("every-setup", false, "run each guard case as both users on both backends, which takes twice as long")

// guards returns a script for some guard cases, and a check that they passed. Each runs on
// both backends, on one as root and on the other as a user, by turns.
func guards(names []string, all map[string]scenario) (script string, check func(transcript)) {
	// The testing package compiles each alternative anew for each subtest, so there are few.
	setups, bySetups := map[string][]string{}, map[string][]string{}
	for i, name := range names {
		switch setups[name] = [][]string{{user, rootSeccomp}, {root, userSeccomp}}[i%2]; {
		case all[name].Unshared:
			setups[name] = []string{root}
		case all[name].Root:
			setups[name] = []string{root, rootSeccomp}
		case *everySetup:
			setups[name] = []string{user, root, userSeccomp, rootSeccomp}
		}
		these := strings.Join(setups[name], "|")
		bySetups[these] = append(bySetups[these], name)
	}
	var alternatives []string
	for these, cases := range bySetups {
		alternatives = append(alternatives, "TestGuards/^("+strings.Join(cases, "|")+")$/^("+these+")$")
	}
	return "suite run -test.run '" + strings.Join(alternatives, "|") + "'\n", func(s transcript) {
		for _, name := range names {
			s.passed("TestGuards/"+name, setups[name]...)
		}
	}
}

func TestDebian12Guards(t *testing.T) {
	all := scenarios(t, "guards.toml")
	races := []string{"secret-by-races", "config-changed-after-its-check", "survivors-that-keep-forking"}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return slices.Contains(races, name) })
	packed := pack(t, "amd64", "seccomp")
	for _, part := range []struct {
		name       string
		processors int
		cases      []string
	}{{"first", 1, rest[:len(rest)/2]}, {"second", 1, rest[len(rest)/2:]}, {"races", 2, races}} {
		t.Run(part.name, func(t *testing.T) {
			script, check := guards(part.cases, all)
			s := emulate(t, "amd64", packed, part.processors, script)
			s.has(`^host: 6\.1\.\S+ x86_64 "backend":"namespace","landlock":2$`)
			check(s)
		})
	}
}

func TestDebian12Cgroups(t *testing.T) {
	tests := []string{
		"TestMemory", "TestProcesses", "TestCPUs", "TestTheDefaultMakesNoCgroup", "TestTheJailCannotLeaveItsCgroup", "TestCgroupsAreRemovedAfterACrash",
		"TestABuildDiesAlone/limits.memory", "TestABuildDiesAlone/limits.call.memory", "TestABuildDiesAlone/limits.call.processes",
	}
	setups := []string{user, rootSeccomp}
	if *everySetup {
		setups = append(setups, root, userSeccomp)
	}
	suffix := "$/^(" + strings.Join(setups, "|") + ")$"
	s := emulate(t, "amd64", pack(t, "amd64", "seccomp"), 2, "suite limits -test.run '"+strings.Join(tests, suffix+"|")+suffix+"'")
	s.has(`^host: 6\.1\.\S+ x86_64 "backend":"namespace","landlock":2$`)
	for _, test := range tests {
		s.passed(test, setups...)
	}
}

// Every rule of arm64's filters goes through an interpreter in internal/jail/filter/gen. This shows that a kernel agrees.
func TestArm64(t *testing.T) {
	script, check := guards([]string{"secret-read", "secret-changed", "outside-changed", "host-process", "host-sockets"}, scenarios(t, "guards.toml"))
	s := emulate(t, "arm64", pack(t, "arm64", "seccomp"), 1, script)
	s.has(`^host: 6\.1\.\S+ aarch64 "backend":"namespace","landlock":2$`)
	check(s)
}
