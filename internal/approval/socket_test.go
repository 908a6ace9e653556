package approval

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
	"supervisor/internal/statefile"
)

// longFolder does not fit in a socket's address.
func longFolder(t *testing.T) string {
	return filepath.Join(t.TempDir(), strings.Repeat("long", 40), Folder)
}

func open(t *testing.T, config Config) *Desk {
	d := NewDesk(config)
	t.Cleanup(d.Close)
	return d
}

func TestAPostedQuestionIsAnsweredOnce(t *testing.T) {
	folder := longFolder(t)
	d, desks, need := open(t, Config{Folder: folder}), Desks{folder, folder + "/.", folder + "-absent"}, read("/not \xff text")
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a plain start made the folder: %v", err)
	}
	first := d.Ask(t.Context(), about("k", need, read("/b")))
	if again := d.Ask(t.Context(), about("k", read("/b"), need)); !first.Waiting || again != first {
		t.Fatalf("%+v, then %+v", first, again)
	}
	states, err := desks.List()
	if err != nil || len(states) != 1 || len(states[0].Waiting) != 1 || states[0].Waiting[0].Question.Needs[0].Grant != need {
		t.Fatalf("%+v, %v", states, err)
	}
	for _, want := range []bool{true, false} {
		if _, found, err := desks.Answer(first.ID, Once); found != want || err != nil {
			t.Errorf("found: %v, %v", found, err)
		}
	}
	if got := d.TakeOnce("k"); !slices.Equal(got, []policy.Grant{need, read("/b")}) {
		t.Errorf("got %v", got)
	}
	second := d.Ask(t.Context(), about("k", need, read("/b")))
	if _, found, _ := desks.Answer(second.ID, No); !found || second.ID == first.ID {
		t.Errorf("got %+v", second)
	}
	if got := d.Ask(t.Context(), about("k", need, read("/b"))); got.Waiting || !strings.Contains(got.Notice, "refused") {
		t.Errorf("got %+v", got)
	}
	d.Close()
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestPostedQuestionsAreBoundedAndSettleTogether(t *testing.T) {
	folder := longFolder(t)
	d := open(t, Config{Folder: folder})
	var last Outcome
	for i := range maxPosted {
		last = d.Ask(t.Context(), about(fmt.Sprint(i), read("/a")))
	}
	over := d.Ask(t.Context(), about("over", read("/a")))
	if waiting := d.state().Waiting; !over.Waiting || len(waiting) != maxPosted || waiting[0].Question.Call != "1" {
		t.Fatalf("%+v, with %+v", over, waiting)
	}
	_, _, _ = Desks{folder}.Answer(last.ID, Session)
	if state := d.state(); len(state.Waiting) != 0 || len(state.Held) != 1 {
		t.Errorf("got %+v", state)
	}
}

func TestAPostedQuestionExpires(t *testing.T) {
	events := make(chan Event, 1)
	d := open(t, Config{Folder: longFolder(t), Patience: time.Millisecond, Report: func(e Event) { events <- e }})
	d.Ask(t.Context(), about("k", read("/a")))
	if e, got := <-events, d.Ask(t.Context(), about("k", read("/a"))); e.By != BySilence || e.Answer != No || got.Waiting || got.Answer != No {
		t.Errorf("%+v, then %+v", e, got)
	}
}

func TestRevocationReachesEveryHolderBeforeItIsConfirmed(t *testing.T) {
	folder, grant := longFolder(t), read("/a")
	var reported atomic.Int32
	config := Config{Folder: folder, Forget: func(policy.Grant) error { return errors.New("read-only") }, Report: func(e Event) {
		if time.Sleep(20 * time.Millisecond); e.Revoked {
			reported.Add(1)
		}
	}}
	session := open(t, config)
	session.Ask((&person{answer: Session}).at(t), about("k", grant))
	config.Saved = []policy.Grant{grant, read("/b")}
	saved := open(t, config)
	carrying := about("next", read("/c"))
	carrying.Carry = []policy.Grant{grant}
	saved.Ask((&person{answer: Session}).at(t), carrying)
	snapshot := saved.Standing()

	holders, err := Desks{folder}.Revoke(GrantID(grant))
	if holders != 2 || reported.Load() != 2 || err == nil || !strings.Contains(err.Error(), "still saved: read-only") {
		t.Errorf("%d holders, %d reports, %v", holders, reported.Load(), err)
	}
	if len(session.Standing())+len(saved.TakeOnce("next")) != 0 || slices.Contains(saved.Standing(), grant) || snapshot[0] != grant {
		t.Errorf("%v and %v stand", session.Standing(), saved.Standing())
	}
}

func TestTheSocketOfAKilledSupervisorIsRemoved(t *testing.T) {
	folder := longFolder(t)
	dir, err := statefile.MakeFolder(folder)
	fd, _ := newSocket()
	if err = errors.Join(err, unix.Bind(fd, address(dir, "1-dead.sock")), unix.Close(fd), unix.Close(dir)); err != nil {
		t.Fatal(err)
	}
	states, err := Desks{folder}.List()
	if left, _ := os.ReadDir(folder); len(states)+len(left) > 0 || err != nil {
		t.Errorf("%v, %v, %v", states, left, err)
	}
}

func FuzzProtocol(f *testing.F) {
	f.Add(encode(&request{Verb: verbAnswer, ID: "q0", Answer: Always}))
	f.Add(encode(&reply{State: State{Waiting: []Waiting{{Question: *about("k", read("/a"))}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			in  request
			out reply
		)
		if d := NewDesk(Config{}); decode(bytes.NewReader(data), maxRequest, &in) == nil && (d.perform(in).Found || d.Standing() != nil) {
			t.Errorf("%+v had an effect", in)
		}
		if decode(bytes.NewReader(data), maxReply, &out) == nil {
			for _, w := range out.State.Waiting {
				checkText(t, &w.Question)
			}
		}
	})
}
