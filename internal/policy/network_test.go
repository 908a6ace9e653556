package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/hostrule"
)

func judge(p *Policy, host string, port uint16) string {
	allowed, by := p.Network.Hosts.Judge(hostrule.Target{Host: host, Port: port})
	if by == nil {
		return "unlisted"
	}
	return fmt.Sprint(allowed, " ", filepath.Base(by.Origin))
}

func TestEveryHostGroupIsValidAndNamesPorts(t *testing.T) {
	for _, group := range hostGroups().children {
		rules, err := hostRules(Entry{Value: "@" + group.key}, hostrule.ParseAllow)
		if err != nil || len(rules) == 0 || slices.ContainsFunc(rules, func(r hostrule.Rule) bool { return r.Port == 0 }) {
			t.Errorf("%s: %v, %v", group.key, rules, err)
		}
	}
}

func TestTheNetworkComesFromFilesAndFlags(t *testing.T) {
	w := newWorld(t, files{userConfig: `[network]
allow = ["*.example.com"]
deny = ["nodejs.org"]
publish = [3000, "8080"]
proxy = "http://me:hunter2@proxy.example:3128"
no_proxy = [".corp.example"]
authorities = ["/certs/company.pem"]
env = ["A={proxy_port}"]`})
	w.AllowHosts, w.Publish = []string{"@registries"}, []string{"3000", "1"}
	p := w.load(t)
	n := p.Network
	for got, want := range map[string]string{
		judge(p, "a.example.com", 1):           "true config.toml:2",
		judge(p, "nodejs.org", 443):            "false config.toml:3",
		judge(p, "pypi.org", 443):              "true --allow-host (@registries)",
		judge(p, "pypi.org", 80):               "unlisted",
		fmt.Sprint(n.Publish):                  "[3000 8080 1]",
		n.Proxy.Value:                          "http://me:hunter2@proxy.example:3128",
		fmt.Sprint(own(n.NoProxy), own(n.Env)): "[.corp.example@config.toml:6] [A={proxy_port}@config.toml:8]",
		fmt.Sprint(slices.Contains(p.Files.Values(), n.Authorities[0].Value)): "true",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if shown := fmt.Sprint(p.Effective()); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "proxy.example:3128") || !strings.Contains(shown, "@registries") {
		t.Errorf("shown as %s", shown)
	}
}

func TestAProjectOpensTheNetworkOnlyWithApprovalAndNeverSetsTheProxy(t *testing.T) {
	w := newWorld(t, files{projectConfig: `[network]
allow = ["a.example"]
deny = ["b.example"]
publish = [1]
proxy = "http://me:hunter2@proxy.example"
no_proxy = ["*"]
authorities = ["/a.pem"]
env = ["A=b"]`})
	for _, want := range []int{0, 5} {
		p := w.load(t)
		n := p.Network
		opened := len(n.Hosts.Allow) + len(n.Publish) + len(own(slices.Concat(n.NoProxy, n.Authorities, n.Env)))
		if opened != want || len(n.Hosts.Deny) != 1 || n.Proxy.Origin != "" || strings.Contains(fmt.Sprint(p.Unapproved, p.Warnings), "hunter2") {
			t.Errorf("want %d opened: %+v, %q, %q", want, n, p.Unapproved, p.Warnings)
		}
		approveAll(&w.Sources)
	}
}

func TestNetworkErrors(t *testing.T) {
	for text, want := range map[string]string{
		`network.allow = ["@nmp"]`:                     `(did you mean "@npm"?); the groups are @alpine, `,
		`network.allow = ["localhost"]`:                "localhost:PORT",
		`network.deny = ["https://example.com/"]`:      `write "example.com:443"`,
		`network.alow = []`:                            `did you mean "network.allow"`,
		`network.publish = [70000]`:                    "1 to 65535",
		`network.publish = [true]`:                     "must be a list",
		`network.proxy = "socks5://me:hunter2@a"`:      "network.proxy: expected",
		`network.proxy = "http://me:1/hunter2@a"`:      "%XX",
		`network.proxy = ["http://me:hunter2@a"]`:      "must be one string",
		`network.no_proxy = ["a,b"]`:                   "its own string",
		`network.authorities = ["a.pem"]`:              "must start with",
		"[[grants]]\ntool = 'bash'\nhost = 'a.com'":    "HOST:PORT",
		"[[grants]]\ntool = 'bash'\nhost = 'A.com:80'": `write "a.com:80"`,
	} {
		if _, err := loadText(t, text, false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	for _, from := range []Sources{{AllowHosts: []string{"https://me:hunter2@a.com"}}, {Publish: []string{"80:80"}}} {
		if _, err := Load(from); err == nil || !strings.HasPrefix(err.Error(), "--") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", from, err)
		}
	}
}

func TestAHostGrantIsSavedAndForgotten(t *testing.T) {
	file, grant := filepath.Join(t.TempDir(), "config.toml"), Grant{Tool: "bash", Kind: GrantHost, Target: "[::1]:5432"}
	must(t, SaveGrants(file, []Grant{grant}))
	if p, err := Load(Sources{UserConfig: file}); err != nil || !slices.Equal(p.Calls.Grants, []Grant{grant}) {
		t.Fatalf("%+v, %v", p, err)
	}
	must(t, ForgetGrant(file, grant))
	if data, _ := os.ReadFile(file); len(data) > 0 {
		t.Errorf("%q is left", data)
	}
}
