package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/text"
)

const approveUsage = "[--list [--json] | ID once|session|always|no | --revoke ID]"

func approve(args []string) int {
	var (
		list, asJSON bool
		revoke       string
	)
	operands, err := cli.Command{Name: "approve", Usage: approveUsage, Flags: []cli.Flag{
		{Name: "--list", Switch: &list, Help: "show the waiting questions and the grants, with their ids"},
		cli.JSONFlag(&asJSON),
		{Name: "--revoke", Placeholder: "ID", Value: &revoke, Help: "end a grant in every running supervisor, and remove it from your config"},
	}}.Parse(args)
	desks := approval.Desks(ownPaths(approval.Folder))
	switch list = list || asJSON; {
	case err != nil:
	case list && revoke == "" && len(operands) == 0:
		err = listApprovals(desks, asJSON)
	case !list && revoke != "" && len(operands) == 0:
		err = revokeGrant(desks, revoke)
	case !list && revoke == "" && len(operands) == 2:
		err = answerByWord(desks, operands[0], operands[1])
	case !list && revoke == "" && len(operands) == 0:
		err = attend(desks)
	default:
		err = errors.New("expected supervisor approve " + approveUsage)
	}
	return cli.Exit(err)
}

// ownPaths returns where a path in home lies with and without the XDG variables, since
// an MCP client may start its server without those that the user's terminal has.
func ownPaths(inHome string) []string {
	host, plain := plan.NewHost(), plan.NewHost()
	plain.Env = slices.DeleteFunc(plain.Env, func(variable string) bool { return strings.HasPrefix(variable, "XDG_") })
	paths := slices.Compact([]string{host.OwnPath(inHome), plain.OwnPath(inHome)})
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

func answerByWord(desks approval.Desks, id, word string) error {
	answer, known := approval.ParseAnswer(word)
	if !known {
		return fmt.Errorf("%q is no answer%s; give once, session, always or no", word, text.Suggest(word, approval.Words[:]))
	}
	return answerQuestion(desks, id, answer)
}

func answerQuestion(desks approval.Desks, id string, answer approval.Answer) error {
	outcome, found, err := desks.Answer(id, answer)
	if !found {
		return cmp.Or(err, fmt.Errorf(`no question %s is waiting: it may have expired or been answered; see "supervisor approve --list"`, id))
	}
	if outcome.Notice != "" {
		cli.Say(outcome.Notice)
	}
	if outcome.Answer == approval.No {
		fmt.Println("Answered: no.")
	} else {
		fmt.Printf("Answered: %v. The agent can now repeat the call.\n", outcome.Answer)
	}
	return nil
}

func questionText(state approval.State, w approval.Waiting) string {
	from := fmt.Sprintf("%s from %s in %s (process %d)", w.ID, state.Command, state.Workdir, state.PID)
	left := time.Until(time.UnixMilli(w.Until)).Round(time.Second)
	return fmt.Sprintf("Question %s, for another %v\n%s", text.Safe(from), left, w.Question.Text())
}
