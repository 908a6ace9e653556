// Package tools defines the tools that a model sees: their descriptions and
// schemas, the checks of their arguments, and their results.
package tools

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/jsonstring"
	"supervisor/internal/policy"
	"supervisor/internal/session"
	"supervisor/internal/skills"
)

// Toolbox runs the tools in one session.
type Toolbox struct {
	session *session.Session
	tools   []tool
	// instructions are those of plugins.
	instructions []string
}

// New returns the tools of a session.
func New(s *session.Session, library *skills.Library, more Additions) *Toolbox {
	builtIn := slices.Concat(shellTools(), fileTools(), searchTools(), processTools(), skillTools(library))
	return &Toolbox{session: s, tools: slices.Concat(builtIn, aliasTools(builtIn, more.Aliases)), instructions: more.Instructions}
}

// effect is the most that a tool can do.
type effect uint8

const (
	changes  effect = iota
	observes        // a process
	readsFiles
)

type tool struct {
	name, title, description string
	effect                   effect
	// aliasOf is empty for a built-in tool.
	aliasOf string
	// byTarget says that the session decides a call by its command or path. Others are decided by name.
	byTarget   bool
	output     mcp.ToolOption
	newRequest func() request
}

// request is the arguments of one call.
type request interface {
	// parameters describes the arguments, each bound to a field of the request.
	parameters() []parameter
	target() session.Target
	run(context.Context, *session.Session, *session.Call) (*result, error)
}

// result has the whole outcome twice, since a client shows its model only one form.
type result struct {
	text string
	// structured points to the struct that the tool's output schema describes.
	structured any
	// warnings points into structured. They are added to the text.
	warnings *[]string
	// content is the member of that name, which structured leaves empty to keep it from the slower encoder.
	content  string
	image    []byte
	mimeType string
}

// Definitions returns every tool.
func (b *Toolbox) Definitions() []mcp.Tool {
	var definitions []mcp.Tool
	for _, t := range b.tools {
		definitions = append(definitions, t.definition())
	}
	return definitions
}

func (t tool) definition() mcp.Tool {
	harmless := t.effect != changes
	d := mcp.NewTool(t.name, mcp.WithDescription(t.description), t.output, mcp.WithToolAnnotation(mcp.ToolAnnotation{
		Title: t.title, ReadOnlyHint: &harmless, DestructiveHint: new(!harmless), IdempotentHint: new(t.effect == readsFiles), OpenWorldHint: new(false),
	}))
	d.Title = t.title
	delete(d.OutputSchema.Properties, "image") // it travels as content
	for _, p := range t.newRequest().parameters() {
		d.InputSchema.Properties[p.name] = p.schema
		if p.required {
			d.InputSchema.Required = append(d.InputSchema.Required, p.name)
		}
	}
	return d
}

// Precondition: name is one of the Definitions.
func (b *Toolbox) find(name string) *tool {
	return &b.tools[slices.IndexFunc(b.tools, func(t tool) bool { return t.name == name })]
}

// IsListed reports whether a tool can be used. The others only say why not.
func (b *Toolbox) IsListed(name string) bool {
	_, isOffered := b.decidedAs(b.find(name))
	return isOffered
}

// decidedAs returns the name whose rules decide a call: for an alias its target's, unless its own refuse it.
func (b *Toolbox) decidedAs(t *tool) (name string, isOffered bool) {
	switch {
	case t.aliasOf == "":
		return t.name, b.session.Offers(t.name)
	case !b.session.Offers(t.name) || b.session.Calls().Tools[t.name].Permission.Value == policy.Never:
		return t.name, false
	}
	return t.aliasOf, b.session.Offers(t.aliasOf)
}

// Call runs one of the Definitions. Whatever goes wrong is a result that the model can read.
func (b *Toolbox) Call(ctx context.Context, name string, arguments Arguments) *mcp.CallToolResult {
	return redacted(b.session.Redactor(), b.call(ctx, name, arguments))
}

func (b *Toolbox) call(ctx context.Context, name string, arguments Arguments) *mcp.CallToolResult {
	t := b.find(name)
	r := t.newRequest()
	invalid := bind(arguments, r.parameters())
	target := r.target()
	target.Arguments = sync.OnceValue(arguments.canonical)
	name, isOffered := b.decidedAs(t)
	call, err := b.session.Begin(name, target)
	switch {
	case err != nil:
		return failure(err, nil)
	case !isOffered:
		return failure(call.Permit(ctx), call.End(session.Refused))
	case invalid != nil:
		return failure(invalid, call.End(session.Invalid))
	case ctx.Err() != nil:
		return failure(context.Cause(ctx), call.End(session.Cancelled))
	}
	var res *result
	if !t.byTarget {
		err = call.Permit(ctx)
	}
	if err == nil {
		res, err = r.run(ctx, b.session, call)
	}
	switch {
	case err == nil:
		return res.encode(append(call.End(session.Done), redactionNotes(b.session.Redactor(), res.text)...))
	case ctx.Err() != nil:
		return failure(err, call.End(session.Cancelled))
	}
	return failure(err, call.End(session.Failed))
}

func failure(err error, notices []string) *mcp.CallToolResult {
	return mcp.NewToolResultError(withNotes(err.Error(), notices...))
}

func (r *result) encode(notices []string) *mcp.CallToolResult {
	*r.warnings = append(*r.warnings, notices...)
	// A path from the jail need not be UTF-8.
	structured, err := json.Marshal(r.structured, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return failure(err, nil)
	}
	if r.content != "" {
		const name = `"content":`
		before, after, _ := bytes.Cut(structured, []byte(name+`""`))
		structured = append(jsonstring.Append(slices.Concat(before, []byte(name)), r.content), after...)
	}
	encoded := mcp.NewToolResultText(withNotes(r.text, *r.warnings...))
	encoded.RawStructuredContent = structured
	if r.image != nil {
		encoded.Content = append(encoded.Content, mcp.NewImageContent(base64.StdEncoding.EncodeToString(r.image), r.mimeType))
	}
	return encoded
}

// withNotes puts each note in brackets on a line of its own after body.
func withNotes(body string, notes ...string) string {
	if len(notes) == 0 {
		return body
	}
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += "\n"
	}
	return body + "[" + strings.Join(notes, "]\n[") + "]"
}
