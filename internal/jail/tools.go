package jail

import (
	"context"
	"errors"
	"os"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// Tool runs a file tool inside the jail. An error of the tool itself is a
// *wire.ToolFailure; any other means that the jail has ended.
func (c *Call) Tool(ctx context.Context, tool *wire.Tool) (*wire.ToolResult, error) {
	r, err := c.tool(ctx, tool)
	if err != nil {
		return nil, err
	}
	sys.CloseAll(r.descriptors)
	return r.Tool, nil
}

// Create makes a file in the jail, as a command could, and opens it for writing.
func (c *Call) Create(ctx context.Context, absolute string) (*os.File, error) {
	r, err := c.tool(ctx, &wire.Tool{Create: &absolute})
	if err != nil {
		return nil, err
	}
	if len(r.descriptors) != 1 {
		sys.CloseAll(r.descriptors)
		return nil, errors.New("the jail's init sent no file")
	}
	return os.NewFile(uintptr(r.descriptors[0]), absolute), nil
}

func (c *Call) tool(ctx context.Context, tool *wire.Tool) (reply, error) {
	if err := c.jail.conn.Send(&wire.Request{Call: c.ID, Tool: tool}); errors.Is(err, wire.ErrTooLarge) {
		c.jail.forget(c.ID)
		return reply{}, &wire.ToolFailure{Message: err.Error()}
	}
	defer context.AfterFunc(ctx, c.Kill)()
	r, err := c.next()
	switch {
	case err != nil:
		return r, err
	case r.Tool == nil:
		return r, errors.New("the jail's init sent no result")
	case r.Tool.Failure != nil:
		return r, r.Tool.Failure
	}
	return r, nil
}

func (j *Jail) forget(call uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.calls, call)
}

// Done is closed when the jail has ended. Close must still be called.
//
// Precondition: Build has been called.
func (j *Jail) Done() <-chan struct{} { return j.done }
