package session

import (
	"slices"
	"testing"
)

func TestUnattendedYieldsToTheUsersChoices(t *testing.T) {
	host := []string{"PAGER=less", "TERM=xterm"}
	env := unattended(append(slices.Clone(host), "GIT_EDITOR=from-policy"), host, []string{"TERM"})
	if want := []string{"PAGER=cat", "TERM=xterm", "GIT_EDITOR=from-policy"}; !slices.Equal(env[:3], want) || len(env) != len(unattendedSettings) {
		t.Errorf("got %v", env)
	}
}
