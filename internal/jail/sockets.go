package jail

import (
	"errors"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// Socket returns a new stream socket of the jail's network, which the caller closes.
func (j *Jail) Socket(request wire.Socket) (int, error) {
	call := j.NewCall()
	defer j.forget(call.ID)
	j.send(&wire.Request{Call: call.ID, Socket: &request})
	r, err := call.next()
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
