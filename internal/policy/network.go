package policy

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/hostrule"
)

// Network is what the layers say about connections into and out of the jail.
type Network struct {
	// Hosts has each group spelled out. Saved grants are not among them, but in Calls.
	Hosts hostrule.Rules
	// Publish has the jail's ports that appear on the host's loopback, each once.
	Publish []uint16
	// Proxy is the URL of the upstream proxy, and can hold a password. With an origin but no value, it says to use none.
	Proxy Entry
	// NoProxy has the targets that are reached without it, spelled as in the variable of that name.
	NoProxy List
	// Authorities are the absolute paths of PEM files.
	Authorities List
	// SystemAuthorities are the places where a host may keep its own.
	SystemAuthorities List
	// Env holds NAME=VALUE for the jail, with {proxy_host} and {proxy_port} still to be replaced.
	Env List
}

const (
	keyAllowHosts        = "network.allow"
	keyDenyHosts         = "network.deny"
	keyPublish           = "network.publish"
	keyProxy             = "network.proxy"
	keyNoProxy           = "network.no_proxy"
	keyAuthorities       = "network.authorities"
	keySystemAuthorities = "network.system_authorities"
	keyProxyEnv          = "network.env"
)

var networkKeys = [...]key{
	{name: keyAllowHosts, check: allowedHost},
	{name: keyDenyHosts, check: deniedHost, tightens: true},
	{name: keyPublish, check: port, takesNumbers: true},
	{name: keyProxy, shape: aText, merge: replaces},
	{name: keyNoProxy, check: proxyException},
	{name: keyAuthorities, read: authorityFile},
	{name: keySystemAuthorities, read: authorityFile, contest: wholeList},
	{name: keyProxyEnv, check: assignment, contest: sameVariable},
}

func allowedHost(value string) error {
	_, err := hostRules(Entry{Value: value}, hostrule.ParseAllow)
	return err
}

func deniedHost(value string) error {
	_, err := hostRules(Entry{Value: value}, hostrule.Parse)
	return err
}

// grantedHost takes only the spelling that a question saves, since grants are compared as text.
func grantedHost(value string) error {
	target, err := hostrule.ParseTarget(value)
	if err != nil {
		return err
	}
	if target.String() != value {
		return fmt.Errorf("write %q", target.String())
	}
	return allowedHost(value)
}

func port(value string) error {
	_, err := hostrule.ParsePort(value)
	return err
}

func proxyException(value string) error {
	if strings.ContainsAny(value, ", ") {
		return errors.New("give each name, address or range its own string")
	}
	return word(value)
}

func authorityFile(f folders, _, written string) (string, error) {
	if !strings.HasPrefix(written, "/") && !strings.HasPrefix(written, "~/") {
		return "", errors.New(`the path must start with "/" or "~/"`)
	}
	if err := anyPath(written); err != nil {
		return "", err
	}
	return f.expand(path.Clean(written), path.Clean)
}

// ParseProxy reads the URL of an upstream proxy. Its error quotes nothing, since the URL may hold a password.
func ParseProxy(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || (u.Port() != "" && port(u.Port()) != nil) ||
		strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errors.New(`expected "http://[USER:PASSWORD@]HOST[:PORT]" or the same with https, with special characters in the password written as %XX`)
	}
	return u, nil
}

// proxy reads network.proxy. Whoever sets it sees all plain traffic and chooses where each name leads,
// so no approval lets a project do so.
func (p *parser) proxy(n *node) {
	if p.standing < personal {
		p.warn(n, "%s is ignored: only your own config, outside the workspace, may set it", keyProxy)
		return
	}
	if _, err := ParseProxy(n.text); err != nil && n.kind == unstable.String && n.text != "" {
		p.fail(n, "%s: %v", keyProxy, err)
		return
	}
	p.set(p.find(keyProxy), "", n)
}

// shownProxy leaves out the user's name too, which can be a token.
func shownProxy(value string) string {
	scheme, _, _ := strings.Cut(value, "://")
	if at := strings.LastIndexByte(value, '@'); at >= 0 {
		return scheme + "://" + withheld + value[at:]
	}
	return value
}

// network lays the flags over the files, and gives the merged settings the form in which they are used.
func (l *loader) network() error {
	if err := l.networkFlag("--allow-host", keyAllowHosts, l.from.AllowHosts); err != nil {
		return err
	}
	if err := l.networkFlag("--publish", keyPublish, l.from.Publish); err != nil {
		return err
	}
	s, n := l.settings, &l.policy.Network
	n.Hosts = hostrule.Rules{Allow: s.hostRules(keyAllowHosts), Deny: s.hostRules(keyDenyHosts)}
	for _, entry := range s.list(keyPublish, "") {
		if number, err := hostrule.ParsePort(entry.Value); err == nil && !slices.Contains(n.Publish, number) {
			n.Publish = append(n.Publish, number)
		}
	}
	n.Proxy, n.NoProxy = s.last(keyProxy, ""), s.list(keyNoProxy, "")
	n.Authorities, n.Env = s.list(keyAuthorities, ""), s.list(keyProxyEnv, "")
	n.SystemAuthorities = s.list(keySystemAuthorities, "")
	// A jail that could add an authority could have a secret sent to an impostor.
	for _, file := range n.Authorities {
		l.protect(file.Value)
	}
	return nil
}

func (l *loader) networkFlag(flag, name string, values []string) error {
	c := clause{key: &networkKeys[slices.IndexFunc(networkKeys[:], func(k key) bool { return k.name == name })], origin: flag}
	for _, value := range values {
		if err := c.key.check(value); err != nil {
			return fmt.Errorf("%s %q: %w", flag, shownHost(value), err)
		}
		c.values = append(c.values, Entry{Value: value, Origin: flag})
	}
	l.settings.merge(personal, c)
	return nil
}

// shownHost hides the credentials of a URL that was given in a host's place.
func shownHost(value string) string {
	if strings.Contains(value, "://") {
		return shownProxy(value)
	}
	return value
}

func (s settings) hostRules(key string) (all []hostrule.Rule) {
	for _, entry := range s.list(key, "") {
		rules, _ := hostRules(entry, hostrule.Parse) // the key's check has passed
		all = append(all, rules...)
	}
	return all
}
