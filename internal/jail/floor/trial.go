package floor

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// TryMounts makes one mount of each kind that a host may refuse.
//
// Precondition: as for EnterFileSystem.
func TryMounts() error {
	b, err := newRoot(false)
	if err != nil {
		return err
	}
	defer unix.Close(b.root)
	if err := b.devices("/dev"); err != nil {
		return fmt.Errorf("mount /dev: %w", err)
	}
	if err := b.proc("/proc"); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return b.enter("/")
}
