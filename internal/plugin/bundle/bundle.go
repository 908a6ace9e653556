// Package bundle holds a plugin's package in memory, so that what is checked, shown,
// signed and stored is one and the same set of bytes. Nothing in it is ever run here.
package bundle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
)

// The limits of a package. The manifest counts.
const (
	MaxFiles  = 128
	MaxBytes  = 8 << 20
	MaxLevels = 8
)

// File is a regular file. Its path is relative and clean, and holds no line break.
type File struct {
	Path         string
	IsExecutable bool
	Data         []byte
}

// Bundle is a package that has passed every rule, its signature's too.
type Bundle struct {
	Manifest *manifest.Manifest
	// Files are sorted by path.
	Files []File
}

// New checks files that a Budget has admitted, and that come from no folder.
func (r Reader) New(files []File) (*Bundle, error) { return verified(files, r.contextOf(files)) }

// contextOf does not judge the commands of a stored copy, which would then count as damaged.
func (r Reader) contextOf(files []File) manifest.Context {
	context := manifest.Context{CheckVariable: r.CheckVariable}
	if !r.IsStored {
		context.CheckCommand = func(command string) error { return checkCommand(files, command) }
	}
	return context
}

// checkCommand wants the program of a relative path, since a server starts in the copy. Any other is the host's.
func checkCommand(files []File, command string) error {
	if first, _, isPath := strings.Cut(command, "/"); !isPath || first == "" || first == "~" || first == policy.WorkspaceMark {
		return nil
	}
	program := path.Clean(command)
	switch i := slices.IndexFunc(files, func(f File) bool { return f.Path == program }); {
	case i >= 0 && files[i].IsExecutable:
		return nil
	case i >= 0:
		return fmt.Errorf("%.200q is not executable; run chmod +x on it, or name its interpreter here and it in args", program)
	case strings.Contains(command, " "): // the arguments may hold a key
		return errors.New("the package has no file of this name; name only the program here, and its arguments in args")
	case slices.ContainsFunc(strings.Split(program, "/"), IsIgnored):
		return fmt.Errorf("%.200q lies in a folder that is no part of a package; bundle the server's code, or start it with npx", program)
	}
	return fmt.Errorf("the package has no file %.200q; add it beside the manifest, and name the folder as the source", program)
}

func verified(files []File, context manifest.Context) (*Bundle, error) {
	b, err := parse(files, context)
	if err == nil {
		err = b.verify()
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

var errNoManifest = errors.New("there is no " + manifest.FileName + " at its top; name the folder that holds one, spelt in lower case")

func parse(files []File, context manifest.Context) (b *Bundle, err error) {
	b = &Bundle{Files: slices.SortedFunc(slices.Values(files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })}
	if b.manifestIndex() < 0 {
		return nil, errNoManifest
	}
	b.Manifest, err = manifest.Parse(b.Files[b.manifestIndex()].Data, context)
	return b, err
}

func (b *Bundle) manifestIndex() int {
	return slices.IndexFunc(b.Files, func(f File) bool { return f.Path == manifest.FileName })
}

// Digest names the content: each file's path, bytes and whether it is executable.
func (b *Bundle) Digest() string {
	return fmt.Sprintf("%s%x", plugin.DigestPrefix, sha256.Sum256(listing(b.Files)))
}

func listing(files []File) (lines []byte) {
	for _, f := range files {
		mode := "644"
		if f.IsExecutable {
			mode = "755"
		}
		lines = fmt.Appendf(lines, "%x %s %s\n", sha256.Sum256(f.Data), mode, f.Path)
	}
	return lines
}

// IsIgnored reports whether an entry of this name is no part of a package, whatever its kind and depth.
func IsIgnored(name string) bool { return name == ".git" || name == "node_modules" }

// Budget applies the limits before any bytes are read. Its zero value has admitted nothing.
type Budget struct {
	files int
	bytes int64
}

// Admit counts one file.
func (b *Budget) Admit(path string, size int64) error {
	if err := checkPath(path, strings.Count(path, "/")); err != nil {
		return err
	}
	b.files++
	switch {
	case path == manifest.FileName && size > manifest.MaxBytes:
		return manifest.TooLarge()
	case b.files > MaxFiles:
		return fmt.Errorf("it has more than %d files; remove some, or bundle them into fewer", MaxFiles)
	case size < 0 || size > MaxBytes-b.bytes:
		return fmt.Errorf("with %s it has more than 8 MiB; remove large files", path)
	}
	b.bytes += size
	return nil
}

func checkPath(path string, levels int) error {
	if levels > MaxLevels {
		return fmt.Errorf("%s: it has more than %d levels of folders; flatten them", path, MaxLevels)
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || len(name) > 255 || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("%s is no plain name in UTF-8; rename it", strconv.Quote(path))
		}
	}
	return nil
}

// LinkError is the refusal of a symbolic link.
func LinkError(path string) error {
	return fmt.Errorf("%s is a symbolic link, which a package may not be or hold; use what it leads to instead", path)
}
