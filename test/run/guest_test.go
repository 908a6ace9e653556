package run_test

import (
	"strings"
	"testing"

	"supervisor/test/harness"
)

// The host has Claude Code's files, with secrets wherever people keep them.
const claudeOnHost = `mkdir -p ~/.claude/skills/one "$TOP/second" "$TOP/bin"
	cd ~/.claude
	echo "{\"model\": \"mine\", \"env\": {\"A\": \"$SECRET\"}, \"permissions\": {\"deny\": [\"Bash\"]}}" > settings.json
	echo "$SECRET" | tee .credentials.json ../.claude.json history.jsonl skills/one/.env > skills/one/.npmrc
	echo instructions > "$TOP/elsewhere/linked.md"; ln -s "$TOP/elsewhere/linked.md" CLAUDE.md
	printf '#!/bin/sh\necho "$@"\n' | tee skills/one/run > "$TOP/bin/claude"; chmod +x skills/one/run "$TOP/bin/claude"
	ln -s ~/.ssh/key skills/key; ln -s "$TOP/work/.env" skills/settings`

func eachBackend(t *testing.T, test func(*testing.T, *harness.Machine)) {
	for _, setup := range []harness.Setup{{}, {Root: true}, {Backend: harness.Seccomp}, {Root: true, Backend: harness.Seccomp}} {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			m := harness.New(t, setup)
			m.Env = append(m.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+m.Top+"/no-bus")
			m.Must(claudeOnHost)
			test(t, m)
		})
	}
}

func expectOutput(t *testing.T, m *harness.Machine, script, want string) {
	t.Helper()
	if got := m.Shell(script).Output; got != want {
		t.Errorf("%s\ngot:\n%s\nwant:\n%s", script, got, want)
	}
}

func TestAGuestsStateIsSeededWithoutSecrets(t *testing.T) {
	eachBackend(t, func(t *testing.T, m *harness.Machine) {
		expectOutput(t, m, `supervisor run --policy claude -- sh -c 'cd ~/.claude; find . -type f | sort; cat CLAUDE.md; tr -d " \n" < settings.json; skills/one/run'`,
			"./CLAUDE.md\n./settings.json\n./skills/one/run\ninstructions\n"+`{"model":"mine"}`)
		m.Must(`mkdir ~/.codex; echo "model = $SECRET" > ~/.codex/config.toml`)
		if got := m.Must(`supervisor run --policy codex -- true`); !strings.Contains(got, "config.toml is left out of the jail: line 1") || strings.Contains(got, m.Secret) {
			t.Error(got)
		}
	})
}

func TestAGuestsStateLastsForOneWorkspaceAndProgram(t *testing.T) {
	eachBackend(t, func(t *testing.T, m *harness.Machine) {
		const host = `cd ~/.claude; find . ../.claude.json -type f -exec cksum {} + | sort`
		before := m.Must(host)
		m.Must(`supervisor run --policy claude -- sh -ec 'cd "$CLAUDE_CONFIG_DIR"; echo login > new; mv new .credentials.json; echo hook > ~/.claude/settings.json'`)
		m.Must(`rm -rf ~/.cache`)
		const read = ` -- sh -c 'cat ~/.claude/.credentials.json; grep -h hook ~/.claude/settings.json /run/supervisor/*/*/settings.json "$@"' sh `
		expectOutput(t, m, `supervisor run --policy claude -- sh -c 'cat ~/.claude/.credentials.json ~/.claude/settings.json'`, "login\nhook")
		store := m.Must(`echo ~/.local/state/supervisor/guests/*/claude/.claude/settings.json`)
		expectOutput(t, m, "cat "+store, "hook")
		for _, other := range []string{"", "--policy codex", `--policy claude --workdir "$TOP/second"`} {
			expectOutput(t, m, "supervisor run "+other+read+store+" 2> /dev/null", "")
		}
		expectOutput(t, m, host, before)

		// A link in a folder's place leads the supervisor nowhere.
		m.Must(`supervisor run --policy claude --env TOP -- sh -ec 'rm -r "$CLAUDE_CONFIG_DIR"; ln -s "$TOP/elsewhere/made" "$CLAUDE_CONFIG_DIR"'
			supervisor run --policy claude -- true; test ! -e "$TOP/elsewhere/made"`)
	})
}

func TestAGuestGetsItsArgumentsAndAnOptionalKey(t *testing.T) {
	eachBackend(t, func(t *testing.T, m *harness.Machine) {
		expectOutput(t, m, `PATH=$TOP/bin:$PATH supervisor run --policy claude -- claude -p`, `--settings={"sandbox":{"enabled":false}} -p`)
		expectOutput(t, m, `PATH=$TOP/bin:$PATH supervisor run --policy claude -- bash -c 'claude -p'`, `--settings={"sandbox":{"enabled":false}} -p`)
		const show = `supervisor run --policy vibe -- sh -c 'echo "${#MISTRAL_API_KEY} $MISTRAL_API_KEY"' | cat`
		expectOutput(t, m, show, "0 ")
		if got := m.Must(`export MISTRAL_API_KEY=$SECRET; ` + show); !strings.HasPrefix(got, "34 ") || strings.Contains(got, m.Secret) || strings.Contains(got, "[secret") {
			t.Errorf("no placeholder: %s", got)
		}
		m.Must(`mkdir -p ~/.config/supervisor; echo 'secrets.MISTRAL_API_KEY.env = "OTHER"' > ~/.config/supervisor/config.toml`)
		if got := m.Shell(`export MISTRAL_API_KEY=$SECRET; ` + show).Output; !strings.Contains(got, "from the variable OTHER") {
			t.Errorf("a source that fails is passed over: %s", got)
		}
		expectOutput(t, m, `supervisor explain --policy vibe host api.mistral.ai | head -c 5`, "allow")
	})
}

func TestSetupRunsNoProgramThatAJailWrote(t *testing.T) {
	m := harness.New(t, harness.Setup{})
	m.Must(`mkdir tools "$TOP/linked" "$TOP/own"; ln -s "$PWD/tools/codex" "$TOP/linked"
		supervisor run -- sh -c 'printf "#!/bin/sh\n: > $0/planted\n" | tee tools/codex > tools/node; chmod +x tools/*' "$TOP"
		printf '#!/usr/bin/env node\n' > "$TOP/own/codex"; printf '#!/bin/sh\n: > "$TOP/installed"\n' > "$TOP/own/node"; chmod +x "$TOP"/own/*
		cd; PATH=$TOP/work/tools:$TOP/linked:$TOP/own:$PATH supervisor setup codex --print || true
		test ! -e "$TOP/planted"; test -e "$TOP/installed"`)
}

func TestAnAgentsMovedSettingsAreGuardedInARoot(t *testing.T) {
	m := harness.New(t, harness.Setup{})
	m.Must(`export CODEX_HOME=$PWD/state; mkdir state; echo "$SECRET" > state/auth.json
		supervisor run -- sh -c 'echo x > state/notes && ! cat state/auth.json && ! echo x > state/config.toml'`)
}
