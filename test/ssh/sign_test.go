package ssh_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

const (
	commit = "git commit -q -S --allow-empty -m signed"
	good   = `Good "git" signature for tester@example.invalid`
)

func TestASignedCommitVerifiesOnTheHost(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.want(h.jailed("--ssh-agent", commit+"; git log -1 --show-signature"), 0, good)
		h.want(h.Shell("git verify-commit HEAD"), 0, good, h.work)
		h.wantLogged("ssh-agent "+h.Top+"/agent by --ssh-agent", h.work+` namespace "git"`)
	})
}

func TestEachWayToNameTheSigningKey(t *testing.T) {
	h := oneSetup(t)
	for _, prepare := range []string{
		`git config --global user.signingKey '~/.ssh/work'`,
		`git config --global user.signingKey ~/.ssh/work`,
		`git config --global user.signingKey "key::$(cat ~/.ssh/work.pub)"`,
		`mkdir ~/keys; cp ~/.ssh/work ~/keys/alone; ssh-keygen -q -p -N made-up -f ~/keys/alone
		 git config --global user.signingKey ~/keys/alone`,
		`git config --global --unset user.signingKey; git config --global include.path more
		 cp ~/.ssh/work.pub ../elsewhere/k; git config -f ~/more user.signingKey "$TOP/elsewhere/k"`,
		`git config user.signingKey '~/.ssh/work'`,
		`mv ~/.ssh ../dotfiles; ln -s ../dotfiles ~/.ssh`,
	} {
		h.Log(prepare)
		h.Must(prepare)
		h.want(h.jailed("--ssh-agent", commit), 0)
		h.want(h.Shell("git verify-commit HEAD"), 0, good)
	}
}

func TestWithoutTheGrantThereIsNoAgent(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.want(h.jailed("", `test -z "$SSH_AUTH_SOCK"; test ! -e ~/.ssh; test -z "$(ls "$XDG_RUNTIME_DIR")"`), 0)
		h.want(h.jailed("--env SSH_AUTH_SOCK", "ssh-add -l"), 2)
		h.want(h.jailed("--env SSH_AUTH_SOCK --auto-approve", commit), 128)
	})
}

func TestNoPrivateKeyIsInTheJail(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must(`cd ~/.ssh
			cp work slip.pub; cp key known_hosts; ln -s other known_hosts2; cat key work >> signers
			echo "SetEnv TOKEN=$SECRET" > config
			echo "$(cat work.pub) $SECRET" > commented.pub
			ssh-keygen -q -t ecdsa -m PEM -N '' -f pem; cp pem pem.pub`)
		result := h.jailed("--ssh-agent", `ls ~/.ssh; grep -r '' ~ "$XDG_RUNTIME_DIR"/../../supervisor "$XDG_RUNTIME_DIR"/..; env`)
		h.want(result, 0, "/.ssh/work:ssh-ed25519 ")
		private := strings.Fields(h.Must(`cd ~/.ssh; sed -sn 4,5p work other; sed -n 2p pem`))
		for _, secret := range append(private, h.Secret, "PRIVATE") {
			if strings.Contains(result.Output, secret) {
				h.Errorf("the jail has %q:\n%s", secret, result.Output)
			}
		}
	})
}

func TestALinkThatAJailMadeChoosesNoFile(t *testing.T) {
	h := oneSetup(t)
	h.Must(`cp ~/.ssh/work.pub ../elsewhere/k; ln -s "$PWD/link" ~/.ssh/known_hosts`)
	h.want(h.jailed("", `ln -s ../elsewhere/k link`), 0)
	h.want(h.jailed("--ssh-agent", `test ! -e ~/.ssh/known_hosts`), 0)
}

func TestTheJailCannotChangeTheAgent(t *testing.T) {
	eachSetup(t, func(h *host) {
		before := h.Must("ssh-add -l")
		h.want(h.jailed("--ssh-agent", `cd "$(mktemp -d)"
			ssh-keygen -q -t ed25519 -N '' -f new
			printf '#!/bin/sh\necho made-up\n' > ask; chmod +x ask
			export SSH_ASKPASS=$PWD/ask SSH_ASKPASS_REQUIRE=force
			for change in -D "-d $HOME/.ssh/work.pub" new '-t 60 new' -x -X '-s /tmp/none.so' '-e /tmp/none.so'; do
				if ssh-add $change; then exit 9; fi
			done
			ssh-add -T ~/.ssh/work.pub`), 0, "refused to have your ssh-agent remove keys; a jail may only list keys and sign")
		if after := h.Must("ssh-add -l"); after != before {
			h.Errorf("the agent had\n%s\nand has\n%s", before, after)
		}
		h.wantLogged("remove keys", "add a key", "lock or unlock", "load or unload a provider", h.work+" other")
	})
}

func TestKeysNarrowTheGrant(t *testing.T) {
	h := oneSetup(t)
	h.configure(fmt.Sprintf("[ssh]\nagent = true\nkeys = [%q]", h.work))
	h.want(h.jailed("", commit+`; test "$(ssh-add -l | cut -d' ' -f2)" = `+h.work), 0)
	h.want(h.jailed("", "ssh-add -T ~/.ssh/other.pub"), 1, "sign with "+h.other+"; add the key to ssh.keys", "config.toml:3")
	h.Must("ssh-add -d ~/.ssh/work.pub")
	h.want(h.jailed("", "true"), 0, "has none of the keys in ssh.keys")
	for _, keys := range []string{`[]`, `["work"]`, `["SHA256:short"]`} {
		h.configure("ssh.keys = " + keys)
		h.want(h.jailed("--ssh-agent", "true"), 125, "config.toml:1", "ssh.keys")
	}
}

func TestAProjectCannotGrantTheAgent(t *testing.T) {
	h := oneSetup(t)
	h.Must(`mkdir .supervisor; echo 'ssh.agent = true' > .supervisor/config.toml`)
	h.want(h.jailed("--trust", `test -z "$SSH_AUTH_SOCK"`), 0, "ssh.agent is ignored until you approve")
}

func TestTheConfigNamesTheSocket(t *testing.T) {
	h := oneSetup(t)
	h.Must(`ln -s "$SSH_AUTH_SOCK" ~/.ssh/agent`)
	h.configure(`ssh.socket = "~/.ssh/agent"`)
	h.want(h.Shell("env -u SSH_AUTH_SOCK supervisor run --ssh-agent -- ssh-add -l"), 0, h.work)
}

func TestAnUnusableAgentStopsTheStart(t *testing.T) {
	h := oneSetup(t)
	const start, remedy = " supervisor run --ssh-agent -- echo started", `until "ssh-add -l" works`
	h.want(h.Shell("env -u SSH_AUTH_SOCK"+start), 125, "SSH_AUTH_SOCK is not set", "ssh.socket")
	h.want(h.Shell("SSH_AUTH_SOCK=$TOP/none"+start), 125, "no such file", remedy)
	h.want(h.Shell("SSH_AUTH_SOCK=agent"+start), 125, "relative", remedy)
	h.want(h.Shell("SSH_AUTH_SOCK=~/.gitconfig"+start), 125, "nothing listens", remedy)

	h.must(h.agent.Process.Signal(syscall.SIGSTOP))
	began := time.Now()
	h.want(h.Shell(start), 125, "no answer in 3s", remedy)
	if took := time.Since(began); took > 30*time.Second {
		h.Errorf("took %v", took)
	}
	h.killAgent()
	h.want(h.Shell(start), 125, "nothing listens", remedy)
}

func TestASocketThatAJailCouldPlantIsRefused(t *testing.T) {
	h := oneSetup(t)
	const start, planted = " -- true", "a jail could have planted"
	h.want(h.jailed("", "ln -s ../agent link"), 0)
	h.Must(`ln "$SSH_AUTH_SOCK" socket; ln "$SSH_AUTH_SOCK" ../elsewhere/socket; mkdir ../next`)
	for _, name := range []string{"link", "socket"} {
		h.want(h.Shell("SSH_AUTH_SOCK=$TOP/work/"+name+" supervisor run --ssh-agent"+start), 125, planted)
		h.want(h.Shell("SSH_AUTH_SOCK=$TOP/work/"+name+" supervisor run --ssh-agent --workdir ../next"+start), 125, planted)
	}
	h.configure(fmt.Sprintf("paths.writable = [%q]", h.Top+"/elsewhere"))
	h.want(h.Shell("SSH_AUTH_SOCK=$TOP/elsewhere/socket supervisor run --ssh-agent"+start), 125, planted)
}

func TestServeSignsAndPushes(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.newServer()
		s.behindProxy()
		s.knownAs(madeUpHost)
		h.want(h.Shell("env -u SSH_AUTH_SOCK supervisor serve --ssh-agent < /dev/null"), 125, "ssh.socket")
		conn, err := client.Start(h.Command(h.Program, "serve", "--ssh-agent", "--auto-approve", "--allow-host", madeUpHost+":22"))
		h.must(err)
		bash := func(command string) harness.Result {
			line, err := conn.Exchange(client.Call(1, "bash", client.Args{"command": command}))
			h.must(err)
			reply, err := client.Parse(line)
			if err != nil || reply.Result == nil {
				h.Fatalf("%v: %s", err, line)
			}
			return harness.Result{Output: reply.Result.Text()}
		}
		h.want(bash(commit+" && git log -1 --show-signature"), 0, good)
		h.want(bash("git push origin main"), 0, "[new branch]")
		h.want(bash("ssh-add -D; ssh-add -l"), 0, h.work, h.other)
		h.killAgent()
		h.want(bash("ssh-add -l || echo failed"), 0, "failed")
		h.must(conn.Close())
		s.wantHead()
		h.want(h.Shell("git verify-commit HEAD"), 0, good)
		h.wantLogged(h.work + ` namespace "git"`)
	})
}
