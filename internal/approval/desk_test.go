package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"supervisor/internal/policy"
)

func read(path string) policy.Grant {
	return policy.Grant{Tool: "bash", Kind: policy.GrantRead, Target: path}
}

func about(key string, grants ...policy.Grant) *Question {
	q := &Question{Tool: "bash", Call: key, Key: key}
	for _, g := range grants {
		q.Needs = append(q.Needs, Need{Grant: g, Reason: "it is outside"})
	}
	return q
}

// person takes some time to give one answer.
type person struct {
	answer         Answer
	takes          time.Duration
	blind          bool
	asked, reading atomic.Int32
	overlapped     atomic.Bool
}

func (p *person) Channel() Channel { return Channel{By: ByClient, Blind: p.blind} }

func (p *person) Ask(ctx context.Context, _ *Question) Answer {
	p.asked.Add(1)
	defer p.reading.Add(-1)
	if p.reading.Add(1) > 1 {
		p.overlapped.Store(true)
	}
	select {
	case <-time.After(p.takes):
	case <-ctx.Done():
	}
	return p.answer
}

func (p *person) at(t *testing.T) context.Context { return WithAsker(t.Context(), p) }

func TestWhatEachAnswerLeaves(t *testing.T) {
	need, carried, call := read("/a"), read("/carried"), policy.Grant{Tool: "edit", Kind: policy.GrantCall, Target: "digest"}
	type grants = []policy.Grant
	for name, c := range map[string]struct {
		needs                 grants
		given, want           Answer
		fault                 error
		once, standing, saved grants
		notice                bool
	}{
		"no":       {needs: grants{need}},
		"nonsense": {needs: grants{need}, given: 9},
		"once":     {needs: grants{need}, given: Once, want: Once, once: grants{carried, need}},
		"session":  {needs: grants{need, need}, given: Session, want: Session, once: grants{carried}, standing: grants{need}},
		"always": {needs: grants{need, call}, given: Always, want: Always, once: grants{carried},
			standing: grants{need, call}, saved: grants{need}, notice: true},
		"only a call": {needs: grants{call}, given: Always, want: Session, once: grants{carried}, standing: grants{call}, notice: true},
		"a full disk": {needs: grants{need}, given: Always, want: Session, fault: errors.New("full"), once: grants{carried},
			standing: grants{need}, saved: grants{need}, notice: true},
	} {
		var (
			saved  grants
			events []Event
		)
		d := NewDesk(Config{
			Save:   func(g grants) error { saved = g; return c.fault },
			Report: func(e Event) { events = append(events, e) },
		})
		q := about("k", c.needs...)
		q.Carry = grants{carried}
		got := d.Ask((&person{answer: c.given}).at(t), q)
		if got.Answer != c.want || (got.Notice != "") != c.notice || len(events) != 1 || events[0].Answer != c.want {
			t.Errorf("%s: %+v, %+v", name, got, events)
		}
		if d.TakeOnce("other") != nil || !slices.Equal(d.TakeOnce("k"), c.once) || d.TakeOnce("k") != nil ||
			!slices.Equal(d.Standing(), c.standing) || !slices.Equal(saved, c.saved) {
			t.Errorf("%s: standing %v, saved %v", name, d.Standing(), saved)
		}
	}
}

func TestAThousandEqualQuestionsAreOne(t *testing.T) {
	for answer, want := range map[Answer]int32{No: 0, Once: 1, Session: 1000} {
		synctest.Test(t, func(t *testing.T) {
			d, p := NewDesk(Config{}), &person{answer: answer, takes: time.Second}
			var (
				calls   sync.WaitGroup
				allowed atomic.Int32
			)
			for range 1000 {
				calls.Go(func() {
					if d.Ask(p.at(t), about("k", read("/a"))).Answer != No {
						allowed.Add(1)
					}
				})
			}
			if calls.Wait(); p.asked.Load() != 1 || allowed.Load() != want {
				t.Errorf("%v: asked %d times, allowed %d", answer, p.asked.Load(), allowed.Load())
			}
		})
	}
}

func TestOneQuestionAtATimeAndNoneForWhatStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, p := NewDesk(Config{}), &person{answer: Session, takes: time.Second}
		var calls sync.WaitGroup
		for i := range 30 {
			calls.Go(func() {
				if got := d.Ask(p.at(t), about(fmt.Sprint(i), read(fmt.Sprint("/", i%3)))); got.Answer != Session {
					t.Errorf("got %+v", got)
				}
			})
		}
		if calls.Wait(); p.asked.Load() != 3 || p.overlapped.Load() {
			t.Errorf("asked %d times", p.asked.Load())
		}
	})
}

func TestALateYesIsSilenceAndAnUnusedOneExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var by string
		d, start := NewDesk(Config{Patience: time.Minute, Report: func(e Event) { by = e.By }}), time.Now()
		got := d.Ask((&person{answer: Always, takes: time.Hour}).at(t), about("k", read("/a")))
		if got.Answer != No || by != BySilence || time.Since(start) != time.Minute || d.Standing() != nil {
			t.Errorf("got %+v by %s", got, by)
		}
		d.Ask((&person{answer: Once}).at(t), about("k", read("/b")))
		if time.Sleep(ticketLife + time.Second); d.TakeOnce("k") != nil || d.HasOnce() {
			t.Error("the yes still waits")
		}
	})
}

func TestAPersonIsNotPestered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, p := NewDesk(Config{}), &person{}
		for _, c := range []struct {
			key   func(int) string
			asked int32
		}{{func(int) string { return "k" }, 1}, {func(i int) string { return fmt.Sprint(i) }, maxNoes}, {func(int) string { return "k" }, 1}} {
			for i := range 100 {
				d.Ask(p.at(t), about(c.key(i), read("/a")))
			}
			if asked := p.asked.Swap(0); asked != c.asked {
				t.Errorf("asked %d times, want %d", asked, c.asked)
			}
			time.Sleep(rest)
		}
	})
}

func TestSlowNoesAreARowToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, p := NewDesk(Config{}), &person{takes: 2 * rest}
		for i, want := range []int{1, 2, 3, 4, maxNoes, 0} {
			if got := d.Ask(p.at(t), about(fmt.Sprint(i), read("/a"))); got.Noes != want {
				t.Errorf("question %d: got %+v", i, got)
			}
		}
		if asked := p.asked.Load(); asked != maxNoes {
			t.Errorf("asked %d times", asked)
		}
	})
}

func TestADroppedQuestionDoesNotHoldUpItsEqual(t *testing.T) {
	for _, blind := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := NewDesk(Config{})
			ctx, cancel := context.WithCancel((&person{takes: time.Hour, blind: blind}).at(t))
			defer cancel()
			go d.Ask(ctx, about("k", read("/a")))
			if synctest.Wait(); !blind {
				time.AfterFunc(time.Second, cancel)
			}
			if got := d.Ask((&person{answer: Once}).at(t), about("k", read("/a"))); got.Answer != Once {
				t.Errorf("blind %v: %+v", blind, got)
			}
		})
	}
}

func TestACallThatHasEndedLeavesNoQuestion(t *testing.T) {
	d := NewDesk(Config{Folder: t.TempDir()})
	defer d.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := d.Ask(ctx, about("k", read("/a"))); got.Answer != No || got.Waiting || len(d.state().Waiting) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestWithNoWayToAPerson(t *testing.T) {
	if got := NewDesk(Config{}).Ask(t.Context(), about("k", read("/a"))); got.Answer != No || got.Waiting || !strings.Contains(got.Notice, "HOME") {
		t.Errorf("got %+v", got)
	}
}
