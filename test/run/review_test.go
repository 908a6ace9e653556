package run_test

import (
	"strings"
	"testing"

	"supervisor/test/harness"
)

func TestChangesListsWhatTheRunWroteAndNothingElse(t *testing.T) {
	harness.Each(t, func(t *testing.T, m *harness.Machine) {
		got := m.Must(`
			echo all: > Makefile; echo x | tee old.txt kept.txt tool moved.txt > /dev/null; mkdir stash; echo x > stash/ci.yml
			supervisor run -- bash -c '
				echo more >> Makefile; sed -i s/plain/other/ notes.txt; rm old.txt; chmod +x tool; cat kept.txt; mv moved.txt "$(printf "odd\nname")"
				echo x > scratch; rm scratch; echo x > $(mktemp); echo x > .env; mkdir .github; mv stash .github/workflows
				ln -s ~/.ssh/key key; ln -s notes.txt alias; git add notes.txt
				mkdir -p node_modules/a; cd node_modules/a; for i in {1..3000}; do : > $i; done' > /dev/null 2>&1
			echo by the host > later.txt
			supervisor log --changes | tail -n +2 | sed 's/  (.*//' | tr -s ' '`)
		want := `! new .github/workflows/ci.yml
! changed Makefile
! new key
! 3000 files node_modules/
! changed tool
 2 files .git/
 new alias
 removed moved.txt
 changed notes.txt
 new 'odd\nname'
 removed old.txt
 removed stash`
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		if got := m.Must(`supervisor run -- cat notes.txt > /dev/null; supervisor log --changes`); !strings.HasPrefix(got, "nothing") {
			t.Errorf("a run that only read: %s", got)
		}
		if got := m.Shell(`rm -r ~/.local/state/supervisor/changes; supervisor log --changes --session all`); got.Status != 1 || !strings.Contains(got.Output, "no longer kept") {
			t.Errorf("a lost list: %+v", got)
		}
	})
}

func TestTheListOfAKilledRunCountsAsIncomplete(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(prelude + `
		supervisor run -- sh -c 'touch step-up; exec sleep 100' & await up
		supervisor log --changes
		kill -KILL $!; wait $! || true`)
	if got := m.Shell(`supervisor log --changes`); got.Status != 1 || !strings.Contains(got.Output, "it was killed") {
		t.Errorf("%+v", got)
	}
}

func TestASuggestionKnowsSecretFilesWithoutItsWorkspace(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	got := m.Must(`mkdir -p ../gone ../lib; echo x | tee ../lib/a.h > ../lib/.env
		supervisor run --workdir ../gone -- cat $TOP/lib/a.h $TOP/lib/.env 2> /dev/null || rmdir ../gone
		session=$(supervisor log | head -n 1 | cut -d ' ' -f 3)
		supervisor log --suggest --session $session`)
	harness.Want(t, got, `/lib/a.h",`, "/lib/.env: it is a secret file")
}

func TestASuggestedPolicyLetsTheWorkThroughAndNoSecret(t *testing.T) {
	harness.Each(t, func(t *testing.T, m *harness.Machine) {
		got := m.Must(`
			mkdir ../lib ../out; echo header > ../lib/a.h
			work='cat $0/lib/a.h && echo built > $0/out/result && cat .env'
			supervisor run -- bash -c "${work//&&/;}; cat ~/.ssh/key; echo x > .git/hooks/pre-push" $TOP > /dev/null 2>&1 && exit 1
			supervisor log --suggest > ../policy.toml
			supervisor log --summary
			supervisor run --policy ../policy.toml -- bash -c "$work && ! cat ~/.ssh/key $TOP/elsewhere/private.txt" $TOP
			cat ../out/result ../policy.toml`)
		for _, want := range []string{"header\n", "built\n", "TOKEN=", "hooks/pre-push: it is a git hook", "| ` read ` | ` .env ` | ` secret-file ` | 1 |"} {
			if !strings.Contains(got, want) || strings.Contains(got, m.Secret) {
				t.Fatalf("no %q in\n%s", want, got)
			}
		}
	})
}

func TestChangesAreNotHiddenByLinks(t *testing.T) {
	eachBackend(t, func(t *testing.T, m *harness.Machine) {
		m.Must(`echo all: | tee Makefile justfile Rakefile > untouched.mk; mkdir ../notes; echo x | tee ../notes/todo.sh > ../notes/private`)
		const list = ` 2>&1; supervisor log --changes | tail -n +2 | sed "s/  (.*//; s|$TOP||" | tr -s ' '`
		expectOutput(t, m, `supervisor run -- bash -ec '
			ln Makefile x; echo more >> x; rm x
			ln justfile y; exec 3< y; rm y; echo more >> /proc/self/fd/3
			ln Rakefile earlier; ln untouched.mk z; rm z
			echo new > build.rs; ln build.rs b; perl -e "rename q(build.rs), q(b)"; rm b
			mkdir hooks; ln -s hooks .husky'`+list,
			"! new .husky\n! changed Makefile\n! new build.rs\n! changed justfile\n new earlier")
		expectOutput(t, m, `supervisor run -- sh -c 'echo more >> earlier'`+list, "! changed Rakefile\n changed earlier")

		// One file is suggested, and can then be a root.
		const write = ` -- sh -c 'echo more >> $0/notes/todo.sh; cat $0/notes/private 2> /dev/null' $TOP`
		m.Must(`supervisor run -- sh -c 'echo more >> $0/notes/todo.sh' $TOP || supervisor log --suggest > ../policy.toml`)
		expectOutput(t, m, `supervisor run --policy ../policy.toml`+write+` 2> /dev/null || true`+list, "! changed /notes/todo.sh")
	})
}
