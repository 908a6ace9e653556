package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/network"
	"supervisor/internal/policy"
	"supervisor/internal/statefile"
)

var errNoImage = errors.New("--backend container needs an image; pass --image REF, such as --image debian:12")

const (
	defaultContainerd = "/run/containerd/containerd.sock"
	// doorFolder is the usual path in home of what containers are handed. Every jail has it hidden.
	doorFolder = ".local/state/supervisor/containers"
)

// tenderProgram is pinned before the first container, which might be able to write it.
var tenderProgram = sync.OnceValue(func() network.Program {
	program, _ := Sibling(wire.TenderName) // starting it then fails, with the remedy
	return network.PinProgram(program)
})

func (s Start) launchContainer() (*jail.Jail, *plan.Plan, error) {
	if s.Image == "" {
		return nil, nil, errNoImage
	}
	host := plan.NewHost()
	reach := s.Workspace.Reach(host, &policy.Policy{})
	daemon, err := findContainerd(host, reach.Covers)
	if err == nil {
		daemon.Open.Folder, err = findDoorFolder(host, reach)
	}
	if err != nil {
		return nil, nil, err
	}
	// Only "run" is its own init. Under "serve" a project's .env may have named the proxy.
	if s.Program == OwnProgram {
		daemon.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return !strings.EqualFold(name, "HTTPS_PROXY") && !strings.EqualFold(name, "NO_PROXY")
		})
	}
	j, variables, err := daemon.Launch(s.Program, s.Image)
	if err != nil {
		return nil, nil, err
	}
	socket := daemon.Open.Daemon.Address
	s.Workspace.Ground = plan.Ground{Variables: variables, Hidden: []string{socket, socket + ".ttrpc", daemon.Open.Folder}}
	p, err := s.checkedPlan()
	if err != nil {
		j.Close()
		return nil, nil, err
	}
	return j, p, nil
}

// CheckContainerd returns the address and the version of the daemon that the container backend
// would use. An error says what is wrong and how to mend it. It starts no container.
func CheckContainerd(workspace *plan.Workspace) (address, version string, err error) {
	host := plan.NewHost()
	daemon, err := findContainerd(host, workspace.Reach(host, &policy.Policy{}).Covers)
	if err == nil {
		version, err = daemon.Tidy()
	}
	return daemon.Open.Daemon.Address, version, err
}

// findContainerd reads ctr's variables.
//
// Invariant: they open nothing. A project's .env may have set them, so the socket must be
// root's, and in a place that no jail could write. Checked by TestBadDaemons.
func findContainerd(host *plan.Host, isInReach func(string) bool) (jail.Containerd, error) {
	address := strings.TrimPrefix(cmp.Or(os.Getenv("CONTAINERD_ADDRESS"), defaultContainerd), "unix://")
	daemon := jail.Containerd{Program: tenderProgram().Path, Open: wire.Open{Daemon: wire.Daemon{
		Address: address, Namespace: cmp.Or(os.Getenv("CONTAINERD_NAMESPACE"), "default"), Snapshotter: os.Getenv("CONTAINERD_SNAPSHOTTER"),
	}}}
	switch {
	case !path.IsAbs(address):
		return daemon, fmt.Errorf("CONTAINERD_ADDRESS=%s: give the absolute path of containerd's socket, such as %s", address, defaultContainerd)
	case isInReach(address):
		return daemon, fmt.Errorf("containerd's socket %s lies where a jail could write; keep it out of every workspace, or correct CONTAINERD_ADDRESS", address)
	}
	daemon.Open.Daemon.Address = host.Real(address)
	return daemon, nil
}

// findDoorFolder falls back on /tmp for a user who has no home.
func findDoorFolder(host *plan.Host, reach plan.Reach) (string, error) {
	if folder := host.OwnPath(doorFolder); folder != "" && !reach.Covers(folder) {
		if fd, err := statefile.MakeFolder(folder); err == nil {
			unix.Close(fd)
			return host.Real(folder), nil
		}
	}
	folder := host.SpareDoorFolder()
	_ = unix.Mkdir(folder, 0o700) // what is there afterwards counts
	var st unix.Stat_t
	if reach.Covers(folder) || unix.Lstat(folder, &st) != nil || st.Mode != unix.S_IFDIR|0o700 || int(st.Uid) != host.UID {
		return "", errors.New("the container backend needs a state folder; set XDG_STATE_HOME to a folder of your own, outside the workspace")
	}
	return folder, nil
}
