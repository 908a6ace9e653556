package run_test

import (
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/test/harness"
)

// withOuter returns a machine on which "../outer MODE" runs a command under the filters of testdata/outer.c.
func withOuter(t *testing.T, setup harness.Setup) *harness.Machine {
	t.Parallel()
	source, err := os.ReadFile("testdata/outer.c")
	if err != nil {
		t.Fatal(err)
	}
	m := harness.New(t, setup)
	m.Must(`gcc -o ../outer -x c - <<< "$SOURCE"`, "SOURCE="+string(source))
	return m
}

func TestAutoTakesTheStrongestBackendThatWorks(t *testing.T) {
	withOuter(t, harness.Setup{}).Must(prelude + `
chosen() {
  "$@" supervisor run --backend auto -- sh -c 'cat notes.txt && ! cat .env ../elsewhere/private.txt' > out 2>&1
  grep -o '"backend":"[a-z]*"' ~/.local/state/supervisor/audit.jsonl | tail -1 | cut -d'"' -f4
}
forbidden() { unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"' - "$@"; }
set -o pipefail; shopt -s inherit_errexit
is "$(chosen env) $(chosen ../outer harmless)" "namespace namespace"
is "$(chosen forbidden) $(chosen ../outer docker) $(chosen ../outer mountless)" "seccomp seccomp seccomp"
for outer in forbidden "../outer mountless"; do is "$($outer supervisor run --backend namespace -- touch ran 2> out || echo $?)" 125; done
gone ran`)
}

func TestAnOuterListenerIsNamed(t *testing.T) {
	withOuter(t, harness.Setup{}).Must(prelude + `
for backend in auto namespace seccomp; do
  is "$(../outer listener supervisor run --backend $backend -- touch ran 2> out; echo $?)" 125
  grep -q 'outer sandbox holds the only seccomp listener.*run the supervisor outside it' out
done
gone ran`)
}

func TestWorkWhereThreadsShareAUmaskAndDescriptorsCannotBeCopied(t *testing.T) {
	withOuter(t, harness.Setup{Backend: harness.Seccomp}).Must(prelude + `
umask 022; exec < ../elsewhere/private.txt
../outer docker supervisor run -- bash -ec '
  (umask 077; touch a); (umask 002; touch b; mkdir c; mkfifo d); touch e; stat -c %a a b c d e > /dev/stdout; cat /dev/stdin' > ../out
is "$(xargs < ../out)" "600 664 775 664 644 $SECRET"`)
}

const processPrelude = `
eventually() { for _ in $(seq 3000); do "$@" && return; sleep 0.01; done; echo "never: $*"; return 1; }
isOver() { ! grep -qs '^State:.[^Z]' /proc/$1/status; }
ended() { for pid; do eventually isOver $pid; done; }
`

// Each victim is a process of the test's own supervisor.
func TestAKilledJailOnTheHostLeavesNothing(t *testing.T) {
	for name, kill := range map[string]string{
		"supervisor": "kill -9 $supervisor",
		"init":       "kill -9 $init",
		// Its commands live on, confined, so the test ends them. The next jail removes their files.
		"both": "kill -STOP $supervisor $init; kill -9 $supervisor $init $command $daemon; ended $init; supervisor run -- true",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.New(t, harness.Setup{Backend: harness.Seccomp}).Must(prelude + processPrelude + `
swept() { gone "$@" || { [ ` + name + ` = both ] && supervisor run -- true && false; }; }
supervisor run -- bash -c 'setsid sleep 100 & echo $PPID $$ $! $HOME $(mktemp -p /tmp) > t; mv t step-up; exec sleep 100' &
supervisor=$!; await up; read -r init command daemon home entry < step-up; [ -d $home ]; [ -f $entry ]
` + kill + `
ended $init $command $daemon; eventually swept $home $entry`)
		})
	}
}

func TestCommandsCannotReachInitOnTheHost(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{Backend: harness.Seccomp}).Must(prelude + `
is "$(supervisor run -- bash -c '
  kill -9 $PPID; kill -9 -$PPID; kill -STOP $(ls /proc/$PPID/task | tail -1); prlimit -p $PPID --nofile=3
  python3 -c "import os; os.setpgid(0, $PPID); os.kill(0, 9)"; cat notes.txt' 2> /dev/null)" plain`)
}

func TestAJailOnATerminalEndsWithItsSupervisor(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{Backend: harness.Seccomp}).Must(prelude + processPrelude + `
python3 -c '
import os, pty, time
pid, _ = pty.fork()
if not pid: os.execvp("supervisor", ["supervisor", "run", "--", "bash", "-c", "setsid sleep 100 & echo $PPID $! $HOME > t; mv t step-up; wait"])
while not os.path.exists("step-up"): time.sleep(0.01)
os.kill(pid, 9); os.wait()'
read -r init daemon home < step-up; ended $init $daemon; gone $home`)
}

// The test's tracer stops all of init's threads but the one that waits for the supervisor's death.
func TestAStuckInitEndsWithItsSupervisor(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{Backend: harness.Seccomp, Root: true}).Must(prelude+processPrelude+`
supervisor run -- bash -c 'setsid sleep 100 & echo $PPID $! > t; mv t step-up; wait' &
supervisor=$!; await up; read -r init daemon < step-up
guard() { grep -ls "^$PPOLL " /proc/$init/task/*/syscall; }
eventually guard > guard
python3 - $init $(head -1 guard | cut -d/ -f5) <<'PY' &
import ctypes, os, sys
ptrace, seize, interrupt = ctypes.CDLL(None).ptrace, 0x4206, 0x4207
for thread in set(os.listdir(f"/proc/{sys.argv[1]}/task")) - {sys.argv[2]}:
    if ptrace(seize, int(thread), 0, 0) == 0 == ptrace(interrupt, int(thread), 0, 0): os.waitpid(int(thread), 0x40000000)
open("step-stuck", "w")
while True: os.waitpid(-1, 0x40000000)
PY
await stuck; grep -q '^State:.t' /proc/$init/status
kill -9 $supervisor; ended $daemon $init; supervisor run -- true`, "PPOLL="+strconv.Itoa(unix.SYS_PPOLL))
}

// The shared folder is the test's own, so that nothing is planted in a real one.
func TestNothingIsPlantedInASharedFolder(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{Backend: harness.Seccomp}).Must(prelude + `
mkdir ../shared; printf '[paths]\nprivate = ["%s"]\nhidden = ["%s"]\n' $TOP/shared $TOP/shared/later/keys > ../own.toml
supervisor run --policy ../own.toml -- bash -ec "$(declare -f fails gone)"'
  cd ../shared; mkdir plain folder; echo x > file
  for name in .git HEAD .claude .mcp.json .github later supervisor-$UID; do
    fails mkdir $name; fails ln -s plain $name; fails cp file $name; fails ln file $name; fails mv -T folder $name; gone $name
  done; mv folder other' 2> out || { cat out; false; }
grep -q 'shared/.git' out`)
}

// The folder stands for that of a jail without namespaces, whose ledger says what a later start removes.
func TestARootOpensNoOtherJailsFolder(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(_ *testing.T, m *harness.Machine) {
		m.Must(prelude + `
for place in listed named; do mkdir -p ../all/$place/supervisor-$UID/other; echo "$SECRET" | tee ../all/$place/open > ../all/$place/supervisor-$UID/other/file; done
printf '[paths]\nprivate = ["%s"]\n' $TOP/all/listed > ../own.toml
for place in listed named; do
  TMPDIR=$TOP/all/named supervisor run --policy ../own.toml --add-dir ../all/$place -- bash -ec "$(declare -f fails)"'
    cd $0; cat open; fails cat supervisor-$UID/other/file; fails touch supervisor-$UID/other/ledger' ../all/$place
done`)
	})
}
