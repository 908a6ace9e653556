package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/filetools"
	"supervisor/internal/jail/wire"
	"supervisor/internal/redact"
	"supervisor/internal/session"
)

const (
	maxPathBytes = 4095

	writeWalls = " Secret files (.env), git hooks, agent and editor settings and paths outside the workspace are refused."
)

var errNoResult = errors.New("the jail's init sent the result of another tool; ask the user to install both programs from one build")

func fileTools() []tool {
	return []tool{{
		name: "read_file", title: "Read a file", byTarget: true, effect: readsFiles, output: mcp.WithOutputSchema[filetools.ReadResult](),
		newRequest: func() request { return new(readRequest) },
		description: fmt.Sprintf("Read lines of a text file (at most %d bytes a call), list a directory, or view a PNG, JPEG, GIF or WebP image. "+
			"It sees what bash sees, /tmp included. Secret files (.env, but not .env.example) and the user's files outside the workspace are refused.",
			filetools.MaxOutputBytes),
	}, {
		name: "write_file", title: "Write a file", byTarget: true, output: mcp.WithOutputSchema[filetools.WriteResult](),
		newRequest: func() request { return new(writeRequest) },
		description: "Create a file or replace all of it, atomically, making its directories. An existing file keeps its mode and " +
			"line endings. To change a part, use edit." + writeWalls,
	}, {
		name: "edit", title: "Edit a file", byTarget: true, output: mcp.WithOutputSchema[filetools.EditResult](),
		newRequest: func() request { return new(editRequest) },
		description: "Replace exact text in a file, atomically. old_string must occur once, unless replace_all is set; " +
			"CRLF and LF match each other. Every other byte stays." + writeWalls,
	}}
}

func pathParameter(name string, field *string, help string) parameter {
	alias := "file_path"
	if name == alias {
		alias = "path"
	}
	return nameParameter(name, field, maxPathBytes, "use a shorter path", help).or(alias)
}

func fileParameter(name string, field *string) parameter {
	return pathParameter(name, field, "Absolute, or relative to the working directory.").needed()
}

// runFileTool returns the part of the jail's answer that pick chooses.
func runFileTool[T any](ctx context.Context, call *session.Call, tool *wire.Tool, pick func(*wire.ToolResult) *T) (*T, error) {
	answer, err := call.File(ctx, tool)
	if err != nil {
		return nil, err
	}
	if out := pick(answer); out != nil {
		return out, nil
	}
	return nil, errNoResult
}

type readRequest filetools.ReadArgs

func (r *readRequest) parameters() []parameter {
	return []parameter{
		fileParameter("path", &r.Path),
		integerParameter("offset", -unbounded, unbounded, into(&r.Offset), "The first line, counted from 0. A negative one counts from the end: -1 is the last line."),
		integerParameter("limit", 1, unbounded, into(&r.Limit), "The most lines to return. Default: 2000."),
	}
}

func (r *readRequest) target() session.Target { return session.Target{Name: r.Path} }

func (r *readRequest) run(ctx context.Context, s *session.Session, call *session.Call) (*result, error) {
	out, err := runFileTool(ctx, call, &wire.Tool{Read: (*filetools.ReadArgs)(r)}, func(a *wire.ToolResult) *filetools.ReadResult { return a.Read })
	if err != nil {
		return nil, err
	}
	if out.WasTruncated && !strings.HasSuffix(out.Content, "\n") { // a part of one long line
		out.Content = s.Redactor().Piece(out.Content, redact.Cuts{End: true})
	}
	res := &result{text: withNotes(out.Content, readNotes(out)...), structured: out, warnings: &out.Warnings, image: out.Image, mimeType: out.MIMEType}
	res.content, out.Content, out.Image = out.Content, "", nil
	return res, nil
}

// readNotes says what the content alone does not.
func readNotes(r *filetools.ReadResult) []string {
	switch {
	case r.Image != nil:
		return []string{fmt.Sprintf("%s, %d bytes", r.MIMEType, r.FileSizeBytes)}
	case r.Content == "" && r.IsDirectory:
		return []string{"empty directory"}
	case r.Content == "":
		return []string{"empty file"}
	case r.Offset == 0 && r.NextOffset == nil:
		return nil
	}
	note := fmt.Sprintf("%s from offset %d", count(int(r.LinesRead), "line"), r.Offset)
	if r.TotalLines != nil {
		note += fmt.Sprintf(", of %d", *r.TotalLines)
	}
	if r.NextOffset != nil {
		note += fmt.Sprintf("; continue with offset=%d", *r.NextOffset)
	}
	return []string{note}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

type writeRequest filetools.WriteArgs

func (r *writeRequest) parameters() []parameter {
	return []parameter{fileParameter("path", &r.Path), stringParameter("content", &r.Content, "The whole new content.").needed()}
}

func (r *writeRequest) target() session.Target { return session.Target{Name: r.Path} }

func (r *writeRequest) run(ctx context.Context, s *session.Session, call *session.Call) (*result, error) {
	if err := checkNotRedacted(s.Redactor(), r.Content); err != nil {
		return nil, err
	}
	out, err := runFileTool(ctx, call, &wire.Tool{Write: (*filetools.WriteArgs)(r)}, func(a *wire.ToolResult) *filetools.WriteResult { return a.Write })
	if err != nil {
		return nil, err
	}
	verb := "Created"
	if out.FileExisted {
		verb = "Replaced"
	}
	out.Warnings = append(out.Warnings, lifetimeWarnings(call, out.Target)...)
	return &result{text: fmt.Sprintf("%s %s: %s.", verb, out.Path, count(out.BytesWritten, "byte")), structured: out, warnings: &out.Warnings}, nil
}

func lifetimeWarnings(call *session.Call, path string) []string {
	if !call.IsTemporary(path) {
		return nil
	}
	return []string{"This file is in one of the jail's private folders: it lasts only for this session, and the user cannot see it."}
}

type editRequest filetools.EditArgs

func (r *editRequest) parameters() []parameter {
	return []parameter{
		fileParameter("file_path", &r.FilePath),
		stringParameter("old_string", &r.OldString, "The text to replace, with enough around it to be unique.").needed(),
		stringParameter("new_string", &r.NewString, "The text to put in its place.").needed(),
		booleanParameter("replace_all", into(&r.ReplaceAll), "Replace every occurrence. Default: false."),
	}
}

func (r *editRequest) target() session.Target { return session.Target{Name: r.FilePath} }

func (r *editRequest) run(ctx context.Context, s *session.Session, call *session.Call) (*result, error) {
	if err := checkNotRedacted(s.Redactor(), r.NewString); err != nil {
		return nil, err
	}
	out, err := runFileTool(ctx, call, &wire.Tool{Edit: (*filetools.EditArgs)(r)}, func(a *wire.ToolResult) *filetools.EditResult { return a.Edit })
	if err != nil {
		return nil, err
	}
	out.Warnings = append(out.Warnings, lifetimeWarnings(call, out.Target)...)
	summary := fmt.Sprintf("Edited %s: %s, %s changed.", out.File, count(out.Replacements, "replacement"), count(out.LinesChanged, "line"))
	return &result{text: summary, structured: out, warnings: &out.Warnings}, nil
}
