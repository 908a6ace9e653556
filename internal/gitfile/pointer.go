package gitfile

import (
	"errors"
	"fmt"
	"strings"
)

// ParsePointer returns the path in a .git file (prefix "gitdir: ") or in a
// commondir or gitdir file (prefix ""). Like git, it trims only the line
// endings after the path.
func ParsePointer(data []byte, prefix string) (string, error) {
	path, found := strings.CutPrefix(string(data), prefix)
	path = strings.TrimRight(path, "\r\n")
	switch {
	case !found:
		return "", fmt.Errorf("the pointer does not start with %q", prefix)
	case path == "":
		return "", errors.New("the pointer names no path")
	case strings.Contains(path, "\x00"):
		return "", errors.New("the pointer holds a NUL byte")
	case strings.ContainsAny(path, "\r\n"):
		return "", errors.New("the pointer has more than one line")
	case prefix == "" && isBlank(path[len(path)-1]):
		// Some of git's readers of these files trim blanks and some do not.
		return "", errors.New("the pointer ends with a blank")
	}
	return path, nil
}
