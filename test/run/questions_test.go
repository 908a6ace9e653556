package run_test

import (
	"os"
	"strings"
	"testing"

	"supervisor/internal/terminal"
	"supervisor/test/harness"
)

const (
	prompt      = terminal.PromptText
	jailedShell = "supervisor run --env PS1='in''ner> ' -- bash --norc --noediting\n"
)

func eachScreen(t *testing.T, test func(*testing.T, *screen)) {
	t.Parallel()
	for _, setup := range harness.Setups {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newScreen(t, setup))
		})
	}
}

// unasked runs a command in the jailed shell, wants no question, and returns what it printed.
func (s *screen) unasked(command string) string {
	s.t.Helper()
	out := s.press(command+"; "+sayReady+"\n", "ready")
	s.expect("inner> ")
	return out
}

func TestAQuestionHoldsTheSystemCall(t *testing.T) {
	eachScreen(t, func(t *testing.T, s *screen) {
		before := s.modes()
		s.press("mkdir ../lib; "+jailedShell, "inner> ")
		s.press("cat .env\n", "bash read", "/work/.env", "rule secret-file", prompt)
		s.press("once\n", "TOKEN=made-up", "inner> ")
		s.press("cat .env\n", prompt)
		s.press("no\n", "refused to read", "inner> ")
		if out := s.unasked("for i in $(seq 1000); do true < .env; done 2>/dev/null; cat .env"); strings.Contains(out, "TOKEN") {
			t.Error(out)
		}

		s.press("cat ../elsewhere/private.txt\n", "/elsewhere/private.txt", "rule outside", prompt)
		s.press("session\n", "made-up", "inner> ")
		if out := s.unasked("cp ../elsewhere/private.txt copy; cat copy"); !strings.Contains(out, "made-up") {
			t.Error(out)
		}
		s.press("cd ../lib\n", "read the whole folder", prompt)
		s.press("session\n", "inner> ")
		s.press("echo new > new; cd -\n", "read and write the whole folder", prompt)
		s.press("always\n", "inner> ")
		s.press("echo {} > .mcp.json\n", "rule protected", prompt)
		s.press("once\n", "inner> ")
		s.unasked("cat ~/.ssh/key; touch .git/hooks/pre-commit")
		s.press("exit\n", "outer> ")
		s.press("cat .mcp.json ../lib/new\n", "{}\r\nnew\r\n", "outer> ")

		// What was saved needs no terminal, and ends when it is revoked.
		const piped = "supervisor run -- cat ../lib/new 2>&1 | cat\n"
		s.press(piped, "\nnew\r\n", "outer> ")
		s.press("supervisor approve --revoke $(supervisor approve --list | awk '$2 == \"always\" {print $1}')\n", "Revoked", "outer> ")
		s.press(piped, "refused to read", "outer> ")
		if s.modes() != before {
			t.Error("the terminal was not restored")
		}
	})
}

func TestManyOpensMakeFewQuestions(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	s.press("mkdir ../a ../b; for d in a b; do (cd ../$d; seq 1000 | xargs touch); done; "+jailedShell, "inner> ")
	s.press("for i in $(seq 1000); do true < ../a/$i; done 2>/dev/null; "+sayReady+"\n", prompt)
	s.press("no\n", "ready", "inner> ")

	s.press("n=0; for i in $(seq 1000); do true < ../b/$i && n=$((n+1)); done; echo opened=$n\n", prompt)
	s.press("session\n", prompt)
	s.press("session\n", prompt)
	s.press("session\n", "read the whole folder", prompt)
	s.press("session\n", "opened=1000", "inner> ")

	s.press("(for i in $(seq 20); do cat .env & done; wait) | wc -l\n", prompt)
	s.press("session\n", "20\r\n", "inner> ")
}

// awaitGo is a command that waits until the test calls the function that signalIn returns.
const awaitGo = "until [ -e go ]; do sleep 0.05; done"

// signalIn returns the screen's working directory, and a way to reach the jail while a question holds its keyboard.
func signalIn(s *screen) (workdir string, letGo func()) {
	s.press("echo fr''om:$PWD:t''o\n", "from:")
	workdir = s.expect(":to")
	s.expect("outer> ")
	return workdir, func() {
		if err := os.WriteFile(workdir+"/go", nil, 0o644); err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestOnlyThePersonAnswers(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	workdir, letGo := signalIn(s)
	s.press(jailedShell, "inner> ")
	// The answer is typed ahead and printed by the jail, whose other processes go on meanwhile.
	s.press("("+awaitGo+"; echo session; touch went-on) & cat .env; echo status=$?\nsession\n", prompt)
	letGo()
	harness.Eventually(t, "the job went on", func() bool {
		_, err := os.Stat(workdir + "/went-on")
		return err == nil
	})
	if out := s.press("no\n", "status=1"); strings.Contains(out, "TOKEN") {
		t.Error(out)
	}
}

func TestSilenceIsANo(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	s.press("mkdir -p ~/.config/supervisor; printf '[approvals]\\ntimeout_seconds = 1\\n' > ~/.config/supervisor/config.toml; "+jailedShell, "inner> ")
	// What the supervisor says and what the jail prints come in either order.
	out := s.press("cat .env; echo status=$?\n", "status=1")
	if !strings.Contains(out, "no answer") {
		out += s.expect("no answer")
	}
	if strings.Contains(out, "TOKEN") {
		t.Error(out)
	}
}

func TestTheJailCanEndDuringAQuestion(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	_, letGo := signalIn(s)
	before := s.modes()
	s.press("supervisor run -- sh -c '("+awaitGo+"; kill -KILL $$) & exec cat .env'; echo status=$?\n", prompt)
	letGo()
	s.expect("status=137", "outer> ")
	if s.modes() != before {
		t.Error("the terminal was not restored")
	}
}

func TestARefusalDuringThePauseDoesNotCloseItsFolder(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	s.press("mkdir ../many; for i in {1..5}; do cp .env .env.$i; done; for i in {1..70}; do cp .env ../many/$i; done; "+jailedShell, "inner> ")
	s.press("cat .env.[1-5] 2> /dev/null; for i in {1..70}; do cat ../many/$i 2> /dev/null && break; echo wai''ting; sleep 1; done\n", prompt)
	for range 4 {
		s.press("no\n", prompt)
	}
	s.press("no\n", "5 questions in a row")
	// Line by line, so that the pause uses up no deadline.
	for lines := 0; ; lines++ {
		if line := s.expect("\n"); strings.Contains(line, "A yes lets") {
			break
		} else if lines > 60 || strings.Contains(line, "questions in a row") {
			t.Fatalf("line %d: %s", lines, line)
		}
	}
	s.expect("/many", prompt)
	s.press("once\n", "TOKEN=made-up", "inner> ")
}

func TestEnteringAFolderOnceOpensNothingInIt(t *testing.T) {
	t.Parallel()
	s := newScreen(t, harness.Setup{})
	s.press("mkdir ~/.docker; cp .env ~/.docker/config.json; "+jailedShell, "inner> ")
	s.press("cd ~/.docker\n", prompt)
	s.press("once\n", "inner> ")
	if out := s.unasked("sleep 1; cat config.json; cd ../../work && cat notes.txt"); strings.Contains(out, "TOKEN") || !strings.Contains(out, "plain") {
		t.Error(out)
	}
}
