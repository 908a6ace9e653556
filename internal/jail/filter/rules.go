// Package filter holds the seccomp rules as data, and the programs that
// libseccomp compiled from them.
//
// Two filters stack. The floor is an allowlist that init takes once. The trap
// filter, which only commands get, sends file calls to the broker and refuses
// what only init may do.
package filter

import "golang.org/x/sys/unix"

//go:generate go run ./gen

// Arch is a processor that the filters are compiled for, by its GOARCH name.
type Arch string

// Arches lists the supported processors.
var Arches = [...]Arch{"amd64", "arm64"}

// Action is what a filter does with a call: a SECCOMP_RET_ value.
type Action uint32

// The actions without an error number.
const (
	Allow  Action = unix.SECCOMP_RET_ALLOW
	Notify Action = unix.SECCOMP_RET_USER_NOTIF
)

// Fail returns errno without making the call. Zero makes it seem to succeed.
func Fail(errno unix.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(errno) }

// Condition tests one argument: its masked bits equal Value or, with no mask, it exceeds Value.
type Condition struct {
	Arg         uint
	Mask, Value uint64
}

// is compares only the low half, since the kernel ignores the rest of an int.
func is(arg uint, value uint64) Condition      { return Condition{arg, 0xffffffff, value} }
func has(arg uint, bits uint64) Condition      { return Condition{arg, bits, bits} }
func lacks(arg uint, bits uint64) Condition    { return Condition{arg, bits, 0} }
func above(arg uint, value uint64) Condition   { return Condition{arg, 0, value} }
func when(conditions ...Condition) []Condition { return conditions }

// Rule applies Action to a call when every condition holds. Rules do not overlap.
type Rule struct {
	Syscall string
	When    []Condition
	Action  Action
}

// Program is one filter. A call from a foreign ABI always fails with ENOSYS.
type Program struct {
	Name    string
	Default Action
	Rules   []Rule
}

// Variant selects the traps that only some jails need.
type Variant uint8

// The parts of a variant.
const (
	// AsRoot is for a jail that root started.
	AsRoot Variant = 1 << iota
	// BrokerSockets is for a kernel whose Landlock cannot guard Unix sockets by path.
	BrokerSockets
	// SharedHost is for a jail without namespaces. It comes from OnHost.
	SharedHost
	// Unscoped is for such a jail on a kernel whose Landlock lets signals out.
	Unscoped
)

// OnHost returns the variant of a jail that shares the host. Like root's, it has the broker change owners.
func OnHost(hasScopes bool) Variant {
	if hasScopes {
		return SharedHost | AsRoot
	}
	return SharedHost | AsRoot | Unscoped
}

// Programs returns every filter for arch.
func Programs(arch Arch) []Program {
	programs := []Program{floor()}
	for _, variant := range [...]Variant{0, AsRoot, BrokerSockets, AsRoot | BrokerSockets, OnHost(true), OnHost(false)} {
		programs = append(programs, trapFilter(arch, variant))
	}
	return programs
}
