package ssh_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// madeUpHost exists only for the upstream proxy that a test starts.
const madeUpHost = "git.example.test"

// behindProxy makes the server reachable as madeUpHost, through an upstream proxy in the user's config.
func (s *server) behindProxy() {
	port := s.host.listen(func(conn *net.TCPConn) {
		var head strings.Builder
		for !strings.HasSuffix(head.String(), "\r\n\r\n") {
			if _, err := io.CopyN(&head, conn, 1); err != nil {
				return
			}
		}
		if !strings.HasPrefix(head.String(), "CONNECT "+madeUpHost+":22 ") {
			s.host.Errorf("the upstream proxy got %q", head.String())
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		s.serve(conn)
	})
	s.host.configure(fmt.Sprintf(`network.proxy = "http://127.0.0.1:%d"`, port))
	s.host.Must(fmt.Sprintf("git remote add origin %s@%s:repo.git", s.user, madeUpHost))
}

const throughProxy = "--ssh-agent --allow-host " + madeUpHost + ":22"

func TestAPushToAGrantedPort(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.newServer()
		port := h.listen(s.serve)
		s.knownAs(fmt.Sprintf("[127.0.0.1]:%d", port))
		push := fmt.Sprintf("git push ssh://%s@127.0.0.1:%d/repo.git main", s.user, port)
		grant := fmt.Sprintf("--allow-host 127.0.0.1:%d", port)
		h.want(h.jailed("--ssh-agent", push), 128)
		h.want(h.jailed(grant, push), 128)
		h.want(h.jailed("--ssh-agent "+grant, push), 0)
		s.wantHead()
		h.wantLogged(fmt.Sprintf("%s login %q", h.work, s.user))
	})
}

func TestAPushThroughTheProxy(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.newServer()
		s.behindProxy()
		h.want(h.jailed(throughProxy, "git push origin main"), 128, "Host key verification failed")
		s.knownAs(madeUpHost)
		h.want(h.jailed("--ssh-agent", "git push origin main"), 128, "ssh cannot reach "+madeUpHost+":22", "--allow-host")
		h.want(h.jailed(throughProxy, `head -c 3000000 /dev/urandom > large; git add large; `+commit+`
			git push -u origin main
			for try in {1..600}; do pgrep -x cat > /dev/null || exit 0; sleep 0.1; done; exit 9`), 0)
		s.wantHead()
	})
}

func TestAnAcceptedHostKeyEndsWithTheJail(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.newServer()
		s.behindProxy()
		result := h.jailed(throughProxy, `git -c core.sshCommand="ssh -o StrictHostKeyChecking=accept-new" push origin main; git push origin main`)
		if h.want(result, 0); strings.Contains(result.Output, "supervisor:") {
			h.Error(result.Output)
		}
		h.want(h.jailed(throughProxy, "git push origin main"), 128, "Host key verification failed")
	})
}

func TestAnIdentityFileChoosesTheKey(t *testing.T) {
	h := oneSetup(t)
	s := h.newServer()
	s.behindProxy()
	s.knownAs(madeUpHost)
	const push = `git -c core.sshCommand="ssh -o IdentitiesOnly=yes -i $HOME/.ssh/%s" push origin main`
	h.want(h.jailed(throughProxy, fmt.Sprintf(push, "other")), 128, "Permission denied")
	h.want(h.jailed(throughProxy, fmt.Sprintf(push, "work")), 0)
}

func TestDestinationConstraintsHold(t *testing.T) {
	h := oneSetup(t)
	s := h.newServer()
	s.behindProxy()
	s.knownAs(madeUpHost)
	const constrain = `ssh-add -D; ssh-add -H ~/.ssh/known_hosts -h %s ~/.ssh/work`
	h.Must(`echo "other.test $(cat ~/.ssh/other.pub)" >> ~/.ssh/known_hosts; ` + fmt.Sprintf(constrain, "other.test"))
	h.want(h.jailed(throughProxy, "git push origin main"), 128, "Permission denied")
	h.Must(fmt.Sprintf(constrain, madeUpHost))
	h.want(h.jailed(throughProxy, "git push origin main"), 0)
	s.wantHead()
}

// HostName gets past the check that newer versions of ssh make of their arguments.
func TestAHostNameIsNeverShellText(t *testing.T) {
	h := oneSetup(t)
	h.want(h.jailed("--ssh-agent", `
		for name in '$(touch ran).test' 'a;touch ran;.test' 'a b.test'; do
			ssh -o "HostName=\"$name\"" a.test || true
		done
		for name in "a'b.test" 'a\\b.test'; do
			ssh -G -o "HostName=\"$name\"" a.test > settings
			if grep proxycommand settings; then exit 9; fi
		done
		test ! -e ran`), 0, "is not a host name")
}

// Root's files seem to be a stranger's in the jail, and ssh refuses to include those.
func TestTheSystemsIncludesAreLeftOut(t *testing.T) {
	h := oneSetup(t)
	if h.Setup.Backend == harness.Seccomp {
		t.Skip("without a user namespace, root's files are root's")
	}
	h.Must(`echo 'Port 1' > ../elsewhere/a.conf`)
	h.configure(fmt.Sprintf("paths.readable = [%[1]q]\nssh.emptied = [%[1]q]", h.Top+"/elsewhere"))
	h.want(h.jailed("--ssh-agent", `test -z "$(ls ../elsewhere)"; grep ' /etc/ssh/ssh_config.d ' /proc/self/mounts; ssh -G a.test`), 0, "proxycommand bash")
}

func TestSSHFindsItsConfigWhenTheAccountsHomeIsInUse(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.configure(fmt.Sprintf("paths.private = [%q]", h.Must(`getent passwd "$(id -u)" | cut -d: -f6`)+"/made-up"))
		h.want(h.jailed("--ssh-agent", "ssh -G a.test"), 0, "proxycommand bash")
	})
}
