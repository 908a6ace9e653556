package cli

import (
	"supervisor/internal/approval"
	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
)

// OpenDesk returns the desk for the questions of "run" or "serve". It logs each answer
// and revocation, and then passes it to heard.
func (s *Setting) OpenDesk(p *plan.Plan, journal *Journal, heard func(approval.Event)) *approval.Desk {
	// Answers can come on any goroutine, and a Setting serves one.
	file, noFile := s.GrantsFile()
	config := approval.Config{
		Command: journal.command, Workdir: p.Workdir, Saved: p.Calls.Grants, Patience: p.Calls.Patience,
		Redact: journal.Redactor.String,
		Save: func(grants []policy.Grant) error {
			if noFile != nil {
				return noFile
			}
			return policy.SaveGrants(file, grants)
		},
		Report: func(event approval.Event) {
			journal.Answer(event)
			heard(event)
		},
	}
	if noFile == nil {
		config.Forget = func(g policy.Grant) error { return policy.ForgetGrant(file, g) }
	}
	if folder := s.Host.OwnPath(approval.Folder); !s.reaches(folder) {
		config.Folder = folder
	}
	return approval.NewDesk(config)
}
