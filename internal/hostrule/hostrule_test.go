package hostrule

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func rules(t testing.TB, texts string) (parsed []Rule) {
	t.Helper()
	for _, text := range strings.Fields(texts) {
		rule, err := Parse(text, "test")
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		parsed = append(parsed, rule)
	}
	return parsed
}

func target(t testing.TB, text string) Target {
	t.Helper()
	parsed, err := ParseTarget(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return parsed
}

var spellings = map[string]string{
	"Example.COM.:443":      "example.com:443",
	"*.Example.com":         "*.example.com",
	"my_db:5432":            "my_db:5432",
	"1password.com":         "1password.com",
	"xn--bcher-kva.example": "xn--bcher-kva.example",
	"[2001:DB8:0::1]":       "[2001:db8::1]",
	"[::ffff:7f00:1]:80":    "127.0.0.1:80",
}

var faults = map[string]string{
	"": "missing", ":80": "missing", ".": "*.", ".example.com": "*.",
	"*": "wildcard", "*:443": "wildcard", "*.com": "two parts", "*.com.": "two parts", "a.*.com": "wildcard", "*example.com": "wildcard",
	"*.192.0.2.1": "wildcard", "*.[::1]": "wildcard",
	"0x7f.1": "number", "2130706433": "number", "127.1": "number", "0177.0.0.1": "number", "0X7F000001": "number", "192.0.2.1.": "number",
	"bücher.example": "punycode", "\u212a.example": "punycode", "a\xff": "punycode",
	"a b": "only letters", "a\x00.example.com": "only letters", "u@example.com": "only letters", "a%2e.com": "only letters",
	"a..com": "1 to 63", "a.com..": "1 to 63", strings.Repeat("a", 64): "1 to 63", strings.Repeat("a.", 127) + "a": "253", "-a.com": "hyphen",
	"a:": "port", "a:0": "port", "a:65536": "port", "a:+1": "port", "a:080": "port", "a:https": "port",
	"::1": "brackets", "[::1": "brackets", "[::1]80": "brackets", "[a.com]": "brackets", "[192.0.2.1]": "brackets", "[::g]": "IPv6",
	"[fe80::1%eth0]": "zone", "10.0.0.0/8": "range",
	"https://me:hunter2@Example.com/a?b": `"example.com:443"`, "http://localhost:3000": `"localhost:3000"`, "example.com/a": `"example.com"`, "/": "HOST",
}

func TestEachHostHasOneSpelling(t *testing.T) {
	for text, want := range spellings {
		if got := rules(t, text)[0].String(); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestAFaultIsNamed(t *testing.T) {
	for text, want := range faults {
		if _, err := Parse(text, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	for _, text := range []string{"example.com", "*.example.com:443"} {
		if _, err := ParseTarget(text); err == nil {
			t.Errorf("%s is taken for a target", text)
		}
	}
	for _, text := range []string{"localhost", "127.0.0.2", "[::1]", "0.0.0.0:80", "[::]:80"} {
		if _, err := ParseAllow(text, ""); err == nil {
			t.Errorf("%s may allow", text)
		}
	}
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		allow, deny, target, address string
		allowed                      bool
		by                           string
	}{
		{"example.com", "", "EXAMPLE.com.:1", "", true, "example.com"},
		{"example.com", "", "a.example.com:1", "", false, ""},
		{"example.com:443", "", "example.com:80", "", false, ""},
		{"*.example.com", "", "a.b.example.com:1", "", true, "*.example.com"},
		{"*.example.com", "", "example.com:1", "", false, ""},
		{"*.example.com", "", "badexample.com:1", "", false, ""},
		{"*.example.com", "", "a.example.com.test:1", "", false, ""},
		{"a.example.com:1", "*.example.com", "a.example.com:1", "", false, "*.example.com"},
		{"localhost:1", "", "[::1]:1", "", true, "localhost:1"},
		{"127.0.0.1:1", "", "localhost:1", "", true, "127.0.0.1:1"},
		{"localhost:1", "", "127.0.0.2:1", "", false, ""},
		{"localhost 0.0.0.0", "", "localhost:1", "", false, ""},
		{"[64:ff9b::c000:201]", "192.0.2.1", "[64:ff9b::c000:201]:1", "", false, "192.0.2.1"},
		{"localhost:1", "", "[2002:7f00:1::5]:1", "", false, ""},
		{"192.0.2.1", "", "[64:ff9b::c000:201]:1", "", false, ""},
		{"", "192.0.2.1", "[2002:c000:201::5]:1", "", false, "192.0.2.1"},

		{"example.com", "", "example.com:1", "10.0.0.1", false, ""},
		{"example.com 10.0.0.1", "", "example.com:1", "::ffff:10.0.0.1", true, "10.0.0.1"},
		{"example.com 10.0.0.1:2", "", "example.com:1", "10.0.0.1", false, ""},
		{"10.0.0.1", "example.com", "example.com:1", "10.0.0.1", false, "example.com"},
		{"[64:ff9b::a00:1]", "10.0.0.1", "example.com:1", "64:ff9b::a00:1", false, "10.0.0.1"},
		{"localhost:1", "", "localhost:1", "::1", true, "localhost:1"},
		{"localhost:1", "", "localhost:1", "10.0.0.1", false, ""},
		{"localhost:1", "", "[2002:7f00:1::5]:1", "2002:7f00:1::5", false, ""},
		{"0.0.0.0:1", "", "0.0.0.0:1", "0.0.0.0", false, ""},
	} {
		r, to := Rules{rules(t, c.allow), rules(t, c.deny)}, target(t, c.target)
		allowed, by := r.Judge(to)
		if c.address != "" {
			allowed, by = r.JudgeAddress(to, netip.MustParseAddr(c.address))
		}
		if allowed != c.allowed || (by == nil) != (c.by == "") || (by != nil && by.String() != c.by) {
			t.Errorf("%+v: got %v by %v", c, allowed, by)
		}
	}
}

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 168.63.129.17 172.15.255.255 172.32.0.0 192.0.1.0 198.20.0.0
			223.255.255.255 32.2.10.0 2001:200::1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::`,
		false: `0.0.0.0 0.1.2.3 10.255.0.1 100.64.0.0 100.127.255.255 127.9.9.9 168.63.129.16 169.254.1.1 172.16.0.0 172.31.255.255 192.0.0.192
			192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 255.255.255.255 :: ::1 ::11.0.0.1 fe80::1 fd00::1 fec0::1
			ff02::1 2001::1 2001:db8::1 3fff::1 2600::1%eth0 ::ffff:10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::11.0.0.1 2002:c0a8:101::`,
	} {
		for _, address := range strings.Fields(addresses) {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("IsPublic(%s) is not %v", address, want)
			}
		}
	}
	if IsPublic(netip.Addr{}) {
		t.Error("the zero address is public")
	}
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{spellings, faults} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := Parse(text, "")
		if err != nil {
			return
		}
		if again, err := Parse(rule.String(), ""); err != nil || again != rule {
			t.Fatalf("%q is %v, and then %v, %v", text, rule, again, err)
		}
		if to, err := NewTarget(rule.Host, 1); err != nil || to.Host != rule.Host || strings.Trim(rule.Host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
			t.Fatalf("%q has the host %q: %v", text, rule.Host, err)
		}
	})
}

// Names are compared with a model that works on lists of labels.
func FuzzMatch(f *testing.F) {
	f.Add("*.example.com", "a.example.com:1")
	f.Add("*.example.com:1", "aexample.com:1")
	f.Add("localhost:1", "[::1]:1")
	f.Fuzz(func(t *testing.T, ruleText, targetText string) {
		rule, ruleErr := Parse(ruleText, "")
		to, err := ParseTarget(targetText)
		if ruleErr != nil || err != nil {
			return
		}
		if allowed, _ := (Rules{Allow: []Rule{rule, {Target: to}}, Deny: []Rule{rule}}).Judge(to); allowed && rule.Matches(to) {
			t.Fatalf("%v is allowed though %v denies it", to, rule)
		}
		if _, isAddress := to.Address(); isAddress || to.IsLoopback() {
			if rule.Beneath && rule.Matches(to) {
				t.Fatalf("%v matches %v", rule, to)
			}
			return
		}
		domain, labels := strings.Split(rule.Host, "."), strings.Split(to.Host, ".")
		extra := len(labels) - len(domain)
		want := extra >= 0 && (extra > 0) == rule.Beneath && slices.Equal(labels[extra:], domain) && (rule.Port == 0 || rule.Port == to.Port)
		if rule.Matches(to) != want {
			t.Fatalf("%v on %v is not %v", rule, to, want)
		}
	})
}
