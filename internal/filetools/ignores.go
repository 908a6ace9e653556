package filetools

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	gitDir = ".git"
	// maxIgnoreBytes bounds the ignore files that apply to one directory.
	maxIgnoreBytes = 1 << 20
)

// ignoreFiles are read in every directory. An earlier kind overrides a later
// one at any depth, as in ripgrep.
var ignoreFiles = [...]string{".vibeignore", ".ignore", ".gitignore"}

// gitKind is the index of git's own rules, which stop at a repository's top.
const gitKind = len(ignoreFiles) - 1

// ignores are the rules in force in one directory. Adding to a copy leaves the
// original as it was.
type ignores struct {
	innermost [len(ignoreFiles)]*ruleFile
	size      int
}

// ruleFile is a parsed ignore file.
type ruleFile struct {
	rules []rule
	depth int // how many names lead from the top to its directory
	outer *ruleFile
}

// hides reports whether the entry that names lead to from the top is ignored.
// The last rule that matches decides, in the deepest file that has one.
func (ig *ignores) hides(names []string, isDir bool) bool {
	for _, f := range ig.innermost {
		for ; f != nil; f = f.outer {
			for i := len(f.rules) - 1; i >= 0; i-- {
				if r := &f.rules[i]; r.matches(names[f.depth:], isDir) {
					return !r.negated
				}
			}
		}
	}
	return false
}

// withRulesOf adds the ignore files of the directory at the real path dir,
// which w.names lead to. kind gives the unix.DT_ type of a name in it.
func (w *walker) withRulesOf(ig ignores, dir string, kind func(name string) uint8) ignores {
	add := func(index int, file string) {
		if content := w.readSmall(file, maxIgnoreBytes-ig.size); content != "" {
			ig.size += len(content)
			ig.innermost[index] = &ruleFile{rules: parseIgnore(content), depth: len(w.names), outer: ig.innermost[index]}
		}
	}
	if kind(gitDir) != unix.DT_UNKNOWN {
		ig.innermost[gitKind] = nil
		add(gitKind, join(w.commonDir(dir), "info/exclude"))
	}
	for index, name := range ignoreFiles {
		if kind(name) == unix.DT_REG {
			add(index, join(dir, name))
		}
	}
	return ig
}

// commonDir finds the shared git directory of the checkout at top. In a
// submodule or a linked worktree, pointer files lead to it.
func (w *walker) commonDir(top string) string {
	follow := func(from, pointer string) string {
		if pointer = strings.TrimRight(pointer, "\r\n"); path.IsAbs(pointer) {
			return pointer
		}
		return join(from, pointer)
	}
	dir := join(top, gitDir)
	if pointer, ok := strings.CutPrefix(w.readSmall(dir, unix.PathMax), "gitdir: "); ok {
		dir = follow(top, pointer)
		return follow(dir, w.readSmall(join(dir, "commondir"), unix.PathMax))
	}
	return dir
}

// readSmall returns the content of a regular file, or "". Like git, it does
// not follow a link. A file that exists but cannot be used is counted.
func (w *walker) readSmall(file string, limit int) string {
	if kindOf(unix.AT_FDCWD, file) != unix.DT_REG {
		return ""
	}
	if f, err := open(w.fs, file, unix.O_NOFOLLOW); err == nil {
		defer f.close()
		if buf, err := f.load(limit); err == nil {
			defer buf.release()
			return string(buf.bytes)
		}
	}
	w.visitor.unreadable()
	return ""
}

// inheritedRules gathers the rules of the directories above the real path
// root, and sets w.names to lead from the topmost of them to root.
func (w *walker) inheritedRules(root string) ignores {
	var ig ignores
	dir := topOf(root)
	for name := range strings.FieldsFuncSeq(root[len(dir):], func(r rune) bool { return r == '/' }) {
		ig = w.withRulesOf(ig, dir, func(name string) uint8 { return kindOf(unix.AT_FDCWD, join(dir, name)) })
		w.names = append(w.names, name)
		dir = join(dir, name)
	}
	return ig
}

// topOf gives the highest directory whose ignore files apply to root: the top
// of its repository, else the working directory if that holds it, else root.
func topOf(root string) string {
	top := root
	var working, st unix.Stat_t
	known := unix.Fstatat(unix.AT_FDCWD, ".", &working, 0) == nil
	for dir := root; ; dir = path.Dir(dir) {
		if kindOf(unix.AT_FDCWD, join(dir, gitDir)) != unix.DT_UNKNOWN {
			return dir
		}
		if known && unix.Fstatat(unix.AT_FDCWD, dir, &st, 0) == nil && st.Dev == working.Dev && st.Ino == working.Ino {
			top = dir
		}
		if dir == "/" || !path.IsAbs(dir) {
			return top
		}
	}
}

// kindAmong gives the unix.DT_ type of name in a directory's sorted entries.
func kindAmong(entries []entry, name string) uint8 {
	for _, kind := range [...]uint8{unix.DT_REG, unix.DT_DIR} {
		if i, ok := slices.BinarySearchFunc(entries, entry{name: name, kind: kind}, compareEntries); ok {
			return entries[i].kind
		}
	}
	return unix.DT_UNKNOWN
}
