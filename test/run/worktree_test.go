package run_test

import (
	"testing"

	"supervisor/test/harness"
)

func TestWorktree(t *testing.T) {
	asEveryone(t, map[string]string{
		"it is made, trusted for the run, and reused": `put .supervisor/config.toml "paths.hidden = ['notes.txt']"
			put .env.test A=made-up; git add .; git commit -qm settings; mkdir sub; cd sub
			status 1 supervisor run --worktree fix/a -- cat notes.txt; says "refused to read $HOME/.vibe/worktrees/work-"
			tree=$(echo ~/.vibe/worktrees/work-*/fix+a); [ -z "$(git -C $tree status --porcelain)" ]
			status 0 supervisor run --worktree fix/a -- sh -c 'echo new > file; git add file; git commit -qm more'
			[ "$(git log -1 --format=%s fix/a)" = more ]; [ ! -e ../file ]
			status 1 supervisor run --worktree fix/a -- rm .supervisor/config.toml
			status 0 supervisor run --workdir $tree -- cat notes.txt; says ignoring; [ ! -e $list ]
			status 0 supervisor run --workdir $tree --worktree second -- cat file`,
		"an existing branch": `git branch old; git commit -qm later --allow-empty
			status 0 supervisor run --policy read-only --worktree old -- git log -1 --format=%s; says start`,
		"--agent excuses a default that is switched off": `put ~/.vibe/config.toml "default_agent = 'ask'\nenabled_agents = ['plan']"
			quiet supervisor run --worktree a --agent plan -- true`,
		"two starts at once": `supervisor run --worktree a -- test -e notes.txt & one=$!
			supervisor run --worktree a -- test -e notes.txt; wait $one`,
		"explain makes nothing": `status 125 supervisor explain --worktree a write f; says "does not exist yet"
			[ ! -e ~/.vibe ]; [ $(git branch | wc -l) = 1 ]
			status 0 supervisor run --worktree a -- true; status 0 supervisor explain --worktree a write f; says /a/f`,
		"a refusal leaves nothing": `git branch fix/a; before=$(find .git -type f | sort)
			refused() { status 125 supervisor run --worktree="$1" "${@:3}" -- true; says "$2"; [ ! -e ~/.vibe ] || fail left
				[ "$(find .git -type f | sort)" = "$before" ] || fail changed; }
			for name in ../up /abs -f 'a b' a..b HEAD x.lock .hidden a/ '@{-1}'; do refused "$name" "no name for a branch"; done
			refused main "work there"; refused fix "another name"
			refused a "no git repository" --workdir ../elsewhere
			git init -q ../elsewhere; refused a "first commit" --workdir ../elsewhere
			VIBE_HOME=$PWD/home refused a VIBE_HOME
			echo '* filter=broken' > .git/info/attributes; before=$(find .git -type f | sort)
			git config filter.broken.smudge false; git config filter.broken.required true; refused a filter
			rm .git/info/attributes; quiet supervisor run --worktree a -- true`,
		"something else is in its place": `status 0 supervisor run --worktree a -- true; tree=$(echo ~/.vibe/worktrees/*/a)
			echo initializing > .git/worktrees/a/locked; status 125 supervisor run --worktree a -- true; says interrupted
			rm -r .git/worktrees/a/locked $tree; status 125 supervisor run --worktree a -- true; says "git worktree prune"
			git init -q $tree; status 125 supervisor run --worktree a -- true; says "no worktree of this repository"; [ -d $tree/.git ]`,
	})
}

func TestMakingAWorktreeRunsNothingOnTheHost(t *testing.T) {
	asEveryone(t, map[string]string{
		"hooks, filters and the monitor": `
			for hook in post-checkout reference-transaction monitor; do
				put .git/hooks/$hook "#!/bin/sh\ntouch $TOP/elsewhere/ran-$hook $PWD/.git/ran-$hook"; chmod +x .git/hooks/$hook
			done
			echo 'notes.txt filter=loud' > .git/info/attributes; git config core.fsmonitor $PWD/.git/hooks/monitor
			git config filter.loud.smudge "touch $TOP/elsewhere/ran-filter $PWD/ran-filter; tr a-z A-Z"
			status 0 supervisor run --worktree a -- cat notes.txt; says PLAIN; [ -z "$(find $TOP -name 'ran-*')" ]
			git worktree add -q ../bare; ls ../elsewhere/ran-{post-checkout,reference-transaction,filter}`,
	})
}

func TestRootMakesAWorktreeForTheOwner(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{Root: true}).Must(`chmod 755 $TOP; chown -R 65534:65534 .
		supervisor run --worktree a -- git status --short; supervisor run --worktree a -- touch new
		[ -z "$(find . ~/.vibe/worktrees/*/a -user root)" ]`)
}
