package network_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

// witness is a server that repeats the Authorization header, and keeps each one.
type witness chan string

func newWitness() witness { return make(witness, 16) }

func (seen witness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	seen <- r.Header.Get("Authorization")
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
	} else {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}
}

func (seen witness) saw(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for len(seen) > 0 {
		got = append(got, <-seen)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("the server saw %q, want %q", got, want)
	}
}

const send = `send() { curl -sS -H "Authorization: $TOKEN" "$@"; }; `

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // it is a listener's
	return port
}

func TestGitClonesAndPushes(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, n *internet) {
		address := n.Authority.HTTPS(servers.Guarded(n.token, servers.Git(t)), "git.test", "localhost")
		n.Route("git.test:8443", address)
		n.host("git config --global http.proxy http://company.test:3128")
		const login = `git config --global credential.helper '!f() { echo username=me; echo "password=$TOKEN"; }; f'; `
		n.jail("--secret TOKEN@git.test:8443", login+`
			git clone -q https://git.test:8443/project.git one; cd one
			head -c 3000000 /dev/urandom > data; git add data; git commit -qm data; git push -qu origin HEAD:main`)
		local := "localhost:" + portOf(address)
		n.jail("--secret TOKEN@"+local, login+`git clone -q https://`+local+`/project.git two; cmp one/data two/data
			cd two; git commit -qm more --allow-empty; git push -q`)
		n.jail("--secret TOKEN@git.test:8443", `cd one; git pull -q "https://me:$TOKEN@git.test:8443/project.git" main; is "$(git log -1 --format=%s)" more`)
		n.jail("--secret TOKEN@git.test:8443", `git clone -q "https://me:$TOKEN@git.test:8443/project.git" by-url; cd by-url
			git commit -qm again --allow-empty; git push -q`)
		n.jail("--allow-host git.test:8443 --env TOKEN=guess", login+`has "$(git clone https://git.test:8443/project.git three 2>&1)" "Authentication failed"`)
	})
}

func TestOnlyItsOwnHostGetsTheSecret(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	each(t, func(t *testing.T, n *internet) {
		own, second, plain := newWitness(), newWitness(), newWitness()
		n.HTTPS("own.test", own)
		n.HTTPS("second.test", second)
		n.Route("plain.test:80", servers.HTTP(t, plain))
		n.Route("own.test:80", servers.HTTP(t, own))
		placeholder := n.jail("--secret TOKEN@own.test --allow-host second.test --allow-host plain.test", send+`
			for url in https://own.test https://second.test http://plain.test http://own.test; do is "$(send $url)" "$TOKEN"; done
			is "$(send --location-trusted 'https://own.test/?to=https://second.test')" "$TOKEN"
			is "$(send -H 'Host: second.test' https://own.test)" "$TOKEN"
			printf %s "$TOKEN"`)
		own.saw(t, n.token, placeholder, n.token, placeholder)
		second.saw(t, placeholder, placeholder)
		plain.saw(t, placeholder)
		if len(placeholder) != len(n.token) {
			t.Errorf("the placeholder is %q", placeholder)
		}
		n.logged("grant", "TOKEN@own.test:443")
		n.logged("refusal", "TOKEN@plain.test:80")
	})
}

// Output is redacted on its way out, so only a file can show what the jail really got.
func TestAnEchoGivesNothingAway(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	each(t, func(t *testing.T, n *internet) {
		n.HTTPS("own.test", newWitness())
		n.jail("--secret TOKEN@own.test", send+`
			send -i --compressed https://own.test > bare; grep -q "$TOKEN" bare
			curl -sS -u "me:$TOKEN" https://own.test > basic; is "$(cut -d' ' -f2 basic | base64 -d)" "me:$TOKEN"
			send -X TRACE https://own.test > trace; grep -q "use another method" trace
			env > environment; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > processes 2> /dev/null || true`)
		if n.Shell(`grep -l "PRIVATE KEY" -r "$TOP"`).Status != 1 {
			t.Error("a key was written")
		}
	})
}

func TestALoopbackPortGetsTheSecretOverPlainHTTP(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	each(t, func(t *testing.T, n *internet) {
		own, second := newWitness(), newWitness()
		ownPort, secondPort := portOf(servers.HTTP(t, own)), portOf(servers.HTTP(t, second))
		placeholder := n.jail("--secret TOKEN@localhost:"+ownPort+" --allow-host localhost:"+secondPort, send+`
			for at in localhost:`+ownPort+` 127.0.0.1:`+ownPort+` localhost:`+secondPort+`; do is "$(send http://$at)" "$TOKEN"; done
			is "$(send --noproxy '' http://localhost:`+ownPort+`)" "$TOKEN"
			printf %s "$TOKEN"`)
		own.saw(t, n.token, n.token, n.token)
		second.saw(t, placeholder)
		n.logged("refusal", "TOKEN@localhost:"+secondPort)
	})
}

func TestAnImpostorGetsNothing(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	each(t, func(t *testing.T, n *internet) {
		seen := newWitness()
		n.Route("own.test:443", servers.NewAuthority(t).HTTPS(seen, "own.test"))
		n.jail("--secret TOKEN@own.test", send+`has "$(send -k https://own.test)" network.authorities`)
		seen.saw(t)
		n.HTTPS("own.test", seen)
		n.jail("--secret TOKEN@own.test", send+`send https://own.test`)
		seen.saw(t, n.token)
	})
}

func TestASecretOpensNoOtherHostOrPort(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	each(t, func(t *testing.T, n *internet) {
		seen := newWitness()
		n.HTTPS("own.test", seen)
		n.HTTPS("second.test", seen)
		n.Route("own.test:8443", n.Authority.HTTPS(seen, "own.test"))
		output := n.jail("--secret TOKEN@own.test:443", send+`fails send https://second.test; fails send https://own.test:8443; send https://own.test`)
		if !strings.Contains(output, "--allow-host second.test") {
			t.Errorf("no remedy in:\n%s", output)
		}
		seen.saw(t, n.token)
		placeholder := n.jail("--secret TOKEN@own.test:443 --allow-host second.test --allow-host own.test:8443",
			send+`send -o /dev/null https://second.test; send https://own.test:8443`)
		seen.saw(t, placeholder, placeholder)
	})
}
