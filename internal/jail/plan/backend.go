package plan

// Backend is the kind of floor beneath a jail. Init, the broker and the path guard are the same on each.
type Backend uint8

// The backends.
const (
	// Namespace makes six namespaces of its own.
	Namespace Backend = iota
	// Seccomp needs no namespace and no privilege. It shares the host's file system, processes and network.
	Seccomp
	// Container runs on an image, in namespaces that containerd makes.
	Container
)

// Backends lists them all.
var Backends = [...]Backend{Namespace, Seccomp, Container}

func (b Backend) String() string { return [...]string{"namespace", "seccomp", "container"}[b] }

// SharesHost reports whether only Landlock and the broker stand between the jail and the host.
func (b Backend) SharesHost() bool { return b == Seccomp }
