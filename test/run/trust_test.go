package run_test

import (
	"strings"
	"testing"

	"supervisor/test/harness"
)

// trustTools are shell functions. A config that hides notes.txt shows, by the kernel's answer, whether it was loaded.
const trustTools = `
list=$HOME/.vibe/trusted_folders.toml
approvals=$HOME/.local/state/supervisor/approved.json
put() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }
settings() { put "$1/.supervisor/config.toml" "[paths]\nhidden = ['$TOP/work/notes.txt']"; }
widening() { put "$1/.supervisor/config.toml" "[paths]\nreadable = ['$TOP/elsewhere'$2]"; }
fail() { echo "line ${BASH_LINENO[-2]}: $*"; cat "$TOP/out"; exit 1; }
status() { local want=$1 got=0; shift; "$@" > "$TOP/out" 2>&1 || got=$?; [ $got = $want ] || fail "exit $got from $*"; }
says() { grep -qF -- "$1" "$TOP/out" || fail "missing: $1"; }
quiet() { status 0 "$@"; [ ! -s "$TOP/out" ] || fail "not quiet"; }
loaded() { status 1 supervisor run "$@" -- cat "$TOP/work/notes.txt"; says "refused to read"; }
ignored() { status 0 supervisor run "$@" -- cat "$TOP/work/notes.txt"; [ $(grep -c ignoring "$TOP/out") = 1 ] || fail "not one warning"; }
opened() { status 0 supervisor run "$@" -- cat "$TOP/elsewhere/private.txt"; }
closed() { status 1 supervisor run "$@" -- cat "$TOP/elsewhere/private.txt"; }
`

// asEveryone runs each script on a machine of its own, as an ordinary user and as root.
func asEveryone(t *testing.T, scripts map[string]string) {
	t.Parallel()
	for name, script := range scripts {
		for _, setup := range []harness.Setup{{}, {Root: true}} {
			t.Run(name+"/"+setup.String(), func(t *testing.T) {
				t.Parallel()
				harness.New(t, setup).Must(`eval "$TOOLS"; `+script, "TOOLS="+trustTools)
			})
		}
	}
}

func TestTrustWithoutAPerson(t *testing.T) {
	asEveryone(t, map[string]string{
		"untrusted settings are ignored with a warning": `settings .
			ignored; says "supervisor trust add $TOP/work"; ignored --auto-approve
			loaded --trust; ignored; [ ! -e $list ]
			status 0 supervisor trust add; loaded`,
		"the user's config holds in an untrusted folder": `put .vibe/config.toml 'broken ['
			put ~/.config/supervisor/config.toml "paths.hidden = ['$TOP/work/notes.txt']"
			loaded; status 125 supervisor run --trust -- true; says .vibe/config.toml:1`,
		"only what would be loaded is worth a warning": `touch AGENTS.md; mkdir -p .vibe/prompts; settings sub
			quiet supervisor run -- true
			mkdir -p .agents/skills; ignored`,
		"the closest ancestor decides": `settings a/b/c; cd a/b/c; a=$TOP/work/a
			put $list "trusted = ['$a']"; loaded
			put $list "trusted = ['$a']\nuntrusted = ['$a/b']"; ignored
			put $list "trusted = ['$a/b']\nuntrusted = ['$a']"; loaded
			put $list "trusted = ['$a']\nuntrusted = ['$a']"; loaded
			put $list "trusted = ['$a/b/cc', '$a/b/c/d']"; ignored`,
		"an ancestor's settings need its own trust": `settings .; mkdir sub; cd sub
			ignored --trust; status 0 supervisor trust add ..; loaded`,
		"an added folder is trusted at its root": `settings ../elsewhere; mkdir ../elsewhere/sub
			loaded --add-dir ../elsewhere; status 0 supervisor run --add-dir ../elsewhere/sub -- cat notes.txt`,
		"a broken list stops the start and is kept": `put $list '# mine\ntrusted = ["/a" "/b"]'; cp $list before
			for command in "run --trust -- true" "explain read x" "trust add" "trust list" "trust show" "trust revoke"; do
				status 125 supervisor $command; says $list:2:
			done
			cmp before $list; rm $list; ln -s nowhere $list; status 125 supervisor run -- true
			rm $list; quiet supervisor run -- true`,
		"a list in a root grants nothing": `settings .; put home/trusted_folders.toml "trusted = ['$TOP']"; cp -r home ../vibe
			VIBE_HOME=$PWD/home ignored; says VIBE_HOME
			VIBE_HOME=$PWD/home status 125 supervisor trust add
			VIBE_HOME=$TOP/vibe loaded; VIBE_HOME=$TOP/vibe ignored --add-dir ../vibe`,
		"approvals in a root grant nothing": `widening .; export XDG_STATE_HOME=$TOP/state
			status 0 supervisor trust add --approve-widenings; opened; closed --add-dir ../state`,
		"the jail cannot change the decisions": `mkdir -p ~/.vibe ~/.local/state ../vibe
			attempt() { supervisor run --add-dir ~/.vibe --add-dir ~/.local/state --add-dir ../vibe -- sh -c "$1"; }
			status 0 attempt "touch ~/.vibe/other ~/.local/state/other"
			status 1 attempt "touch $list"; VIBE_HOME=$TOP/vibe status 1 attempt "touch $list"
			VIBE_HOME=$TOP/vibe status 1 attempt "touch ../vibe/trusted_folders.toml"
			settings .; status 0 supervisor trust add; cat $list $approvals > before
			for file in $list $approvals; do status 1 attempt "echo | tee $file || rm $file || mv ~/.vibe/other $file"; done
			cat $list $approvals | cmp - before`,
		"the jail cannot change the user's agents, skills or hooks": `mkdir -p ~/.vibe/{agents,skills} ../vibe; touch mine.toml
			ln -s $PWD/mine.toml ~/.vibe/agents/mine.toml
			for home in "" $TOP/vibe; do for file in mine.toml ~/.vibe/{agents/ask.toml,skills/a,hooks.toml}; do
				VIBE_HOME=$home status 1 supervisor run --add-dir ~/.vibe -- tee $file < /dev/null; says protected
			done; done
			VIBE_HOME=$TOP/vibe status 1 supervisor run --add-dir ../vibe -- touch ../vibe/hooks.toml`,
		"a folder needs no command": `status 0 supervisor trust ../elsewhere; says "untrusted: $TOP/elsewhere"; status 0 supervisor trust .`,
		"revoking keeps comments and reaches through an ancestor": `settings .; put $list "# mine\ntrusted = ['$TOP'] # all"
			loaded; status 0 supervisor trust revoke; ignored
			status 0 supervisor trust list; says "untrusted  $TOP/work"
			status 0 supervisor trust add; loaded; grep -q '^# mine' $list; grep -q '# all$' $list
			status 0 supervisor trust revoke $TOP; status 0 supervisor trust list --json; says '[]'`,
		"two writers lose nothing": `for i in {1..8}; do widening p$i; done
			for i in {1..8}; do supervisor trust add --approve-widenings p$i > /dev/null & done; wait
			[ $(supervisor trust list | wc -l) = 8 ]; for i in {1..8}; do opened --workdir p$i; done`,
		"bad arguments": `status 125 supervisor trust ad; says '"add"'; status 125 supervisor trust add a b
			status 125 supervisor trust add nowhere; says "no such folder"; status 125 supervisor trust add ~; [ ! -e $list ]`,
	})
}

func TestWideningsNeedTheirOwnApproval(t *testing.T) {
	asEveryone(t, map[string]string{
		"exact content": `widening .; closed --trust; closed --trust --auto-approve
			status 1 supervisor trust add; says --approve-widenings; closed
			status 0 supervisor trust add --approve-widenings; says "$TOP/elsewhere"; opened
			echo '# a comment' >> .supervisor/config.toml; opened
			widening . ", '/srv'"; closed; status 0 supervisor trust; says "has changed"; grep -q 'new .*/srv' ../out
			status 0 supervisor trust show --json; says '"approved":false'
			widening .; opened; status 0 supervisor trust revoke; closed --trust`,
		"broken approvals": `widening .; put $approvals '{"version": 1,\n"widenings": [}'; cp $approvals before
			status 125 supervisor run --trust -- true; says $approvals:2:
			status 125 supervisor trust add --approve-widenings; cmp before $approvals
			put $approvals '{"version": 2}'; status 125 supervisor run --trust -- true; says "version 2"`,
	})
}

func TestPlantedSettingsWaitForAPerson(t *testing.T) {
	asEveryone(t, map[string]string{
		"written": `status 0 supervisor trust add; settings model
			status 0 supervisor run -- sh -c 'mkdir sub; cp -r model/.supervisor sub'
			cd sub; ignored; says "a jail in $TOP/work could have written"; loaded --trust
			status 0 supervisor trust add; loaded
			status 0 supervisor run --workdir .. -- sh -c 'echo >> sub/.supervisor/config.toml'; ignored`,
		"moved into place": `status 0 supervisor trust add; settings fixture; mkdir sub; loaded --workdir fixture
			status 0 supervisor run -- mv -T fixture sub; ignored --workdir sub`,
		"in a repository of its own": `status 0 supervisor trust add; settings model
			status 0 supervisor run -- sh -c 'git init -q sub; cp -r model/.supervisor sub'
			status 0 supervisor run --workdir sub -- true; says "could have written"`,
		"in a folder of agent_paths": `put .supervisor/config.toml "agent_paths = ['more']\ndefault_agent = 'a'"
			put more/a.toml "paths.readable = ['$TOP/elsewhere']"
			status 0 supervisor trust add --approve-widenings; says more/a.toml; opened
			echo 'bypass_tool_permissions = true' >> more/a.toml; closed; says "may only tighten"
			status 0 supervisor explain; says "agent: ask"; if grep -q "auto-approve: on" ../out; then fail bypassed; fi`,
		"approved before any jail ran above": `settings app; status 0 supervisor trust add app
			status 0 supervisor run -- true; loaded --workdir app
			status 0 supervisor run -- mkdir -p app/.vibe/agents; ignored --workdir app`,
	})
}

// trustScreen is a terminal whose shell has trustTools, and has run a script.
func trustScreen(t *testing.T, setup harness.Setup, script string) *screen {
	s := newScreen(t, setup)
	s.press("PS2=; cat > ../tools <<'END'"+trustTools+"END\n. ../tools; "+script+"; "+sayReady+"\n", "ready", "outer> ")
	return s
}

const readNotes = "supervisor run -- cat $TOP/work/notes.txt\n"

func TestTheTrustQuestion(t *testing.T) {
	t.Parallel()
	for _, setup := range []harness.Setup{{}, {Root: true}} {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			s := trustScreen(t, setup, `settings .; mkdir $'sub\e[2J'; cd sub* && touch AGENTS.md`)
			for _, no := range []string{"n\n", "\n", ctrlD, "yes please\n", "r" + ctrlD + ctrlD} {
				s.press(readNotes, "work/.supervisor/config.toml", `sub\x1b[2J/AGENTS.md`, "whole repository", "[f/r/N] ")
				s.press(no, "ignoring", "plain", "outer> ")
			}
			s.press(readNotes+"r\n", "[f/r/N] ")
			s.press("\n", "ignoring", "plain", "outer> ")
			s.press(readNotes, "[f/r/N] ")
			s.press(ctrlC, "outer> ")
			s.press("ls $list\n", "No such file", "outer> ")

			s.press(readNotes, "[f/r/N] ")
			s.press("f\n", "ignoring", "plain", "outer> ")
			s.press(readNotes, "ignoring", "plain", "outer> ")
			s.press("supervisor trust revoke\n", "no longer trusted", "outer> ")
			s.press(readNotes, "[f/r/N] ")
			s.press("R\n", "refused to read", "outer> ")
			s.press(readNotes, "refused to read", "outer> ")
		})
	}
}

func TestWhatTriggersTheTrustQuestion(t *testing.T) {
	t.Parallel()
	s := trustScreen(t, harness.Setup{}, "mkdir .vibe .agents; settings sub; touch ~/AGENTS.md")
	const start = "supervisor run -- " + sayReady + "\n"
	s.press(start, "ready", "outer> ")
	for _, trigger := range []string{
		".vibe/config.toml", ".vibe/agents/", ".vibe/skills/", ".vibe/prompts/", ".vibe/plugins/", ".vibe/tools/",
		".vibe/hooks.toml", ".agents/skills/", "AGENTS.md", "../AGENTS.md",
	} {
		create := "touch "
		if strings.HasSuffix(trigger, "/") {
			create = "mkdir "
		}
		s.press(create+trigger+"; "+start, "read them first", strings.TrimPrefix(trigger, ".."), "Trust? [f/N] ")
		s.press("r\n", "ready", "outer> ")
		s.press("rm -r "+trigger+"\n", "outer> ")
	}
	s.press("touch AGENTS.md; echo f | "+start, "ready", "outer> ")
	s.press("supervisor run --trust -- "+sayReady+"\n", "ready", "outer> ")
}

func TestQuestionsAboutContent(t *testing.T) {
	t.Parallel()
	s := trustScreen(t, harness.Setup{}, "widening .")
	const start = "supervisor run -- " + sayReady + " 2> ../errors\n"
	s.press(start, "Trust? [f/N] ")
	s.press("f\n", "would open", "new ", "/elsewhere", "Approve? [y/N] ")
	s.press("n\n", "ready", "outer> ")
	s.press("closed < /dev/null; "+start, "Approve? [y/N] ")
	s.press("y\n", "ready", "outer> ")
	s.press("opened; "+sayReady+"\n", "ready", "outer> ")
	s.press(`put .supervisor/config.toml "paths.readable = ['/srv']"; supervisor trust add`+"\n", "has changed", "gone", "/elsewhere", "new ", "/srv", "[y/N] ")
	s.press("y\n", "approved", "outer> ")

	s.press("settings sub; cd sub; "+readNotes, "could have written", "sub/.supervisor/config.toml", "[y/N] ")
	s.press("\n", "ignoring", "plain", "outer> ")
	s.press(readNotes, "Load them? [y/N] ")
	s.press("y\n", "refused to read", "outer> ")
	s.press(readNotes, "refused to read", "outer> ")
}
