package main

import (
	"slices"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/text"
	"supervisor/internal/trust"
)

// trustReport is the output of "trust show".
type trustReport struct {
	Folder  string `json:"folder"`
	Trusted bool   `json:"trusted"`
	// DecidedBy is the closest entry of the list, if there is one.
	DecidedBy trust.Entry     `json:"decided_by,omitzero"`
	Projects  []trust.Project `json:"projects"`
	Widenings []trust.Change  `json:"widenings"`
}

func newTrustReport(review *cli.Review) trustReport {
	return trustReport{
		Folder: review.Workdir, Trusted: review.IsTrusted(), DecidedBy: review.Folders.Decide(review.Workdir),
		Projects: append([]trust.Project{}, review.Projects...), Widenings: append([]trust.Change{}, review.Changes...),
	}
}

func showTrust(args []string) (err error) {
	var options cli.Options
	var asJSON bool
	if options.Workdir, err = parseFolder("show", args, agentFlag(&options.Agent), cli.JSONFlag(&asJSON)); err != nil {
		return err
	}
	// What the settings would open is worth knowing before they are trusted.
	options.Trust = true
	setting, err := findFolder(options)
	if err != nil {
		return err
	}
	review, err := setting.Review()
	if err != nil {
		return err
	}
	situation := review.Situation
	situation.ForRun = false
	if review.Survey, err = situation.Survey(); err != nil {
		return err
	}
	report := newTrustReport(review)
	if asJSON {
		return cli.PrintJSON(report)
	}
	cli.PrintLines(report.folderLines()...)
	for _, change := range report.Widenings {
		cli.PrintLines(change.Lines()...)
	}
	if warning := review.Warning(); warning != "" {
		cli.PrintLines(warning)
	} else if slices.ContainsFunc(report.Widenings, func(c trust.Change) bool { return !c.Approved }) {
		command := "supervisor trust add " + text.ShellWord(report.Folder)
		if options.Agent != "" {
			command += " --agent " + text.ShellWord(options.Agent)
		}
		cli.PrintLines(`to approve, run "` + command + `"`)
	}
	return nil
}

func statusOf(trusted bool) trust.Status {
	if trusted {
		return trust.Trusted
	}
	return trust.Untrusted
}

func (r trustReport) folderLines() []string {
	lines := []string{string(statusOf(r.Trusted)) + ": " + r.Folder}
	if by := r.DecidedBy; by.Folder != "" {
		lines[0] += " (by the entry for " + by.Folder + " at " + by.Origin + ")"
	}
	for _, p := range r.Projects {
		for _, file := range p.Paths() {
			lines = append(lines, "  "+file+" ("+string(p.Status)+")")
		}
		if p.Changed != nil {
			lines = append(lines, "  not approved as they are now: "+strings.Join(p.Changed, ", "))
		}
	}
	return lines
}
