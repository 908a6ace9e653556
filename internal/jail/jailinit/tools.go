package jailinit

import (
	"context"

	"supervisor/internal/heap"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// beginTool makes a tool call ready to be cancelled.
func (s *server) beginTool(call uint64) context.Context {
	heap.Tune()
	ctx, cancel := context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancels[call] = cancel
	return ctx
}

func (s *server) finishTool(ctx context.Context, call uint64, tool *wire.Tool) {
	s.guard.Settle()
	result, descriptors := tool.Run(ctx, s.guard, s.tools)
	s.send(&wire.Event{Call: call, Tool: result}, descriptors...)
	sys.CloseAll(descriptors)
	s.guard.DropReplaced()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancels[call]()
	delete(s.cancels, call)
}
