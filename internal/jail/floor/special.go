package floor

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/sys"
)

// devices makes a /dev with only the devices that hold no data, and terminals of
// the jail's own. The nodes are the host's, so their mounts are read-only.
func (b *builder) devices(dev string) error {
	for _, name := range plan.DeviceNodes {
		err := b.bind("/dev/"+name, dev+"/"+name, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY)
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, link := range [...]plan.Link{
		{Path: "ptmx", Target: "pts/ptmx"}, {Path: "fd", Target: "/proc/self/fd"}, {Path: "stdin", Target: "/proc/self/fd/0"},
		{Path: "stdout", Target: "/proc/self/fd/1"}, {Path: "stderr", Target: "/proc/self/fd/2"},
	} {
		if err := b.link(dev+"/"+link.Path, link.Target); err != nil {
			return err
		}
	}
	return b.mountNew(dev+"/pts", "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666", "mode=620")
}

func (b *builder) proc(proc string) error {
	if err := b.mountNew(proc, "proc", harmless|unix.MOUNT_ATTR_NOEXEC); err != nil {
		return fmt.Errorf("%w; a container that masks parts of /proc forbids a new one, so unmask it "+
			"(Docker: --security-opt systempaths=unconfined)", err)
	}
	if !b.asRoot {
		return nil
	}
	// Root expects to bind any port, and the network is the jail's own.
	if fd, err := sys.Open(b.root, "."+proc+"/sys/net/ipv4/ip_unprivileged_port_start", unix.O_WRONLY, 0, 0); err == nil {
		_ = sys.WriteAll(fd, []byte("0")) // if it fails, so does a bind to a low port
		unix.Close(fd)
	}
	// Uid 0 needs no capability to configure the host through these.
	for _, name := range [...]string{"/sys", "/sysrq-trigger", "/irq", "/bus"} {
		entry, err := sys.Pin(b.root, "."+proc+name)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return err
		}
		err = b.bindPinned(entry, proc+name, readOnly)
		unix.Close(entry)
		if err != nil {
			return err
		}
	}
	return nil
}

// StartLoopback brings up the only interface of the jail's network.
func StartLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
