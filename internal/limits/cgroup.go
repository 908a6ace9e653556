package limits

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Group is a jail's cgroup. Each command has a child of it, and init stays outside.
// A nil Group stands for a jail without one. It is safe for concurrent use.
type Group struct {
	folder      folder
	limits      Limits // those that it enforces
	controllers []string
	held        *os.File // its lock says that the jail lives
	sweeper     *os.Process

	mu   sync.Mutex
	left []folder // of commands that have ended and left processes behind
}

// NewGroup makes a cgroup if a limit wants one and this host has one to give. It starts
// program under SweeperName, to remove the cgroup should this process die.
func NewGroup(ls Limits, program string) (*Group, error) {
	if !slices.ContainsFunc(ls, Limit.wantsCgroup) {
		return nil, nil
	}
	g, parent := new(Group), delegated()
	host := Host{Controllers: parent.controllers()}
	if err := host.Check(ls); err != nil {
		return nil, err
	}
	for _, l := range ls {
		if host.Mechanism(l) == ByCgroup {
			g.limits, g.controllers = append(g.limits, l), append(g.controllers, l.Kind.controller())
		}
	}
	if g.limits == nil {
		return nil, nil
	}
	g.folder = parent.child(jailPrefix + strconv.Itoa(os.Getpid()) + "-" + rand.Text()[:8])
	if err := g.create(parent, program); err != nil {
		g.Close()
		return nil, fmt.Errorf("cannot make a cgroup for %s: %w; %s", g.limits[0].Key(), err, DelegationRemedy)
	}
	return g, nil
}

func (g *Group) create(parent folder, program string) error {
	locked, err := parent.lock(unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer locked.Close()
	if err := os.Mkdir(string(g.folder), 0o755); err != nil {
		return err
	}
	if g.held, err = g.folder.lock(unix.LOCK_EX); err != nil {
		return err
	}
	parent.tidy()
	if err := parent.handDown(g.controllers); err != nil {
		return err
	}
	if g.sweeper, err = startSweeper(program, g.folder); err != nil {
		return err
	}
	return errors.Join(g.folder.handDown(g.controllers), g.set(g.folder, Jail))
}

// Rest returns the limits that the cgroup leaves to init.
func (g *Group) Rest(ls Limits) Limits {
	if g == nil {
		return ls
	}
	return slices.DeleteFunc(slices.Clone(ls), func(l Limit) bool { return slices.Contains(g.limits, l) })
}

func (g *Group) set(f folder, scope Scope) (err error) {
	const period = 100_000 // microseconds
	for _, l := range g.limits {
		switch value := strconv.FormatInt(l.Value, 10); {
		case l.Scope != scope:
		case l.Kind == Processes:
			err = errors.Join(err, f.write("pids.max", value))
		case l.Kind == CPUs:
			err = errors.Join(err, f.write("cpu.max", fmt.Sprint(l.Value*period/1000, period)))
		case f.words("memory.swap.max") != nil:
			err = errors.Join(err, f.write("memory.max", value), f.write("memory.swap.max", "0"))
		default:
			err = errors.Join(err, f.write("memory.max", value))
		}
	}
	return err
}

// Member is one command's cgroup. A nil Member stands for a command without one.
type Member struct {
	group  *Group
	folder folder
	// Door is its cgroup.procs, through which init moves the command in.
	Door *os.File
	// forksRefused is the jail's count before the command.
	forksRefused int64
}

// Admit makes the cgroup of a call.
func (g *Group) Admit(call uint64) (*Member, error) {
	if g == nil {
		return nil, nil
	}
	m := &Member{group: g, folder: g.folder.child("call-" + strconv.FormatUint(call, 10)), forksRefused: g.folder.count("pids.events", "max")}
	err := os.Mkdir(string(m.folder), 0o755)
	if err == nil && slices.Contains(g.controllers, Memory.controller()) {
		// Half a build is of no use, and would hide why it failed.
		err = m.folder.write("memory.oom.group", "1")
	}
	if err = errors.Join(err, g.set(m.folder, Call)); err == nil {
		m.Door, err = m.folder.open("cgroup.procs")
	}
	if err != nil {
		m.Leave()
		return nil, fmt.Errorf("cannot make the command's cgroup: %w", err)
	}
	return m, nil
}

// count reads one row of a file of events.
func (f folder) count(file, row string) int64 {
	words := f.words(file)
	if i := slices.Index(words, row); i >= 0 && i+1 < len(words) {
		n, _ := strconv.ParseInt(words[i+1], 10, 64) // the kernel wrote it
		return n
	}
	return 0
}

// Hit returns the limit that the kernel has held against the command, if any.
func (m *Member) Hit() *Hit {
	if m == nil {
		return nil
	}
	ls := m.group.limits
	switch jail := ls.Get(Jail, Memory); {
	case m.folder.count("memory.events", "oom_kill") == 0:
	case m.folder.count("memory.events", "oom") > 0:
		return &Hit{ls.Get(Call, Memory), true}
	case jail.IsSet() && m.group.folder.count("memory.events.local", "oom") > 0:
		return &Hit{jail, true}
	}
	// Since Linux 6.11 a refused fork counts where the limit is, and before that where the fork was.
	if m.folder.count("pids.events", "max") == 0 && (m.group.folder.count("pids.events", "max") == m.forksRefused) {
		return nil
	}
	call, peak := ls.Get(Call, Processes), m.folder.words("pids.peak")
	if jail := ls.Get(Jail, Processes); jail.IsSet() && !slices.Contains(peak, strconv.FormatInt(call.Value, 10)) {
		return &Hit{Limit: jail}
	} else if m.folder.count("pids.events", "max") > 0 {
		return &Hit{Limit: call}
	}
	return nil
}

// Leave removes the cgroup, once what the command left behind has ended too.
func (m *Member) Leave() {
	if m == nil {
		return
	}
	m.Door.Close()
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	g.left = slices.DeleteFunc(append(g.left, m.folder), func(f folder) bool { return !errors.Is(unix.Rmdir(string(f)), unix.EBUSY) })
}

// Close kills what is left in the cgroup, and removes it.
func (g *Group) Close() {
	if g == nil {
		return
	}
	g.held.Close()
	sweep(g.folder)
	if g.sweeper != nil {
		_, _ = g.sweeper.Wait() // it has nothing to say
	}
}

func (f folder) remove() {
	_ = f.write("cgroup.kill", "1") // it is empty as a rule
	for _, each := range append(f.children(""), f) {
		retry(func() error { return unix.Rmdir(string(each)) })
	}
}

// retry waits out the moment in which a cgroup's last processes exit.
func retry(remove func() error) {
	for deadline := time.Now().Add(3 * time.Second); errors.Is(remove(), unix.EBUSY) && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}

func (f folder) isJail() bool {
	return strings.HasPrefix(string(f), cgroupMount+"/") && strings.HasPrefix(path.Base(string(f)), jailPrefix)
}
