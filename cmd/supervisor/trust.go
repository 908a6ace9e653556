package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/terminal"
	"supervisor/internal/text"
	"supervisor/internal/trust"
)

// exitUnapproved is the status of "trust add" when something still waits for approval.
const exitUnapproved = 1

const trustHelp = `Usage: supervisor trust [COMMAND] [flags]

  show [DIR]    say whether a folder is trusted, and what awaits approval (the default)
  add [DIR]     trust a folder, and review what its settings would open
  list          list the trusted and the untrusted folders
  revoke [DIR]  stop trusting a folder, and forget its approvals

DIR is the current folder unless given. Each command lists its flags with --help.
`

func manageTrust(args []string) int {
	name := "show"
	if len(args) > 0 && (args[0] == "-h" || args[0] == "--help") {
		fmt.Print(trustHelp)
		return 0
	} else if len(args) > 0 && !strings.HasPrefix(args[0], "-") && !isPath(args[0]) {
		name, args = args[0], args[1:]
	}
	switch name {
	case "add":
		left, err := addTrust(args)
		if err == nil && left {
			return exitUnapproved
		}
		return cli.Exit(err)
	case "list":
		return cli.Exit(listTrust(args))
	case "show":
		return cli.Exit(showTrust(args))
	case "revoke":
		return cli.Exit(revokeTrust(args))
	}
	return cli.Fail(errors.New("unknown command trust " + name + text.Suggest(name, []string{"add", "list", "show", "revoke"}) + `; see "supervisor trust --help"`))
}

// isPath tells a folder from a command by its spelling, so that no folder's name can hide a typo.
func isPath(word string) bool { return word == "." || word == ".." || strings.Contains(word, "/") }

// parseFolder returns the one operand, or the current folder.
func parseFolder(name string, args []string, flags ...cli.Flag) (string, error) {
	operands, err := cli.Command{Name: "trust " + name, Usage: "[flags] [DIR]", Flags: flags}.Parse(args)
	switch {
	case err != nil || len(operands) == 0:
		return ".", err
	case len(operands) > 1 || operands[0] == "":
		return "", fmt.Errorf("trust %s takes one folder, or none for the current one", name)
	}
	return operands[0], nil
}

func agentFlag(name *string) cli.Flag {
	return cli.Flag{Name: "--agent", Placeholder: "NAME", Value: name, Help: "include the file of this agent (default: that of default_agent)"}
}

func findFolder(options cli.Options) (*cli.Setting, error) {
	setting, err := options.Find()
	if err != nil { // the folder is an operand here
		err = errors.New(strings.TrimPrefix(err.Error(), "--workdir "))
	}
	return setting, err
}

func addTrust(args []string) (left bool, err error) {
	var options cli.Options
	var approveAll bool
	if options.Workdir, err = parseFolder("add", args, agentFlag(&options.Agent),
		cli.Flag{Name: "--approve-widenings", Switch: &approveAll, Help: "approve what the settings would open, without a question"}); err != nil {
		return false, err
	}
	setting, err := findFolder(options)
	if err != nil {
		return false, err
	}
	survey, err := setting.Survey()
	if err == nil {
		err = survey.Accept(survey.Workdir)
	}
	if err != nil {
		return false, err
	}
	review, err := setting.Review()
	if err != nil {
		return false, fmt.Errorf("%s is trusted now, but: %w", survey.Workdir, err)
	}
	cli.PrintLines(newTrustReport(review).folderLines()...)
	tty := terminal.Find()
	hasPerson := tty != nil && tty.IsInteractive()
	waited := len(review.Policy.Unapproved)
	review, err = setting.Approve(review, func(c trust.Change) bool {
		if hasPerson && !approveAll {
			return trust.AskWidening(trust.AtTerminal, c)
		}
		cli.PrintLines(c.Lines()...)
		return approveAll
	})
	if err != nil {
		return false, err
	}
	count := len(review.Policy.Unapproved)
	switch {
	case count > 0 && !hasPerson:
		cli.Say("not approved, since nobody can be asked; run this at a terminal, or pass --approve-widenings")
	case count == 0 && waited > 0:
		cli.PrintLines("approved")
	}
	if warning := review.Warning(); warning != "" {
		cli.Say(warning)
	}
	return count > 0 || slices.ContainsFunc(review.Projects, func(p trust.Project) bool { return p.Status == trust.Unseen }), nil
}

func listTrust(args []string) error {
	var asJSON bool
	operands, err := cli.Command{Name: "trust list", Usage: "[--json]", Flags: []cli.Flag{cli.JSONFlag(&asJSON)}}.Parse(args)
	if err != nil {
		return err
	} else if len(operands) > 0 {
		return errors.New(`trust list takes no folder; for one, use "supervisor trust show DIR"`)
	}
	file, _ := cli.TrustFiles(plan.NewHost())
	folders, err := trust.ReadFolders(file)
	if err != nil {
		return err
	} else if asJSON {
		return cli.PrintJSON(append(trust.Folders{}, folders...))
	}
	for _, entry := range folders {
		cli.PrintLines(fmt.Sprintf("%-10s %s", statusOf(entry.Trusted), entry.Folder))
	}
	return nil
}

// revokeTrust needs no workspace, so it also works on home and on a folder that is gone.
func revokeTrust(args []string) error {
	folder, err := parseFolder("revoke", args)
	if err == nil {
		folder, err = filepath.Abs(folder)
	}
	if err != nil {
		return err
	}
	host := plan.NewHost()
	foldersFile, approvalsFile := cli.TrustFiles(host)
	folders, err := trust.ReadFolders(foldersFile)
	if err != nil {
		return err
	}
	// A listed folder may have become a link since.
	if folders.Decide(folder).Folder != folder {
		folder = host.Real(folder)
	}
	outcome := "was not trusted"
	if folders.Decide(folder).Trusted {
		outcome, err = "is no longer trusted", trust.SetTrusted(foldersFile, folder, false)
	}
	forgotten, forgetErr := trust.Forget(approvalsFile, folder)
	if err = cmp.Or(err, forgetErr); err != nil {
		return err
	}
	if forgotten > 0 {
		outcome += ", and its approvals are forgotten"
	}
	cli.PrintLines(folder + " " + outcome)
	for _, entry := range folders.TrustedBeneath(folder) {
		cli.PrintLines("still trusted by its own entry: " + entry.Folder)
	}
	return nil
}
