package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/egress"
	"supervisor/internal/hostrule"
	"supervisor/internal/jail/wire"
	"supervisor/internal/network"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
	"supervisor/internal/swap"
	"supervisor/internal/sys"
)

// A carrier carries one jail's connections. It decides nothing: it implements egress.Gate by asking its supervisor.
type carrier struct {
	conn  wire.Conn[network.Report, network.Order]
	proxy *egress.Proxy

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan reply
}

type reply struct {
	refusal     string
	descriptors []int
}

// carry runs until the supervisor's socket ends.
func carry() int {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // zero is always valid
	c := &carrier{conn: wire.Conn[network.Report, network.Order]{FD: unix.Stdin}, waiting: map[uint64]chan reply{}}
	for {
		order, descriptors, err := c.conn.Receive()
		switch {
		case err != nil:
			return 0
		case order.Setup != nil:
			authorities, err := c.setUp(order.Setup)
			if err != nil {
				c.send(&network.Report{Failed: new(err.Error())})
				return 1
			}
			c.send(&network.Report{Ready: authorities})
		case order.Serve != nil && len(descriptors) == 1:
			go c.serve(*order.Serve, descriptors[0])
		case order.Reply != nil:
			c.deliver(order.Reply.Number, reply{order.Reply.Refusal, descriptors})
		}
	}
}

// send needs no check: without a supervisor, carry returns.
func (c *carrier) send(report *network.Report) { _ = c.conn.Send(report) }

func (c *carrier) setUp(s *network.Setup) (*network.Authorities, error) {
	trusted, err := readAuthorities(s)
	if err != nil {
		return nil, err
	}
	config := egress.Config{Gate: c, NoProxy: s.NoProxy, Roots: trusted.pool}
	if s.Upstream != "" {
		if config.Upstream, err = policy.ParseProxy(s.Upstream); err != nil {
			return nil, err
		}
	}
	if len(s.Secrets) > 0 {
		swapping := swap.Config{Roots: trusted.pool, Note: func(e swap.Event) {
			c.send(&network.Report{Seen: &network.Seen{Secret: e.Secret, Target: e.Target, Swapped: e.Swapped}})
		}}
		for _, each := range s.Secrets {
			swapping.Secrets = append(swapping.Secrets, secrets.Secret{Name: each.Name, Value: secrets.New(each.Value), Placeholder: each.Placeholder, Hosts: each.Hosts})
		}
		swapper, err := swap.New(swapping)
		if err != nil {
			return nil, err
		}
		config.Interceptor, trusted.pem = swapper, append(trusted.pem, swapper.Authority()...)
	}
	c.proxy = egress.New(config)
	if len(trusted.pem) == 0 {
		return new(network.Authorities), nil
	}
	java, err := swap.TrustStore(trusted.pem)
	return &network.Authorities{PEM: trusted.pem, Java: java}, err
}

// serve ends the process if a listener fails, so that the supervisor says so.
func (c *carrier) serve(route network.Route, fd int) {
	file := os.NewFile(uintptr(fd), "listener")
	listener, err := net.FileListener(file)
	file.Close()
	switch ctx := context.Background(); {
	case err != nil:
	case route.Kind == network.Forward:
		_ = c.proxy.Forward(ctx, listener, route.Target)
	case route.Kind == network.Publish:
		_ = egress.Publish(ctx, listener, func(ctx context.Context) (net.Conn, error) { return c.dialJail(ctx, route.Target.Port) })
	default:
		_ = c.proxy.Serve(ctx, listener)
	}
	os.Exit(1)
}

// dialJail connects to a server on the jail's loopback, with a socket that was made there.
func (c *carrier) dialJail(ctx context.Context, port uint16) (_ net.Conn, err error) {
	const patience = 10 // seconds, for a server whose queue is full
	for _, loopback := range network.Loopbacks() {
		address, family := network.Sockaddr(netip.AddrPortFrom(loopback, port))
		descriptors, failed := c.ask(ctx, &network.Report{Socket: &family})
		if err = failed; err != nil {
			continue
		}
		file := os.NewFile(uintptr(descriptors[0]), "socket")
		defer file.Close()
		_ = unix.SetsockoptTimeval(descriptors[0], unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: patience}) // then it waits longer
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Connect(descriptors[0], address)
		}
		if err == nil || errors.Is(err, unix.EISCONN) {
			return net.FileConn(file)
		}
	}
	return nil, fmt.Errorf("nothing in the jail answers on port %d: %w", port, err)
}

// Host implements egress.Gate.
func (c *carrier) Host(ctx context.Context, target hostrule.Target) error {
	return c.Address(ctx, target, netip.Addr{})
}

// Address implements egress.Gate.
func (c *carrier) Address(ctx context.Context, target hostrule.Target, address netip.Addr) error {
	_, err := c.ask(ctx, &network.Report{Permit: &network.Permit{Target: target, Address: address.AsSlice()}})
	return err
}

func (c *carrier) ask(ctx context.Context, report *network.Report) (descriptors []int, err error) {
	answered := make(chan reply, 1)
	c.mu.Lock()
	c.last++
	report.Number, c.waiting[c.last] = c.last, answered
	c.mu.Unlock()
	c.send(report)
	select {
	case r := <-answered:
		if r.refusal != "" {
			return nil, errors.New(r.refusal)
		}
		return r.descriptors, nil
	case <-ctx.Done():
		go func() { sys.CloseAll((<-answered).descriptors) }()
		return nil, context.Cause(ctx)
	}
}

func (c *carrier) deliver(number uint64, r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered := c.waiting[number]; answered != nil {
		delete(c.waiting, number)
		answered <- r
	}
}
