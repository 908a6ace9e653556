package filetools

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// secretRule is the rule that an FS names when it refuses a secret file.
const secretRule = "secret-file"

// refusal is an error that comes from a wall.
type refusal interface {
	error
	Refused() (rule string)
}

// failure words err as the outcome of a tool call, and is nil if err is.
func failure(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w%s", verb, quote(path), err, advice(err))
}

// advice gives the next step for errors that do not carry their own.
func advice(err error) string {
	if _, refused := errors.AsType[refusal](err); refused {
		return ""
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "; try again with a narrower path or pattern"
	}
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOENT:
		return "; check the path, or look for the file with glob"
	case unix.ENOTDIR:
		return "; the path treats a file as a directory, so check each part of it"
	case unix.EISDIR:
		return "; name a file inside it"
	case unix.EACCES, unix.EPERM:
		return "; check the owner and mode of the file and its directories"
	case unix.EROFS:
		return "; write inside the working directory instead"
	case unix.ENOSPC, unix.EDQUOT:
		return "; nothing was changed, so free some space and try again"
	case unix.ELOOP:
		return "; name the file that the link should lead to"
	case unix.ENXIO, unix.ENODEV:
		return "; it is a socket or a device, and only regular files can be used"
	case unix.ENAMETOOLONG:
		return "; use a shorter name"
	case unix.EMFILE, unix.ENFILE:
		return "; try again with fewer calls at once"
	}
	return ""
}
