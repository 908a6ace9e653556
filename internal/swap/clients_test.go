package swap

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/hostrule"
	"supervisor/internal/secrets"
	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

// shell runs a script that has $TOKEN, the rig's $PORT, and its authority in ca.pem and ca.jks.
func (r *rig) shell(script string) string {
	r.t.Helper()
	folder := r.t.TempDir()
	store, err := TrustStore(slices.Concat(servers.NewAuthority(r.t).PEM, r.Authority()))
	for name, data := range map[string][]byte{"ca.pem": r.Authority(), "ca.jks": store} {
		if err == nil {
			err = os.WriteFile(folder+"/"+name, data, 0o600)
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(r.address)
	cmd := exec.CommandContext(r.t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env = folder, []string{"PATH=/usr/bin:/bin", "HOME=" + folder, "TOKEN=" + placeholder, "PORT=" + port}
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(out), value) {
		r.t.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestCurl(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	r := httpsRig(t, servers.Guarded(value, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = copyStream(io.Discard, r.Body)
		_, password, _ := r.BasicAuth()
		say(w, password+"\n")
	})).ServeHTTP)
	got := r.shell(`head -c 3000000 /dev/urandom > data
		fetch() { curl -sS --compressed --cacert ca.pem --connect-to "::127.0.0.1:$PORT" "$@" https://api.test/; }
		fetch -u "me:$TOKEN"; fetch -u "me:$TOKEN" -T data; fetch --anyauth -u "me:$TOKEN" -T data; fetch -u me:wrong -T data`)
	if want := strings.Repeat(placeholder+"\n", 3) + "the token is missing or wrong"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGitClonesAndPushes(t *testing.T) {
	t.Parallel()
	harness.Need(t, "git")
	httpsRig(t, servers.Guarded(value, servers.Git(t)).ServeHTTP).shell(`
		for setting in user.name=Tester user.email=tester@example.invalid http.sslCAInfo="$PWD/ca.pem" \
			http.curloptResolve="api.test:$PORT:127.0.0.1" http.extraHeader="Host: api.test"; do
			git config --global "${setting%%=*}" "${setting#*=}"
		done
		git clone -q "https://me:$TOKEN@api.test:$PORT/project.git" one
		head -c 3000000 /dev/urandom > one/data
		git -C one add data; git -C one commit -qm data; git -C one push -q origin HEAD:main
		git clone -q "https://me:$TOKEN@api.test:$PORT/project.git" two
		cmp one/data two/data
		! git clone -q "https://me:wrong@api.test:$PORT/project.git" three`)
}

func TestStrictVerifiersAcceptTheAuthority(t *testing.T) {
	t.Parallel()
	harness.Need(t, "openssl")
	for host, check := range map[string]string{
		"api.test": "-verify_hostname api.test", "192.0.2.1": "-verify_ip 192.0.2.1", "localhost": "-verify_ip ::1",
	} {
		authority := servers.NewAuthority(t)
		newRig(t, host+":443", authority.HTTPS(http.NotFoundHandler(), host), authority.Pool).shell(
			`openssl s_client -connect "127.0.0.1:$PORT" -CAfile ca.pem -x509_strict -check_ss_sig -purpose sslserver -auth_level 3 -verify_return_error ` +
				check + ` < /dev/null`)
	}
}

func TestTheAuthorityVouchesOnlyForTheSecretsHosts(t *testing.T) {
	t.Parallel()
	for rule, hosts := range map[string]map[string]bool{
		"*.api.test": {"eu.api.test": true, "bank.test": false, "notapi.test": false, "192.0.2.1": false, "2001:db8::1": false, "localhost": false},
		"192.0.2.1":  {"192.0.2.1": true, "192.0.2.2": false, "2001:db8::1": false, "bank.test": false},
		"my_ci.test": {"my_ci.test": true},
	} {
		s, err := New(Config{Secrets: []secrets.Secret{secretFor(t, "TOKEN", value, placeholder, rule)}})
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(s.Authority())
		for host, want := range hosts {
			leaf, err := s.authority.leaf(hostrule.Target{Host: host})
			if err != nil {
				t.Fatal(err)
			}
			parsed, err := x509.ParseCertificate(leaf.Certificate[0])
			if err == nil {
				_, err = parsed.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
			}
			if (err == nil) != want {
				t.Errorf("%s under %s: %v", host, rule, err)
			}
		}
	}
}

func TestTrustStoreRefusesBadInput(t *testing.T) {
	t.Parallel()
	good := servers.NewAuthority(t).PEM
	damaged := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("no certificate")})
	for text, ok := range map[string]bool{"": false, "text": false, string(good) + string(damaged): false, "# a comment\n" + string(good): true} {
		if _, err := TrustStore([]byte(text)); (err == nil) != ok {
			t.Errorf("%.30q: %v", text, err)
		}
	}
}

func BenchmarkNew(b *testing.B) {
	config := Config{Secrets: []secrets.Secret{secretFor(b, "TOKEN", value, placeholder, "api.test")}}
	for b.Loop() {
		if _, err := New(config); err != nil {
			b.Fatal(err)
		}
	}
}
