package wire

import (
	"context"
	"errors"
	"strings"

	"supervisor/internal/filetools"
	"supervisor/internal/pathguard"
)

// Run runs the tool in this process, behind the guard. No jailed process is its own.
func (tool *Tool) Run(ctx context.Context, guard *pathguard.Guard, tools *filetools.Tools) (result *ToolResult, descriptors []int) {
	result = new(ToolResult)
	var err error
	own := pathguard.Own{Guard: guard.In(tool.Mode, func(int) bool { return false })}
	switch tools = tools.Through(own); {
	case tool.Locate != nil:
		result.Location, err = pointer(own.Locate(tool.Locate.Op, tool.Locate.Path, tool.Locate.MustExist))
	case tool.Read != nil:
		result.Read, err = pointer(tools.Read(ctx, *tool.Read))
	case tool.Write != nil:
		result.Write, err = pointer(tools.Write(ctx, *tool.Write))
	case tool.Edit != nil:
		result.Edit, err = pointer(tools.Edit(ctx, *tool.Edit))
	case tool.Grep != nil:
		result.Grep, err = pointer(tools.Grep(ctx, *tool.Grep))
	case tool.Glob != nil:
		result.Glob, err = pointer(tools.Glob(ctx, *tool.Glob))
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
		return &ToolResult{Failure: &ToolFailure{Message: err.Error(), Refusal: refusal}}, nil
	}
	return result, descriptors
}

func pointer[T any](value T, err error) (*T, error) { return &value, err }

// Target returns the path of a model's tool, as it was given.
func (tool *Tool) Target() Locate {
	switch {
	case tool.Write != nil:
		return Locate{Op: pathguard.Write, Path: *tool.path()}
	case tool.Edit != nil:
		return Locate{Op: pathguard.Write, Path: *tool.path(), MustExist: true}
	}
	return Locate{Op: pathguard.Read, Path: *tool.path(), MustExist: true}
}

// SetPath points a model's tool at another path.
func (tool *Tool) SetPath(path string) { *tool.path() = path }

func (tool *Tool) path() *string {
	switch {
	case tool.Write != nil:
		return &tool.Write.Path
	case tool.Edit != nil:
		return &tool.Edit.FilePath
	case tool.Grep != nil:
		return &tool.Grep.Path
	case tool.Glob != nil:
		return &tool.Glob.Path
	}
	return &tool.Read.Path
}

// Change shows a person what the tool would write, as the lines of a diff.
func (tool *Tool) Change() string {
	marked := func(mark, text string) string {
		return mark + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+mark) + "\n"
	}
	switch {
	case tool.Write != nil:
		return marked("+ ", tool.Write.Content)
	case tool.Edit != nil && tool.Edit.ReplaceAll:
		return "at every occurrence:\n" + marked("- ", tool.Edit.OldString) + marked("+ ", tool.Edit.NewString)
	case tool.Edit != nil:
		return marked("- ", tool.Edit.OldString) + marked("+ ", tool.Edit.NewString)
	}
	return ""
}
