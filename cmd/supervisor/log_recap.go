package main

import (
	"fmt"
	"io/fs"
	"os"
	"sync"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/recap"
	"supervisor/internal/text"
)

// review is some sessions of the log, seen from the current folder.
type review struct {
	host              *plan.Host
	logFolder, folder string
	sessions          []*audit.Session
	asJSON            bool
}

func runReview(session string, asJSON bool, report func(*review) int) int {
	r := &review{host: plan.NewHost(), asJSON: asJSON}
	r.logFolder = r.host.OwnPath(audit.Folder)
	here, err := os.Getwd()
	if err != nil {
		return cli.Fail(err)
	}
	r.folder = r.host.Real(here)
	if r.sessions, err = audit.Sessions(r.logFolder); err == nil {
		r.sessions, err = recap.Pick(r.sessions, session, r.folder)
	}
	if err != nil {
		return cli.Fail(err)
	}
	return report(r)
}

func (r *review) suggest() int {
	home := r.host.Real(r.host.OwnPath("."))
	// What may join a jail is decided in one place, which takes a plan.
	var planErr error
	planned := sync.OnceValue(func() (p *plan.Plan) {
		p, planErr = r.plan()
		return p
	})
	s := recap.Suggest(r.sessions, recap.Host{
		Type: func(path string) (fs.FileMode, bool) {
			info, err := os.Stat(path) // a policy follows links too
			if err != nil {
				return 0, false
			}
			return info.Mode().Type(), true
		},
		IsSecret: func(path string) bool { return planned() == nil || planned().IsSecretName(path) },
		MayWrite: func(folder string) bool {
			p := planned()
			if p == nil {
				return false
			}
			_, err := p.Loan(folder)
			return err == nil && !p.HoldsOwn(folder) && !p.IsSealed(folder)
		},
	})
	if planErr != nil {
		return cli.Fail(fmt.Errorf("cannot tell which paths a policy may open: %w", planErr))
	} else if r.asJSON {
		return cli.Exit(cli.PrintJSON(s))
	}
	_, err := fmt.Print(s.TOML(recap.Title(r.sessions), home))
	return cli.Exit(err)
}

// plan is that of a jail in the latest session's folder, or in the current one if that is gone.
func (r *review) plan() (*plan.Plan, error) {
	setting, err := (&cli.Options{Workdir: r.sessions[len(r.sessions)-1].Workdir}).Find()
	if err != nil {
		setting, err = new(cli.Options).Find()
	}
	if err != nil {
		return nil, err
	}
	return setting.Plan()
}

func (r *review) changes() int {
	c, err := recap.FindChanges(r.logFolder, r.sessions)
	switch {
	case err != nil:
	case r.asJSON:
		err = cli.PrintJSON(c)
	case len(c.Files)+len(c.Gaps) == 0:
		_, err = fmt.Println(text.Safe("nothing is left of any change by " + recap.Title(r.sessions)))
	default:
		_, err = fmt.Print(text.Safe("changes by "+recap.Title(r.sessions)) + "; the host may run those with a \"!\"\n" + c.Text(r.folder))
	}
	if err != nil || len(c.Gaps) == 0 {
		return cli.Exit(err)
	}
	for _, gap := range c.Gaps {
		cli.Say("the list may be incomplete: " + gap)
	}
	return exitNotWhole
}

func (r *review) summary() int {
	c, err := recap.FindChanges(r.logFolder, r.sessions)
	if err == nil {
		_, err = fmt.Print(recap.Summary(r.sessions, c, r.folder))
	}
	return cli.Exit(err)
}
