package terminal

import (
	"testing"
	"time"

	"supervisor/internal/redact"
	"supervisor/internal/secrets"
)

func filteredRig(t *testing.T) *rig {
	r := newRig(t)
	r.Filter(redact.New([]redact.Pair{{Value: secrets.New("made-up-value"), With: "[KEY]"}}).Writer)
	return r.start(t)
}

func TestASlowValueAfterEnterIsRedacted(t *testing.T) {
	r := filteredRig(t)
	r.user.send("go\r")
	r.jail.await(t, "go\r")
	r.jail.send("<made-up")
	time.Sleep(3 * redact.PauseTime)
	r.jail.send("-value>")
	if shown := r.user.await(t, ">"); shown != "<[KEY]" {
		t.Errorf("%q", shown)
	}
}

func TestAnEchoShowsThoughItBeginsAValue(t *testing.T) {
	r := filteredRig(t)
	for _, key := range "made-up" {
		r.user.send(string(key))
		r.jail.await(t, string(key))
		// However long this test is held up, what follows comes in time to be the key's echo.
		if r.lastKey.Swap(new(time.Now().Add(time.Hour))) == nil {
			t.Fatal("the key was not noted")
		}
		r.jail.send(string(key))
		r.user.await(t, string(key))
		r.lastKey.Store(nil)
	}
	r.jail.send("-value>")
	if shown := r.user.await(t, ">"); shown != "[KEY]" {
		t.Errorf("%q", shown)
	}
}

func TestAPromptAndTheLastOutputShow(t *testing.T) {
	r := filteredRig(t)
	r.jail.send("y/n/m")
	r.user.await(t, "y/n/m")
	r.jail.send(" made-up")
	r.user.await(t, " ")
	r.jail.Close()
	r.user.await(t, "made-up")
}
