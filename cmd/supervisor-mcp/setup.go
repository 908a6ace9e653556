package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/permit"
	"supervisor/internal/policy"
	"supervisor/internal/session"
	"supervisor/internal/setup"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

type setupCommand struct {
	recipe           *setup.Recipe
	flags            []string
	yes, print, undo bool
}

func parseSetup(args []string) (c setupCommand, err error) {
	if i := slices.Index(args, "--"); i >= 0 {
		args, c.flags = args[:i], args[i+1:]
	}
	operands, err := cli.Command{Name: "setup", Usage: strings.Join(setup.Agents(), "|") + " [flags] [-- FLAGS OF SERVE]", Flags: []cli.Flag{
		{Name: "--yes", Switch: &c.yes, Help: "make the change without asking"},
		{Name: "--print", Switch: &c.print, Help: "only show the change"},
		{Name: "--undo", Switch: &c.undo, Help: "restore what the setup changed, and keep your later edits"},
	}}.Parse(args)
	switch {
	case err != nil:
		return c, err
	case len(operands) != 1:
		return c, errors.New("setup takes one agent: " + strings.Join(setup.Agents(), ", "))
	case c.undo && c.flags != nil:
		return c, errors.New("--undo takes no flags of serve; leave them out")
	}
	if err = checkServeFlags(c.flags); err == nil {
		c.recipe, err = setup.Find(operands[0])
	}
	return c, err
}

// checkServeFlags refuses flags with which "serve" would not start here. The agent would
// only say that its server has failed, and have no tools of its own left.
func checkServeFlags(flags []string) error {
	options, _, err := parse(flags)
	if err != nil || len(flags) == 0 {
		return err
	}
	if err := checkFullPaths(options); err != nil {
		return err
	}
	refusal := session.Check(options)
	if refusal != nil && session.Check(cli.Options{}) != nil { // home, for one, is no workspace
		empty, err := os.MkdirTemp("", "supervisor-setup-")
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(empty) }() // a leftover in the temporary folder is no failure
		if options.Workdir = cmp.Or(options.Workdir, empty); session.Check(cli.Options{Workdir: empty}) != nil {
			return nil //nolint:nilerr // a fault in the user's config is no flag's, and warnOfNoShell names it
		}
		refusal = session.Check(options)
	}
	if refusal != nil {
		return fmt.Errorf("serve would not start with these flags: %w", refusal)
	}
	return nil
}

// checkFullPaths refuses a relative path that opens walls. The agent starts "serve" in every project, and
// there it would name another folder, or a policy that the project has brought.
func checkFullPaths(options cli.Options) error {
	paths := options.AddDirs
	if policy.NamesFile(options.Policy) {
		paths = append(slices.Clip(paths), options.Policy)
	}
	for _, name := range paths {
		if full, err := filepath.Abs(name); err != nil {
			return err
		} else if !filepath.IsAbs(name) {
			return fmt.Errorf("%s would mean something else in each project; write %s", text.ShellWord(name), text.ShellWord(full))
		}
	}
	return nil
}

func (c *setupCommand) plan() (*setup.Change, error) {
	if c.undo {
		return c.recipe.Undo(plan.NewHost())
	}
	program, err := cli.Sibling(cli.MainProgram)
	if err != nil {
		return nil, err
	}
	// The agent starts this program outside any jail, so no jail may get to choose it.
	host := plan.NewHost()
	if plan.EarlierReach(host).Covers(program) || isInThisRepository(host, program) {
		return nil, fmt.Errorf(`%s lies in a workspace, where the agent could replace it; install it outside, as with "make install PREFIX=~/.local"`, program)
	}
	return c.recipe.Install(host, program, c.flags)
}

// isInThisRepository covers the checkout that the supervisor was just built in, where the agent's first jail is still to come.
func isInThisRepository(host *plan.Host, program string) bool {
	workspace, err := plan.FindWorkspace(host, "", nil)
	if err != nil {
		return false
	}
	repository, err := workspace.Repository(host, &policy.Policy{})
	return err == nil && sys.Within(program, repository.Top)
}

func setUpAgent(args []string) error {
	c, err := parseSetup(args)
	if err != nil {
		return err
	}
	change, err := c.plan()
	if err != nil {
		return err
	}
	cli.PrintLines(change.Lines()...)
	if !c.undo {
		c.explain(change)
	}
	switch {
	case change.IsEmpty() && c.undo:
		cli.PrintLines("There is no setup of " + c.recipe.Title + " to undo.")
	case change.IsEmpty():
		cli.PrintLines(c.recipe.Title + " is set up already.")
	case !c.print:
		return c.apply(change)
	}
	return nil
}

func (c *setupCommand) apply(change *setup.Change) (err error) {
	if !c.yes {
		if !cli.IsTerminal(unix.Stdin) {
			return errors.New("nothing was changed, since there is no terminal to ask at; add --yes")
		}
		if !cli.Confirm([]string{"change these files?"}, "[y/N] ") {
			return errors.New("nothing was changed")
		}
		// A running agent writes to its settings, and the question may have waited.
		shown := change.Lines()
		if change, err = c.plan(); err != nil {
			return err
		} else if !slices.Equal(change.Lines(), shown) {
			return errors.New("the settings have changed meanwhile, so nothing was written; try again")
		}
	}
	if err := change.Apply(); err != nil {
		return err
	}
	if c.undo {
		cli.PrintLines("Undone. Restart " + c.recipe.Title + ".")
	} else {
		cli.PrintLines(fmt.Sprintf("Done. Restart %s. To go back: supervisor setup %s --undo", c.recipe.Title, c.recipe.Name))
	}
	return nil
}

// explain says what the setup does not cover.
func (c *setupCommand) explain(change *setup.Change) {
	r := c.recipe
	cli.PrintLines("", "The model's commands and file tools run in the jail. These stay outside, with all your rights:",
		"  - "+r.Title+" itself, with its key, and commands that you type into it")
	for _, what := range r.Outside {
		cli.PrintLines("  - " + what)
	}
	cli.PrintLines("To jail those too, use this instead: supervisor run --policy " + r.Name + " -- " + r.Name)
	if c.flags == nil && strings.Contains(strings.Join(change.Lines(), "\n"), setup.DefaultFlags[0]) {
		cli.PrintLines("", "Inside the walls, commands run without a question, and can change or delete the workspace's files.",
			"To be asked first: supervisor setup "+r.Name+" -- --agent accept-edits")
	}
	if r.Note != "" {
		cli.PrintLines("", r.Note)
	}
	cli.PrintLines("")
	if folder, err := os.Getwd(); err == nil {
		for _, conflict := range r.Conflicts(plan.NewHost(), folder) {
			cli.Say(conflict.String())
		}
	}
	if c.flags == nil {
		if err := checkServeFlags(change.Flags); err != nil {
			cli.Say(r.BadFlags(err).String())
		}
	}
	warnOfNoShell()
}

// warnOfNoShell covers a user who has switched off Vibe's bash by its name, which is also that of ours.
func warnOfNoShell() {
	host := plan.NewHost()
	pol, err := policy.Load(policy.Sources{Home: host.OwnPath("."), UserConfig: host.OwnPath(policy.UserConfigPath), VibeHome: host.VibeHome()})
	var rules *permit.Rules
	if err == nil {
		rules, err = permit.New(pol)
	}
	if err != nil {
		cli.Say("the server will not start until this is mended: " + err.Error())
	} else if !rules.Offers(plan.Shell) {
		cli.Say(`enabled_tools or disabled_tools, in Vibe's config or in yours, leaves the agent no shell at all; see "supervisor explain command ls"`)
	}
}
