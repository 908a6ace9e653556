package secrets_test

import "testing"

func TestAPresetsKeyComesFromTheKeyring(t *testing.T) {
	play(t, onBus, `keyring
shown() { supervisor run --policy vibe -- sh -c 'echo "${#MISTRAL_API_KEY} $MISTRAL_API_KEY"'; }
same "$(shown)" '0 '
store MISTRAL_API_KEY
got=$(shown)
same "${got%% *}" "${#value}"
same "$(grep -cF -e "$value" -e '[secret' <<< "$got" || true)" 0`)
}
