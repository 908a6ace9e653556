//go:build software

package hosts_test

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// boot does what an init system would, with a cgroup v2 that the limits' tests delegate from.
const boot = `
export PATH=/usr/sbin:/usr/bin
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

// emulate boots Debian's kernel, without a network, and runs script as its first process.
func emulate(t *testing.T, arch, script string) transcript {
	guest, disk := filepath.Join(top, ".tools/software", "debian_"+arch), t.TempDir()+"/suite.img"
	execute(t, exec.Command("/sbin/mkfs.ext4", "-q", "-O", "^has_journal", "-d", pack(t, arch, boot+script), disk, "256M"))
	program, console, machine := "qemu-system-x86_64", "ttyS0", []string{"-machine", "q35"}
	if arch == "arm64" {
		program, console, machine = "qemu-system-aarch64", "ttyAMA0", []string{"-machine", "virt", "-cpu", "cortex-a57"}
	}
	return watch(t, exec.CommandContext(t.Context(), program, append(machine,
		"-accel", "tcg,thread=multi", "-smp", "2", "-m", "2G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-drive", "if=none,id=root,format=raw,snapshot=on,file="+guest+"/root.img", "-drive", "if=none,id=suite,format=raw,snapshot=on,file="+disk,
		"-device", "nvme,serial=disks", "-device", "nvme-ns,drive=root,nsid=1", "-device", "nvme-ns,drive=suite,nsid=2",
		// The kernel panics when the script ends, and QEMU then exits.
		"-kernel", guest+"/vmlinuz", "-append", "console="+console+" root=/dev/nvme0n1 rw rootwait init=/start panic=-1 loglevel=0 "+quicker,
	)...))
}

func TestDebian12(t *testing.T) {
	s := emulate(t, "amd64", `
time suite run -test.run 'TestGuards/secret-[a-m]/(user|root)$'
time suite limits -test.run '/(user|root)$' -test.skip 'Tracer|DefaultCaps'`)
	s.has(`^host: 6\.1\.\S+ x86_64 "backend":"namespace","landlock":2$`)
}
