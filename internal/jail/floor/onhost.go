package floor

import (
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
)

// EnterHost prepares a jail that shares the host's file system.
func EnterHost(jail *plan.Jail) error {
	if err := unix.Chdir(jail.Workdir); err != nil {
		return fmt.Errorf("enter %s: %w", jail.Workdir, err)
	}
	return nil
}
