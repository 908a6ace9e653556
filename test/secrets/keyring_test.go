package secrets_test

import (
	"testing"

	"supervisor/test/harness"
)

func TestSetListRemove(t *testing.T) {
	play(t, onBus, `keyring
same "$(list --json)" '[]'
printf '%s\r\n' "$value" | supervisor secret set TOKEN
same "$(secret-tool lookup service supervisor username TOKEN | sha256sum)" "$(digest "$value")"
printf other | secret-tool store --label=any service supervisor username OTHER colour blue
printf vibes | secret-tool store --label=any service ai.mistral.vibe username MISTRAL_API_KEY
same "$(list | tr -s ' ')" 'OTHER keyring OTHER
TOKEN keyring TOKEN
- vibe MISTRAL_API_KEY'
printf new | supervisor secret set OTHER
same "$(secret-tool search --all service supervisor username OTHER 2>&1 | grep ^secret)" 'secret = new'
supervisor secret rm OTHER
supervisor secret rm TOKEN
same "$(list --json)" '[{"name":"","source":"vibe","where":"MISTRAL_API_KEY"}]'
refuses 'TOKEN: there is no such entry' supervisor secret rm TOKEN
config '[secrets.TOKEN]' 'keyring = "work account"' '[secrets.KEY]' 'vibe = "MISTRAL_API_KEY"'
store TOKEN
same "$(list | tr -s ' ' | sed 's| /.*||')" 'KEY vibe MISTRAL_API_KEY
TOKEN keyring work account'
refuses 'change it there' store KEY`)
}

func TestSetRefusesBadInput(t *testing.T) {
	play(t, onBus, `keyring
refuses 'every process can read arguments' supervisor secret set TOKEN "$value"
refuses 'named like a variable' supervisor secret set "TOKEN=$value"
refuses 'choose another name' store LD_PRELOAD
echo | refuses empty supervisor secret set TOKEN
printf 'a\0b' | refuses NUL supervisor secret set TOKEN
refuses '32 KiB' supervisor secret set TOKEN < /dev/zero
refuses 'did you mean "list"' supervisor secret lst
same "$(list)" ''`)
}

// atTerminal runs a command on a terminal, types $TYPED once it has printed $AWAIT, and prints all that the terminal showed.
const atTerminal = `at_terminal() { python3 -c '
import os, pty, sys, termios
pid, fd = pty.fork()
if pid == 0: os.execvp(sys.argv[1], sys.argv[1:])
shown, awaited = b"", os.environb.get(b"AWAIT")
while True:
    try: shown += os.read(fd, 4096)
    except OSError: break
    if awaited and awaited in shown:
        os.write(fd, os.environb[b"TYPED"]); awaited = None
print(shown.decode().replace("\r", ""), "echo" if termios.tcgetattr(fd)[3] & termios.ECHO else "no echo", sep="")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))' "$@"; }
`

func TestPromptHidesTheValue(t *testing.T) {
	play(t, onBus, atTerminal+`keyring
export AWAIT='shown): '
same "$(TYPED=$value$'\r' at_terminal supervisor secret set TOKEN)" $'Value of TOKEN (not shown): \necho'
same "$(TYPED=$'half\003' at_terminal supervisor secret set TOKEN || echo $?)" $'Value of TOKEN (not shown): \necho\n130'
TYPED=$'one\rtwo\r' refuses 'one line' at_terminal supervisor secret set TOKEN
same "$(secret-tool lookup service supervisor username TOKEN | sha256sum)" "$(digest "$value")"`)
}

func TestRotatedValueIsUsedAtTheNextStart(t *testing.T) {
	play(t, onBus, `keyring
refuses 'secret TOKEN*supervisor secret set TOKEN' supervisor run --secret TOKEN -- true
store TOKEN
gets "$value" --secret TOKEN
printf 'line one\nline two' | supervisor secret set TOKEN
gets $'line one\nline two' --secret TOKEN
refuses 'line break' supervisor run --secret TOKEN@example.invalid -- true
gets ''`)
}

func TestVibesEntries(t *testing.T) {
	play(t, onBus, `keyring
config 'secrets.use = ["TOKEN"]' 'secrets.TOKEN.vibe = "MISTRAL_API_KEY"'
store MISTRAL_API_KEY
TOKEN=other refuses 'secret TOKEN*sign in with Vibe' supervisor run -- true
printf older-entry | secret-tool store --label=any service vibe username MISTRAL_API_KEY
gets older-entry
printf %s "$value" | secret-tool store --label=any service ai.mistral.vibe username MISTRAL_API_KEY application 'Python keyring library'
gets "$value"`)
}

func TestLockedKeyring(t *testing.T) {
	play(t, onBus, atTerminal+`keyring
store TOKEN
lock
refuses 'secret TOKEN*is locked; unlock it' supervisor run --secret TOKEN -- true
refuses 'secret OTHER*is locked; unlock it' supervisor run --secret OTHER -- true
refuses 'is locked' store TOKEN
refuses 'is locked' supervisor secret rm TOKEN
refuses 'is locked' list
refuses 'waiting for you*could not be shown' at_terminal supervisor run --secret TOKEN -- true`)
}

func TestAbsentKeyring(t *testing.T) {
	const script = `refuses "secret TOKEN*$said*secrets.NAME" supervisor run --secret TOKEN -- true
refuses "$said*--kernel" store TOKEN
same "$(list --json 2> /dev/null)" '[]'`
	each(t, func(h host) {
		h.run("", "said='no session bus'\n"+script)
		h.run(onBus, "said='no Secret Service'\n"+script)
		h.run("", `export DBUS_SESSION_BUS_ADDRESS="unixexec:path=/usr/bin/touch,argv1=$TOP/ran"
refuses 'names no local socket' supervisor run --secret TOKEN -- true
[ ! -e "$TOP/ran" ]
DBUS_SESSION_BUS_ADDRESS=unix:path=$PWD/bus refuses 'could have made the session bus' supervisor run --secret TOKEN -- true`)
	})
}

func TestSilentBus(t *testing.T) {
	play(t, "", `python3 -c '
import signal, socket, sys
s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen(); open(sys.argv[1] + ".ready", "w"); signal.pause()' "$TOP/run/bus" &
until [ -e "$TOP/run/bus.ready" ]; do sleep 0.05; done
refuses 'secret TOKEN*did not answer in 5s; restart it' supervisor run --secret TOKEN -- true`)
}

func TestStoppedKeyring(t *testing.T) {
	play(t, onBus, `keyring
kill -STOP $daemon
refuses 'did not answer in 5s' store TOKEN &
refuses 'secret TOKEN*did not answer in 5s' supervisor run --secret TOKEN -- true
wait $!`)
}

// The bus lies at its usual path, in a mount namespace with a /run of its own.
func TestKeyringIsFoundWithoutTheSessionsVariables(t *testing.T) {
	each(t, func(h host) {
		uid := h.Must("id -u")
		h.write("bus.conf", harness.BusConfig("/run/user/"+uid+"/bus"))
		h.run(`unshare -Urm sh -c 'mount -t tmpfs none /run && mkdir -p /run/user/$0 && exec "$@"' `+uid+
			` unshare --map-user=`+uid+` --map-group=$(id -g) `+onBus, `keyring
unset DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR
store TOKEN
gets "$value" --secret TOKEN`)
	})
}
