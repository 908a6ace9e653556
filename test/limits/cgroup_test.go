package limits_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Without a cgroup it is refused, since nothing else could enforce it.
func TestCPUs(t *testing.T) {
	each(t, "limits.cpus = 1.5\nlimits.call.cpus = 0.5", func(h *host) {
		const show = `own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup); cat $own/cpu.max $own/../cpu.max`
		if h.cgroup != "" {
			h.run(show, 0, "50000 100000\n150000 100000")
		} else if out, err := h.supervisor("run", "--", "bash", "-c", show).CombinedOutput(); err != nil {
			h.want(string(out), "limits.cpus needs a cgroup's cpu controller", "Delegate=yes")
		} else { // this machine delegates one to the tests themselves
			h.want(string(out), "50000 100000")
		}
	})
}

// eachWithCgroup does nothing on a machine that was not set up for it.
func eachWithCgroup(t *testing.T, config string, test func(*host)) {
	if cgroups == "" {
		t.Skip(`"make test-hosts" runs this under QEMU`)
	}
	each(t, config, test)
}

func TestTheDefaultMakesNoCgroup(t *testing.T) {
	eachWithCgroup(t, "", func(h *host) { h.run("cat /proc/self/cgroup", 0, filepath.Base(h.cgroup)+"\n") })
}

func TestTheJailCannotLeaveItsCgroup(t *testing.T) {
	eachWithCgroup(t, "limits.memory = '96M'", func(h *host) {
		h.run(`own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup); [[ $own = */supervisor-jail-*/call-* ]] || exit 1
			for procs in $own/../../supervisor-others/cgroup.procs $own/../../cgroup.procs; do echo $$ > $procs && exit 2; done
			echo max > $own/../memory.max && exit 3
			mkdir $own/more && exit 4
			cat $own/../memory.max; ls /proc/self/fd | xargs`, 0, "100663296\n0 1 2 3\n")
	})
}

// crash kills, of the processes around a running jail, those whose argv[0] is one of names.
func (h *host) crash(names ...string) {
	cmd := h.supervisor("run", "--", "sh", "-c", "touch step-started; sleep 600")
	h.must(cmd.Start())
	h.eventually("the command runs", func() bool { return os.Remove(h.Work+"/step-started") == nil })
	procs, err := os.ReadFile(h.cgroup + "/supervisor-others/cgroup.procs")
	h.must(err)
	for _, name := range names {
		for pid := range strings.FieldsSeq(string(procs)) {
			if args, _ := os.ReadFile("/proc/" + pid + "/cmdline"); strings.HasPrefix(string(args), name+"\x00") {
				number, _ := strconv.Atoi(pid)
				h.must(syscall.Kill(number, syscall.SIGKILL))
			}
		}
	}
	if cmd.Wait() == nil {
		h.Fatal("the supervisor was not killed")
	}
}

func TestCgroupsAreRemovedAfterACrash(t *testing.T) {
	eachWithCgroup(t, "limits.memory = '96M'", func(h *host) {
		h.crash("supervisor")
		h.eventually("the sweeper has removed them", func() bool { return len(h.groups()) == 0 })
		h.crash("supervisor-sweeper", "supervisor")
		if len(h.groups()) != 2 {
			h.Fatalf("without the sweeper, %q are left", h.groups())
		}
		// The delegated cgroup can take no process until it is tidied.
		delegated := h.cgroup
		h.cgroup += "/supervisor-others"
		h.run("true", 0)
		h.cgroup = delegated
	})
}
