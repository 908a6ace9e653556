package main

import (
	"context"
	"errors"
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
	// swapper is nil without secrets.
	swapper *swap.Swapper
	// sharesHost is that of the setup.
	sharesHost bool

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan reply
	// forwarded are the ports on which the carrier itself listens in the jail.
	forwarded map[uint16]bool
}

type reply struct {
	refusal     string
	descriptors []int
}

// carry runs until the supervisor's socket ends.
func carry() int {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // zero is always valid
	c := &carrier{conn: wire.Conn[network.Report, network.Order]{FD: unix.Stdin}, waiting: map[uint64]chan reply{}, forwarded: map[uint16]bool{}}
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
			c.noteRoute(order.Serve)
			go c.serve(*order.Serve, descriptors[0])
		case order.Renew != nil && c.swapper != nil:
			c.swapper.Renew(order.Renew.Name, secrets.New(order.Renew.Value))
		case order.Reply != nil:
			c.deliver(order.Reply.Number, reply{order.Reply.Refusal, descriptors})
		}
	}
}

// send needs no check: without a supervisor, carry returns.
func (c *carrier) send(report *network.Report) { _ = c.conn.Send(report) }

func (c *carrier) setUp(s *network.Setup) (*network.Authorities, error) {
	c.sharesHost = s.SharesHost
	trusted, err := readAuthorities(s)
	if err != nil {
		return nil, err
	}
	config := egress.Config{Gate: c, NoProxy: s.NoProxy, Roots: trusted.pool, Inside: c.inside()}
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
		if c.swapper, err = swap.New(swapping); err != nil {
			return nil, err
		}
		config.Interceptor, trusted.pem = c.swapper, append(trusted.pem, c.swapper.Authority()...)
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
	open := net.FileListener
	if c.sharesHost {
		open = openDoor
	}
	listener, err := open(file)
	file.Close()
	switch ctx := context.Background(); {
	case err != nil:
	case route.Kind == network.Forward:
		_ = c.proxy.Forward(ctx, listener, route.Target)
	case route.Kind == network.Publish:
		_ = egress.Publish(ctx, listener, func(ctx context.Context) (net.Conn, error) { return c.dialPublished(ctx, route.Target.Port) })
	default:
		_ = c.proxy.Serve(ctx, listener)
	}
	os.Exit(1)
}

// Host implements egress.Gate.
func (c *carrier) Host(ctx context.Context, target hostrule.Target) error {
	return c.Address(ctx, target, netip.Addr{})
}

// Allows implements egress.Gate.
func (c *carrier) Allows(ctx context.Context, target hostrule.Target, address netip.Addr) bool {
	_, err := c.ask(ctx, &network.Report{Permit: &network.Permit{Target: target, Address: address.AsSlice(), Quiet: true}})
	return err == nil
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
