package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/terminal"
)

const lookInterval = 250 * time.Millisecond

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
