// Package network is the supervisor's side of a jail's way out. The jail has no route
// anywhere. It has listening sockets whose other end is a process on the host, the carrier,
// and that asks here about each connection.
//
// The carrier starts with the first connection, so a jail that makes none pays only for one socket.
package network

import (
	"errors"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/hostrule"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
)

// maxLogged bounds the targets whose first connection is recorded.
const maxLogged = 4096

// Config describes one jail's network.
type Config struct {
	Program Program
	Policy  *policy.Policy
	Secrets []secrets.Secret
	// Upstream, NoProxy and Authorities are the policy's, or what the user's shell says in its place.
	Upstream             string
	NoProxy, Authorities []string
	// InheritedAuthorities is a file that the user's shell names, or empty.
	InheritedAuthorities string
}

// Hooks tie a network to its supervisor. They are called from many goroutines.
type Hooks struct {
	// Grants returns what a person has granted for now.
	Grants func() []policy.Grant
	// Refused may take as long as a person does. It returns nothing if the connection
	// may be made after all, and otherwise what its client is told.
	Refused func(*pathguard.Refusal) string
	// Connected hears of the first connection to each target.
	Connected func(target, origin string)
	Seen      func(Seen)
	Failed    func(error)
}

// Network is safe for concurrent use once it is attached.
type Network struct {
	program Program
	setup   Setup
	rules   hostrule.Rules
	// published are the ports that lead into the jail.
	published []uint16
	jail      *jail.Jail
	hooks     Hooks
	running   sync.WaitGroup

	mu        sync.Mutex
	listeners []listener
	carrier   *carrier
	held      map[*[]policy.Grant]bool // for one call each
	logged    map[hostrule.Target]bool
	closed    bool
}

// Prepare gives a jail that is not yet built the variables and certificates of its proxy.
// The caller closes the network.
func Prepare(c Config, p *plan.Plan) (*Network, error) {
	pol := &c.Policy.Network
	n := &Network{
		program: c.Program, rules: Rules(c.Policy), published: pol.Publish, held: map[*[]policy.Grant]bool{}, logged: map[hostrule.Target]bool{},
		setup: Setup{
			Upstream: c.Upstream, NoProxy: c.NoProxy, SharesHost: p.Backend.SharesHost(),
			Authorities: c.Authorities, InheritedAuthorities: c.InheritedAuthorities, SystemAuthorities: pol.SystemAuthorities.Values(),
		},
	}
	for _, s := range c.Secrets {
		if s.Placeholder != "" {
			n.setup.Secrets = append(n.setup.Secrets, Swap{s.Name, s.Value.Reveal(), s.Placeholder, s.Hosts})
		}
	}
	var err error
	for i := 0; i < len(pol.Publish) && err == nil; i++ {
		err = n.publish(pol.Publish[i])
	}
	authorities := new(Authorities)
	// With something to carry, a fault is reported before the command starts.
	if err == nil && (len(n.rules.Allow)+len(n.listeners)+len(c.Authorities) > 0 || c.Program.InReach && c.Program.err == nil) {
		n.carrier, authorities, err = startCarrier(n.program, &n.setup)
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	p.AddVariables(append(variables(pol.Env.Values(), p.Env, places(p, authorities)), gitLogins(c.Secrets)...)...)
	return n, nil
}

// Attach opens the way out of a jail that has been told to build, before its first command.
func (n *Network) Attach(j *jail.Jail, hooks Hooks) error {
	n.jail, n.hooks = j, hooks
	proxy := j.RequestSocket(wire.Socket{Address: netip.MustParseAddr(plan.ProxyHost).AsSlice(), Port: plan.ProxyPort})
	err := n.forward(j, hooks.Grants())
	n.barUpstream(j)
	n.running.Go(func() {
		fd, err := proxy()
		if err != nil {
			return // the jail's first call says why it could not be built
		}
		n.mu.Lock()
		n.listeners = append(n.listeners, listener{fd, Route{Kind: Proxy}})
		n.mu.Unlock()
		if err := n.carry(); err != nil && !n.stopListening() {
			hooks.Failed(err)
		}
	})
	return err
}

// carry returns when the carrier or the network has ended.
func (n *Network) carry() error {
	c, err := n.awaitCarrier()
	if c == nil {
		return err
	}
	for _, l := range n.listeners {
		c.send(&Order{Serve: &l.Route}, l.fd)
	}
	for {
		report, _, err := c.conn.Receive()
		switch {
		case err != nil:
			return errors.New("the proxy has ended, so the jail has no network; start again")
		case report.Seen != nil:
			n.hooks.Seen(*report.Seen)
		case report.Socket != nil:
			n.running.Go(func() { n.lendSocket(c, report) })
		case report.Permit != nil:
			n.answer(c, report)
		}
	}
}

// answer does not wait for a person.
func (n *Network) answer(c *carrier, report *Report) {
	reply := func(refusal string) { c.send(&Order{Reply: &Reply{report.Number, refusal}}) }
	switch refusal := n.judge(report.Permit); {
	case refusal == nil:
		reply("")
	case report.Permit.Quiet:
		reply(string(refusal.Rule))
	default:
		n.running.Go(func() { reply(n.hooks.Refused(refusal)) })
	}
}

// awaitCarrier returns nil if the network is closed, or the jail has ended, before any connection.
func (n *Network) awaitCarrier() (_ *carrier, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.carrier == nil && !n.closed {
		var waiting []unix.PollFd
		for _, l := range n.listeners {
			waiting = append(waiting, unix.PollFd{Fd: int32(l.fd), Events: unix.POLLIN})
		}
		n.mu.Unlock()
		for _, err := unix.Poll(waiting, -1); errors.Is(err, unix.EINTR); {
			_, err = unix.Poll(waiting, -1)
		}
		hasEnded := slices.ContainsFunc(waiting, func(p unix.PollFd) bool { return p.Revents&unix.POLLHUP != 0 })
		if n.mu.Lock(); !n.closed && !hasEnded {
			n.carrier, _, err = startCarrier(n.program, &n.setup)
		}
	}
	if n.closed {
		return nil, nil
	}
	return n.carrier, err
}

func (n *Network) judge(p *Permit) *pathguard.Refusal {
	rules := WithGrants(n.rules, n.hooks.Grants())
	n.mu.Lock()
	for once := range n.held {
		rules = WithGrants(rules, *once)
	}
	refusal, origin := Judge(rules, p)
	isFirst := origin != "" && !n.logged[p.Target] && len(n.logged) < maxLogged
	if isFirst {
		n.logged[p.Target] = true
	}
	n.mu.Unlock()
	if isFirst {
		n.hooks.Connected(p.Target.String(), origin)
	}
	return refusal
}

func (n *Network) lendSocket(c *carrier, report *Report) {
	fd, err := n.jail.Socket(*report.Socket)
	if err != nil {
		c.send(&Order{Reply: &Reply{report.Number, err.Error()}})
		return
	}
	defer unix.Close(fd)
	c.send(&Order{Reply: &Reply{Number: report.Number}}, fd)
}

// Hold lets the jail reach the hosts among grants until release. A connection does not
// say which command made it, so that holds for all of them.
func (n *Network) Hold(grants []policy.Grant) (release func()) {
	if !slices.ContainsFunc(grants, func(g policy.Grant) bool { return g.Kind == policy.GrantHost }) {
		return func() {}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.held[&grants] = true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.held, &grants)
	}
}

// Renew has the proxy swap a secret's placeholder for another value from its next request on.
func (n *Network) Renew(secret secrets.Secret) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.carrier != nil && !n.closed { // a secret's host has started it with the jail
		n.carrier.send(&Order{Renew: &Swap{Name: secret.Name, Value: secret.Value.Reveal()}})
	}
}

// stopListening makes clients fail at once, and reports whether the network was closed already.
func (n *Network) stopListening() (wasClosed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if wasClosed, n.closed = n.closed, true; wasClosed {
		return true
	}
	for _, l := range n.listeners {
		_ = unix.Shutdown(l.fd, unix.SHUT_RDWR) // it ends a poll too
	}
	if n.carrier != nil {
		n.carrier.kill()
	}
	return false
}

// Close ends every connection.
//
// Precondition: the jail has ended, and no hook waits for a person. It is called once.
func (n *Network) Close() {
	n.stopListening()
	n.running.Wait()
	n.closeListeners()
	if n.carrier != nil {
		n.carrier.conn.Close()
	}
}
