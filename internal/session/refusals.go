package session

import (
	"slices"
	"sync"

	"supervisor/internal/cli"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
)

// askTheUser follows refusals, whose remedies are worded for the user.
const askTheUser = "Flags, config and anything outside the jail are the user's to change: " +
	"if the task needs this, tell the user the remedy and ask. Do not look for a way around the wall."

// maxQueued bounds the refusals that wait to be judged. Probes of absent paths get half of it.
const maxQueued = 16384

// router takes one jail's refusals to the audit log and to the calls that met them.
type router struct {
	advisor refusals.Advisor
	journal *cli.Journal
	notices *notices

	// queueing is never held across a system call: the jail waits for receive.
	queueing sync.Mutex
	queue    []queued
	wake     chan struct{}
	reports  map[uint64]*report

	// settling guards the reports' content.
	settling sync.Mutex
}

type queued struct {
	refusal *pathguard.Refusal
	// report is nil if the call is unknown or has returned.
	report *report
}

// report collects the refusals of one command.
type report struct {
	logID  uint64
	digest refusals.Digest
	lines  []string
	walls  []*pathguard.Refusal // the first of them, for a question
}

const maxWalls = 256

func newRouter(advisor refusals.Advisor, j *cli.Journal, n *notices) *router {
	return &router{advisor: advisor, journal: j, notices: n, wake: make(chan struct{}, 1), reports: map[uint64]*report{}}
}

// watch collects the refusals of a call in the jail until forget.
func (r *router) watch(call, logID uint64) *report {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	r.reports[call] = &report{logID: logID}
	return r.reports[call]
}

func (r *router) forget(call uint64) {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	delete(r.reports, call)
}

func (r *router) receive(call uint64, refusal *pathguard.Refusal, _ uint64) {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	if len(r.queue) < maxQueued/2 || len(r.queue) < maxQueued && !refusal.Absent {
		r.queue = append(r.queue, queued{refusal, r.reports[call]})
	}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// receiveHost takes a refused connection, which does not say who made it, for the newest command's.
func (r *router) receiveHost(refusal *pathguard.Refusal) string {
	var newest uint64
	r.queueing.Lock()
	for call := range r.reports {
		newest = max(newest, call)
	}
	r.queueing.Unlock()
	r.receive(newest, refusal, 0)
	return r.advisor.Describe(refusal)
}

func (r *router) run(done <-chan struct{}) {
	defer r.settle()
	for {
		select {
		case <-r.wake:
			r.settle()
		case <-done:
			return
		}
	}
}

// settle deals with every refusal that has been received.
func (r *router) settle() {
	r.settling.Lock()
	defer r.settling.Unlock()
	r.queueing.Lock()
	queue := r.queue
	r.queue = nil
	r.queueing.Unlock()
	for _, q := range queue {
		if r.advisor.IsReal(q.refusal) {
			r.route(q)
		}
	}
}

func (r *router) route(q queued) {
	var logID uint64
	if q.report != nil {
		logID = q.report.logID
	}
	expected := r.advisor.Rules.IsExpected(q.refusal)
	r.journal.Refusal(logID, q.refusal, expected)
	switch {
	case expected:
	case q.report == nil:
		r.notices.addRefusal(q.refusal, r.advisor)
	default:
		q.report.add(q.refusal, r.advisor)
	}
}

// take returns what a report has collected, and empties it.
func (r *router) take(from *report) (lines []string, walls []*pathguard.Refusal) {
	r.settle()
	r.settling.Lock()
	defer r.settling.Unlock()
	return from.take()
}

func (r *report) add(refusal *pathguard.Refusal, advisor refusals.Advisor) {
	if len(r.walls) < maxWalls {
		r.walls = append(r.walls, refusal)
	}
	if r.digest.Admit(refusal) {
		r.lines = append(r.lines, advisor.Describe(refusal))
	}
}

func (r *report) take() (lines []string, walls []*pathguard.Refusal) {
	if lines, walls = r.lines, r.walls; len(lines) == 0 {
		return nil, nil
	}
	if rest := r.digest.Rest(); rest != "" {
		lines = append(lines, rest)
	}
	*r = report{logID: r.logID}
	return lines, walls
}

// notices holds what belongs to no running call, until a result can carry it.
type notices struct {
	mu      sync.Mutex
	lines   []string
	refused report
}

func (n *notices) add(line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(n.lines, line) {
		n.lines = append(n.lines, line)
	}
}

func (n *notices) addRefusal(refusal *pathguard.Refusal, advisor refusals.Advisor) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refused.add(refusal, advisor)
}

func (n *notices) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := n.lines
	n.lines = nil
	if refused, _ := n.refused.take(); refused != nil {
		refused[0] = "For this or an earlier command, the jail " + refused[0]
		lines = append(append(lines, refused...), askTheUser)
	}
	return lines
}
