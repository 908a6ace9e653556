package jail

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
)

// Obstacle says why the namespace or the seccomp backend cannot run here, with the remedy, or
// returns nil. It starts an init from program, which tries what a jail needs and leaves nothing.
func Obstacle(program string, backend plan.Backend, as plan.Identity) error {
	if _, err := CheckHost(); err != nil {
		return err
	}
	j, err := Launch(program, backend, as)
	if err != nil {
		return err
	}
	defer j.Close()
	j.send(&wire.Request{})
	switch event, _, err := j.conn.Receive(); {
	case err != nil:
		return fmt.Errorf("the jail's init gave no answer: %w", err)
	case event.Failed == nil:
		return nil
	case backend.SharesHost():
		return errors.New(*event.Failed)
	default:
		return explainFailure(*event.Failed)
	}
}

// MayRefuseMounts reports whether this host might let namespaces be made, and then keep
// init from using them. It looks only for signs, so that other hosts pay for no trial.
func MayRefuseMounts() bool {
	var proc, settings unix.Statx_t
	// A container covers parts of /proc, and the kernel then refuses a new one.
	if unix.Statx(unix.AT_FDCWD, "/proc", 0, unix.STATX_MNT_ID, &proc) != nil ||
		unix.Statx(unix.AT_FDCWD, "/proc/sys", 0, unix.STATX_MNT_ID, &settings) != nil || proc.Mnt_id != settings.Mnt_id {
		return true
	}
	filtered, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0) // a filter that refuses this is one too
	profile := setting("self/attr/apparmor/current")
	return filtered != 0 || appArmorRestricts() || (profile != "" && profile != "unconfined")
}
