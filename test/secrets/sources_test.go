package secrets_test

import "testing"

func TestKernelKeyring(t *testing.T) {
	play(t, "unshare -c", `store --kernel TOKEN 2>&1 | grep -F 'kernel = "supervisor:TOKEN"' > /dev/null
same "$(supervisor secret list --json 2> /dev/null)" '[{"name":"","source":"kernel","where":"supervisor:TOKEN"}]'
refuses 'no keyring' supervisor run --secret TOKEN -- true
config '[secrets.TOKEN]' 'kernel = "supervisor:TOKEN"'
gets "$value" --secret TOKEN
echo rotated-value | supervisor secret set TOKEN
gets rotated-value --secret TOKEN
supervisor secret rm TOKEN
refuses 'secret TOKEN*supervisor secret set TOKEN' supervisor run --secret TOKEN -- true`)
}

func TestVariableStaysOutOfTheJail(t *testing.T) {
	play(t, "", `config 'env.pass = ["CI_*"]' '[secrets.TOKEN]' 'env = "CI_TOKEN"'
refuses 'secret TOKEN from the variable CI_TOKEN*export it' supervisor run --secret TOKEN -- true
CI_TOKEN= refuses empty supervisor run --secret TOKEN -- true
export CI_TOKEN=$value CI_JOB=7
gets "$value" --secret TOKEN
same "$(supervisor run --secret TOKEN -- sh -c 'env | grep ^CI_')" CI_JOB=7
same "$(supervisor run --env CI_TOKEN -- sh -c 'env | grep ^CI_')" CI_JOB=7`)
}

func TestFileIsHiddenFromTheJail(t *testing.T) {
	play(t, "", `config '[secrets.TOKEN]' "file = '$PWD/token'"
refuses 'secret TOKEN*no such file' supervisor run --secret TOKEN -- true
mkfifo token
refuses 'not a regular file' supervisor run --secret TOKEN -- true
rm token; ln -s ~/.gitconfig token
refuses 'a link that a jailed process could have made' supervisor run --secret TOKEN -- true
rm token; echo "$value" > token
gets "$value" --secret TOKEN
same "$(supervisor run -- sh -c 'cat token || echo x > token || mv token moved || echo closed' 2> /dev/null)" closed
rm token`)
}

func TestCommandIsOutOfTheJailsReach(t *testing.T) {
	play(t, "", `mkdir bin ~/bin ../other
printf '#!/bin/sh\necho planted\n' > bin/vault
printf '#!/bin/sh\necho "$PWD ${GNUPGHOME-none} ${GH_CONFIG_DIR-none} ${NODE_OPTIONS-none} $PATH"\n' > ~/bin/vault
chmod +x bin/vault ~/bin/vault
config '[secrets.TOKEN]' 'command = ["vault"]'
PATH=$PWD/bin:bin::$PATH refuses 'no such program outside the workspace' supervisor run --secret TOKEN -- true
plain=$PATH:$HOME/bin
PATH=$PWD/bin:bin:$plain GNUPGHOME=$PWD/keys GH_CONFIG_DIR=$HOME/gh NODE_OPTIONS=-r gets "/ none $HOME/gh none $plain" --secret TOKEN

supervisor run --workdir ../other --add-dir . -- cp -r "$PWD/bin" .
PATH=$TOP/other/bin:$plain gets "/ none none none $plain" --secret TOKEN
ln -sf "$PWD/bin/vault" ~/bin/vault
PATH=$plain refuses 'could have written' supervisor run --secret TOKEN -- true
config '[secrets.TOKEN]' "command = ['sh', '$PWD/bin/vault']"
refuses 'could have written its argument' supervisor run --secret TOKEN -- true`)
}

func TestCommandsOutput(t *testing.T) {
	play(t, "", atTerminal+`export VAULT_TOKEN=$value
script() { config '[secrets.TOKEN]' "command = ['sh', '-c', '''$1''']"; }
script 'printf "%s\r\n" "$VAULT_TOKEN"; sleep 3 &'
gets "$value" --secret TOKEN
script 'echo "$VAULT_TOKEN"; echo "$VAULT_TOKEN" >&2; exit 3'
refuses 'secret TOKEN from the command sh*exit status 3' supervisor run --secret TOKEN -- true
script yes
refuses '32 KiB' supervisor run --secret TOKEN -- true
script cat
echo for-the-jail | refuses empty supervisor run --secret TOKEN -- true
script 'stty -echo; echo passphrase: >&2; read -r typed; echo "$typed"'
same "$(AWAIT=passphrase: TYPED=$'typed-value\r' at_terminal supervisor run --secret TOKEN -- sh -c 'echo ${#TOKEN}')" $'passphrase:\n11\necho'
script 'sleep 600'
refuses 'did not finish in 10s' supervisor run --secret TOKEN -- true`)
}

func TestNoSourceFromWhereAJailCouldWrite(t *testing.T) {
	play(t, "", `mkdir .supervisor ../other
printf '[secrets.TOKEN]\ncommand = ["sh", "-c", "echo planted | tee %s/ran"]\n' "$TOP" | tee policy.toml > .supervisor/config.toml
refuses 'move it there' supervisor run --trust --secret TOKEN -- true
rm -r .supervisor
refuses 'move it there' supervisor run --policy policy.toml --secret TOKEN -- true
supervisor run --workdir ../other --add-dir . -- cp "$PWD/policy.toml" .
refuses 'move it there' supervisor run --policy ../other/policy.toml --secret TOKEN -- true
[ ! -e "$TOP/ran" ]
cp policy.toml ~
gets planted --policy ~/policy.toml --secret TOKEN
mkdir ../other/supervisor; cp policy.toml ../other/supervisor/config.toml
XDG_CONFIG_HOME=$TOP/other refuses 'move it there' supervisor run --secret TOKEN -- true
mkdir -p ~/.config/supervisor; ln -s "$TOP/other/policy.toml" ~/.config/supervisor/config.toml
gets planted --secret TOKEN`)
}

func TestCommandIsNotSteered(t *testing.T) {
	play(t, "", `mkdir ~/bin; ln -s bin ~/linked
printf '#!/bin/sh\necho "display ${DISPLAY-none}"\n' > ~/bin/vault; chmod +x ~/bin/vault
own=('[secrets.TOKEN]' 'command = ["~/bin/vault"]')
config "${own[@]}" '[tools.read_file]' "allowlist = ['$HOME/bin/*']"
DISPLAY=:7 gets 'display :7' --secret TOKEN
DISPLAY=example.invalid:0 gets 'display none' --secret TOKEN
for opened in "bash:$HOME/bin/*" "write_file:$HOME/linked/vault" "edit:vibe-path:directory_recursive:$HOME/bin"; do
	config "${own[@]}" "[tools.${opened%%:*}]" "allowlist = ['${opened#*:}']"
	refuses 'could have written' supervisor run --secret TOKEN -- true
done
config '[secrets.TOKEN]' "command = ['~/bin/vault', '--config=$PWD/vault.conf']"
refuses 'could have written its argument' supervisor run --secret TOKEN -- true`)
}
