package mcpproc

import (
	"slices"
	"testing"

	"supervisor/internal/policy"
)

func TestAWrittenTokenIsKnownAsTheServerGetsIt(t *testing.T) {
	pol, err := policy.Load(policy.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	server := &policy.Server{URL: "https://a.invalid/?page=2&api_key=made%2Bup%3D", Headers: []string{"X-Token:  Bearer made-up ", "Cookie: id=first==; b=second"}}
	var got []string
	for _, token := range writtenTokens(pol, server) {
		got = append(got, token.Value.Reveal())
	}
	if want := []string{"made-up", "first==", "second", "made%2Bup%3D", "made+up="}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
