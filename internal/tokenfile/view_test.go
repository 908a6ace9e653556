package tokenfile

import (
	"strings"
	"testing"
	"time"
)

// Every made-up credential in these tests contains secret.
const secret = "S3CRET"

var (
	gitKeys   = Keys{"http.*extraheader", "credential.*helper", "*token"}
	linesKeys = Keys{"*token", "*password", "*_auth", "vault.key"}
)

func keysFor(f Format) Keys {
	if f == Git {
		return gitKeys
	}
	return linesKeys
}

var viewCases = []struct {
	format     Format
	data, want string
}{
	{Git, "[http \"https://a.test/\"]\n\textraHeader = S3CRET # S3CRET\n\tsslVerify\n", "[http \"https://a.test/\"]\n\tsslVerify\n"},
	{Git, "\xef\xbb\xbf[http] extraheader = a\\\r\nS3CRET\r\n[b]k", "\xef\xbb\xbf[http]\r\n[b]k"},
	{Git, "[credential]\nhelper =\nhelper = !echo S3CRET", "[credential]\nhelper =\n"},
	{Git, "[remote \"o\"]\n\tURL=ht\"tps:/\"/S3\\\nCRET@a.test/r ; c\n", "[remote \"o\"]\n\tURL = https://a.test/r ; c\n"},
	{Git, "[url \"https:/\\/S3CRET@a.test/\"]\ninsteadOf = a:\n", "[url \"https://a.test/\"]\ninsteadOf = a:\n"},
	{Git, "[a]k = \"ssh://u:S3CRET@a.test/#\" # https://S3CRET@b.test", "[a]k = \"ssh://u@a.test/#\" # https://b.test"},
	{Git, "#[http]\n#\textraheader = S3CRET\n[a]k=v ; token = S3CRET\n# token for CI\n", "#[http]\n[a]k=v\n# token for CI\n"},
	{Git, "[http]proxy = u:S3CRET@a.test:80\n", "[http]proxy = a.test:80\n"},
	{Lines, "a=1\n  //a.test:80/:_authToken=S3CRET\n;_auth = S3CRET\nb=2", "a=1\nb=2"},
	{Lines, "a.password:S3CRET\npassword: S3CRET==\n\"//a/:_authToken\" \"S3CRET\"\n! token S3CRET\n", ""},
	{Lines, "password = a\\\nS3CRET\npass\\\n word=S3CRET\nb=2\n", "b=2\n"},
	{Lines, "[r] # token=S3CRET\ntoken = \"\"\"\nS3CRET\n\"\"\"\nx = { token = \"S3CRET\" }\n[vault]\nkey=S3CRET\n", "[r]\n[vault]\n"},
	{Lines, "[g]\npassword =\n\n  S3CRET=\nurls =\n  https://x-token:S3CRET@a.test\n  https://S3CRET@b.test\n", "[g]\nurls =\n  https://a.test\n  https://b.test\n"},
	{Lines, "GOPROXY=https://a.test:1,https://u:S3/CRET@@b.test/@v,direct\r\n", "GOPROXY=https://a.test:1,https://b.test/@v,direct\r\n"},
	{Lines, "u=sparse+HTTPS\\://u:S3\\\n  CRET@a.test\nproxy=\"u:S3CRET@a.test\"\n", "u=sparse+HTTPS\\://a.test\nproxy=\"a.test\"\n"},
	{Maven, "<s><!-- S3CRET --><servers a='>'><x>S3CRET</x></servers><u>https://S3CRET@a.test</u><a.password><![CDATA[</a.password>S3CRET]]></a.password><e/></s>", "<s><u>https://a.test</u><e/></s>"},
}

func TestView(t *testing.T) {
	for _, c := range viewCases {
		view, hid, err := View(c.format, keysFor(c.format), []byte(c.data))
		if string(view) != c.want || !hid {
			t.Errorf("%q: got %q, %v, want %q", c.data, view, err, c.want)
		}
		if back, err := Restore(c.format, keysFor(c.format), []byte(c.data), view); string(back) != c.data {
			t.Errorf("%q: restored as %q, %v", c.data, back, err)
		}
	}
}

func TestViewLeavesOrdinaryFilesAlone(t *testing.T) {
	for format, data := range map[Format]string{
		Git:   "[user]email=a@a.test\n[remote.o]url=ssh://git@a.test/r\nurl=git@a.test:r\n[credential]helper=\n",
		Lines: "_authToken=${NPM_TOKEN}\ntoken = \"\"\nr=https://a.test:80/@s/p\np = [\"cargo:token\"]\n# token goes here\n",
		Maven: "<?xml version=\"1.0\"?>\n<settings><offline>true</offline></settings>\n",
	} {
		if view, hid, err := View(format, keysFor(format), []byte(data)); hid || string(view) != data {
			t.Errorf("%q: got %q, %v", data, view, err)
		}
	}
}

func TestViewRefuses(t *testing.T) {
	for format, files := range map[Format][]string{
		0:     {""},
		Git:   {"[a]k=\"", "\xff\xfe[\x00"},
		Lines: {"\xff\xfeab", "a\x00", "a=1\rtoken=x"},
		Maven: {"<servers>", "<servers></a>", "<!DOCTYPE a>", "<!--", "<"},
	} {
		for _, data := range files {
			if view, _, err := View(format, keysFor(format), []byte(data)); err == nil || view != nil {
				t.Errorf("format %d accepted %q", format, data)
			}
		}
	}
}

// At this size a quadratic step takes minutes.
func TestTimeIsLinear(t *testing.T) {
	for _, piece := range []string{"://", "a:", ":1", "=", "token=", "\n", "#\n", "k=\\\n", " k\n", "[a]\n", "token=x\nk=1\n", "<a>"} {
		data := "[a]\ntoken=x\nk=https://" + strings.Repeat(piece, 1<<18/len(piece))
		for _, f := range []Format{Git, Lines, Maven} {
			start := time.Now()
			if view, _, err := View(f, keysFor(f), []byte(data)); err == nil {
				_, _ = Restore(f, keysFor(f), []byte(data), append(view, "\n#"...))
			}
			if took := time.Since(start); took > 20*time.Second {
				t.Errorf("format %d, %q: took %v", f, piece, took)
			}
		}
	}
}
