package dotenv

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// assignments returns a stand-in's lines without its comments.
func assignments(standIn string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(standIn, "\n"), func(line string) bool { return line == "" || line[0] == '#' }), " ")
}

// In each file "leak" is part of a value or a comment. want has the keys, and a ! if the stand-in says that some may be missing.
var files = map[string]string{
	"A=leak\nexport B = leak # leak\n\n# C=leak\nD=\n":           "A B D",
	"\uFEFFA=leak\r\nB='leak'\rc.d=leak":                         "A B c.d",
	"A=\"x\nLEAK=x\n\"\nB=x":                                     "A B",
	"A='x\nLEAK=x\n'\nB=x":                                       "A B",
	"A=`x\nLEAK=x\n`\nB=x":                                       "A B",
	"A=\"x\\\"\nLEAK=x\n\"\nB=x":                                 "A B",
	"A='x\\'\nB='\nLEAK=x\n'\nC=x":                               "! A C",
	"A=it's\nB='x\nLEAK=x\n'\nC=x":                               "! A",
	"A=it's(\nB=x":                                               "A B",
	"A=\"open\nLEAK=x":                                           "! A",
	"A=x\\\nLEAK=x\nB=x":                                         "! A B",
	"A=x\"y\nLEAK=x\"\nB=x":                                      "! A B",
	"A: \"x\nLEAK=x\"\nB=x":                                      "! B",
	"A=$(echo\nLEAK=x)\nB=x":                                     "! A B",
	"A={\n\"a\": \"}\",\nLEAK=x\n}\nB=x":                         "! A B",
	"{\n \"leak\": \"a=b\"\n}\nB=x":                              "! B",
	"A=x\ncat <<E\nLEAK=x\nE\n":                                  "! A",
	"A=-----BEGIN KEY-----\nleak\nLEAK=\n-----END KEY-----\nB=x": "A B",
	"-----BEGIN KEY-----\nLEAK_A=x\n-----END KEY-----\nB=x":      "! B",
	"A=-----BEGIN KEY-----\nLEAK=x":                              "! A",
	"A=abcd\nleak==\nLEAK==\nB=x":                                "! A B",
	"A=abcd\nleak=\nB=x":                                         "! A B",
	"A=" + strings.Repeat("x", 64) + "\nLEAK=\nB_C=":             "! A B_C",
	"leak\nleak=x\nhttps://leak/?leak=x\nB=x\nc=x":               "! B c",
	"# it's\nA=x # it's\nB=x":                                    "A B",
}

func TestOnlyKeysShow(t *testing.T) {
	for content, want := range files {
		standIn := StandIn(content, Sources{Guesses: []string{"*="}})
		got := strings.NewReplacer("=", "", "export ", "").Replace(assignments(standIn))
		if strings.Contains(standIn, "# Line") {
			got = "! " + got
		}
		if got != want || strings.Contains(strings.ToLower(standIn), "leak") {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func TestWhereValuesComeFrom(t *testing.T) {
	got := assignments(StandIn("A=real\nPUB_A=real\nexport PUB_B=\"re al\" # leak\nB=real\nC=real\ndb_port=1\n", Sources{
		Given:      []string{"A=first", "A=it's $x", "PUB_A=a b", "ABSENT=x"},
		PublicKeys: []string{"PUB_*"},
		Templates:  []string{"B=other\nC=''", "A=t\nPUB_B=t\nB='own' # note\nC="},
		Guesses:    []string{"*_PORT=1", "DB_PORT=2", "B=3"},
	}))
	if want := `A="it's \$x" PUB_A='a b' export PUB_B="re al" B='own' C=stand-in-c-000000000000000000000 db_port=2`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAPublicValueBringsNoOtherAlong(t *testing.T) {
	for _, content := range []string{"P=1 S=leak", "P=1;S=leak", "P=1#leak", "P='1' S=leak", "P=\"1\nS=leak\nT=\"", `P='1\' S='leak'`, `P="1\" #leak"`} {
		if got := StandIn(content, Sources{PublicKeys: []string{"P"}}); strings.Contains(got, "leak") {
			t.Errorf("%q gives %q", content, got)
		}
	}
}

func TestAnEmptyPublicValueStaysEmpty(t *testing.T) {
	if got := assignments(StandIn("P=", Sources{PublicKeys: []string{"P"}})); got != `P=""` {
		t.Error(got)
	}
}

func TestDerives(t *testing.T) {
	const stored = "A=real\nPORT=80\nHOST=h\nSAME=1\n"
	standIn := StandIn(stored, Sources{Given: []string{"PORT=3000", "HOST=localhost", "SAME=1"}})
	for content, want := range map[string]bool{
		standIn + "NEW=1\n": true, Header + stored: true, "A=" + guess("A", nil) + "\r\n": true, "PORT=3000\nHOST=localhost": true,
		stored + "NEW=1\n": false, strings.Replace(stored, "80", "3000", 1): false,
	} {
		if Derives(content, standIn, stored) != want {
			t.Errorf("%q: want %v", content, want)
		}
	}
}

func TestLargeFilesTakeLinearTime(t *testing.T) {
	for _, line := range []string{"A=x'\n", "A=x\\\"\n", "A=(\n", "A='\\'\n", "-----BEGIN -----END", "A=x\\\n", "A=\"'\n", "\n"} {
		start := time.Now()
		if StandIn(strings.Repeat(line, 1<<20/len(line)), Sources{}); time.Since(start) > 10*time.Second {
			t.Errorf("%q takes %v", line, time.Since(start))
		}
	}
}

var standInLine = regexp.MustCompile(`^(# Line \d+ of the real file .*|(export )?[A-Za-z_][-.\w]*=x)\n$`)

// FuzzStandIn writes any text as a value or a comment, in each way that some reader takes.
func FuzzStandIn(f *testing.F) {
	for content := range files {
		f.Add(content, "x\nLEAK=x\n")
		f.Add("A=x", content)
	}
	from := Sources{Guesses: []string{"*=x"}}
	f.Fuzz(func(t *testing.T, content, value string) {
		for line := range strings.Lines(strings.TrimPrefix(StandIn(content, from), Header)) {
			if !standInLine.MatchString(line) {
				t.Fatalf("%q gives the line %q", content, line)
			}
		}
		value = strings.ReplaceAll(value, "\r", "\n")
		without := func(old ...string) string { return strings.NewReplacer(old...).Replace(value) }
		for _, written := range []string{
			`"` + without(`\`, `\\`, `"`, `\"`) + `"`, `"` + without(`"`, "") + `"`,
			"'" + without("'", `'\''`) + "'", "'" + without(`\`, `\\`, "'", `\'`) + "'", "`" + without("`", "") + "`",
			without("\n", ""), "x #" + without("\n", "\n#"),
			"-----BEGIN KEY-----\n" + without("-", "") + "\n-----END KEY-----",
		} {
			got := assignments(StandIn("FIRST=1\nKEY="+written+"\nLAST=1\n", from))
			if got != "FIRST=x KEY=x LAST=x" && got != "FIRST=x KEY=x" && got != "FIRST=x LAST=x" && got != "FIRST=x" {
				t.Fatalf("%q gives %q", written, got)
			}
		}
	})
}
