package cli

import (
	"cmp"
	"errors"
	"slices"

	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/trust"
)

// TrustFiles returns the paths of the trusted folders and of the approvals. One is empty if the user has no place for it.
func TrustFiles(host *plan.Host) (folders, approvals string) {
	if vibeHome := host.VibeHome(); vibeHome != "" {
		folders = vibeHome + "/" + trust.FoldersName
	}
	return folders, host.OwnPath(trust.ApprovalsPath)
}

// Survey looks at the trust in the workspace. A file of decisions that the jail could write is not read.
func (s *Setting) Survey() (*trust.Survey, error) {
	situation := trust.Situation{
		Workdir: s.Workspace.Dir(), Added: s.Workspace.Roots()[1:], ForRun: s.options.Trust,
		Home: s.Host.Real(s.Host.OwnPath(".")), VibeHome: s.Host.Real(s.Host.VibeHome()),
		RootAbove: s.Workspace.RootAbove,
	}
	folders, approvals := TrustFiles(s.Host)
	if !s.reaches(folders) {
		situation.FoldersFile = folders
	}
	if !s.reaches(approvals) {
		situation.ApprovalsFile = approvals
	}
	return situation.Survey()
}

func (s *Setting) askTrust() error {
	survey, err := s.Survey()
	if err != nil {
		return err
	}
	changed, err := survey.AskTrust(trust.AtTerminal)
	if changed && err == nil {
		survey, err = s.Survey()
	}
	if err != nil {
		return err
	}
	return survey.AskUnseen(trust.AtTerminal)
}

// Review is a policy, with the trust that it rests on.
type Review struct {
	*trust.Survey
	Policy *policy.Policy
	// Changes has one entry for each file that widens, approved or not.
	Changes []trust.Change
}

// Review reads the policy as things stand. It asks nothing and changes nothing.
func (s *Setting) Review() (*Review, error) {
	const attempts = 5
	for range attempts {
		survey, err := s.Survey()
		if err != nil {
			return nil, err
		}
		if review, err := s.read(survey); err != nil || survey.IsSteady() {
			return review, err
		}
	}
	return nil, errors.New("the project's settings keep changing while they are read; stop what writes there, and start again")
}

func (s *Setting) read(survey *trust.Survey) (*Review, error) {
	r := &Review{Survey: survey}
	var approvalsErr, err error
	from := s.userSources()
	from.Projects, from.Trusted = survey.Applied(), survey.IsTrusted()
	from.Saw = survey.Saw
	from.IsApproved = func(w policy.Widening) bool {
		var approvals *trust.Approvals
		if approvals, approvalsErr = survey.Approvals(); approvalsErr != nil {
			return false
		}
		r.Changes = append(r.Changes, approvals.Compare(w))
		return approvals.Has(w)
	}
	if r.Policy, err = policy.Load(from); err != nil || approvalsErr != nil {
		return nil, cmp.Or(err, approvalsErr)
	}
	if warning := survey.Warning(); warning != "" {
		r.Policy.Warnings = append(r.Policy.Warnings, warning)
	}
	s.protectTrust(r.Policy)
	return r, nil
}

// protectTrust also covers the file in the usual place, which counts once VIBE_HOME is unset.
// The approvals lie in a folder that the presets hide.
func (s *Setting) protectTrust(pol *policy.Policy) {
	inUse, _ := TrustFiles(s.Host)
	for i, file := range [...]string{inUse, s.Host.OwnPath(".vibe/" + trust.FoldersName)} {
		if file != "" && (i == 0 || file != inUse) {
			pol.Files = append(pol.Files, policy.Entry{Value: file, Origin: "the list of trusted folders"})
		}
	}
}

// Approve records each unapproved widening that agrees says yes to, and returns the review after that.
// It reads the policy anew after each yes, since an approved agent_paths brings further files.
func (s *Setting) Approve(r *Review, agrees func(trust.Change) bool) (*Review, error) {
	asked := map[string]bool{}
	for {
		next := slices.IndexFunc(r.Policy.Unapproved, func(w policy.Widening) bool { return !asked[w.File] })
		if next < 0 {
			return r, nil
		} else if r.ApprovalsFile == "" {
			return nil, errors.New(trust.NoApprovalsFile)
		}
		w := r.Policy.Unapproved[next]
		asked[w.File] = true
		approvals, err := r.Approvals()
		if err == nil && agrees(approvals.Compare(w)) {
			if err = trust.Approve(r.ApprovalsFile, w); err == nil {
				r, err = s.Review()
			}
		}
		if err != nil {
			return nil, err
		}
	}
}
