package secrets_test

import "testing"

// holders prints each entry of /proc that has the value on its standard input, among the processes beneath one or all.
const holders = `holders='
import glob, os, sys
value, top = sys.stdin.buffer.read(), sys.argv[1:]
def beneath(pid): return [pid] + [p for f in glob.glob(f"/proc/{pid}/task/*/children") for c in open(f).read().split() for p in beneath(c)]
for pid in beneath(top[0]) if top else filter(str.isdigit, os.listdir("/proc")):
    for entry in "cmdline", "environ", "status", "comm":
        try:
            if value in open(f"/proc/{pid}/{entry}", "rb").read(): print(open(f"/proc/{pid}/comm").read().strip(), entry)
        except OSError: pass
'
`

func TestOnlyTheCommandHoldsTheValue(t *testing.T) {
	play(t, onBus, holders+`keyring
store TOKEN
mkfifo "$TOP/hold"
supervisor run --secret TOKEN -- sh -c 'echo "$TOKEN"; : > started; exec cat' < "$TOP/hold" > "$TOP/printed" &
first=$! tries=0
exec 3> "$TOP/hold"
until [ -e started ] && [ "$(printf %s "$value" | python3 -c "$holders" $first)" = 'cat environ' ]; do
	kill -0 $first; ((++tries < 1200)); sleep 0.05
done
[ "$(id -u)" = 0 ] || [ ! -r /proc/$first/environ ]
same "$(printf %s "$value" | supervisor run -- python3 -c "$holders")" ''
exec 3>&-
wait $first
supervisor log | grep TOKEN > /dev/null`)
}

func TestJailGetsOnlyAPlaceholder(t *testing.T) {
	play(t, onBus, holders+`keyring
printf ghp_%s "$value" | supervisor secret set TOKEN
shown() { supervisor run --secret TOKEN@example.invalid -- printenv TOKEN; }
first=$(shown)
[[ $first = ghp_????-??-* && ${#first} = $((4 + ${#value})) && $first != "$(shown)" ]]
same "$(printf %s "$value" | supervisor run --secret TOKEN@example.invalid -- python3 -c "$holders")" ''`)
}

func TestServeGivesItsShellOnlyPlaceholders(t *testing.T) {
	play(t, onBus, `keyring
refuses 'secret TOKEN*supervisor secret set TOKEN' supervisor serve --secret TOKEN@example.invalid < /dev/null
store TOKEN
refuses 'TOKEN@' supervisor serve --secret TOKEN < /dev/null
coproc supervisor serve --auto-approve --secret TOKEN@example.invalid
call() { echo '{"jsonrpc":"2.0","id":1,"method":"'"$1"'","params":'"$2}" >&"${COPROC[1]}"; read -r reply <&"${COPROC[0]}"; }
call initialize '{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}'
call tools/call '{"name":"bash","arguments":{"command":"printenv TOKEN | rev"}}'
[[ $reply = *-??-????'\n'* && $reply != *"$(rev <<< "$value")"* ]]`)
}
