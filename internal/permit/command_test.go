package permit

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
)

var strictList = deny("bash", "rm -rf", "git push --force", "git clean", "vim", "bash -i", "sudo -i", "find -delete", "go test -race",
	"sed -i", "kill -9", "git checkout -- .", "chmod -R 777", `git commit -m "a b"`, "./deploy.sh", "export TOKEN=1")

func TestTheDenylistSeesThrough(t *testing.T) {
	texts := []string{
		"env /bin/rm -fr", "rm -r -f d", "rm d -rf", "rm -vfr d", "rm -rfvr d", `r\m -r"f" d`, `'rm' "-rf"`, `$'\x72\155' -rf`, "rm -\\\nrf d",
		"$DIR/rm -rf d", "rm -rf $D", "$SUDO rm -rf d", "X=1 rm -rf d", "rm 2>/dev/null -rf d",
		"git -C x push --force", "git push origin main --force", "git -c a=b --no-pager clean -x", "git $OPTS clean", "git push --force=yes",
		"sudo -u root rm -rf d", "sudo -- vim", "env -i A=1 B=2 vim", "env - vim", "env -u X vim", "timeout 5 vim", "timeout -s KILL 5s vim",
		"timeout -v 5 vim", "timeout $T vim", "nice -n 5 nohup vim f", "xargs -I{} rm -rf {}", "xargs -I {} -P 4 vim {}", "xargs -I file rm -rf file",
		"flock lock vim", "flock -n lock vim", "flock lock -c 'vim f'", "command vim", "command -p vim", "exec -a x vim", "builtin eval vim", "time vim",
		"env -S 'vim f'", "watch -n 1 'ls; vim f'", "uv run vim", "busybox rm -rf d",
		`find . -exec rm -rf {} +`, `find . -exec ls {} \; -execdir vim {} \;`, `find . -exec sh -c 'vim "$1"' _ {} \;`, "find . -name x -delete",
		"sh -c 'vim f'", "bash -ec 'ls; vim'", "bash -o pipefail -c vim", "bash -c -- vim", `bash -c "sh -c 'eval vim'"`, `eval "rm -rf $x"`, "eval rm -rf d",
		"trap 'rm -rf d' EXIT", "bash <<EOF\nvim\nEOF", "sudo sh -s <<'EOF'\nvim\nEOF", "sh <<< 'vim f'", "bash -li", "bash --norc -i", "sudo -i ls",
		"ls | vim", "ls || vim", "(vim)", "{ vim; }", "! vim", "!(vim)", "vim &", "f() { vim; }", "for a in b; do vim; done", "while vim; do :; done",
		"case a in a) vim;; esac", "if :; then :; else vim; fi", "echo `vim`", `echo "$(vim)"`, "cat <(vim)", "ls > $(vim)", "a=$(vim)", "a=(1 $(vim))",
		"echo ${a:-$(vim)}", "echo $((1 + $(vim)))", "[[ $(vim) ]]", "cat <<EOF\n$(vim)\nEOF", "coproc vim", "local a=$(vim)", "export TOKEN=1",
		"echo a\r#;vim", "ls # \\\nvim", "echo \xff; vim", "vim; &&", "((ls) ; vim )", "echo $((ls) ; vim )", "echo ${a b}; rm -rf d",
		"go test ./... -race", "sed -i.bak s/a/b/ f", "sed -ni p f", "kill -9 1", "git checkout HEAD -- .", "chmod 777 -vR d", `git commit -m 'a b'`, "scripts/deploy.sh",
	}
	for _, config := range []option{nil, always, autoApprove, allow("bash", "rm", "git", "vim", "env", "sudo")} {
		r := rules(t, strictList, config)
		expect(t, r, "deny", texts...)
		for _, text := range texts {
			if d := r.Command("bash", text, []policy.Grant{exact(text), {Tool: "bash", Kind: policy.GrantTool}}); d.Verdict != Deny {
				t.Errorf("%q: a grant beats the denylist", text)
			}
		}
	}
}

func TestAutoApproveRunsWhatOnlyLooksDenied(t *testing.T) {
	expect(t, rules(t, strictList, autoApprove), "allow free",
		"vimdiff a b", "echo vim", "echo 'rm -rf d'", "rm -r d", "rm -f a", "rm -- -rf", "git rm -rf d", "ls # vim", "grep -rf pats rm",
		"git push", "git push --force-with-lease", "git stash push --force", "git commit -m clean", "git log --grep clean", "git checkout .",
		"bash -init", "bash -c 'grep -i x'", "bash install.sh -i", "sudo grep -i x f", "sudo -n grep -i x f", "sudo -u root apt install vim",
		"timeout 5 grep vim f", "timeout -k 1 5 grep vim f", "xargs -0 grep vim", "xargs -r grep 'vim f'", "env A=vim ls", "nice -n 5 make vim",
		"command -v vim", "command -v python", "which vim", "xargs python", "uv run python -V", "flock vim ls", "$GREP vim f",
		"find . -name vim", `find . -exec grep vim {} \; -name vim`, "find . -depth -executable", "go test -cover -parallel 2",
		"cat <<EOF\nvim\nEOF", "cat <<'EOF'\n$(vim)\nEOF", "bash run.sh <<EOF\nvim\nEOF", "python <<EOF\nvim = 1\nEOF", "sh -c python < a.py",
		"a=(vim f)", "for a in vim; do :; done", "case a in vim) ;; esac", "vim() { :; }",
		// Valid bash that the library cannot parse.
		"((ls) ; echo vim )", "echo $((ls) | wc -l); python < a.py", "((ls); cat <<EOF\nvim\nEOF\n)", "((ls); echo 'a\nvim' \"b; vim\" ) # ; vim",
		"((ls); a=(vim f); case a in\nb|vim) ;; vim) ;; esac )", "((ls); ls > vim; ls 2>&1 vim; echo $(ls) vim ${a:-;vim} )", "echo \xff",
	)
}

func TestAnOptionMatchesItsSynonyms(t *testing.T) {
	r := rules(t, autoApprove, deny("bash", "git push --force", "/usr/bin/git push origin -d", "rm -r --force", "git tag -- -f"))
	expect(t, r, "deny", "git push -f", "git -C x push -uf origin main", "git push origin main -f", "git push --delete origin a",
		"rm -Rf d", "rm --recursive -f d", "git tag -- -f")
	expect(t, r, "allow", "git push", "git push --follow-tags", "git push -- -f", "git fetch -f", "git stash push -f", "git push --delete other a",
		"rm -R d", "rm -f a", "git tag -- --force")
	if d := decide(t, r, "git push -f"); !strings.Contains(d.Reason, "matches `git push --force`") {
		t.Error(d.Reason)
	}
}

func TestAFewLettersMatchTheirOtherSpellings(t *testing.T) {
	r := rules(t, autoApprove, deny("bash", "rm -rf", "git clean -fd", "git branch -D", "git commit -a", "ls -aA"))
	expect(t, r, "deny", "rm -Rf d", "rm -f -R d", "rm --recursive --force d", "rm -r --force d", "sudo rm d --rec -f", "git clean --force -d")
	expect(t, r, "allow", "rm -R d", "rm --recursive d", "rm --force --verbose a", "rm -f -- --recursive", "rm -r --one-file-system d",
		"git clean -f --dry-run", "git branch -d a", "git branch --delete a", "git commit --amend", "ls -a")
}

func TestAnOptionThatEndsInNoLetterTakesNoValue(t *testing.T) {
	r := rules(t, autoApprove)
	expect(t, r, "allow", "xargs -0 rg 'nano|vim'", "xargs -0 sed 's/a;vi b//'", "xargs -n1 getent passwd", "xargs -I{} cp {} out/screen")
	expect(t, r, "deny", "xargs -0 vim", "xargs -n1 vim", "xargs -0I name vim name", "xargs -$O name vim", "flock -w5 lock vim", "nice -5 vim")
}

func TestAnInterpreterThatIsFedDoesNotStandAlone(t *testing.T) {
	fed := []string{"echo 'print(1)' | python3", "cat a.py |& python | head", "ls | (cd a; python)", "(python) < a.py"}
	expect(t, rules(t, autoApprove), "allow", fed...)
	expect(t, rules(t), "ask whole", fed...)
	expect(t, rules(t, autoApprove), "deny", "python | cat", "ls | cat; python", "ls | cat && python", "(ls) < a; python", "echo $(python) 2>&1",
		"echo 'vim f' | sh", "(bash) <<< vim", "ls | vim")
}

func TestUnderSmartApproveAYesCoversThatCommandAlone(t *testing.T) {
	r := rules(t, func(c *policy.Calls) { c.SmartApprove = policy.Entry{Origin: "--smart-approve"} })
	expect(t, r, "ask whole", "rm -r build")
	expect(t, r, "ask exact(rm -r build) exact(npm install a)", "rm -r build && npm install a | tail")
}

func TestWhatAsksEvenUnderAlways(t *testing.T) {
	for _, config := range []option{nil, always} {
		r := rules(t, config)
		expect(t, r, "ask whole",
			"ls >> f", "ls &> f", "ls >| f", "ls <> f", "ls {fd}>/dev/null", "cat <<< a", "cat <<< /dev/null", "> f", "a=1", "export A", "(ls)", "{ ls; }", "ls &",
			"if ls; then ls; fi", "for a in b; do ls; done", "[[ a ]]", "((1))", "echo $((1))", "f() { ls; }", "ls \\\n-l", `ls \`, "time ls", "echo `ls`",
			"echo ${a:=b}", "echo ${a@P}", "echo ${!a}", "echo ${a[b]}", "echo ${a:b}", "$X", "l?", "{ls,-l}", "ls\r", "ls \x00", "echo 'a", "ls @(a)",
			"env sudo ls", "/usr/bin/sudo ls", "sh -c 'sudo ls'", "cat <(ls)", "cat $(ls)", "ls {a,b}", "ls {1..3}", "ls ~root", "ls $'a'", `ls "$a"`, "ls ***")
		expect(t, r, "allow", "ls *.go", "ls ~ ~/a a~", "git log HEAD@{1}..HEAD@{2}", `echo '$a' \$b "c\$" '==' '{a,b}'`, "ls | wc; ls || ls\nls", "! ls",
			"ls |& cat", "ls >&2", "ls 2>&-", "ls &>/dev/null </dev/null", "# nothing", `"ls" l\s`, "echo é")
	}
}

func TestAGrantCoversNoMoreThanWasShown(t *testing.T) {
	r := rules(t)
	expect(t, r, "ask whole", "npm", "npm -g install a", "npm $X", "npm run", "python -c 1", "timeout 5 make", "env make", "bash a.sh", "xargs", "/usr/bin/git push")
	expect(t, r, "ask prefix(uv run pytest)", "uv run pytest -x")
	expect(t, r, "ask prefix(python 'a b.py')", `python "a b.py" 1`)
	expect(t, r, "ask exact(git add .) exact(git commit -m 'a b')", "git add . && git commit -m 'a b'")
	expect(t, r, "ask whole", "a;b;c;d;e;f;g;h;i;j;k;l;m;n;o;p;q")
	tool := policy.Grant{Tool: "bash", Kind: policy.GrantTool}
	for _, c := range []struct {
		grant      policy.Grant
		text, want string
	}{
		{prefix("npm install"), "npm 'install' $A", "allow free"},
		{prefix("npm install"), "npm installer", "ask prefix(npm installer)"},
		{prefix("npm install"), "npm install > f", "ask whole"},
		{prefix("npm install"), "npm install $(curl a)", "ask prefix(curl)"},
		{prefix("npm install"), "npm install | tail", "allow marked"},
		{prefix("sudo"), "sudo ls", "ask whole"},
		{prefix(""), "make all", "ask prefix(make all)"},
		{prefix("sort"), "sort -o a b", "allow free"},
		{exact("sort -o a b"), "sort -o a b", "allow free"},
		{exact("sort -o a b"), "sort -o a b; ls", "allow marked"},
		{exact("rm *"), "rm a", "ask prefix(rm)"},
		{exact("make all"), "PATH=. make all", "ask whole"},
		{policy.Grant{Tool: "edit", Kind: policy.GrantPrefix, Target: "rm"}, "rm a", "ask prefix(rm)"},
		{tool, "sort -o a b; make", "allow free"},
		{tool, "sudo ls", "ask whole"},
	} {
		if got := outcome(decide(t, r, c.text, c.grant), c.text); got != c.want {
			t.Errorf("%q with %v: got %s, want %s", c.text, c.grant, got, c.want)
		}
	}
}

func TestRestraint(t *testing.T) {
	r := rules(t, alsoAllow("pnpm test", "true", "sort -u"))
	expect(t, r, "allow read-only", "sort -o a b", "ls || true", "cd a && ls")
	expect(t, r, "allow free", "cd a && pnpm test && echo ok", "sort -u -o a b")
	expect(t, r, "allow marked", "sort -o x y && pnpm test", "pnpm test | tail")
	expect(t, r, "ask", "./ls", "/bin/ls", "'git status'", "git -C a status", "LS")
	expect(t, rules(t, always), "allow free", "sort -o a b", `find . -exec id \;`)
	if got, want := decide(t, r, "cd a; pnpm test|tail -1 2>&1 # b").Script, "cd a; pnpm test|{ ( ulimit -x 0 && tail -1 2>&1 ); } # b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProcessStartIsNoWayAroundBash(t *testing.T) {
	own := func(value string) option { return permission("process_start", value) }
	for i, c := range []struct {
		config []option
		grants []policy.Grant
		text   string
		want   Verdict
	}{
		{nil, nil, "tail -f log", Allow},
		{nil, nil, "make", Ask},
		{nil, []policy.Grant{prefix("make")}, "make", Allow},
		{[]option{always}, nil, "make", Allow},
		{[]option{always, own(policy.Ask)}, nil, "make", Ask},
		{[]option{always, own(policy.Ask)}, []policy.Grant{{Tool: "bash", Kind: policy.GrantTool}}, "make", Allow},
		{[]option{own(policy.Always)}, nil, "make", Ask},
		{[]option{own(policy.Always)}, nil, "vim", Deny},
		{[]option{own(policy.Never), autoApprove}, nil, "ls", Deny},
		{[]option{own(policy.Always), permission("bash", policy.Never)}, nil, "ls", Deny},
		{[]option{disabled("bash")}, nil, "ls", Deny},
		{[]option{enabled("process_*")}, nil, "ls", Deny},
		{[]option{deny("process_start", "ls")}, nil, "ls", Deny},
	} {
		d := rules(t, c.config...).Command("process_start", c.text, c.grants)
		if d.Verdict != c.want || (d.Verdict == Ask && d.Needs[0].Grant.Tool != "bash") {
			t.Errorf("%d: got %+v, want %s", i, d, c.want)
		}
	}
}

func TestWordsAndWrites(t *testing.T) {
	r := rules(t, autoApprove)
	for text, want := range map[string]string{
		`cat -n "a b" --file=c $d *.e ~/f '~/g' <h`:    `["h" "a b" "c" "~/f" "./~/g"] []`,
		"cd sub && cat .env /o/f > ../out 2>/dev/null": `["sub" "sub/../out" "sub/.env" "/o/f"] ["sub/../out"]`,
		"cd; cd a; ls >> b":                            `["~/a" "~/a/b"] ["~/a/b"]`,
		"cd $a; ls > b; ls > /c":                       `["b" "/c"] ["" "/c"]`,
		"(cd /o); ls > b":                              `["/o" "b"] [""]`,
		"cd -; ls > b":                                 `["-" "b"] [""]`,
		"ls > $a":                                      `[] [""]`,
		"{ ls; } &> a":                                 `["a"] ["a"]`,
		"((ls) > a )":                                  `[] [""]`,
	} {
		if d := decide(t, r, text); fmt.Sprintf("%q %q", d.Words, d.Writes) != want {
			t.Errorf("%q: got %q %q, want %s", text, d.Words, d.Writes, want)
		}
	}
	if d := decide(t, r, "sh -c 'ls > /o/f'"); !slices.Equal(d.Writes, []string{"/o/f"}) {
		t.Errorf("nested text writes %q", d.Writes)
	}
}

func TestAReasonCitesTheRule(t *testing.T) {
	d := decide(t, rules(t, deny("bash", "vi", "rm -rf")), "ls; env /bin/rm -fr \x1b")
	if want := "`/bin/rm -fr _` matches `rm -rf` (rule tools.bash.denylist, config.toml:2)"; d.Reason != want || d.Origin != "config.toml:2" {
		t.Errorf("got %+v", d)
	}
}

// processorTime is that of the calling thread, which a busy machine does not stretch.
func processorTime(t *testing.T) time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used); err != nil {
		t.Fatal(err)
	}
	return time.Duration(used.Nano())
}

func TestHugeCommandsAreDecidedQuickly(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r := rules(t, strictList, alsoAllow("make"))
	for _, unit := range []string{
		"(", "$(", `"$(`, "${a:-", "$((", "{ ", "if ", "! ", "a=(", "`", "<(", "[[ ! ", "f()", "time ", "coproc ", "ls&&", "ls|", "ls;", "make;ls;", "ls\n",
		"a ", "env ", "eval ", "sudo -a rm ", "sh -c -a b ", "find -exec ", "$a ", "cd a;", "cat <<a ", ">a ", "{", "{a,", "[", `\`, "'", "\xff", "a$(b)", "1+", "a[",
	} {
		for _, start := range []string{"", "echo $((", "[[ "} {
			text := start + strings.Repeat(unit, (128<<10-16)/len(unit)) + "ls"
			began := processorTime(t)
			r.Command("bash", text, nil)
			if took := processorTime(t) - began; took > 3*time.Second {
				t.Errorf("%q then many %q took %v", start, unit, took)
			} else if took > 100*time.Millisecond {
				t.Logf("%q then many %q took %v", start, unit, took)
			}
		}
	}
	expect(t, rules(t, always), "ask whole", strings.Repeat("eval ", 40)+"ls", strings.Repeat("ls;", 1<<20))
	expect(t, rules(t, autoApprove), "deny", strings.Repeat("ls&&", 5000)+"vim", strings.Repeat("( ", 5000)+"vim")
}
