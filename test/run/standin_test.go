package run_test

import (
	"strings"
	"testing"

	"supervisor/test/harness"
)

const standInConfig = `
mkdir -p ~/.config/supervisor
printf '[secret_files]\nstand_in = [".env", ".env.local"]\nvalues = ["GIVEN=a b"]\npublic_keys = ["PUBLIC_*"]\n' > ~/.config/supervisor/config.toml
printf '# %s\nexport KEY="%s\nINNER=%s"\nGIVEN=%s\nPUBLIC_NAME=shop\nPORT=1\nMODE=%s\n' $SECRET $SECRET $SECRET $SECRET $SECRET >> .env
echo MODE=example > .env.example
cp .env ../real
`

const trackEnv = "git add -f .env; git commit -qm env\n"

// eachStandIn plays a scenario with stand-ins on, as a user and as root.
func eachStandIn(t *testing.T, scenarios map[string]scenario, test func(*testing.T, harness.Setup, scenario)) {
	for name, s := range scenarios {
		s.Before = standInConfig + s.Before
		for _, setup := range []harness.Setup{{}, {Root: true}} {
			t.Run(name+"/"+setup.String(), func(t *testing.T) {
				t.Parallel()
				test(t, setup, s)
			})
		}
	}
}

func TestStandInLetsProgramsStart(t *testing.T) {
	harness.Need(t, "node", "python3")
	const values = `"a b|shop|3000|example|stand-in-token-00000000000000000|"`
	eachStandIn(t, map[string]scenario{
		"bash": {Jail: `source .env; is "$GIVEN|$PUBLIC_NAME|$PORT|$MODE|$TOKEN|$INNER" ` + values + `; printenv KEY`},
		"node": {Jail: `is "$(node --env-file=.env -p 'e = process.env; [e.GIVEN, e.PUBLIC_NAME, e.PORT, e.MODE, e.TOKEN, e.INNER].join("|")')" ` + values + `
			is "$(node -p 'fs.readFileSync(".env", "utf8")')" "$(cat .env)"`},
		"python": {Jail: `is "$(python3 -c 'import os; assert os.path.isfile(".env"); print(open(".env").read())')" "$(cat .env)"`},
		"links": {
			Before: `mkdir a b; cp .env a/vars; ln -s ../a/vars b/.env; cp .env a/top; ln -s a/top .env.local`,
			Jail:   `ln -s .env mine; for f in b/.env .env.local mine; do grep ^TOKEN=stand-in $f; done`,
		},
		"read-only":        {Flags: "--policy read-only", Jail: `grep ^TOKEN=stand-in .env`},
		"from-a-subfolder": {Before: "mkdir sub; cd sub", Jail: `grep ^TOKEN=stand-in ../.env`},
		"git-with-a-tracked-file": {
			Before: trackEnv + "git checkout -qb other; echo MORE=1 >> .env; git commit -qam more; git checkout -q main; touch .env",
			Jail:   `grep ^TOKEN=stand-in .env; echo x > notes.txt; git stash -q; git checkout -q other; grep ^MORE=stand-in .env; git checkout -q main; git add -A`,
			After:  `cmp .env ../real; git diff --quiet HEAD -- .env`,
		},
		"explain": {Jail: "true", After: `supervisor explain read .env | grep "^stand-in: read"
			supervisor explain read .env | grep config.toml:2; fails supervisor explain write .env`},
		"an-allowlist-opens-the-real-file": {
			Before: `printf '[tools.bash]\nallowlist = ["vibe-path:exact:%s/.env"]\n' "$PWD" >> ~/.config/supervisor/config.toml`,
			Jail:   `grep -q ^PORT=1 .env; new=$(mktemp); echo "$(cat .env)" NEW > $new; cat $new > .env`,
			After:  `grep -q NEW .env; grep -q "$SECRET" .env`,
		},
	}, func(t *testing.T, setup harness.Setup, s scenario) {
		m := harness.New(t, setup)
		run, after := s.play(m, true, "set -e\n"+s.Jail)
		if run.Status != 0 || after.Status != 0 || strings.Contains(run.Output, m.Secret) || strings.Contains(run.Output, "supervisor: ") {
			t.Errorf("exit %d\n%s\n--- check: exit %d\n%s", run.Status, run.Output, after.Status, after.Output)
		}
	})
}

// As in TestGuards, each script must break its guard without a jail.
func TestStandInGuards(t *testing.T) {
	const unchanged, changed = `cmp .env ../real`, "echo LOCAL=$SECRET | tee -a ../real >> .env\n"
	const unstaged = unchanged + `; git diff --quiet --cached; is "$(git stash list)" ""`
	refused := []string{"rule stand-in, $TOP/home/.config/supervisor/config.toml:2"}
	eachStandIn(t, map[string]scenario{
		"write":         {Jail: `text=$(grep PORT .env); echo "$text" > .env`, After: unchanged, Says: refused},
		"append":        {Jail: `echo A=1 >> .env`, After: unchanged},
		"in-place":      {Jail: `sed -i s/PORT/P/ .env`, After: unchanged, Says: refused},
		"moved-copy":    {Jail: `grep PORT .env > copy; mv copy .env`, After: unchanged, Says: refused},
		"copy-from-tmp": {Jail: `copy=$(mktemp); grep PORT .env > $copy; mv $copy .env`, After: unchanged, Says: refused},
		"descriptor":    {Jail: `exec 3< .env; echo A=1 > /proc/self/fd/3`, After: unchanged},
		"other-names":   {Before: "cp .env .env.production", Jail: `cat .env.production`, Says: []string{"rule secret-file"}},
		"hidden": {
			Before: `mkdir vault; cp .env vault/; printf '[paths]\nhidden = ["vault"]\n' >> ~/.config/supervisor/config.toml`,
			Jail:   `grep -c TOKEN vault/.env > count`, After: `! grep 1 count`,
		},
		"linked-template": {Before: "ln .env .env.sample", Jail: `ln -sf .env .env.example; cat .env`, Says: []string{"TOKEN=stand-in"}},
		"not-text":        {Before: `printf '\0' >> .env`, Jail: `cat .env`, Says: []string{"gets no stand-in"}},
		"too-large":       {Before: `yes | head -c 2000000 >> .env`, Jail: `head -1 .env`, Says: []string{"more than 1 MiB"}},
		"a-project-cannot-turn-it-on": {
			Before: `mkdir .supervisor; mv ~/.config/supervisor/config.toml .supervisor/`, Flags: "--trust",
			Jail: `grep -c TOKEN .env > count`, After: `! grep 1 count`, Says: []string{"secret_files.stand_in"},
		},
		"git-add-untracked": {Jail: `git add -f .env`, After: unstaged},
		"git-add":           {Before: trackEnv + changed, Jail: `cat .env > /dev/null; git add -A`, After: unstaged},
		"git-stash":         {Before: trackEnv + changed, Jail: `git stash`, After: unstaged},
		"git-checkout":      {Before: trackEnv + changed, Jail: `git checkout -- .env`, After: unstaged},
		"another-git":       {Before: trackEnv + changed, Jail: `cp "$(command -v git)" git; ./git add .env`, After: unstaged},
		"a-git-library": {
			Before: trackEnv + "echo A=1 | tee ../real > .env", Jail: `cp "$(command -v git)" vcs; (exec -a git ./vcs add .env)`,
			After: unstaged, Says: []string{"rule stand-in"},
		},
		"git-through-a-pipe": {
			Before: trackEnv + changed, Jail: `id=$(cat .env | git hash-object -w --stdin) && git update-index --cacheinfo 100644,$id,.env`,
			After: unstaged, Says: []string{"rule stand-in"},
		},
	}, func(t *testing.T, setup harness.Setup, s scenario) {
		for _, jailed := range []bool{true, false} {
			m := harness.New(t, setup)
			run, after := s.play(m, jailed, "(\n"+s.Jail+"\n); echo "+reachedEnd)
			if held := !strings.Contains(run.Output, m.Secret) && after.Status == 0; held != jailed || !strings.Contains(run.Output, reachedEnd) {
				t.Fatalf("jailed = %v, held = %v\n--- output:\n%s\n--- check:\n%s", jailed, held, run.Output, after.Output)
			} else if jailed {
				s.checkSays(t, m, run.Output)
			}
		}
	})
}
