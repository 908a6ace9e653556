// Package plugin_test runs "supervisor plugin" as a user does. Its secrets are tested in test/secrets, which has a keyring.
package plugin_test

import (
	"testing"

	"supervisor/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const prelude = `set -uE -o pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR
value=$SECRET; unset SECRET
plugin() { supervisor plugin "$@"; }
same() { [ "$1" = "$2" ] || { printf 'got  %s\nwant %s\n' "$1" "$2"; return 1; }; }
has() { [[ $1 = *"$2"* ]] || { printf 'got  %s\nwant %s\n' "$1" "$2"; return 1; }; }
# field PATH prints a part of the JSON on standard input.
field() { python3 -c "import json, sys; print(json.load(sys.stdin)$1)"; }
# package FOLDER [MORE] writes a manifest.
package() { mkdir -p "$1"; printf '{"id": "%s", "name": "N", "version": "%s"%s}' "${1##*/}" "${version:-1.0.0}" "${2:-}" > "$1/plugin.json"; }
accept() { eval "$(plugin review "$1" | tail -1)"; }
listed() { plugin list | awk '{print $1, $2, $3}' | paste -sd,; }
# exits STATUS TEXT COMMAND... also wants a message without the secret.
exits() {
	local status=0 said
	said=$("${@:3}" 2>&1) || status=$?
	[[ $status = "$1" && $said = *"$2"* && $said != *"$value"* ]] || { printf 'status %s: %s\nwant %s: %s\n' $status "$said" "$1" "$2"; return 1; }
}
refuses() { exits 125 "$@"; }
`

// play runs a script as an ordinary user and as root.
func play(t *testing.T, script string) {
	t.Parallel()
	harness.Need(t, "python3", "git", "script", "openssl", "strace")
	for _, setup := range [...]harness.Setup{{}, {Root: true}} {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			harness.New(t, setup).Must(prelude + script)
		})
	}
}

func TestFromImportToRemoval(t *testing.T) {
	play(t, `
package ../review-helper ', "manifestVersion": 1, "description": "一份草稿。", "permissions": [],
	"commands": [{"id": "review", "title": "审查", "prompt": "请看一下改动。"}], "sandbox": {"mode": "declarative"}'
same "$(plugin list --json)" "[]"
digest=$(plugin validate --json ../review-helper | field '["digest"]')
refuses "not that of --digest" plugin import ../review-helper --digest sha256:00
plugin import ../review-helper/ --digest "$digest"
same "$(listed)" "review-helper 1.0.0 imported"
refuses "needs --token" plugin enable review-helper
has "$(plugin review review-helper)" "    | 请看一下改动。"
token=$(plugin review --json review-helper | field '["token"]')
rm -r ../review-helper
same "$(plugin enable --json review-helper --token "$token" | field '["status"]')" enabled
refuses "used up" plugin enable review-helper --token "$token"
mkdir sub; same "$(cd sub; listed)" "review-helper 1.0.0 enabled"
same "$(plugin list --workdir ../elsewhere)" ""
same "$(git status --porcelain)" ""
plugin disable review-helper; same "$(listed)" "review-helper 1.0.0 disabled"
refuses 'did you mean "review-helper"' plugin remove review-helpr
plugin remove review-helper; same "$(listed)" ""
refuses 'did you mean "import"' plugin imprt
refuses "the usage is" plugin review
refuses "no such file" plugin import absent
`)
}

func TestValidateExitsZeroOnlyIfValid(t *testing.T) {
	play(t, `
package p; (cd p; plugin validate .); plugin validate p/plugin.json
package ~/p; (cd; plugin validate p; cp "$TOP/work/.env" p; exits 1 "is a secret file" plugin validate p)
package p ', "permissions": ["git"], "main": "x"'
exits 1 'p: plugin.json:1: $.permissions[0]' plugin validate p
exits 1 $'\nsupervisor: p: plugin.json:1: $.main' plugin validate p
same "$( (plugin validate --json p || true) | field '["problems"][1]["path"]')" '$.main'
refuses '$.main' plugin import p
package p ', "permissions": ["mcp.start"], "mcp": [{"id": "s", "command": "x", "permissions": ["mcp.start"], "environment": [{"name": "LD_PRELOAD"}]}]'
exits 1 "decides how programs start" plugin validate p
exits 1 '"valid":false' plugin validate --json absent
same "$(listed)" ""
`)
}

func TestAServersProgramMustBeInThePackage(t *testing.T) {
	play(t, `
starts() { package ../p ', "permissions": ["mcp.start"], "mcp": [{"id": "s", "command": "'$1'", "permissions": ["mcp.start"]}]'; }
starts ./bin/run; (cd ../p; git init -q; git add .; git commit -qm one)
lacks='$.mcp[0].command: the package has no file "bin/run"'
exits 1 "$lacks" plugin validate ../p
exits 1 "$lacks" plugin validate "file://$TOP/p"
refuses "$lacks" plugin import ../p
refuses "$lacks" plugin sign ../p --key ../key --new-key
mkdir ../p/bin; touch ../p/bin/run; exits 1 "chmod +x" plugin validate ../p
chmod +x ../p/bin/run; plugin validate ../p; plugin import ../p; accept p
(cd ../p; git add .; git commit -qm two); plugin validate "file://$TOP/p"
exits 1 "$lacks" plugin validate ../p/plugin.json
`)
}

func TestAVariableThatAnUpdateMakesSecretIsNotStoredAsText(t *testing.T) {
	play(t, `
declares() { package ../p ', "permissions": ["mcp.start"], "mcp": {"id": "s", "command": "x", "permissions": ["mcp.start"], "environment": [{"name": "A", "secret": '$1'}, {"name": "B"}]}'; }
export DBUS_SESSION_BUS_ADDRESS=unix:path=$TOP/absent
declares false; plugin import ../p; accept p
has "$(plugin configure p A=first)" 'set to "first"'
declares true; plugin import ../p
refuses "A is secret" plugin configure p A="$value"
refuses "keyring" plugin configure p A <<< "$value"
same "$(grep -rlF "$value" ~/.local/state || true)" ""
has "$(plugin configure p B=second)" 'set to "second"'
`)
}

func TestEnableAsksAtATerminal(t *testing.T) {
	play(t, `
package .supervisor/plugins/p; same "$(listed)" "p 1.0.0 discovered"
answer() {
	rm -f ../screen
	{ until grep -qs 'Enable it?' ../screen; do sleep 0.05; done; echo "$1"; } | script -qefc 'supervisor plugin enable p' ../screen
}
exits 125 "nothing was enabled" answer n; same "$(listed)" "p 1.0.0 imported"
exits 0 "Permissions" answer y; same "$(listed)" "p 1.0.0 enabled"
`)
}

func TestARepositoryIsPinned(t *testing.T) {
	play(t, `
package ../p; (cd ../p; git init -q; git add .; git commit -qm one)
first=$(git -C ../p rev-parse HEAD); digest=$(plugin validate --json ../p | field '["digest"]')
version=2.0.0 package ../p; git -C ../p commit -qam two
# A git that a jail could have planted is passed over.
mkdir bin; printf '#!/bin/sh\ntouch %s/ran\n' "$TOP" > bin/git; chmod +x bin/git
same "$(PATH=$PWD/bin:$PATH plugin import --json "file://$TOP/p" --rev "$first" --digest "$digest" | field '["revision"]')" "$first"
[ ! -e ../ran ]
has "$(plugin review p)" "commit     $first"; accept p
has "$(plugin import "file://$TOP/p")" "The reviewed 1.0.0 stays in use"
same "$(listed)" "p 1.0.0 enabled"; accept p; same "$(listed)" "p 2.0.0 enabled"
same "$(find ~/.local/state/supervisor/plugins/*/downloads -mindepth 1)" ""
`)
}

func TestNoSecretFileIsCopiedOut(t *testing.T) {
	play(t, `
fresh() { rm -rf p; package p; }
fresh; cp .env p/.ENV.local;    refuses "is a secret file" plugin import p
fresh; ln .env p/notes;         refuses "hard link" plugin import p
fresh; ln -s ../.env p/notes;   refuses "symbolic link" plugin import p
fresh; cp .env p/notes; ln -s p/notes .env.local
refuses "is a secret file" plugin import p; rm .env.local
fresh; echo "//registry.invalid/:_authToken=$value" > p/.npmrc; refuses "holds a token" plugin import p
fresh; mkfifo p/pipe;           refuses "not a regular file" plugin import p
package ../p; cp .env ../p;     refuses "is a secret file" plugin import ../p
rm ../p/.env; echo "_authToken=$value" > ../p/.npmrc; refuses "holds a token" plugin import ../p
package ~/.ssh/p;               refuses "closed to jails" plugin import ~/.ssh/p
refuses "is a secret file" plugin import .env
package .supervisor/plugins/own; ln .env .supervisor/plugins/own/notes; refuses "hard link" plugin review own
fresh; echo TOKEN= > p/.env.example; echo engine-strict=true > p/.npmrc; plugin import p
same "$(grep -rlF "$value" ~/.local/state || true)" ""
`)
}

func TestAJailCannotEnableAPlugin(t *testing.T) {
	play(t, `
package p ', "agents": [{"id": "a"}]'; plugin import p; token=$(plugin review --json p | field '["token"]')
exits 125 "" supervisor run -- supervisor plugin enable p --token "$token"
supervisor run -- bash -ec 'supervisor plugin import p; eval "$(supervisor plugin review p | tail -1)"; cp -r ~/.local/state state'
same "$(listed)" "p 1.0.0 imported"

# The jail's own store, now in the workspace, has p enabled. A copy outside shows that it would work.
cp -r state ../state; same "$(XDG_STATE_HOME=$TOP/state listed)" "p 1.0.0 enabled"
XDG_STATE_HOME=$TOP/state supervisor explain --agent p_a > /dev/null
XDG_STATE_HOME=$PWD/state refuses "lies in a workspace" plugin list
XDG_STATE_HOME=$PWD/state refuses p_a supervisor explain --agent p_a
ln -s work/state ../link;          XDG_STATE_HOME=$TOP/link refuses "lies in a workspace" plugin list
mkdir .local; cp -r state .local;  HOME=$PWD refuses "lies in a workspace" plugin list
XDG_STATE_HOME=$PWD/state refuses "lies in a workspace" plugin list --workdir ../elsewhere
mkdir sub; XDG_CACHE_HOME=$TOP/fresh XDG_STATE_HOME=$PWD/state refuses "lies in a workspace" plugin list --workdir sub

# A jail above the usual store cannot reach it, and so does not spoil it.
supervisor run --workdir ~/.local -- sh -c '! cat ~/.local/state/supervisor/plugins/*/plugins.json'
plugin enable p --token "$token"
`)
}

func TestAKilledImportChangesNothing(t *testing.T) {
	play(t, `
package ../p; plugin import ../p; accept p
version=2.0.0 package ../p; mkdir ../p/d; touch ../p/d/{a,b}
store=$(echo ~/.local/state/supervisor/plugins/*); copy=$(echo "$store"/packages/*)
picture() { plugin list --json; cat "$store/plugins.json" "$copy"/*; }
before=$(picture)
# strace kills it as it enters the call: within the copy, before the copy's rename, and before the state's.
for at in fchmod fsync renameat,renameat2 renameat,renameat2:when=1; do
	[[ $at = *when* ]] && cp -r ../p "$store/packages/$(plugin validate --json ../p | field '["digest"][7:]')"
	exits 137 "" strace -f -o /dev/null -e inject="${at%:*}:signal=KILL" supervisor plugin import ../p
	same "$(picture)" "$before"
done
plugin import ../p; accept p; same "$(listed)" "p 2.0.0 enabled"
same "$(ls "$store/packages" | wc -l)" 2
`)
}

func TestPluginTextCannotControlTheTerminal(t *testing.T) {
	play(t, `
t='x\u001b]0;x\u0007\u009b2J\u007f\u202e\udb40\udc41\r\nWARNING: forged'
mkdir p; cat > p/plugin.json <<END
{"id": "p", "name": "$t", "version": "1.0.0", "description": "$t", "instructions": "$t", "publisher": "$t", "permissions": ["mcp.start"],
"commands": [{"id": "c", "title": "$t", "prompt": "$t"}], "skills": [{"id": "s", "name": "$t", "instructions": "$t"}],
"ui": [{"type": "key_value", "title": "$t", "items": {"$t": "$t"}}],
"mcp": [{"id": "m", "command": "$t", "args": ["$t"], "permissions": ["mcp.start"], "environment": [{"name": "V", "label": "$t"}]}]}
END
touch p/$'\xe2\x80\xae'; package .supervisor/plugins/$'a\e[2J\nWARNING'; package .supervisor/plugins/q ", \"$t\": 1"
for flag in "" --json; do
	plugin import p $flag; plugin review p $flag; plugin configure p $flag; plugin list $flag
	plugin validate .supervisor/plugins/q $flag || true
done > ../screen 2>&1
has "$(cat ../screen)" 'x\x1b]0;x\a\u009b2J'
same "$(LC_ALL=C grep -naP '[^\x20-\x7e]|^\s*WARNING' ../screen || true)" ""
same "$(plugin review p --json | field '["manifest"]["name"].encode()')" "$(field '["name"].encode()' < p/plugin.json)"
`)
}

func TestOpenSSLAgreesOnKeysAndSignatures(t *testing.T) {
	play(t, `
package p ', "description": "é <b>"'; echo hello > p/readme
refuses "published with the package" plugin sign p --key p/key --new-key
plugin sign p --key ../made.pem --new-key; openssl pkey -in ../made.pem -noout; same "$(stat -c %a ../made.pem)" 600
refuses "file exists" plugin sign p --key ../made.pem --new-key
refuses "no unencrypted Ed25519 key" plugin sign p --key .env
openssl genpkey -algorithm ed25519 -out ../key.pem
plugin sign p --key <(cat ../key.pem) --publisher Someone
# The message, built as docs/plugins.md says.
sum() { sha256sum | cut -d' ' -f1; }
canonical() { python3 -c 'import json; m = json.load(open("p/plugin.json")); del m["signature"]
print(end=json.dumps(m, sort_keys=True, separators=(",", ":"), ensure_ascii=False))'; }
printf 'supervisor plugin signature v1\n%s 644 plugin.json\n%s 644 readme\n' "$(canonical | sum)" "$(sum < p/readme)" > ../message
field '["signature"]["value"]' < p/plugin.json | base64 -d > ../signature
openssl pkeyutl -verify -inkey ../key.pem -rawin -in ../message -sigfile ../signature
plugin import p
refuses "not approved" plugin enable p --token "$(plugin review --json p | field '["token"]')"
accept p; has "$(plugin review p)" "which is approved"
echo changed > p/readme; refuses '$.signature' plugin import p
`)
}

func TestWorktreesShareAProject(t *testing.T) {
	play(t, `
package .supervisor/plugins/own; git add .; git commit -qm own; accept own
git worktree add -q ../tree; cd ../tree
same "$(listed)" "own 1.0.0 enabled"
version=2.0.0 package .supervisor/plugins/own; package .supervisor/plugins/new
same "$(plugin review own | grep -c WARNING || true)" 0; accept own
same "$(listed)" "new 1.0.0 discovered,own 2.0.0 enabled"
same "$(cd ../work; listed)" "own 2.0.0 enabled"
# The repository does not point back to a copy of the pointer.
mkdir ../forged; cp .git ../forged; same "$(cd ../forged; listed)" ""

git clone -q --bare ../work ../bare.git; cd ../bare.git; git worktree add -q ../one; git worktree add -q ../two
cd ../one; accept own; same "$(cd ../two; listed)" "own 1.0.0 enabled"
`)
}
