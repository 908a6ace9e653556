package wire

import (
	"strconv"

	"supervisor/internal/jail/plan"
	"supervisor/internal/limits"
)

// TenderName is the program that links containerd's client. Its socket is its standard input.
const TenderName = "supervisor-containerd"

// A container is given all that it gets of the host beneath Stage, which is gone once the jail is built.
const (
	Stage = "/dev/supervisor"
	// Door is the socket on which the container's process fetches its Welcome.
	Door = Stage + "/door"
)

// Staged returns where a container has one of its sources.
func Staged(index int) string { return Stage + "/" + strconv.Itoa(index) }

// Arrival is what a container's process says at the door. It comes with a pidfd of that process.
type Arrival struct{ Groups []int }

// Welcome is the answer. It comes with the process's socket and its standard error.
type Welcome struct{ Sources []Stamp }

// A Stamp is what was at a source's path. The runtime mounts by name, and follows links.
type Stamp struct {
	Path          string
	Device, Inode uint64
}

// Daemon says which containerd to use, and how.
type Daemon struct{ Address, Namespace, Snapshotter string }

// Order is a message from the supervisor to supervisor-containerd. One field is set.
type Order struct {
	// Open is the first. With an image, it comes with the program for init, and with init's socket.
	Open    *Open
	Start   *Start
	Remount *plan.Remount
}

// Open connects, and removes what dead supervisors have left. It then finds or pulls Image, if there is one.
type Open struct {
	Daemon Daemon
	Image  string
	// Folder is where the door and the program are put. No jail can write there.
	Folder string
}

// Start is all of a plan that the daemon learns. It has no variable, argument or content, and so no secret.
type Start struct {
	As      plan.Identity
	Sources []plan.Source
	Limits  limits.Limits
}

// Report is a message back. Each of Open and Remount gets one, and a failure can come at any time.
type Report struct {
	// Version is the daemon's, and Variables are the image's.
	Version   string
	Variables []string
	// Remounted has a message, empty for success, for each step.
	Remounted []string
	// Failed is the last report.
	Failed *string
}
