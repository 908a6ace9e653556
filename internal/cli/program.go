package cli

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Program is the supervisor's main binary, as it was before any jail began. It may lie in the workspace.
type Program struct {
	FD int
	// digest notices a write to the program in place, which is possible once no init runs it.
	digest  []byte
	changed unix.Timespec
}

// PinProgram holds the file at a path.
func PinProgram(path string) (*Program, error) {
	fd, err := sys.Open(unix.AT_FDCWD, path, unix.O_PATH, 0, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; install it beside this program with \"make install\"", path, err)
	}
	p := &Program{FD: fd}
	p.changed, p.digest = p.changeTime(), digestOf(p.Path())
	return p, nil
}

// Path leads to the file in this process, whatever has become of its name.
func (p *Program) Path() string { return sys.FDPath(p.FD) }

// Check fails if the file has other bytes now. A new version that took its name is no fault.
func (p *Program) Check() error {
	if p.changeTime() != p.changed && !bytes.Equal(digestOf(p.Path()), p.digest) {
		return errors.New("the supervisor's program has been overwritten")
	}
	return nil
}

func (p *Program) changeTime() unix.Timespec {
	var st unix.Stat_t
	_ = unix.Fstat(p.FD, &st) // the descriptor is open
	return st.Ctim
}

// digestOf is nil for a file that cannot be read.
func digestOf(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
