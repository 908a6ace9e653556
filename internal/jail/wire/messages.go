package wire

import (
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/filetools"
	"supervisor/internal/jail/plan"
	"supervisor/internal/limits"
	"supervisor/internal/pathguard"
)

// InitName is the argv[0] that makes the supervisor's program act as a jail's
// init. Its socket is standard input.
const InitName = "supervisor-init"

// LenderName is the argv[0] that makes it change the mounts of a running jail. Its socket
// is standard input, and it gets a handle on that jail's init with the request.
const LenderName = "supervisor-lender"

// Request goes to init. Exactly one pointer is set.
type Request struct {
	// Call names the command or tool call that the request starts or concerns.
	Call uint64

	// Setup comes first and once.
	Setup *plan.Jail
	// Spawn carries a descriptor for each standard stream that is not on the terminal, and then
	// one for the processes of the command's cgroup, if it has one.
	Spawn  *Spawn
	Tool   *Tool
	Signal *Signal
	// Foreground gives the call's command the terminal or takes it away, and continues it.
	Foreground *bool
	// Stop is a call of its own, which exits when the other is gone.
	Stop *Stop
	// Kill ends every process of the call, or cancels the tool call.
	Kill *struct{}
	// Socket is a call of its own, whose Started carries a new socket of the jail's network.
	Socket *Socket
	// Lend is a call of its own, which exits when the rules are in force.
	Lend *pathguard.Loan
	// Answer lets the system call go on that a question of the same number holds.
	Answer *Answer
	// Revoke is a call of its own too.
	Revoke *Revoke
}

// Revoke takes openings from what is left of a call, or with zero from every call.
type Revoke struct {
	Call     uint64
	Openings []pathguard.Opening
}

// Socket asks for a stream socket. It stays in the jail's network whoever holds it, so
// the supervisor can listen or connect there with it.
type Socket struct {
	Family int
	// Path has init bind it there and listen, and so does Port with Address. A jail that shares the host's
	// network has no listener on that port: the socket then receives each connection as a descriptor.
	Path    string
	Address []byte
	Port    uint16
	// Connects, in such a jail, has init connect it to the jail's own server there instead.
	Connects bool
}

// Answer is the supervisor's word on a refusal that was held.
type Answer struct {
	Question uint64
	// Again has the system call made again, with Once and Lasting.
	Again bool
	// Once serves that system call. Lasting, unless it is empty, replaces the openings of the whole call.
	Once, Lasting []pathguard.Opening
	// Errno and Refused say why an errand failed. The answer to one that opened a file carries that.
	Errno   unix.Errno
	Refused *pathguard.Refusal
}

// Spawn starts a command in the working directory. It cannot name another: chdir is
// a trapped call, and the broker may be unable to run while Go forks.
type Spawn struct {
	Args []string
	Env  []string
	// Terminal, if set, gives the command a terminal of the jail's own. A jail has at most one.
	Terminal *Terminal
	// Last ends the jail when the command exits.
	Last bool
	Mode pathguard.Mode
	// Asks holds a refused system call until the supervisor has answered.
	Asks bool
}

// Terminal describes the terminal of a command.
type Terminal struct {
	Streams    []int // which of the standard streams are on it
	Foreground bool
	Modes      []byte // a unix.Termios
	Size       unix.Winsize
}

// Stop sends SIGTERM to every process of a call, and kills those that outlast Grace.
type Stop struct {
	Call  uint64
	Grace time.Duration
}

// Signal goes to a command, or to its process group.
type Signal struct {
	Number unix.Signal
	Group  bool
}

// Event comes from init. Exactly one pointer is set.
type Event struct {
	Call uint64

	// Failed says why the jail could not be built. Init exits after it.
	Failed *string
	// Started carries the terminal's master side, if the command has one.
	Started *struct{}
	// NotStarted says why the command did not start.
	NotStarted *NotStarted
	Stopped    *unix.Signal
	Exited     *unix.WaitStatus
	Refused    *pathguard.Refusal
	Errand     *pathguard.Errand
	Tool       *ToolResult

	// Question is not zero if Refused or Errand waits for an Answer.
	Question uint64
	// Hit may come with Exited.
	Hit *limits.Hit
	// Touches are the changes to the roots since the last event. They may come with no pointer set.
	Touches []pathguard.Touch
}

// NotStarted is the reason that a command did not start.
type NotStarted struct {
	// Errno is the error of finding or executing the program, or zero if the jail is at fault.
	Errno   unix.Errno
	Message string
}

// Tool runs a file tool in init. Exactly one pointer is set.
type Tool struct {
	Mode pathguard.Mode

	Read  *filetools.ReadArgs
	Write *filetools.WriteArgs
	Edit  *filetools.EditArgs
	Grep  *filetools.GrepArgs
	Glob  *filetools.GlobArgs
	// Create makes a file at an absolute path; the result carries it, open for writing.
	Create *string
	Remove *string
	Locate *Locate
}

// Locate asks where an absolute path leads.
type Locate struct {
	Op        pathguard.Op
	Path      string
	MustExist bool
}

// ToolResult has Failure set, or else the pointer of the tool that was asked for.
type ToolResult struct {
	Failure *ToolFailure
	Read    *filetools.ReadResult
	Write   *filetools.WriteResult
	Edit    *filetools.EditResult
	Grep    *filetools.GrepResult
	Glob    *filetools.GlobResult

	Location *pathguard.Location
}

// ToolFailure is the error of a tool that ran.
type ToolFailure struct {
	Message string
	// Refusal is set if a wall may be the cause.
	Refusal *pathguard.Refusal
}

func (f *ToolFailure) Error() string { return f.Message }
