package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"supervisor/internal/doctor/probe"
	"supervisor/internal/jail/plan"
)

// maxFolder leaves room for the name of a socket beneath it.
const maxFolder = 50

// makeFolder returns a new folder with the probe in it, in the first temporary place where that can run.
// The control runs it unjailed, so the place must be out of every jail's reach.
func makeFolder(program string, reach plan.Reach) (string, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return "", fmt.Errorf("%w; install it beside this program with \"make install\"", err)
	}
	for _, place := range [...]string{os.TempDir(), "/var/tmp", "/tmp"} {
		if place, err = filepath.EvalSymlinks(place); err != nil || !filepath.IsAbs(place) || len(place) > maxFolder || reach.Covers(place) {
			continue
		}
		folder, err := os.MkdirTemp(place, "supervisor-doctor-")
		if err != nil {
			continue
		}
		if copied := folder + "/" + probe.Name; os.WriteFile(copied, content, 0o755) == nil && unix.Access(copied, unix.X_OK) == nil {
			return folder, nil
		}
		_ = removeFolder(folder) // it holds no more than the copy
	}
	return "", errors.New("the canary files need a folder where a program can be written and run; set TMPDIR to one with a short path, outside every workspace")
}

func removeFolder(folder string) error {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error { // RemoveAll reports what stays
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // an overlay leaves closed folders
		}
		return nil
	})
	return os.RemoveAll(folder)
}
