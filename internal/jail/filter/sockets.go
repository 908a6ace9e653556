package filter

import "golang.org/x/sys/unix"

// The operations on sockets, which come last.
const (
	OpBind = firstSocketOp + iota
	OpConnect
	OpSocket
	OpSocketPair
	OpCount
)

const socketTypeMask = 0xf

// unixDatagrams are the sockets that can name their peer in a send.
var unixDatagrams = [][]Condition{
	when(is(0, unix.AF_UNIX), Condition{1, socketTypeMask, unix.SOCK_DGRAM}),
	when(is(0, unix.AF_UNIX), Condition{1, socketTypeMask, unix.SOCK_RAW}),
}

var socketTraps = []Trap{
	{Syscall: "bind", Op: OpBind, Args: []Arg{A, B, C}},
	{Syscall: "connect", Op: OpConnect, Args: []Arg{A, B, C}, Only: BrokerSockets},
	{Syscall: "socket", Op: OpSocket, Args: []Arg{A, B, C}, Only: BrokerSockets, When: unixDatagrams},
	{Syscall: "socketpair", Op: OpSocketPair, Args: []Arg{A, B, C, D}, Only: BrokerSockets, When: unixDatagrams},
}

// socketRules are the answers about sockets that the filter gives by itself.
func socketRules(variant Variant) []Rule {
	if variant&SharedHost == 0 {
		return nil
	}
	return []Rule{{"socket", nil, Fail(unix.EAFNOSUPPORT)}}
}
