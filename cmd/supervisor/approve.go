package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/terminal"
	"supervisor/internal/text"
)

const (
	approveUsage = "[--list [--json] | ID once|session|always|no | --revoke ID]"
	lookInterval = 250 * time.Millisecond
)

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

func asker(state approval.State) string {
	return text.Safe(fmt.Sprintf("%s in %s (process %d)", state.Command, state.Workdir, state.PID))
}

func questionText(state approval.State, w approval.Waiting) string {
	left := time.Until(time.UnixMilli(w.Until)).Round(time.Second)
	return fmt.Sprintf("Question %s from %s, for another %v\n%s", text.Safe(w.ID), asker(state), left, w.Question.Text())
}

// attend puts each question to the user, the oldest first, until Ctrl-C. That leaves a question waiting.
func attend(desks approval.Desks) error {
	tty := terminal.Find()
	if !tty.CanAsk() {
		return errors.New(`there is no terminal to ask on; use "supervisor approve --list", then "supervisor approve ID ANSWER"`)
	}
	// The terminal's modes must be put back first.
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	for idle, trouble := false, ""; ctx.Err() == nil; {
		states, err := desks.List()
		if err != nil && err.Error() != trouble {
			trouble = err.Error()
			cli.Say(trouble)
		}
		state, oldest := oldestQuestion(states)
		if oldest == nil {
			if !idle {
				fmt.Println("Waiting for questions; Ctrl-C ends this.")
			}
			idle = true
			time.Sleep(lookInterval)
			continue
		}
		idle = false
		asking, withdraw := context.WithCancel(ctx)
		go watchQuestion(asking, desks, oldest.ID, withdraw)
		answer, answered := tty.Prompt(asking, "\n"+questionText(state, *oldest))
		withdrawn := asking.Err() != nil && ctx.Err() == nil
		withdraw()
		switch {
		case answered:
			if err := answerQuestion(desks, oldest.ID, answer); err != nil {
				cli.Say(err.Error())
			}
		case withdrawn:
			fmt.Println("That question no longer waits.")
		default:
			return nil
		}
	}
	return nil
}

func oldestQuestion(states []approval.State) (from approval.State, oldest *approval.Waiting) {
	for _, state := range states {
		for _, w := range state.Waiting {
			if oldest == nil || w.Since < oldest.Since {
				from, oldest = state, &w
			}
		}
	}
	return from, oldest
}

// watchQuestion calls gone when a question has expired, been answered elsewhere or lost its supervisor.
func watchQuestion(ctx context.Context, desks approval.Desks, id string, gone func()) {
	for ; ctx.Err() == nil; time.Sleep(lookInterval) {
		states, err := desks.List()
		if err == nil && !slices.ContainsFunc(states, func(state approval.State) bool {
			return slices.ContainsFunc(state.Waiting, func(w approval.Waiting) bool { return w.ID == id })
		}) {
			gone()
		}
	}
}

// approvals is the output of approve --list --json. Nothing in it is shortened.
type approvals struct {
	Questions []listedQuestion `json:"questions"`
	Grants    []*listedGrant   `json:"grants"`
}

type listedQuestion struct {
	ID      string       `json:"id"`
	PID     int          `json:"pid"`
	Workdir string       `json:"workdir"`
	Expires time.Time    `json:"expires"`
	Tool    string       `json:"tool"`
	Call    string       `json:"call"`
	Note    string       `json:"note,omitempty"`
	Needs   []listedNeed `json:"needs"`

	text string
}

type listedNeed struct {
	Tool   string           `json:"tool"`
	Kind   policy.GrantKind `json:"kind"`
	Target string           `json:"target"`
	Reason string           `json:"reason,omitempty"`
}

type listedGrant struct {
	ID string `json:"id"`
	listedNeed
	Saved bool `json:"saved"`
	// PIDs are the running supervisors that hold it.
	PIDs []int `json:"pids"`
}

func (a *approvals) addQuestion(state approval.State, w approval.Waiting) {
	q := listedQuestion{
		ID: w.ID, PID: state.PID, Workdir: state.Workdir, Expires: time.UnixMilli(w.Until).UTC(),
		Tool: w.Question.Tool, Call: w.Question.Call, Note: w.Question.Note, Needs: []listedNeed{}, text: questionText(state, w),
	}
	for _, need := range w.Question.Needs {
		q.Needs = append(q.Needs, listedNeed{need.Grant.Tool, need.Grant.Kind, need.Grant.Target, need.Reason})
	}
	a.Questions = append(a.Questions, q)
}

// grant returns the entry of a grant, which it adds if need be.
func (a *approvals) grant(g policy.Grant) *listedGrant {
	id := approval.GrantID(g)
	if i := slices.IndexFunc(a.Grants, func(have *listedGrant) bool { return have.ID == id }); i >= 0 {
		return a.Grants[i]
	}
	a.Grants = append(a.Grants, &listedGrant{ID: id, listedNeed: listedNeed{Tool: g.Tool, Kind: g.Kind, Target: g.Target}, PIDs: []int{}})
	return a.Grants[len(a.Grants)-1]
}

// listApprovals prints what it could learn even if it fails.
func listApprovals(desks approval.Desks, asJSON bool) error {
	all := approvals{Questions: []listedQuestion{}, Grants: []*listedGrant{}}
	states, err := desks.List()
	for _, state := range states {
		for _, w := range state.Waiting {
			all.addQuestion(state, w)
		}
		for _, held := range state.Held {
			g := all.grant(held.Grant)
			g.Saved, g.PIDs = g.Saved || held.Saved, append(g.PIDs, state.PID)
		}
	}
	err = cmp.Or(err, eachSavedGrant(func(_ string, g policy.Grant) error {
		all.grant(g).Saved = true
		return nil
	}))
	slices.SortStableFunc(all.Questions, func(a, b listedQuestion) int { return a.Expires.Compare(b.Expires) })
	if asJSON {
		return cmp.Or(cli.PrintJSON(all), err)
	}
	all.print()
	return err
}

func (a *approvals) print() {
	if len(a.Questions) == 0 {
		fmt.Println("No question is waiting.")
	}
	for _, q := range a.Questions {
		fmt.Print(q.text, "\n\n")
	}
	if len(a.Grants) == 0 {
		fmt.Println("There are no grants.")
	} else {
		fmt.Println("Grants:")
	}
	for _, g := range a.Grants {
		lasts := approval.Session
		if g.Saved {
			lasts = approval.Always
		}
		fmt.Printf("  %s  %-7v  lets %s\n", g.ID, lasts, approval.Describe(policy.Grant{Tool: g.Tool, Kind: g.Kind, Target: g.Target}))
	}
}

// revokeGrant does the files first, so that no supervisor that starts meanwhile gets the grant.
func revokeGrant(desks approval.Desks, id string) error {
	saved := false
	err := eachSavedGrant(func(file string, g policy.Grant) error {
		if approval.GrantID(g) != id {
			return nil
		}
		saved = true
		return policy.ForgetGrant(file, g)
	})
	holders, failed := desks.Revoke(id)
	switch err = cmp.Or(failed, err); {
	case err != nil:
		return fmt.Errorf("%s may still hold somewhere (running supervisors that dropped it: %d): %w", id, holders, err)
	case !saved && holders == 0:
		return fmt.Errorf(`there is no grant %s; see "supervisor approve --list"`, id)
	}
	fmt.Printf("Revoked %s (running supervisors that held it: %d).\n", id, holders)
	return nil
}

// eachSavedGrant reads only the user's config, so that it works from any folder, trusted or not.
func eachSavedGrant(visit func(file string, g policy.Grant) error) (err error) {
	for _, file := range ownPaths(".config/supervisor/config.toml") {
		pol, failed := policy.Load(policy.Sources{UserConfig: file, Home: plan.NewHost().OwnPath(".")})
		if err = cmp.Or(err, failed); failed == nil {
			for _, g := range pol.Calls.Grants {
				err = cmp.Or(err, visit(file, g))
			}
		}
	}
	return err
}
