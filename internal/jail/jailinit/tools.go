package jailinit

import (
	"context"
	"errors"

	"supervisor/internal/heap"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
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
	result, descriptors := s.runTool(ctx, tool)
	s.send(&wire.Event{Call: call, Tool: result}, descriptors...)
	sys.CloseAll(descriptors)
	s.guard.DropReplaced()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancels[call]()
	delete(s.cancels, call)
}

func (s *server) runTool(ctx context.Context, tool *wire.Tool) (result *wire.ToolResult, descriptors []int) {
	result = new(wire.ToolResult)
	var err error
	switch own := (pathguard.Own{Guard: s.guard}); {
	case tool.Read != nil:
		result.Read, err = pointer(s.tools.Read(ctx, *tool.Read))
	case tool.Write != nil:
		result.Write, err = pointer(s.tools.Write(ctx, *tool.Write))
	case tool.Edit != nil:
		result.Edit, err = pointer(s.tools.Edit(ctx, *tool.Edit))
	case tool.Grep != nil:
		result.Grep, err = pointer(s.tools.Grep(ctx, *tool.Grep))
	case tool.Glob != nil:
		result.Glob, err = pointer(s.tools.Glob(ctx, *tool.Glob))
	case tool.Remove != nil:
		err = own.Remove(*tool.Remove)
	case tool.Create != nil:
		var fd int
		if fd, err = own.Create(*tool.Create); err == nil {
			descriptors = []int{fd}
		}
	default:
		err = errors.New("the request names no tool")
	}
	if err != nil {
		refusal, _ := errors.AsType[*pathguard.Refusal](err)
		return &wire.ToolResult{Failure: &wire.ToolFailure{Message: err.Error(), Refusal: refusal}}, nil
	}
	return result, descriptors
}

func pointer[T any](value T, err error) (*T, error) { return &value, err }
