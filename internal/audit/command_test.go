package audit

import (
	"strings"
	"testing"
)

func TestCommandText(t *testing.T) {
	secrets := []string{"made-up-value", "value-and-more", "short", "first-half\nsecond-half", "from-a-file\n"}
	padding := strings.Repeat("x ", maxCommand/2-5)
	for command, want := range map[string]string{
		"cat > notes <<EOF\nprivate\nEOF": "cat > notes <<EOF [+12 bytes]",
		"\nls\n":                          "ls",

		"echo made-up-value short made-up-value": "echo *** short ***",
		"echo made-up-value-and-more":            "echo ***",
		"echo first-half\nsecond-half":           "echo *** [+12 bytes]",
		"echo from-a-file":                       "echo ***",

		padding + "made-up-value":         padding + "*** [+3 bytes]",
		padding + "a://user:made-up@host": padding + "a://*** [+11 bytes]",
		padding + "123456789é":            padding + "123456789 [+2 bytes]",

		"git clone https://ada:p@ss@example.test/a@b": "git clone https://***@example.test/a@b",
		`curl "https://example.test/?token=abc" -o x`: `curl "https://example.test/?token=***" -o x`,
		`curl example.test/?api_key=abc&page=2`:       `curl example.test/?api_key=***&page=2`,
		`curl -H "Authorization: Basic abc" url`:      `curl -H "Authorization: ***" url`,
		`curl -H 'X-Api-Key:abc' url`:                 `curl -H 'X-Api-Key:***' url`,
		`http url Authorization:"Basic abc"`:          `http url Authorization:***`,
		`echo bearer abc def`:                         `echo bearer *** def`,
		`curl -d '{"password": "a b"}' url`:           `curl -d '{"password": ***' url`,
		`GITHUB_TOKEN=abc make`:                       `GITHUB_TOKEN=*** make`,
		`DB_PASS='a b' PGPASSWORD="c \" d"; make`:     `DB_PASS=*** PGPASSWORD=***; make`,
		`MYSQL_PWD=a\ b mysql`:                        `MYSQL_PWD=*** mysql`,
		`sh -c "env SECRET=\"a b\" make" last`:        `sh -c "env SECRET=*** last`,
		`tool --password abc --apiKey=def -v`:         `tool --password *** --apiKey=*** -v`,
		`tool --key -----BEGIN-abc`:                   `tool --key ***`,
		`npm config set _authToken abc`:               `npm config set _authToken ***`,
		`PGPASSWORD = abc`:                            `PGPASSWORD = ***`,
		`curl https://ada:a/b@example.test/`:          `curl https://***@example.test/`,
		`curl http://example.test:80/@a/b`:            `curl http://example.test:80/@a/b`,
		`cat <<< 'a b' > f`:                           `cat <<< *** > f`,
		`echo "a > b" c >> f; printf 'x\n' | tee g`:   `echo *** >> f; printf *** | tee g`,
		`npm config set //host/:_authToken=abc`:       `npm config set //host/:_authToken=***`,
	} {
		if got := CommandText(command, secrets); got != want {
			t.Errorf("%q\n got %q\nwant %q", command, got, want)
		}
	}
}

func TestOrdinaryCommandsStayAsTheyAre(t *testing.T) {
	for _, command := range []string{
		"", "PATH=/bin PWD=/project make -j4", "grep -rn token src", "git log --author=ada --patch",
		"docker login --password-stdin --username ada", "git clone git@example.test:a/b", "curl https://example.test/@scope/name",
	} {
		if got := CommandText(command, []string{""}); got != command {
			t.Errorf("%q became %q", command, got)
		}
	}
}

func TestArgsText(t *testing.T) {
	for want, args := range map[string][]string{
		`env 'API_KEY=***' make`:             {"env", "API_KEY=it's a b", "make"},
		`tool --token *** last`:              {"tool", "--token", "it's a b", "last"},
		`echo '***'`:                         {"echo", "made'up'value"},
		`sh -c 'cat <<EOF [+10 bytes]`:       {"sh", "-c", "cat <<EOF\nbody\nEOF"},
		`curl -H 'Authorization: ***' ./url`: {"curl", "-H", `Authorization: Digest user="a", response="b"`, "./url"},
	} {
		if got := ArgsText(args, []string{"made'up'value"}); got != want {
			t.Errorf("%q\n got %s\nwant %s", args, got, want)
		}
	}
}
