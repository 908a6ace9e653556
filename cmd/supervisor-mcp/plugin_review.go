package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/plugin/manage"
	"supervisor/internal/text"
)

func reviewPlugin(c *pluginCall, args []string) error {
	m, operands, err := c.open(args)
	if err != nil {
		return err
	}
	report, err := m.Review(operands[0])
	if err != nil {
		return err
	}
	words := []string{"enable", report.ID, "--token", report.Token}
	if report.Signer != "" && !report.PublisherApproved {
		words = append(words, "--approve-publisher")
	}
	return answer(c, report, append(report.Lines(), "", "To accept all this, run within five minutes:", "  "+c.command(words...))...)
}

func enablePlugin(c *pluginCall, args []string) error {
	var token string
	var approves bool
	m, operands, err := c.open(args,
		cli.Flag{Name: "--token", Placeholder: "TOKEN", Value: &token, Help: "from the review; without it, a terminal shows the review and asks"},
		cli.Flag{Name: "--approve-publisher", Switch: &approves, Help: "approve the key that signed it, for this project"},
	)
	if err != nil {
		return err
	}
	id := operands[0]
	if token == "" {
		if token, approves, err = c.askToEnable(m, id, approves); err != nil {
			return err
		}
	}
	if err := m.Enable(id, token, approves); err != nil {
		return fmt.Errorf("cannot enable %s: %w", id, err)
	}
	e, err := m.Entry(id)
	if err != nil {
		return err
	}
	lines := []string{fmt.Sprintf("Enabled %s %s, from the next start of serve in %s", id, e.Version, m.Store.Project)}
	for _, name := range e.Missing {
		lines = append(lines, "It needs a value: "+c.command("configure", id, name))
	}
	return answer(c, e, lines...)
}

func (c *pluginCall) askToEnable(m manage.Manager, id string, approves bool) (string, bool, error) {
	if !cli.IsTerminal(unix.Stdin) {
		return "", false, fmt.Errorf(`enable needs --token, or a terminal to ask at; run "%s" first`, c.command("review", text.ShellWord(id)))
	}
	report, err := m.Review(id)
	if err != nil {
		return "", false, err
	}
	agrees := cli.Confirm(report.Lines(), "Enable it? [y/N] ")
	if agrees && report.Signer != "" && !report.PublisherApproved && !approves {
		approves = cli.Confirm([]string{"It is signed by the key " + report.Signer}, "Approve that publisher for this project? [y/N] ")
		agrees = approves
	}
	if !agrees {
		return "", false, errors.New("nothing was enabled")
	}
	return report.Token, approves, nil
}

func disablePlugin(c *pluginCall, args []string) error {
	m, operands, err := c.open(args)
	if err == nil {
		err = m.Disable(operands[0])
	}
	if err != nil {
		return err
	}
	e, err := m.Entry(operands[0])
	if err != nil {
		return err
	}
	return answer(c, e, "Disabled "+e.ID+". A serve that is running keeps it until it ends.")
}

func removePlugin(c *pluginCall, args []string) error {
	m, operands, err := c.open(args)
	if err != nil {
		return err
	}
	values, err := m.Remove(operands[0])
	if err != nil {
		return err
	}
	dropEntries(values)
	return answer(c, map[string]string{"id": operands[0], "status": "removed"}, "Removed "+operands[0]+", with its values and data.")
}

func listPlugins(c *pluginCall, args []string) error {
	m, _, err := c.open(args)
	if err != nil {
		return err
	}
	entries, err := m.List()
	if entries == nil {
		return err
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, e := range entries {
		notes := []string{strings.TrimSuffix(e.Source+"#"+e.Revision, "#")}
		if e.Update != nil {
			notes = append(notes, "other content, version "+e.Update.Version+", awaits a review")
		}
		if e.Missing != nil {
			notes = append(notes, "needs "+strings.Join(e.Missing, ", "))
		}
		if e.Problem != "" {
			notes = append(notes, e.Problem)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Safe(e.ID), text.Safe(cmp.Or(e.Version, "-")), e.Status, text.Safe(strings.Join(notes, "; ")))
	}
	flushErr := table.Flush()
	return cmp.Or(flushErr, answer(c, entries, strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })...), err)
}
