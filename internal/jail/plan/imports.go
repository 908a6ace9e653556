package plan

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// These bound one instruction file, and the imports of all those at one top.
const (
	maxInstructionSize = 8 << 20
	maxImports         = 5000
)

// An instructionFile is one that an agent reads outside the jail, together with each file that it names.
type instructionFile struct{ path, origin string }

// protectImporters protects the files of --protect-imports at a top, and all that they import. Whoever can
// change one of those, or make one that is missing, can have the agent import a secret file.
func (s *survey) protectImporters(top string) error {
	var files []instructionFile
	for _, entry := range s.policy.Importers {
		files = append(files, instructionFile{path.Join(top, entry.Value), entry.Origin})
	}
	for seen := map[string]bool{}; len(files) > 0; files = files[1:] {
		file := files[0]
		if seen[file.path] {
			continue
		} else if seen[file.path] = true; len(seen) > maxImports {
			return fmt.Errorf("the instruction files in %s import more than %d files; remove some imports", top, maxImports)
		}
		// No folder is imported, and one may be all of the source code. Many a word after an @ names no file at all.
		if route, err := s.host.follow(file.path); route.IsDir || errors.Is(err, unix.ENOENT) {
			s.anchor(pathguard.FolderOnly, file.path, file.origin)
			continue
		}
		s.anchor(pathguard.Protected, file.path, file.origin)
		content, err := sys.ReadFile(unix.AT_FDCWD, file.path, unix.RESOLVE_NO_MAGICLINKS, maxInstructionSize)
		if errors.Is(err, sys.ErrTooLarge) {
			return fmt.Errorf("%s (%s) has more than %d MiB, so its imports cannot be protected; shorten it, or do not import it", file.path, file.origin, maxInstructionSize>>20)
		}
		for _, name := range importsIn(string(content)) { // what cannot be read imports nothing
			imported := path.Clean(pathguard.AbsoluteFrom(path.Dir(file.path), name))
			if slices.ContainsFunc(s.tops, func(top string) bool { return sys.Within(imported, top) }) {
				files = append(files, instructionFile{imported, "an import of " + file.path})
			}
		}
	}
	return nil
}

// importsIn returns what follows the @ of each word that starts with one. That is more than
// an agent imports, since it skips those in code.
func importsIn(text string) (names []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' }) {
		if name, ok := strings.CutPrefix(word, "@"); ok && name != "" && len(name) < unix.PathMax {
			names = append(names, name)
		}
	}
	return names
}
