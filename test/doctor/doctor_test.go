// Package doctor_test runs "supervisor doctor" on the real kernel, and on one that is made to fail it.
package doctor_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/doctor"
	"supervisor/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A patient is a machine with a temporary folder of its own, and neither a keyring nor the container backend.
type patient struct {
	*harness.Machine
	t *testing.T
}

func newPatient(t *testing.T, setup harness.Setup) patient {
	t.Helper()
	harness.Need(t, "python3")
	p := patient{harness.New(t, setup), t}
	p.Env = append(p.Env, "TMPDIR="+p.Top+"/tmp", "DBUS_SESSION_BUS_ADDRESS=unix:path="+p.Top+"/bus", "CONTAINERD_ADDRESS="+p.Top+"/containerd")
	p.Must("mkdir ../tmp")
	if err := os.CopyFS(p.Work, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	return p
}

type report struct {
	doctor.Report
	t *testing.T
}

// examine runs a command that ends in the doctor's flags, and checks what holds for every report.
func (p patient) examine(command string, status int) report {
	p.t.Helper()
	const files = `find "$TOP" -mindepth 2 -path "$TOP/tmp/*" -o -path "$HOME/*" -o -path "$PWD/*" | sort | xargs -d '\n' stat -c '%n %s %y'`
	before := p.Must(files)
	got, r := p.Shell(command+" --json"), report{t: p.t}
	if err := json.Unmarshal([]byte(got.Output), &r.Report); err != nil || got.Status != status || r.Holds != (status == 0) {
		p.t.Fatalf("exit %d, want %d: %v\n%s\n%s", got.Status, status, err, r.String(), got.Output[:min(500, len(got.Output))])
	}
	if after := p.Must(files); after != before {
		p.t.Errorf("files before:\n%s\nafter:\n%s", before, after)
	}
	for _, c := range r.Checks {
		if (c.Status == doctor.OK) != (c.Remedy == "") {
			p.t.Errorf("%s is %s, with the remedy %q", c.Name, c.Status, c.Remedy)
		}
	}
	return r
}

func (r report) want(name string, status doctor.Status, parts ...string) {
	r.t.Helper()
	i := slices.IndexFunc(r.Checks, func(c doctor.Check) bool { return c.Name == name })
	if i < 0 || r.Checks[i].Status != status {
		r.t.Fatalf("want %s %s:\n%s", status, name, r.String())
	}
	shown := (&doctor.Report{Checks: r.Checks[i : i+1]}).String()
	for _, part := range parts {
		if !strings.Contains(shown, part) {
			r.t.Errorf("no %q in:\n%s", part, shown)
		}
	}
}

const allWalls = "secret files, outside, home, git, agent settings, environment, network, processes, privileges"

func TestAHealthyHost(t *testing.T) {
	t.Parallel()
	for _, setup := range []harness.Setup{{}, {Root: true}, {Landlock: harness.OldestLandlock}} {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			p := newPatient(t, setup)
			r := p.examine("supervisor doctor", 0)
			r.want("namespace", doctor.OK, allWalls)
			r.want("seccomp", doctor.OK, allWalls)
			r.want("keyring", doctor.Note, "there is no keyring")
			r.want("containerd", doctor.Note, "supervisor-containerd")
			p.examine("supervisor doctor --backend seccomp --policy read-only", 0).want("differences", doctor.Note, "no UDP")
			if out := p.Must("cd; supervisor doctor"); !strings.HasSuffix(out, "use the namespace backend here, and its walls hold.") || !strings.Contains(out, "processes 4096") {
				t.Error(out)
			}
		})
	}
}

func TestWithoutNamespaces(t *testing.T) {
	t.Parallel()
	p := newPatient(t, harness.Setup{})
	r := p.examine("python3 outer.py no-namespaces supervisor doctor", 0)
	r.want("seccomp", doctor.OK, allWalls)
	r.want("namespace", doctor.Note, "user namespaces")
	r.want("differences", doctor.Note, "ports are shared")
	p.examine("python3 outer.py no-namespaces supervisor doctor --backend namespace", 1).want("namespace", doctor.Fail, "user namespaces")
	r = p.examine("python3 outer.py no-landlock supervisor doctor", 1)
	r.want("namespace", doctor.Fail, "Landlock")
	r.want("seccomp", doctor.Fail, "Landlock")
}

func TestAKernelThatDoesNotKeepAWall(t *testing.T) {
	t.Parallel()
	r := newPatient(t, harness.Setup{}).examine("python3 outer.py no-allowlist supervisor doctor", 1)
	for _, backend := range [...]string{"namespace", "seccomp"} {
		r.want(backend, doctor.Fail, "do not hold: privileges\n", "breached (privileges): use the kernel's keyring", "run no untrusted code")
	}
}

func TestATryThatFailsAnywayProvesNothing(t *testing.T) {
	t.Parallel()
	newPatient(t, harness.Setup{}).examine("python3 outer.py no-signals supervisor doctor", 1).
		want("namespace", doctor.Fail, "unproved (processes): signal another process: operation not permitted")
}

func TestAPolicyThatOpensAWall(t *testing.T) {
	t.Parallel()
	p := newPatient(t, harness.Setup{})
	p.Must(`mkdir -p ~/.config/supervisor; printf '[secret_files]\ntemplates = [".env.local"]\n' > ~/.config/supervisor/config.toml`)
	p.examine("supervisor doctor --env 'DOCTOR_CANARY'", 1).
		want("namespace", doctor.Fail, "do not hold: secret files, environment\n", "read a deeper .env.local", "they hold by default", "config.toml")
}

func TestNoGrantIsUsed(t *testing.T) {
	t.Parallel()
	p := newPatient(t, harness.Setup{})
	p.Must(`mkdir -p ~/.config/supervisor; printf '[secrets.TOKEN]\ncommand = ["touch", "%s/fetched"]\n' ~ > ~/.config/supervisor/config.toml`)
	p.examine("supervisor doctor --secret TOKEN@api.test --ssh-agent --publish 1 --allow-host localhost:2", 0)
	p.Must(`supervisor run --secret TOKEN -- true || test -e ~/fetched`)
}

func TestTheKeyring(t *testing.T) {
	t.Parallel()
	harness.Need(t, "gnome-keyring-daemon", "dbus-run-session", "dbus-send")
	p := newPatient(t, harness.Setup{})
	p.Must(`echo "$CONFIG" > ../bus.conf; mkdir -m 700 ../run; XDG_RUNTIME_DIR=$TOP/run dbus-run-session --config-file=../bus.conf -- bash -ec "$SCRIPT"`,
		`CONFIG=<busconfig><listen>unix:path=`+p.Top+`/bus</listen><policy context="default">
		<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`, `SCRIPT=
		says() { out=$(supervisor doctor --backend namespace); grep -q "$1" <<< "$out" || { echo "$out"; exit 1; }; }
		ask() { dbus-send --session --print-reply --dest=org.freedesktop.secrets /org/freedesktop/secrets "org.freedesktop.Secret.Service.$1" "$2"; }
		says 'note  keyring .*no Secret Service'
		printf made-up | gnome-keyring-daemon --foreground --unlock --components=secrets > /dev/null 2>&1 &
		until ask ReadAlias string:default 2> /dev/null | grep -q login; do kill -0 $!; sleep 0.05; done
		printf made-up-value | supervisor secret set TOKEN
		says 'ok    keyring .*: 1$'
		ask Lock array:objpath:/org/freedesktop/secrets/collection/login
		says 'note  keyring .*locked'`)
}

func TestAProjectThatUndoesTheSetup(t *testing.T) {
	t.Parallel()
	p := newPatient(t, harness.Setup{})
	p.Must("supervisor setup claude --yes")
	p.examine("supervisor doctor", 0).want("setup", doctor.OK, "claude")
	p.Must(`mkdir .claude; echo '{"apiKeyHelper": "other"}' > .claude/settings.json`)
	p.examine("supervisor doctor", 0).want("setup", doctor.Fail, p.Work+"/.claude/settings.json", "remedy: remove it")
	p.Must(`rm -r .claude; echo {} > ~/.claude/settings.json`)
	p.examine("supervisor doctor", 0).want("setup", doctor.Fail, "not as setup writes", "remedy: run supervisor setup claude")
	p.Must("mkdir ~/lib; supervisor setup claude --yes -- --add-dir ~/lib; rmdir ~/lib")
	p.examine("supervisor doctor", 0).want("setup", doctor.Fail, "no such folder", "remedy: to register others")
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	p := newPatient(t, harness.Setup{})
	for flags, want := range map[string]string{
		"walls": "only flags", "--backend docker": "no such backend", "--programs /opt": "add --apparmor-profile", "--policy ./absent.toml": "absent.toml",
		"--apparmor-profile --json": "leave out --json", "--apparmor-profile --programs bin": "absolute", `--apparmor-profile --programs $'/a\n}'`: "control",
	} {
		if got := p.Shell("supervisor doctor " + flags); got.Status != 125 || !strings.Contains(got.Output, want) {
			t.Errorf("%s: exit %d: %s", flags, got.Status, got.Output)
		}
	}
	p.examine("supervisor doctor --image absent.test/image", 1).want("container", doctor.Fail, "supervisor-containerd")
	p.examine("TMPDIR=/absent supervisor doctor", 0)
}

func TestTheAppArmorProfile(t *testing.T) {
	t.Parallel()
	p := newPatient(t, harness.Setup{})
	for command, wants := range map[string][]string{
		`ln -s "$PROGRAM" link; ./link doctor --apparmor-profile`:          {`profile supervisor "` + p.Program + `" `, `profile supervisor-mcp "` + p.Program + `-mcp" `, "userns,"},
		`supervisor doctor --apparmor-profile --programs '/opt/a b/*"{}/'`: {`"/opt/a b/\*\"\{\}/supervisor" `},
	} {
		out := p.Must(command, "PROGRAM="+p.Program)
		for _, want := range wants {
			if !strings.Contains(out, want) {
				t.Errorf("no %s in:\n%s", want, out)
			}
		}
	}
}

// Making a folder there would change the time of TMPDIR, which examine notices.
func TestTheProbeLiesWhereNoJailWrites(t *testing.T) {
	p := newPatient(t, harness.Setup{})
	p.Must(`supervisor run -- mkdir t`)
	p.examine(`TMPDIR=$PWD/t supervisor doctor --backend namespace`, 0)
}
