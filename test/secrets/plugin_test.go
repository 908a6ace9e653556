package secrets_test

import "testing"

// pluginPrelude imports two plugins with the same variables. Only "trusted" has credentials.read.
const pluginPrelude = `
configure() { supervisor plugin configure "$@"; }
for id in plain trusted; do
	mkdir ../$id; more=; [ $id = plain ] || more=', "credentials.read"'
	echo '{"id": "'$id'", "name": "N", "version": "1.0.0", "permissions": ["mcp.start"'"$more"'], "mcp": [{"id": "s", "command": "x",
		"permissions": ["mcp.start"], "environment": [{"name": "TOKEN", "secret": true, "required": true}, {"name": "REGION"}]}]}' > ../$id/plugin.json
	supervisor plugin import ../$id
done
entry() { configure "$@" --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["variables"][0]["value"]["text"])'; }
`

func TestAPluginsSecretsAreItsOwnInOneProject(t *testing.T) {
	play(t, onBus, `keyring`+pluginPrelude+`
stored() { secret-tool lookup service supervisor username "$1"; }
supervisor plugin list | grep 'needs TOKEN'
refuses "every process can read arguments" configure plain "TOKEN=$value"
refuses "no such variable" configure plain "$value"
refuses "one name at a time" configure plain TOKEN REGION < /dev/null
echo "$value" | configure plain TOKEN REGION=north | grep 'REGION.*"north"'
echo second | configure trusted TOKEN
supervisor plugin import ../plain --workdir ../elsewhere
configure plain --workdir ../elsewhere | grep 'TOKEN.*not set'
echo third | configure plain TOKEN --workdir ../elsewhere
first=$(entry plain) second=$(entry trusted) third=$(entry plain --workdir ../elsewhere)
same "$(stored "$first") $(stored "$second") $(stored "$third")" "$value second third"
refuses "named like a variable" supervisor run --secret "$first" -- true

store MINE
refuses "lacks credentials.read" configure plain --bind TOKEN=MINE
refuses "no such secret" configure trusted --bind "TOKEN=$value"
configure trusted --bind TOKEN=MINE | grep 'bound to your secret MINE'
supervisor plugin remove trusted; supervisor plugin remove plain
configure plain --unset TOKEN --workdir ../elsewhere
same "$(list | cut -d' ' -f1)" MINE
`)
}

func TestAPluginsSecretWithoutAKeyringProgram(t *testing.T) {
	play(t, "unshare -c", pluginPrelude+`
refuses "--kernel" configure plain TOKEN <<< "$value"
configure plain | grep 'TOKEN.*not set'
configure plain TOKEN --kernel <<< "$value"
supervisor secret list | grep -F "$(entry plain)"
supervisor plugin remove plain
same "$(supervisor secret list)" ""
`)
}
