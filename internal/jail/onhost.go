package jail

import (
	"fmt"
	"syscall"

	"supervisor/internal/jail/plan"
)

func launchOnHost(program string, as plan.Identity) (*Jail, error) {
	init, socket, err := startChild(program, plan.Seccomp, &syscall.SysProcAttr{Setsid: true, Credential: credential(as)})
	if err != nil {
		return nil, fmt.Errorf("cannot start the jail's init: %w", err)
	}
	return Attach(socket, init), nil
}
