package harness

import (
	"os/exec"
	"strings"
)

// BusConfig is that of a session bus at a socket. It has no folder of services, so the bus starts nothing by itself.
func BusConfig(socket string) string {
	return `<busconfig><type>session</type><listen>unix:path=` + socket + `</listen><auth>EXTERNAL</auth>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`
}

// StartKeyring gives the machine a bus and an unlocked GNOME Keyring of its own.
func (m *Machine) StartKeyring() {
	m.t.Helper()
	Need(m.t, "gnome-keyring-daemon", "dbus-run-session", "dbus-send")
	m.Env = append(m.Env, "XDG_RUNTIME_DIR="+m.Top+"/run", "DBUS_SESSION_BUS_ADDRESS=unix:path="+m.Top+"/run/bus")
	m.Must(`mkdir -m 700 "$TOP/run"; echo "$CONFIG" > "$TOP/run/bus.conf"`, "CONFIG="+BusConfig(m.Top+"/run/bus"))
	bus := m.Command("dbus-run-session", "--config-file="+m.Top+"/run/bus.conf", "--", "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	bus.Stdin = strings.NewReader("made-up")
	m.startDaemon(bus)
	Eventually(m.t, "the keyring answers", func() bool {
		return strings.Contains(m.Shell(`dbus-send --session --print-reply --dest=org.freedesktop.secrets /org/freedesktop/secrets \
			org.freedesktop.Secret.Service.ReadAlias string:default`).Output, "login")
	})
}

// StartAgent gives the machine an ssh-agent without keys, at $TOP/agent.
func (m *Machine) StartAgent() *exec.Cmd {
	m.t.Helper()
	Need(m.t, "ssh-agent")
	m.Env = append(m.Env, "SSH_AUTH_SOCK="+m.Top+"/agent")
	agent := m.Command("ssh-agent", "-D", "-a", m.Top+"/agent")
	m.startDaemon(agent)
	Eventually(m.t, "the agent answers", func() bool { return m.Shell("ssh-add -l").Status != 2 })
	return agent
}

func (m *Machine) startDaemon(cmd *exec.Cmd) {
	m.t.Helper()
	if err := cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() {
		if cmd.ProcessState == nil { // else the test has ended it
			_, _ = cmd.Cancel(), cmd.Wait()
		}
	})
}

// Give copies a folder to the machine's user, who may not be able to read the original.
func (m *Machine) Give(from, to string) {
	m.t.Helper()
	const script = `mkdir -p "$2" && cp -a "$1/." "$2" && chown -R --reference="$3" "$3"`
	if out, err := exec.Command("sh", "-c", script, "sh", from, to, m.Top).CombinedOutput(); err != nil {
		m.t.Fatalf("%v\n%s", err, out)
	}
}
