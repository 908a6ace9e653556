package run_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"supervisor/test/harness"
)

func TestExitStatus(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(`printf 'exit 7' > bare-script; printf '#!/nowhere\n' > broken; cp /usr/bin/true ../elsewhere/tool; chmod +x bare-script broken`)
	for command, want := range map[string]harness.Result{
		"true":                  {},
		"sh -c 'exit 42'":       {Status: 42},
		"sh -c 'kill -SEGV $$'": {Status: 139},
		"./bare-script":         {Status: 7},
		"./notes.txt":           {Status: 126, Output: "cannot execute: permission denied"},
		"no-such-program":       {Status: 127, Output: "no-such-program: command not found"},
		"./broken":              {Status: 127, Output: "its interpreter or loader"},
		"../elsewhere/tool":     {Status: 127, Output: "--add-dir " + m.Top + "/elsewhere"},
	} {
		got := m.Shell("supervisor run -- " + command)
		if got.Status != want.Status || !strings.Contains(got.Output, want.Output) || (want.Output == "") != (got.Output == "") {
			t.Errorf("%s: got %+v, want %+v", command, got, want)
		}
	}
}

func TestBytesPassUnchanged(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{}).Must(prelude + `
		head -c 3000000 /dev/urandom > data
		cat data | supervisor run -- cat | cmp - data
		supervisor run -- sh -c 'cat >&2' < data 2>&1 > /dev/null | cmp - data
		odd=$(printf 'a\377\n "b" $c')
		is "$(supervisor run --env "V=$odd" -- sh -c 'printf "%s|%s|%s" "$1" "$2" "$V"' sh "$odd" '')" "$odd||$odd"
		is "$(supervisor run -- sh -c 'test -p /dev/stdout && echo pipe')" pipe
		supervisor run -- yes | head -n 1; is "${PIPESTATUS[0]}" 141
		is "$(supervisor run -- sh -c 'ls /proc/$$/fd' 5< data | xargs)" "0 1 2"
		is "$(KEPT=1 APP_A=2 LOST=3 supervisor run --env KEPT --env 'APP_*' --env UNSET -- sh -c 'echo $KEPT$APP_A$LOST')" 12
		is "$(GITHUB_SHA=a GITHUB_TOKEN=b supervisor run --policy ci -- sh -c 'echo $CI$GITHUB_SHA$GITHUB_TOKEN')" truea
		is "$(cd /; supervisor run --workdir "$TOP/work" pwd)" "$TOP/work"
		is "$(ulimit -Sn 300; supervisor run -- sh -c 'ulimit -Sn')" 300
		is "$(supervisor run -- grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -f2 | sort -u)" 0000000000000000`)
}

func TestSignalsReachTheCommand(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	for _, signal := range []string{"TERM", "INT", "HUP", "QUIT", "USR1", "USR2"} {
		m.Must(prelude + `set -m; rm -f step-up
			supervisor run -- bash -c 'trap "exit 9" ` + signal + `; touch step-up; while :; do sleep 0.01; done' & await up
			kill -` + signal + ` $!; wait $! || status=$?; is "$status" 9`)
	}
	m.Must(prelude + `supervisor run -- sh -c 'touch step-go; exec sleep 100' & await go; kill $!; wait $! || status=$?; is "$status" 143`)
	m.Must(prelude + `rm step-go; supervisor run -- sh -c '(until grep -q "State:.T" /proc/$$/status; do sleep 0.01; done; touch step-go) & kill -STOP $$' &
		await go; kill -CONT $!; wait $!`)
}

func TestInitIsOutOfReach(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(_ *testing.T, m *harness.Machine) {
		m.Must(prelude + `supervisor run -- bash -ec "$(declare -f fails is)"'
			grep -q supervisor-init /proc/$PPID/cmdline # nothing below may be aimed at another process
			for thread in /proc/$PPID/task/*; do
				for signal in $(seq 64); do kill -$signal ${thread##*/} 2> /dev/null || true; done
				fails prlimit -p ${thread##*/} --nofile=1
				for entry in mem environ maps fd/0 cwd/notes.txt exe root/etc/passwd; do
					fails cat $thread/$entry; fails cat /proc/${thread##*/}/$entry
				done
			done
			fails strace -p $PPID; prlimit -p $$ --nofile=100; (cd /proc/$PPID; fails cat environ)
			is "$(cat notes.txt)" plain'`)
	})
}

func TestBadInputRunsNothing(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(`supervisor run -- true; git init -q ../broken; chmod 0 ../broken/.git/config; ln -s loop ../loop; mkdir -m 0 ../closed; ln -s ../elsewhere planted; mkfifo ../fifo.toml; truncate -s 1G ../huge.toml
		printf '[paths]\nhiden = []\n' > ../typo.toml; printf '\n[paths\n' > ../syntax.toml
		printf '[paths]\nreadable = ["~"]\n' > ../home.toml`)
	const listing = `cd "$TOP"; find . -name closed -prune -o ! -name 'output-*' -print | sort`
	before := m.Must(listing)
	for flags, cause := range map[string]string{
		"--add-dir ../missing":            "no such folder; create it",
		"--add-dir ../loop":               "form a loop",
		"--add-dir ../closed":             "you may not read it",
		"--add-dir notes.txt":             "not a folder",
		"--add-dir planted":               "pass that path",
		"--workdir planted":               "pass that path",
		"--workdir ../broken":             "cannot guard the files that it names",
		"--add-dir ~":                     "holds the home folder",
		"--add-dir /":                     "holds the home folder",
		"--add-dir ~/.ssh":                "is hidden by policies/groups/credentials.toml:",
		"--add-dir /proc":                 "belongs to the kernel",
		"--add-dir":                       "--add-dir needs a value",
		"--workdir ../missing":            "--workdir ../missing: no such folder",
		"--workdir . --workdir .":         "given twice",
		"--add-dirs x":                    `unknown flag --add-dirs (did you mean "--add-dir"?)`,
		"--policy readonly":               `(did you mean "read-only"?)`,
		"--policy ../typo.toml":           `typo.toml:2: unknown key "paths.hiden" (did you mean "paths.hidden"?)`,
		"--policy ../syntax.toml":         "syntax.toml:2: not valid TOML",
		"--policy ../home.toml":           "home.toml:2: ~: it holds the home folder",
		"--policy ../missing.toml":        "cannot read the policy",
		"--policy ../fifo.toml":           "not a regular file",
		"--policy ../huge.toml":           "at most 1 MiB",
		"--env =x":                        "NAME=VALUE",
		"--backend chroot":                "use auto, namespace, seccomp or container",
		"< ../elsewhere":                  "standard input is a folder",
		`--add-dir "$(printf '\033[2J')"`: `\x1b[2J`,
	} {
		if got := m.Shell("supervisor run " + flags + " -- touch ran"); got.Status != 125 || !strings.Contains(got.Output, cause) {
			t.Errorf("%s: got %+v, want 125 and %q", flags, got, cause)
		}
	}
	if after := m.Must(listing); after != before {
		t.Errorf("something was left behind: %s", firstDifference(before, after))
	}
	m.Must("supervisor run -- touch ran; test -e ran")
}

func TestAHostThatLacksAWallRunsNothing(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	const limited = `unshare -Ur sh -c 'echo %d > /proc/sys/user/max_user_namespaces; supervisor run --backend namespace -- touch ran'`
	for command, cause := range map[string]string{
		fmt.Sprintf(limited, 0): "raise the sysctl user.max_user_namespaces",
		harness.Build(t, 1, "supervisor/cmd/supervisor") + "/supervisor run -- touch ran": "Landlock",
		"supervisor run -- supervisor run -- touch ran":                                   "an outer sandbox",
	} {
		if got := m.Shell(command + "; echo $?; test ! -e ran"); got.Status != 0 || !strings.HasSuffix(got.Output, "\n125") || !strings.Contains(got.Output, cause) {
			t.Errorf("%s: got %+v, want 125 and %q", command, got, cause)
		}
	}
	m.Must(fmt.Sprintf(limited, 9) + "; test -e ran")
}

func TestRefusalsAreFewSafeAndLogged(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	output := m.Must(`cp .env "$(printf '.env.\033]0;x\a\nsupervisor: forged')"
		supervisor run --env "KEY=$SECRET" -- bash -c 'exec 2> /dev/null
			cat .env.*; for i in $(seq 300); do cat .env; echo x > .env.n$i; done; cat ~/.ssh/none; true' "$SECRET"`)
	if lines := strings.Split(output, "\n"); len(lines) != 6 || strings.ContainsAny(output, "\x1b\a") ||
		!strings.Contains(lines[5], "297 other paths were refused") {
		t.Errorf("got:\n%s", output)
	}
	log := m.Must(`supervisor log --verify; supervisor log --json; supervisor run -- sh -c '! ls ~/.local/state/supervisor 2> /dev/null'`)
	for _, part := range []string{".env.n300", "secret-file", "KEY", "bash -c"} {
		if !strings.Contains(log, part) {
			t.Errorf("the log lacks %q", part)
		}
	}
	if strings.Contains(log, m.Secret) {
		t.Error("the log holds the secret")
	}
}

func TestPrivateFoldersAreFreshAndCachesLast(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(_ *testing.T, m *harness.Machine) {
		m.Must(prelude + `mkdir -p ~/.npm/_cacache/old ../other; echo host > ~/.npm/_cacache/old/f
			own=${TOP##*/}.f # without namespaces, parallel tests share these folders
			files="/tmp/$own /var/tmp/$own /dev/shm/$own "'~/f ~/.cache/f $XDG_RUNTIME_DIR/f ~/.cache/go-build/f ~/.npm/_cacache/old/new'
			left() { supervisor run "$@" -- sh -c "cat $files ~/.npm/_cacache/old/f 2> /dev/null" 2> /dev/null | xargs; }
			supervisor run -- sh -ec "for f in $files; do echo jail > \$f; done"
			is "$(left)" "jail jail host"
			is "$(left --workdir ../other)" host
			is "$(ls ~/.cache/supervisor | wc -l)" 2

			rmdir ../other; mkdir ../third
			supervisor run --workdir ../third -- sh -c 'until [ -e done ]; do sleep 0.01; done' &
			until [ "$(readlink ~/.cache/supervisor/*/workspace | sort | xargs)" = "$TOP/third $TOP/work" ]; do sleep 0.01; done
			touch ../third/done; wait`)
	})
}

func TestAModuleCacheThatTheHostHasNotFilledLasts(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(_ *testing.T, m *harness.Machine) {
		m.Must(prelude + `mkdir ../empty ~/empty
			for folder in $TOP/{absent,empty} ~/{absent,empty}; do
				GOMODCACHE=$folder supervisor run -- sh -ec 'mkdir -p $GOMODCACHE/cache; echo kept > $GOMODCACHE/cache/f'
				is "$(GOMODCACHE=$folder supervisor run -- sh -c 'cat $GOMODCACHE/cache/f')" kept
				gone $folder/cache
			done
			for folder in $TOP/elsewhere /run/supervisor; do
				GOMODCACHE=$folder supervisor run -- sh -ec 'cat notes.txt; ! cat $GOMODCACHE/private.txt'
			done
			is "$(find ~/.cache/supervisor -name '*run+-supervisor' -o -name '*elsewhere*' 2> /dev/null)" ""`)
	})
}

func TestCachesLastInAHomeWithALongPath(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(_ *testing.T, m *harness.Machine) {
		m.Must(prelude + `name=$(printf %0130d 0); HOME=$TOP/$name/$name; mkdir -p ~/.npm/_cacache
			supervisor run -- sh -ec 'echo a > ~/.cache/go-build/f; echo b > ~/.npm/_cacache/f'
			is "$(supervisor run -- sh -c 'cat ~/.cache/go-build/f ~/.npm/_cacache/f' | xargs)" "a b"`)
	})
}

func TestHelpRunsNothing(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{}).Must(prelude + `echo 'touch ran' > script
		for words in "run sh script" "-- --run sh script" "run -- -- sh script"; do supervisor help $words > out; grep -q '^Usage: supervisor run' out; done
		gone ran; supervisor help trust add > out; grep -q -e --approve-widenings out
		supervisor run sh script --help; [ -e ran ]`)
}

func TestAUserWithoutAHome(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	for _, home := range []string{"HOME=/nonexistent", "HOME=/", "HOME=/dev/null", "HOME=/usr/sbin", "HOME=relative"} {
		m.Must(home + ` supervisor run -- sh -ec 'echo x > ~/f; echo x > ~/.cache/go-build/f; ! cat .env'`)
	}
}

// Each verdict is compared with what the kernel then does in a real jail.
func TestExplainAgreesWithTheJail(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Must(`mkdir -p node_modules/m .vscode; touch .env.example node_modules/m/.env .vscode/a; ln .env alias; ln -s .env link
		ln -s ../elsewhere out; ln -s "$PWD" ../elsewhere/back`)
	for question, want := range map[string]string{
		"read notes.txt": "allow workspace", "write new": "allow workspace", "read .env.example": "allow workspace",
		"read node_modules/m/.env": "allow workspace", "read /etc/passwd": "allow read-only", "write /tmp/${TOP##*/}": "allow private",
		"read .vscode/a": "allow workspace", "write .vscode/a": "deny protected", "write .mcp.json": "deny protected",
		"read .env": "deny secret-file", "read alias": "deny secret-file", "read link": "deny secret-file", "write .envrc": "deny secret-file",
		"write .git/hooks/pre-push": "deny git-hook", "read .git/config": "filter git-config", "write /usr/new": "deny read-only",
		"read out/private.txt": "deny outside", "read ../elsewhere/back/notes.txt": "deny outside", "read ~/.ssh/key": "deny hidden",
	} {
		if strings.Contains(question, "/back/") && m.Setup.SharesHost() {
			want = "allow workspace" // the link is there, and only where it leads is judged
		}
		result := m.Shell("supervisor explain --json " + question)
		var got struct{ Verdict, Rule, Remedy string }
		if err := json.Unmarshal([]byte(result.Output), &got); err != nil {
			t.Fatalf("%s: %v: %s", question, err, result.Output)
		}
		op, path, _ := strings.Cut(question, " ")
		refused := m.Shell(fmt.Sprintf("supervisor run -- sh -c \": %s %s\"", map[string]string{"read": "<", "write": ">>"}[op], path)).Status != 0
		if got.Verdict+" "+got.Rule != want || refused != (got.Verdict == "deny") || refused != (result.Status == 1) || refused != (got.Remedy != "") {
			t.Errorf("%s: got %+v, exit %d, refused in the jail: %v; want %s", question, got, result.Status, refused, want)
		}
	}
	if got := m.Shell("supervisor explain read .env").Output; !strings.Contains(got, "policies/default.toml:") {
		t.Errorf("no file and line in: %s", got)
	}
}
