package plugin

import (
	"path"

	"golang.org/x/sys/unix"
)

// OwnFolder holds the plugins that a project brings, each in a folder named as its id.
const OwnFolder = ".supervisor/plugins"

// TreeOf returns the nearest folder, from the working directory up to but not including
// home, that has .git or .supervisor. Without one it is the working directory.
func TreeOf(workdir, home string) string {
	for folder := workdir; folder != "/" && folder != home; folder = path.Dir(folder) {
		for _, mark := range [...]string{".git", path.Dir(OwnFolder)} {
			var st unix.Stat_t
			if unix.Lstat(folder+"/"+mark, &st) == nil {
				return folder
			}
		}
	}
	return workdir
}
