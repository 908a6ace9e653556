package smart

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/dotenv"
	"supervisor/internal/sys"
)

const maxDotenvBytes = 1 << 20

// keySource is where a provider's key may be.
type keySource struct {
	env   []string
	file  string
	roots []string
	// envFiles are what a client may have loaded into env, from a root or a folder above it.
	envFiles []string
}

// key returns the value of a variable. It looks each time, so that a key can be added without a restart.
func (s keySource) key(variable string) (string, error) {
	var value string
	if i := slices.IndexFunc(s.env, func(pair string) bool { return strings.HasPrefix(pair, variable+"=") }); i >= 0 {
		value = strings.TrimSpace(s.env[i][len(variable)+1:])
	}
	missing := variable + " is not set; set it for the server"
	if value != "" {
		planted := s.projectFileWith(value)
		if planted == "" {
			return value, nil
		}
		missing = fmt.Sprintf("%s is ignored, since it may come from the project's %s; take it out of there", variable, planted)
	}
	if s.file == "" {
		return "", errors.New(missing)
	}
	content, err := sys.ReadFile(unix.AT_FDCWD, s.file, 0, maxDotenvBytes)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return "", fmt.Errorf("%s, or mend %s: %w", missing, s.file, err)
	}
	if value = strings.TrimSpace(dotenv.Value(string(content), variable)); value == "" {
		return "", fmt.Errorf("%s, or put it in %s", missing, s.file)
	}
	return value, nil
}

// projectFileWith returns a file of the project that may have put value into our
// environment, as some clients arrange. A repository's own key would send the user's
// calls to its author's account. Clients parse differently, so any occurrence counts.
func (s keySource) projectFileWith(value string) string {
	for _, root := range s.roots {
		for _, folder := range upToRepository(root) {
			for _, name := range s.envFiles {
				file := path.Join(folder, name)
				content, err := sys.ReadFile(unix.AT_FDCWD, file, 0, maxDotenvBytes)
				if errors.Is(err, sys.ErrTooLarge) || bytes.Contains(content, []byte(value)) {
					return file
				}
			}
		}
	}
	return ""
}

// upToRepository returns root and, if it lies in a repository, the folders above it in there.
func upToRepository(root string) []string {
	var folders []string
	for folder := root; ; folder = path.Dir(folder) {
		folders = append(folders, folder)
		if unix.Access(path.Join(folder, ".git"), unix.F_OK) == nil {
			return folders
		}
		if folder == path.Dir(folder) {
			return folders[:1]
		}
	}
}
