package filetools

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"
)

const defaultGlobMatches = 1000

// GlobArgs are the arguments of glob.
type GlobArgs struct {
	// Pattern is a doublestar pattern, relative to Path unless it is absolute:
	// "*.go" matches only there, and "**/*.go" at any depth. It matches
	// directories if it ends in a slash, and everything else otherwise.
	Pattern string `json:"pattern"`
	// Path is the directory to search. Empty means the working directory.
	Path string `json:"path,omitempty"`
	// MaxMatches limits the paths. Zero means 1000.
	MaxMatches int `json:"max_matches,omitempty"`
	// UseDefaultIgnore says whether ignore files apply. Nil means true.
	UseDefaultIgnore *bool `json:"use_default_ignore,omitempty"`
	// PathFromPattern is set by Rooted. A missing directory then means no match, and is no error.
	PathFromPattern bool `json:"-"`
}

// Rooted moves the plain directories that start the pattern to Path. Nothing outside
// that path is then listed, so rules and questions can go by it.
func (args GlobArgs) Rooted() GlobArgs {
	trimmed := strings.TrimRight(args.Pattern, "/")
	base, rest := doublestar.SplitPattern(trimmed)
	switch {
	case base == ".":
		args.Path = cmp.Or(args.Path, ".")
	case path.IsAbs(base) || strings.HasPrefix(args.Pattern, "~/"):
		args.Path, args.PathFromPattern = base, true
	default:
		args.Path, args.PathFromPattern = join(args.Path, base), true
	}
	args.Pattern = rest + args.Pattern[len(trimmed):]
	return args
}

// GlobResult holds one path a row.
type GlobResult struct {
	SearchResult
}

// Glob lists the paths that match a pattern. The directories that start the
// pattern are taken as part of the path, so they may be links or ignored.
func (t *Tools) Glob(ctx context.Context, args GlobArgs) (GlobResult, error) {
	args = args.Rooted()
	result, err := t.glob(ctx, args)
	return GlobResult{result}, failure("list", args.Path, err)
}

func (t *Tools) glob(ctx context.Context, args GlobArgs) (SearchResult, error) {
	root, pattern := args.Path, args.Pattern
	if pattern == "" {
		return SearchResult{}, errors.New(`the pattern is empty; give one such as "**/*.go"`)
	}
	glob, err := parseGlob(pattern, false)
	if err != nil {
		return SearchResult{}, err
	}
	limit, err := matchLimit(args.MaxMatches, defaultGlobMatches)
	if err != nil {
		return SearchResult{}, err
	}
	dir, err := t.openArgument(root)
	if _, refused := errors.AsType[refusal](err); !refused && errors.Is(err, unix.ENOENT) && args.PathFromPattern {
		return SearchResult{Warnings: []string{"There is no directory " + quote(root) + "."}}, nil
	}
	if err != nil {
		return SearchResult{}, err
	}
	if !dir.isDir {
		dir.close()
		return SearchResult{}, unix.ENOTDIR
	}

	walkCtx, stop := context.WithCancel(ctx)
	defer stop()
	v := &globVisitor{glob: glob, wantDirs: strings.HasSuffix(pattern, "/"), found: listing{limit: limit}, stop: stop}
	w := walker{ctx: walkCtx, fs: t.fs, visitor: v, useIgnores: trueIfUnset(args.UseDefaultIgnore)}
	if err := cmp.Or(w.walk(dir, root), ctx.Err()); err != nil {
		return SearchResult{}, err
	}
	return v.found.result(), nil
}

func trueIfUnset(flag *bool) bool { return flag == nil || *flag }

type globVisitor struct {
	glob     globPattern
	wantDirs bool
	found    listing
	stop     context.CancelFunc
}

func (v *globVisitor) visit(dir *directory, e entry, names []string, ignored bool) bool {
	isDir := e.kind == unix.DT_DIR
	matches := isDir == v.wantDirs && v.glob.matches(names, isDir)
	enter := isDir && v.glob.reachesBelow(names)
	if ignored {
		v.found.sawIgnored = v.found.sawIgnored || matches || enter
	} else if matches && !v.found.add(listed(join(dir.shown, e.name)+e.suffix())+"\n") {
		v.stop()
	}
	return enter
}

func (v *globVisitor) unreadable() { v.found.unreadable++ }
