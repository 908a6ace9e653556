package tools

import (
	"cmp"
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/filetools"
	"supervisor/internal/jail/wire"
	"supervisor/internal/session"
)

func searchTools() []tool {
	return []tool{{
		name: "grep", title: "Search in files", byTarget: true, effect: readsFiles, output: mcp.WithOutputSchema[filetools.GrepResult](),
		newRequest: func() request { return new(grepRequest) },
		description: "Search text files for a regular expression (RE2), and return rows of path:line:text. It honours .gitignore and other " +
			"ignore files, and includes hidden files. Secret files (.env) are never searched, and the result says which were skipped.",
	}, {
		name: "glob", title: "Find files", byTarget: true, effect: readsFiles, output: mcp.WithOutputSchema[filetools.GlobResult](),
		newRequest: func() request { return new(globRequest) },
		description: "List the paths that match a pattern, in sorted order. It honours .gitignore and other ignore files. " +
			"It sees the workspace, the system and the jail's /tmp, and no other file of the user's.",
	}}
}

func ignoreParameter(field **bool) parameter {
	return booleanParameter("use_default_ignore", intoOptional(field), "Leave out what ignore files name. Default: true.")
}

type grepRequest filetools.GrepArgs

func (r *grepRequest) parameters() []parameter {
	return []parameter{
		stringParameter("pattern", &r.Pattern, "A regular expression, matched against each line.").needed(),
		pathParameter("path", &r.Path, "A directory or a file. Default: the working directory."),
		integerParameter("max_matches", 1, unbounded, intoInt(&r.MaxMatches), "The most matching lines, or files. Default: 100."),
		ignoreParameter(&r.UseDefaultIgnore),
		stringParameter("glob", &r.Glob, `Search only the files that match this, such as "*.go"; a leading "!" leaves them out.`),
		booleanParameter("ignore_case", intoOptional(&r.IgnoreCase), "Default: true, unless the pattern has a capital letter."),
		booleanParameter("literal", into(&r.Literal), "Take the pattern as plain text."),
		integerParameter("context", 0, 100, intoInt(&r.Context), "Lines to show on each side of a match."),
		booleanParameter("files_only", into(&r.FilesOnly), "List the matching files instead of their lines."),
	}
}

// target leaves out the pattern, which is file content if it matches.
func (r *grepRequest) target() session.Target { return session.Target{Name: cmp.Or(r.Path, ".")} }

func (r *grepRequest) run(ctx context.Context, _ *session.Session, call *session.Call) (*result, error) {
	out, err := runFileTool(ctx, call, &wire.Tool{Grep: (*filetools.GrepArgs)(r)}, func(a *wire.ToolResult) *filetools.GrepResult { return a.Grep })
	if err != nil {
		return nil, err
	}
	return &result{text: searchText(&out.SearchResult), structured: out, warnings: &out.Warnings}, nil
}

type globRequest filetools.GlobArgs

func (r *globRequest) parameters() []parameter {
	return []parameter{
		nameParameter("pattern", &r.Pattern, maxPathBytes, "use a shorter pattern",
			`Such as "*.go" (only at the top) or "**/*.{ts,tsx}" (at any depth). One that ends in "/" matches directories.`).needed(),
		pathParameter("path", &r.Path, "The directory to search. Default: the working directory."),
		integerParameter("max_matches", 1, unbounded, intoInt(&r.MaxMatches), "The most paths. Default: 1000."),
		ignoreParameter(&r.UseDefaultIgnore),
	}
}

func (r *globRequest) target() session.Target {
	return session.Target{Name: r.Pattern + " in " + cmp.Or(r.Path, ".")}
}

func (r *globRequest) run(ctx context.Context, _ *session.Session, call *session.Call) (*result, error) {
	out, err := runFileTool(ctx, call, &wire.Tool{Glob: new(filetools.GlobArgs(*r).Rooted())}, func(a *wire.ToolResult) *filetools.GlobResult { return a.Glob })
	if err != nil {
		return nil, err
	}
	return &result{text: searchText(&out.SearchResult), structured: out, warnings: &out.Warnings}, nil
}

func searchText(r *filetools.SearchResult) string { return cmp.Or(r.Matches, "[no matches]") }
