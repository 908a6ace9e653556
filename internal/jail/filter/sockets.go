package filter

import "golang.org/x/sys/unix"

// The operations on sockets, which come last.
const (
	OpBind = firstSocketOp + iota
	OpConnect
	OpSocket
	OpSocketPair
	OpListen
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

	{Syscall: "socket", Op: OpSocket, Args: []Arg{A, B, C}, Only: SharedHost},
	{Syscall: "socketpair", Op: OpSocketPair, Args: []Arg{A, B, C, D}, Only: SharedHost, When: [][]Condition{
		when(Condition{0, ^uint64(0), unix.AF_UNIX}, Condition{1, socketTypeMask, unix.SOCK_DGRAM}),
		when(Condition{0, ^uint64(0), unix.AF_UNIX}, Condition{1, socketTypeMask, unix.SOCK_RAW}),
	}},
	{Syscall: "listen", Op: OpListen, Args: []Arg{A, B}, Only: SharedHost},
	{Syscall: "connect", Op: OpConnect, Args: []Arg{A, B, C}, Only: SharedHost},
}

// socketRules are the answers about sockets that the filter gives by itself.
func socketRules(variant Variant) []Rule {
	if variant&SharedHost == 0 {
		return nil
	}
	// TCP Fast Open connects in a send. Programs know this answer from hosts that have it off.
	noFastOpen := Fail(unix.EOPNOTSUPP)
	rules := []Rule{
		{"socketpair", when(above(0, unix.AF_UNIX)), Fail(unix.EOPNOTSUPP)},
		{"sendto", when(has(3, unix.MSG_FASTOPEN)), noFastOpen},
		{"sendmsg", when(has(2, unix.MSG_FASTOPEN)), noFastOpen},
		{"sendmmsg", when(has(3, unix.MSG_FASTOPEN)), noFastOpen},
		{"setsockopt", when(is(1, unix.IPPROTO_TCP), is(2, unix.TCP_FASTOPEN_CONNECT)), noFastOpen},
	}
	// The kernel announces a group, and its sources, on whichever device the call names. So their addresses could carry a message.
	for _, join := range [...][2]uint64{
		{unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP}, {unix.IPPROTO_IP, unix.IP_ADD_SOURCE_MEMBERSHIP},
		{unix.IPPROTO_IP, unix.MCAST_JOIN_GROUP}, {unix.IPPROTO_IP, unix.MCAST_JOIN_SOURCE_GROUP},
		{unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP}, {unix.IPPROTO_IPV6, unix.MCAST_JOIN_GROUP}, {unix.IPPROTO_IPV6, unix.MCAST_JOIN_SOURCE_GROUP},
	} {
		rules = append(rules, Rule{"setsockopt", when(is(1, join[0]), is(2, join[1])), Fail(unix.ENODEV)})
	}
	return rules
}
