// Package ssh_test signs and pushes from a jail with OpenSSH's own agent and server, and made-up keys.
package ssh_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"sync"
	"testing"

	"supervisor/test/harness"
)

const sshd = "/usr/sbin/sshd"

func TestMain(m *testing.M) { harness.Main(m) }

// host is a machine whose user has the keys "work" and "other" in an agent, and signs commits with the first.
type host struct {
	*testing.T
	*harness.Machine
	agent *exec.Cmd
	// work and other are the keys' fingerprints.
	work, other string
}

const furnish = `
for key in work other; do ssh-keygen -q -t ed25519 -N '' -C $key -f ~/.ssh/$key; done
ssh-add -q ~/.ssh/work ~/.ssh/other
echo "tester@example.invalid namespaces=\"git\" $(cat ~/.ssh/work.pub)" > ~/.ssh/signers
git config --global gpg.format ssh
git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'
git config --global user.signingKey '~/.ssh/work.pub'
mkdir -p ~/.config/supervisor
ssh-add -l | cut -d' ' -f2
`

func newHost(t *testing.T, setup harness.Setup) *host {
	harness.Need(t, "ssh", sshd)
	h := &host{T: t, Machine: harness.New(t, setup)}
	h.agent = h.StartAgent()
	h.work, h.other, _ = strings.Cut(h.Must(furnish), "\n")
	return h
}

func eachSetup(t *testing.T, test func(*host)) {
	t.Parallel()
	shared := []harness.Setup{{Backend: harness.Seccomp}, {Backend: harness.Seccomp, Root: true, Landlock: harness.OldestLandlock}}
	for _, setup := range slices.Concat(harness.Setups, shared) {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			test(newHost(t, setup))
		})
	}
}

// oneSetup is for what depends on neither the user nor the kernel.
func oneSetup(t *testing.T) *host {
	t.Parallel()
	return newHost(t, harness.Setup{})
}

// killAgent leaves the socket behind.
func (h *host) killAgent() {
	_ = h.agent.Process.Kill() // it may be dead already
	_ = h.agent.Wait()
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) configure(toml string) {
	h.Must(`echo "$TOML" > ~/.config/supervisor/config.toml`, "TOML="+toml)
}

// jailed runs a script in a jail, which ends at the first command that fails.
func (h *host) jailed(flags, script string) harness.Result {
	h.Helper()
	return h.Shell(`supervisor run `+flags+` -- bash -ec "$SCRIPT"`, "SCRIPT="+script)
}

func (h *host) want(result harness.Result, status int, parts ...string) {
	h.Helper()
	if result.Status != status {
		h.Errorf("exit %d, want %d:\n%s", result.Status, status, result.Output)
	}
	for _, part := range parts {
		if !strings.Contains(result.Output, part) {
			h.Errorf("want %q in:\n%s", part, result.Output)
		}
	}
}

func (h *host) wantLogged(parts ...string) {
	h.Helper()
	h.want(h.Shell("supervisor log"), 0, parts...)
}

// listen serves each connection to a new port of the loopback, until the test ends.
func (h *host) listen(serve func(*net.TCPConn)) (port int) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	h.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			running.Go(func() {
				defer func() { _ = conn.Close() }() // the client may have closed it
				serve(conn)
			})
		}
	})
	h.Cleanup(func() {
		_ = listener.Close() // it only ends the loop
		running.Wait()
	})
	return listener.Addr().(*net.TCPAddr).Port
}

// server is an sshd that takes the key "work", and does nothing but receive pushes into one repository.
// It runs as the test's own user, since the machine's may have no shell.
type server struct {
	host         *host
	folder, user string
}

const serverConfig = `HostKey %[1]s/key
AuthorizedKeysFile %[1]s/authorized
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
DisableForwarding yes
ForceCommand git receive-pack %[1]s/repo.git
`

func (h *host) newServer() *server {
	account, err := user.Current()
	h.must(err)
	if os.Geteuid() == harness.Nobody {
		harness.Missing(h, "to be started by an account that can log in")
	}
	s := &server{host: h, folder: h.TempDir(), user: account.Username}
	if os.Geteuid() == 0 {
		h.must(os.MkdirAll("/run/sshd", 0o755)) // root's sshd confines itself there
	}
	h.must(os.WriteFile(s.folder+"/config", fmt.Appendf(nil, serverConfig, s.folder), 0o600))
	s.shell(`ssh-keygen -q -t ed25519 -N '' -f key; git init -q --bare repo.git; cp "$0" authorized`, h.Home+"/.ssh/work.pub")
	return s
}

func (s *server) shell(script string, args ...string) string {
	cmd := exec.Command("bash", append([]string{"-ec", script}, args...)...)
	cmd.Dir = s.folder
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.host.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// knownAs puts the server into the user's known hosts, hashed as Debian does.
func (s *server) knownAs(name string) {
	s.host.Must(`echo "$LINE" >> ~/.ssh/known_hosts; ssh-keygen -H -f ~/.ssh/known_hosts`, "LINE="+name+" "+s.shell("cat key.pub"))
}

func (s *server) serve(conn *net.TCPConn) {
	socket, err := conn.File()
	if err != nil {
		s.host.Error(err)
		return
	}
	defer socket.Close()
	cmd := exec.CommandContext(s.host.Context(), sshd, "-i", "-f", s.folder+"/config", "-E", s.folder+"/log")
	cmd.Stdin, cmd.Stdout = socket, socket
	_ = cmd.Run() // the client's side tells
}

func (s *server) wantHead() {
	s.host.Helper()
	if got, want := s.shell("git -C repo.git rev-parse main || cat log"), s.host.Must("git rev-parse HEAD"); got != want {
		s.host.Errorf("the server has %s, want %s", got, want)
	}
}
