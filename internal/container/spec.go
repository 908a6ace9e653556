package container

import (
	"path"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/limits"
)

var capabilityNames = map[uintptr]string{
	unix.CAP_SYS_ADMIN: "CAP_SYS_ADMIN", unix.CAP_NET_ADMIN: "CAP_NET_ADMIN", unix.CAP_SETPCAP: "CAP_SETPCAP",
	unix.CAP_DAC_OVERRIDE: "CAP_DAC_OVERRIDE", unix.CAP_FOWNER: "CAP_FOWNER", unix.CAP_CHOWN: "CAP_CHOWN",
	unix.CAP_SYS_CHROOT: "CAP_SYS_CHROOT", unix.CAP_SYS_PTRACE: "CAP_SYS_PTRACE",
}

// A role is what the supervisor's program is to be in a container.
type role struct {
	name         string
	env          []string
	capabilities []uintptr
}

// heritage is what a child of the supervisor would inherit.
type heritage struct {
	groups  []uint32
	umask   uint32
	rlimits []specs.POSIXRlimit
}

// blueprint is all that a spec is made from.
type blueprint struct {
	wire.Start
	role     role
	heritage heritage
	// folder holds the program and the door.
	folder string
	cgroup string
}

// spec describes a container that runs only the supervisor's own program. That arranges the sources
// over the image, and then gives up its capabilities and takes the floor, as on every backend.
func (b blueprint) spec() *specs.Spec {
	var capabilities []string
	for _, capability := range b.role.capabilities {
		capabilities = append(capabilities, capabilityNames[capability])
	}
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"nosuid", "noexec", "nodev"}},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=1m"}},
		// The state folder may be on a file system that executes nothing.
		{Destination: path.Join(wire.Stage, b.role.name), Type: "bind", Source: path.Join(b.folder, programName), Options: []string{"bind", "ro", "nosuid"}},
		bind(path.Join(b.folder, doorName), wire.Door, true),
	}
	for i, source := range b.Sources {
		mounts = append(mounts, bind(source.Path, wire.Staged(i), source.Writable))
	}
	return &specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: "rootfs"},
		Mounts:  mounts,
		Process: &specs.Process{
			Args: []string{b.role.name, plan.Container.String()}, Env: append([]string{"PATH=" + wire.Stage, "HOME=/"}, b.role.env...), Cwd: "/",
			User: specs.User{UID: uint32(b.As.UID), GID: uint32(b.As.GID), AdditionalGids: b.heritage.groups, Umask: &b.heritage.umask},
			Capabilities: &specs.LinuxCapabilities{
				Bounding: capabilities, Effective: capabilities, Permitted: capabilities, Inheritable: capabilities, Ambient: capabilities,
			},
			Rlimits: b.heritage.rlimits, NoNewPrivileges: true,
			OOMScoreAdj: new(0), // and not the daemon's, which the kernel spares
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.NetworkNamespace},
				{Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
			},
			CgroupsPath: b.cgroup,
			Resources:   resources(b.Limits),
		},
	}
}

// resources is a second bound around the limits that init enforces. The runtime adds the devices that hold no data.
func resources(bounds limits.Limits) *specs.LinuxResources {
	const period, thousandths = 100_000, 1000
	r := &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Access: "rwm"}}}
	if memory := bounds.Envelope(limits.Memory); memory != limits.Unlimited {
		r.Memory = &specs.LinuxMemory{Limit: &memory, Swap: &memory}
	}
	if processes := bounds.Envelope(limits.Processes); processes != limits.Unlimited {
		r.Pids = &specs.LinuxPids{Limit: &processes}
	}
	if cpus := bounds.Envelope(limits.CPUs); cpus != limits.Unlimited {
		r.CPU = &specs.LinuxCPU{Quota: new(cpus * (period / thousandths)), Period: new(uint64(period))}
	}
	return r
}

// bind keeps the flags that the host's mount has.
func bind(source, destination string, writable bool) specs.Mount {
	options := []string{"rbind", "rprivate"}
	if !writable {
		options = append(options, "rro")
	}
	return specs.Mount{Destination: destination, Type: "bind", Source: source, Options: options}
}

var rlimitNames = [...]string{
	unix.RLIMIT_CPU: "CPU", unix.RLIMIT_FSIZE: "FSIZE", unix.RLIMIT_DATA: "DATA", unix.RLIMIT_STACK: "STACK", unix.RLIMIT_CORE: "CORE",
	unix.RLIMIT_RSS: "RSS", unix.RLIMIT_NPROC: "NPROC", unix.RLIMIT_NOFILE: "NOFILE", unix.RLIMIT_MEMLOCK: "MEMLOCK", unix.RLIMIT_AS: "AS",
	unix.RLIMIT_LOCKS: "LOCKS", unix.RLIMIT_SIGPENDING: "SIGPENDING", unix.RLIMIT_MSGQUEUE: "MSGQUEUE", unix.RLIMIT_NICE: "NICE",
	unix.RLIMIT_RTPRIO: "RTPRIO", unix.RLIMIT_RTTIME: "RTTIME",
}

// ownHeritage must be called before any goroutine makes a file.
func ownHeritage() (h heritage) {
	h.umask = uint32(unix.Umask(0o077))
	if groups, err := unix.Getgroups(); err == nil && unix.Geteuid() != 0 { // root gives up its groups
		for _, group := range groups {
			h.groups = append(h.groups, uint32(group))
		}
	}
	// Go has raised the limit on open files, and puts it back only for an exec, even one that fails.
	_ = syscall.Exec("/", nil, nil)
	for resource, name := range rlimitNames {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			h.rlimits = append(h.rlimits, specs.POSIXRlimit{Type: "RLIMIT_" + name, Soft: limit.Cur, Hard: limit.Max})
		}
	}
	return h
}
