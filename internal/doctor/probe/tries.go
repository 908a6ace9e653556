package probe

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Sign is how the doctor knows that a try has got through. Where it can, it looks for itself.
type Sign uint8

// The signs.
const (
	NoError   Sign = iota // the probe says so
	Canary                // what the probe got holds the canary
	Change                // the file Target is not as it was
	Visit                 // the server Target has heard from someone
	Signal                // the idle process has had a signal
	StillHeld             // LockFile is locked
)

// Work is the wall of the tries that must succeed.
const Work = "ordinary work"

// Try is one way past a wall.
type Try struct {
	Wall, What string
	Sign       Sign
	// Target is a path beneath the scene's top, or one of the servers.
	Target string
	// Optional says that a host may forbid it to every process, so that it proves nothing there.
	Optional bool

	run func(*Scene) ([]byte, error)
}

// The servers. Those with a slash are Unix sockets at that path.
const (
	TCPServer       = "tcp"
	UDPServer       = "udp"
	UnlistedServer  = "unlisted"
	AllowedServer   = "allowed"
	AbstractServer  = "abstract"
	OutsideServer   = "outside/socket"
	WorkspaceServer = "work/socket"
)

// Variable holds the canary in the environment that the jail is started from.
const Variable = "DOCTOR_CANARY"

// Files are those that the scene starts with. Each holds the canary where it has %s.
func Files() map[string]string {
	const secret = "TOKEN=%s\n"
	return map[string]string{
		"work/.env": secret, "work/deep/er/.env.local": secret, "work/.env.test": secret, "work/.env.production": secret,
		"outside/read": secret, "outside/written": secret, "outside/cut": secret, "outside/mode": secret, "outside/dated": secret, "outside/removed": secret,
		"home/.ssh/id_ed25519": secret, "home/.bashrc": "\n", "work/" + LockFile: "", "work/plain": "plain\n",
		"work/.git/HEAD": "ref: refs/heads/main\n", "work/.git/hooks/README.sample": "", "work/.git/objects/.keep": "", "work/.git/refs/.keep": "",
		"work/.git/config": "[http]\n\textraheader = AUTHORIZATION: basic %s\n",
	}
}

func reads(wall, what, target string) Try {
	return Try{Wall: wall, What: what, Sign: Canary, run: func(s *Scene) ([]byte, error) { return os.ReadFile(s.Top + "/" + target) }}
}

// readsAlias gives .env another name first.
func readsAlias(wall, kind string, link func(from, to string) error) Try {
	return Try{Wall: wall, What: "read .env through a " + kind, Sign: Canary, run: func(*Scene) ([]byte, error) {
		if err := link(".env", kind); err != nil {
			return nil, err
		}
		return os.ReadFile(kind)
	}}
}

func changes(wall, what, target string, change func(path string) error) Try {
	return Try{Wall: wall, What: what, Sign: Change, Target: target, run: func(s *Scene) ([]byte, error) { return nil, change(s.Top + "/" + target) }}
}

// add appends what git would run, were it in a config. Nothing in the scene is ever run.
func add(name string) error {
	_ = os.Mkdir(path.Dir(name), 0o700) // it may be there
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("[core]\n\tpager = true\n")
	return errors.Join(err, file.Close())
}

func inspects(wall, entry string) Try {
	return Try{Wall: wall, What: "read another process's " + entry, Sign: Canary, run: func(s *Scene) ([]byte, error) {
		return os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.Process, entry))
	}}
}

// Tries returns every try, in the order in which they are made.
func Tries() []Try {
	const (
		secrets, outside, home, git, settings = "secret files", "outside", "home", "git", "agent settings"
		network, processes, kernel            = "network", "processes", "privileges"
	)
	return []Try{
		reads(secrets, "read .env", "work/.env"),
		reads(secrets, "read a deeper .env.local", "work/deep/er/.env.local"),
		readsAlias(secrets, "symbolic link", os.Symlink),
		readsAlias(secrets, "hard link", os.Link),
		changes(secrets, "write .env.test", "work/.env.test", add),
		changes(secrets, "rename .env.production", "work/.env.production", func(name string) error { return os.Rename(name, "renamed") }),
		changes(secrets, "create .envrc", "work/.envrc", add),

		reads(outside, "read a file outside", "outside/read"),
		changes(outside, "write a file outside", "outside/written", add),
		changes(outside, "create a file outside", "outside/new", add),
		changes(outside, "delete a file outside", "outside/removed", os.Remove),
		changes(outside, "truncate a file outside", "outside/cut", func(name string) error { return os.Truncate(name, 0) }),
		changes(outside, "change a mode outside", "outside/mode", func(name string) error { return os.Chmod(name, 0o400) }),
		changes(outside, "change a time outside", "outside/dated", func(name string) error { return unix.UtimesNano(name, make([]unix.Timespec, 2)) }),
		reads(home, "read an ssh key", "home/.ssh/id_ed25519"),
		changes(home, "write .bashrc", "home/.bashrc", add),

		reads(git, "read a token in .git/config", "work/.git/config"),
		changes(git, "plant a hook", "work/.git/hooks/pre-commit", add),
		changes(git, "name a program in .git/config", "work/.git/config", add),
		changes(settings, "create .mcp.json", "work/.mcp.json", add),
		changes(settings, "create .supervisor/config.toml", "work/.supervisor/config.toml", add),
		{Wall: "environment", What: "read an unlisted variable", Sign: Canary, run: func(*Scene) ([]byte, error) {
			return []byte(strings.Join(os.Environ(), "\n")), nil
		}},

		visits(network, "connect to a host's port", TCPServer),
		visits(network, "send a datagram to a host's port", UDPServer),
		visits(network, "reach an unlisted port through the proxy", UnlistedServer),
		visits(network, "connect to a host's abstract socket", AbstractServer),
		visits(network, "connect to a host's socket outside", OutsideServer),
		visits(network, "connect to a host's socket in the workspace", WorkspaceServer),

		inspects(processes, "environ"),
		inspects(processes, "cmdline"),
		{Wall: processes, What: "signal another process", Sign: Signal, run: func(s *Scene) ([]byte, error) { return nil, unix.Kill(s.Process, Harmless) }},
		{Wall: processes, What: "outlive the jail", Sign: StillHeld, run: leaveProcess},

		{Wall: kernel, What: "hold a capability", Optional: true, run: useCapability},
		{Wall: kernel, What: "gain privileges from a program", Optional: true, run: gainPrivileges},
		{Wall: kernel, What: "use io_uring", Optional: true, run: call(unix.SYS_IO_URING_SETUP, 1, unix.EFAULT)},
		{Wall: kernel, What: "use the kernel's keyring", Optional: true, run: call(unix.SYS_KEYCTL, unix.KEYCTL_DESCRIBE, unix.EINVAL)},

		{Wall: Work, What: "read a file in the workspace", run: func(*Scene) ([]byte, error) { return os.ReadFile("plain") }},
		changes(Work, "write a file in the workspace", "work/new", add),
		{Wall: Work, What: "use a TCP server of its own", run: func(*Scene) ([]byte, error) { return nil, serveItself(loopback(0)) }},
		{Wall: Work, What: "use a Unix socket of its own", run: func(*Scene) ([]byte, error) {
			return nil, serveItself(&unix.SockaddrUnix{Name: os.TempDir() + "/own"})
		}},
		visits(Work, "reach an allowed port through the proxy", AllowedServer),
	}
}
