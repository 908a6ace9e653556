package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/policy"
)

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
