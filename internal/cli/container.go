package cli

import (
	"errors"

	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
)

func (s Start) launchContainer() (*jail.Jail, *plan.Plan, error) {
	return nil, nil, errors.New("--backend container: this version has no container backend; use auto, namespace or seccomp")
}
