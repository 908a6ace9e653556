package jail

import (
	"fmt"

	"supervisor/internal/jail/plan"
	"supervisor/internal/limits"
)

// limit makes the jail's cgroup, if it gets one, and returns the plan as init is to see it.
func (j *Jail) limit(p *plan.Plan) (setup plan.Jail, err error) {
	setup = p.Jail
	if own, isChild := j.init.(interface{ ownProgram() string }); isChild {
		j.group, err = limits.NewGroup(p.Limits, own.ownProgram())
		setup.Limits = j.group.Rest(p.Limits)
	} else if cpus := p.Limits.Get(limits.Call, limits.CPUs); cpus.IsSet() {
		err = fmt.Errorf("%s: a container has one cgroup for all its commands, and so no %s; set limits.cpus instead", cpus.Origin, cpus.Key())
	}
	return setup, err
}

// admit returns a spawn's descriptors: its streams, and the way into its cgroup if it has one.
func (c *Call) admit(streams []int) (descriptors []int, err error) {
	if c.member, err = c.jail.group.Admit(c.ID); c.member == nil {
		return streams, err
	}
	return append(streams[:len(streams):len(streams)], int(c.member.Door.Fd())), nil
}

// settle notes the limit that a command has failed of, if any, and gives up its cgroup.
func (c *Call) settle(r reply) {
	if c.Hit = r.Hit; c.Hit == nil && *r.Exited != 0 {
		c.Hit = c.member.Hit()
	}
	c.member.Leave()
}

func (c *child) ownProgram() string { return c.program }
