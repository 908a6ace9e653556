package gitsource

import (
	"slices"
	"testing"
)

func TestGitInheritsOnlyTheWayToAServer(t *testing.T) {
	passed, withheld := []string{"HTTPS_PROXY=a", "SSL_CERT_FILE=b"}, []string{"GIT_SSH_COMMAND=c", "GIT_ASKPASS=d", "LD_PRELOAD=e"}
	env, err := Git{Env: slices.Concat(passed, withheld)}.environment(noProtocol)
	if err != nil {
		t.Fatal(err)
	}
	for _, variable := range slices.Concat(passed, withheld) {
		if slices.Contains(env, variable) != slices.Contains(passed, variable) {
			t.Errorf("%s: git gets %q", variable, env)
		}
	}
}
