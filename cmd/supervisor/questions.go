package main

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/grants"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/terminal"
	"supervisor/internal/text"
)

// manyNoes in a row answer for every connection that waits. A program can leave a thousand, even as it ends.
const manyNoes = 3

// A questioner asks the person at the terminal about the walls that a command meets.
type questioner struct {
	ctx     context.Context // ends with the jail
	plan    *plan.Plan
	tty     *terminal.Terminal
	desk    *approval.Desk
	keeper  *grants.Keeper
	command string
	say     func(string)

	// mu lets each refusal profit from the answers before it.
	mu       sync.Mutex
	declined []policy.Grant
	asked    map[policy.Grant]int       // the files asked for, by their folder
	reached  map[policy.Grant]time.Time // when each host was granted once
	// No connection made before weary is asked about.
	weary time.Time
	// excused says that the person was told why questions are not put. Each refused call would say it again.
	excused bool
}

// openDesk opens what earlier answers and the allowlist grant, and lets the command ask for more.
func (r *runner) openDesk(setting *cli.Setting, spawn *wire.Spawn) {
	q := &questioner{plan: r.plan, tty: r.tty, say: r.say, asked: map[policy.Grant]int{}, reached: map[policy.Grant]time.Time{}}
	q.ctx, r.endAsking = context.WithCancel(context.Background())
	words := make([]string, len(spawn.Args))
	for i, arg := range spawn.Args {
		words[i] = text.ShellWord(arg)
	}
	q.command = strings.Join(words, " ")
	desk := sync.OnceValue(func() *approval.Desk {
		return setting.OpenDesk(r.plan, r.journal, func(event approval.Event) {
			if event.Revoked {
				q.keeper.Withdraw(grants.Openings(r.plan, plan.Shell, event.Grants))
			}
		})
	})
	q.keeper = grants.New(r.jail, r.plan, func() []policy.Grant { return desk().Standing() })
	q.desk, r.questioner = desk(), q
	_, problems := q.keeper.Hold(0, nil)
	for _, problem := range problems {
		r.say(problem)
	}
	spawn.Mode.Openings, spawn.Asks = q.keeper.Standing(), r.tty.CanAsk()
}

// answer decides whether the refused system call is made again.
func (q *questioner) answer(number uint64, r *pathguard.Refusal) *wire.Answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	answer := &wire.Answer{Question: number}
	key := strconv.FormatUint(number, 10)
	if need, ok := q.keeper.Need(plan.Shell, r); !ok || !q.allows(key, need) {
		return answer
	}
	answer.Once, answer.Lasting = grants.Openings(q.plan, plan.Shell, q.desk.TakeOnce(key)), q.keeper.Standing()
	// What was granted once stays mounted, since a shell may have entered it. The guard lets nothing more be opened there.
	_, problems := q.keeper.Hold(0, answer.Once)
	for _, problem := range problems {
		q.say(problem)
	}
	answer.Again = len(problems) == 0
	return answer
}

// allowsHost decides whether a refused connection is made after all.
func (q *questioner) allowsHost(r *pathguard.Refusal) bool {
	const onceFor = 10 * time.Second // a download is many connections
	made := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	need, ok := q.keeper.Need(plan.Shell, r)
	if !ok || time.Since(q.reached[need.Grant]) < onceFor {
		return ok
	}
	allowed := q.isGranted(need) || (made.After(q.weary) && q.allows(r.Path, need))
	if len(q.desk.TakeOnce(r.Path)) > 0 {
		q.reached[need.Grant] = time.Now()
	}
	return allowed
}

// allows asks only what no earlier answer has settled.
func (q *questioner) allows(key string, need approval.Need) bool {
	return q.isGranted(need) || (!slices.ContainsFunc(q.declined, need.IsMetBy) && q.ask(key, need))
}

func (q *questioner) isGranted(need approval.Need) bool {
	return slices.ContainsFunc(q.desk.Standing(), need.IsMetBy)
}

// ask spares the person a run of questions: after a few files it asks for their folder, and
// a no to a file outside holds for its folder.
func (q *questioner) ask(key string, need approval.Need) bool {
	if !q.tty.CanAsk() {
		return false
	}
	folder := need.Grant.ForFolder(path.Dir(need.Grant.Target))
	isOneOfMany := need.OnlyOutside && q.keeper.MayOpen(plan.Shell, folder.Target)
	if isOneOfMany && !q.wasAsked(need.Grant) {
		if q.asked[folder]++; q.asked[folder] >= grants.ManyFiles {
			need.Grant = folder
		}
	}
	question := &approval.Question{Tool: plan.Shell, Call: q.command, Key: key, Needs: []approval.Need{need}}
	outcome := q.desk.Ask(approval.WithAsker(q.ctx, q.tty), question)
	isUnasked := outcome.Answer == approval.No && outcome.Noes == 0
	if outcome.Notice != "" && q.ctx.Err() == nil && (!isUnasked || !q.excused) {
		q.say(outcome.Notice)
	}
	// Only a question that the person saw is settled for the rest of the run.
	if q.excused = isUnasked; isUnasked || outcome.Answer != approval.No {
		return !isUnasked
	}
	if outcome.Noes >= manyNoes {
		q.weary = time.Now()
	}
	if q.declined = append(q.declined, need.Grant); isOneOfMany && need.Grant.Kind != folder.Kind {
		q.declined = append(q.declined, folder)
	}
	return false
}

// wasAsked keeps a file that is granted once, again and again, from counting as many.
func (q *questioner) wasAsked(g policy.Grant) bool {
	if g.IsFolder() {
		return true
	}
	q.asked[g]++
	return q.asked[g] > 1
}
