package broker

import (
	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/jail/traces"
	"supervisor/internal/pathguard"
)

// A call is a trapped system call, with its paths copied out of the caller.
//
// Invariant: the caller's memory is read once, and only the copy is judged and used.
type call struct {
	*worker
	id       uint64
	guard    *pathguard.Guard
	caller   *pathguard.Caller
	memory   memory
	args     [filter.ArgCount]uint64
	from, to pathguard.Name
	how      pathguard.How // of an open
}

func (c *call) int(arg filter.Arg) int { return int(int32(c.args[arg])) }

func (c *call) mode() uint32 { return uint32(uint16(c.args[filter.Mode])) }

func (c *call) decode(n *notification, trap *filter.Trap) (err error) {
	c.memory = memory(n.thread)
	c.caller.Become(int(n.thread))
	c.args = [filter.ArgCount]uint64{}
	c.from, c.to = pathguard.Name{Dir: unix.AT_FDCWD}, pathguard.Name{Dir: unix.AT_FDCWD}
	implied := trap.Implied
	for i := 0; i < len(trap.Args) && err == nil; i++ {
		arg := trap.Args[i]
		switch c.args[arg] = n.args[i]; arg {
		case filter.Dir:
			c.from.Dir = c.int(arg)
		case filter.ToDir:
			c.to.Dir = c.int(arg)
		case filter.Path, filter.OptionalPath:
			if arg == filter.OptionalPath && n.args[i] == 0 {
				implied |= unix.AT_EMPTY_PATH
				continue
			}
			c.from.Untrusted, err = c.memory.text(n.args[i], c.buffer[:])
		case filter.ToPath:
			c.to.Untrusted, err = c.memory.text(n.args[i], c.buffer[:])
		}
	}
	c.args[filter.Flags] |= implied
	if implied&unix.AT_EMPTY_PATH != 0 && (c.from.Dir < 0 || c.guard.IsHandle(c.caller, c.from.Dir)) {
		return unix.EBADF
	}
	return err
}

// confirm is called after the caller's memory has been read and before any
// effect. Had the caller died, its number could be another thread's by now.
func (c *call) confirm() error {
	if !c.listener.waiting(c.id) {
		return unix.ESRCH
	}
	return nil
}

// A result is the answer to a call that did not fail.
type result struct {
	kind        resultKind
	value       int64
	fd          int
	closeOnExec bool
}

type resultKind uint8

const (
	// succeeded returns value.
	succeeded resultKind = iota
	// proceed lets the kernel make the call. The caller can change its memory first,
	// so this is only for a call that its Landlock layer makes safe with any argument.
	proceed
	// lend returns fd, and closes the broker's copy afterwards.
	lend
	// lendForWriting is lend for a new file that nobody may execute yet.
	lendForWriting
	// give closes the broker's copy before the caller goes on. A copy that is open for
	// writing would otherwise make a new program "busy", or hold back a FIFO's end.
	give
)

var handlers = [filter.OpCount]func(*call) (result, error){
	filter.OpOpen:            (*call).open,
	filter.OpOpenHow:         (*call).openHow,
	filter.OpTruncate:        effect((*call).truncate),
	filter.OpUnlink:          effect((*call).unlink),
	filter.OpRename:          effect((*call).rename),
	filter.OpLink:            effect((*call).link),
	filter.OpSymlink:         effect((*call).symlink),
	filter.OpMkdir:           effect((*call).mkdir),
	filter.OpMknod:           effect((*call).mknod),
	filter.OpChmod:           effect((*call).chmod),
	filter.OpChown:           effect((*call).chown),
	filter.OpSetAttribute:    (*call).setAttribute,
	filter.OpChdir:           (*call).chdir,
	filter.OpBind:            (*call).bind,
	filter.OpConnect:         (*call).connect,
	filter.OpListen:          effect((*call).listen),
	filter.OpSocket:          (*call).socket,
	filter.OpSocketPair:      (*call).socketPair,
	filter.OpSetLimit:        (*call).setLimit,
	filter.OpSetTimes:        setTimes(1),
	filter.OpSetMicroseconds: setTimes(1000),
	filter.OpSetSeconds:      setTimes(0),
	filter.OpRemoveAttribute: (*call).removeAttribute,
	filter.OpKill:            (*call).kill,
	filter.OpOnProcess:       (*call).onProcess,
	filter.OpSetPriority:     setPriority(unix.PRIO_PROCESS),
	filter.OpSetIOPriority:   setPriority(ioPriorityOfProcess),
	filter.OpSetGroup:        (*call).setGroup,
	filter.OpSetOwner:        (*call).setOwner,
	filter.OpGetMemory:       getIPC(traces.Memory),
	filter.OpGetSemaphores:   getIPC(traces.Semaphores),
	filter.OpGetMessages:     getIPC(traces.Messages),
	filter.OpUseMemory:       useIPC(traces.Memory),
	filter.OpUseSemaphores:   useIPC(traces.Semaphores),
	filter.OpUseMessages:     useIPC(traces.Messages),
	filter.OpChildAction:     (*call).childAction,
}

// effect makes the handler of a call that needs no more of the caller's memory.
func effect(do func(*call) error) func(*call) (result, error) {
	return func(c *call) (result, error) {
		if err := c.confirm(); err != nil {
			return result{}, err
		}
		return result{}, do(c)
	}
}
