package cli

import (
	"cmp"
	"errors"
	"fmt"

	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
)

// defaultBackend, set by the linker in tests, stands for a --backend that is not given.
var defaultBackend string

// backend returns the backend to try first, and whether another may take its place.
func (o *Options) backend() (backend plan.Backend, auto bool, err error) {
	name := cmp.Or(o.Backend, defaultBackend, "auto")
	if o.Image != "" && (o.Backend == "" || name == "auto") {
		return plan.Container, false, nil
	} else if name == "auto" {
		return plan.Namespace, true, nil
	}
	for _, backend := range plan.Backends {
		switch {
		case backend.String() != name:
		case backend != plan.Container && o.Image != "":
			return 0, false, fmt.Errorf("--image needs the container backend; leave out --backend %s", o.Backend)
		default:
			return backend, false, nil
		}
	}
	return 0, false, fmt.Errorf("--backend %s: there is no such backend; use auto, namespace, seccomp or container", o.Backend)
}

// Launch starts the init of a jail from program, and plans that jail meanwhile.
// The caller builds and closes it.
func (s *Setting) Launch(program string) (*jail.Jail, *plan.Plan, error) {
	if s.options.Interactive { // its questions come before anything starts
		if _, err := s.Policy(); err != nil {
			return nil, nil, err
		}
	}
	backend, auto, err := s.options.backend()
	if err != nil {
		return nil, nil, err
	}
	s.Workspace.Backend = backend
	return Start{Program: program, Workspace: s.Workspace, Auto: auto, Image: s.options.Image, Plan: s.Plan}.Launch()
}

// Start is the way to one jail, on any backend.
type Start struct {
	// Program is the supervisor's main binary.
	Program string
	// Workspace names the user and the backend. With Auto, Launch may change its backend.
	Workspace *plan.Workspace
	Auto      bool
	Image     string
	// Plan plans for the workspace's backend. It runs beside the launch, and again for another backend.
	Plan func() (*plan.Plan, error)
}

// Launch returns a jail that waits for Build.
func (s Start) Launch() (*jail.Jail, *plan.Plan, error) {
	if s.Workspace.Backend == plan.Container {
		return s.launchContainer()
	}
	j, p, err := s.launchChild()
	if obstacle, ok := errors.AsType[*launchError](err); ok && s.Auto && s.Workspace.Backend == plan.Namespace {
		// It has the same walls. The plan, and so the audit log, names it.
		s.Workspace.Backend = plan.Seccomp
		if j, p, err = s.launchChild(); err != nil {
			err = fmt.Errorf("%w (the namespace backend is no choice either: %w)", err, obstacle)
		}
	}
	return j, p, err
}

// A launchError is a backend's own, and says nothing against another.
type launchError struct{ error }

// checkedPlan is Plan, on a host that can enforce it.
func (s Start) checkedPlan() (*plan.Plan, error) {
	abi, err := jail.CheckHost()
	if err != nil {
		return nil, err
	}
	p, err := s.Plan()
	if err == nil {
		p.LandlockABI = abi
	}
	return p, err
}

func (s Start) launchChild() (*jail.Jail, *plan.Plan, error) {
	var p *plan.Plan
	planned := make(chan error, 1)
	go func() {
		var err error
		p, err = s.checkedPlan()
		planned <- err
	}()
	j, launchErr := jail.Launch(s.Program, s.Workspace.Backend, s.Workspace.Identity)
	// Init is starting and the plan is being made, so this look costs no time.
	if launchErr == nil && s.Auto && s.Workspace.Backend == plan.Namespace && jail.MayRefuseMounts() {
		if launchErr = jail.Obstacle(s.Program, plan.Namespace, s.Workspace.Identity); launchErr != nil {
			j.Close()
		}
	}
	switch err := <-planned; {
	case err != nil:
		if launchErr == nil {
			j.Close()
		}
		return nil, nil, err
	case launchErr != nil:
		return nil, nil, &launchError{launchErr}
	}
	return j, p, nil
}
