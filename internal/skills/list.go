package skills

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

// maxListBytes bounds the names of a skill's files in one result.
const maxListBytes = 8000

// list returns the files that a skill bundles and that may be opened. It goes level
// by level, so that a limit leaves out the deepest, and follows no link to a folder.
func (l *Library) list(folder string) (files []string, more bool) {
	entries, size := 0, 0
	for queue := []string{"."}; len(queue) > 0 && !more; queue = queue[1:] {
		here := path.Join(folder, queue[0])
		if l.guard.Rules().Judge(pathguard.Read, here, pathguard.Dir).Effect != pathguard.Allow {
			continue
		}
		dir, err := sys.Pin(unix.AT_FDCWD, here)
		if err != nil {
			continue
		}
		// What cannot be listed cannot be offered, and reading it by name gives the cause.
		_ = sys.EachEntry(dir, ".", func(name string, kind uint8) bool {
			file := path.Join(queue[0], name)
			switch entries++; {
			case entries > maxEntries || size+len(file) > maxListBytes:
				more = true
			case name == ".git" || file == manifestName || text.Safe(name) != name:
			case kind != unix.DT_DIR && l.mayOpen(folder, file):
				files, size = append(files, file), size+len(file)
			case kind == unix.DT_DIR || kind == unix.DT_UNKNOWN:
				queue = append(queue, file)
			}
			return !more
		})
		unix.Close(dir)
	}
	slices.Sort(files)
	return files, more
}

func (l *Library) mayOpen(folder, file string) bool {
	object, err := l.pin(folder, file)
	if err == nil {
		unix.Close(object)
	}
	return err == nil
}
