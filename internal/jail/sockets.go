package jail

import (
	"errors"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// Socket returns a new stream socket of the jail's network, which the caller closes.
func (j *Jail) Socket(request wire.Socket) (int, error) { return j.RequestSocket(request)() }

// RequestSocket is Socket in two steps. Init makes the socket before it carries out any later request.
func (j *Jail) RequestSocket(request wire.Socket) (receive func() (int, error)) {
	call := j.NewCall()
	j.send(&wire.Request{Call: call.ID, Socket: &request})
	return call.socket
}

func (c *Call) socket() (int, error) {
	defer c.jail.forget(c.ID)
	r, err := c.next()
	switch {
	case err != nil:
		return -1, err
	case r.NotStarted != nil:
		return -1, errors.New(r.NotStarted.Message)
	case len(r.descriptors) != 1:
		sys.CloseAll(r.descriptors)
		return -1, errors.New("the jail's init sent no socket")
	}
	return r.descriptors[0], nil
}
