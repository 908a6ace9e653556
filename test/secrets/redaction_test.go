package secrets_test

import "testing"

const withToken = `config '[secrets.TOKEN]' 'env = "SOURCE"'
export SOURCE=$value
jailed() { supervisor run --secret TOKEN -- sh -c "$1"; }
`

func TestOutputIsRedacted(t *testing.T) {
	play(t, "", atTerminal+withToken+`status=0
jailed 'echo "1 $TOKEN"; echo "2 $TOKEN" >&2; echo 3 > /dev/stdout; exit 7' > both 2>&1 || status=$?
same "$status $(cat both)" $'7 1 [secret TOKEN]\n2 [secret TOKEN]\n3'
same "$(jailed 'printf %.9s "$TOKEN"; sleep 0.3; echo "${TOKEN#?????????}"')" '[secret TOKEN]'
same "$(at_terminal supervisor run --secret TOKEN -- sh -c 'echo "$TOKEN"; echo "$TOKEN" > /dev/tty')" $'[secret TOKEN]\n[secret TOKEN]\necho'
same "$(jailed 'exec yes' | head -1 && echo 0 || echo $?)" $'y\n141'`)
}

func TestLostOutputIsAFailure(t *testing.T) {
	play(t, "", withToken+`full() { jailed 'echo lost' > /dev/full; }
refuses 'cut short: no space' full`)
}

func TestASignalEndsARunWhoseReaderIsStuck(t *testing.T) {
	play(t, "", withToken+`mkfifo "$TOP/stuck"
exec 3<> "$TOP/stuck"
supervisor run --secret TOKEN -- sh -c 'head -c 100000 /dev/zero; : > written; exec sleep 600' > "$TOP/stuck" 3>&- &
until [ -e written ]; do kill -0 $!; sleep 0.05; done
kill $!
status=0; wait $! || status=$?
same $status 143`)
}
