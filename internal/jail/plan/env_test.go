package plan

import (
	"slices"
	"testing"

	"supervisor/internal/policy"
)

func TestDefaultsYieldToTheUsersChoices(t *testing.T) {
	pol := &policy.Policy{
		PassEnv: policy.List{{Value: "PAGER", Preset: true}, {Value: "TERM", Preset: true}, {Value: "LC_*", Preset: true}, {Value: "TERM"}, {Value: "HOME"}},
		SetEnv:  policy.List{{Value: "EDITOR=set"}},
	}
	got := environment([]string{"PAGER=less", "TERM=xterm", "LC_ALL=C", "HOME=/host", "KEY=made-up"}, pol,
		[]string{"HOME=/jail"}, []string{"PAGER=cat", "TERM=dumb", "EDITOR=true"})
	if want := []string{"EDITOR=set", "HOME=/jail", "LC_ALL=C", "PAGER=cat", "TERM=xterm"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
