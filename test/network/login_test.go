package network_test

import (
	"testing"

	"supervisor/test/network/servers"
)

func TestGitLogsInWithAPlaceholderUnasked(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, n *internet) {
		repository := servers.Guarded(n.token, servers.Git(t))
		n.HTTPS("git.test", repository)
		n.HTTPS("other.test", repository)
		n.jail("--secret TOKEN@git.test --allow-host other.test", `export GIT_TERMINAL_PROMPT=0
			git push -q https://git.test/project.git main
			fill() { echo "url=$1" | git credential fill 2>&1 | xargs; }
			has "$(fill https://me@git.test)" "username=me password=$TOKEN"
			has "$(fill https://other.test)" "could not read Username"
			has "$(fill http://git.test)" "could not read Username"
			git config --global credential.helper '!f() { echo username=own; echo password=own; }; f'
			has "$(fill https://git.test)" "username=own password=own"`)
	})
}
