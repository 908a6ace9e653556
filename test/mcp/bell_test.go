package mcp_test

import (
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

func TestServeSaysWhenItCannotFollowASecret(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.write(h.Home+"/.config/supervisor/config.toml", "[secrets.TOKEN]\nfile = \"~/token\"\n")
	h.write(h.Home+"/token", h.Secret)
	address := servers.HTTP(t, servers.Files{})
	serve := func() *server {
		s := h.serve("--secret", "TOKEN@"+address)
		s.works(`[ -n "$TOKEN" ]`)
		return s
	}
	const deaf = "will not notice when the secret TOKEN is replaced"
	h.wantNo(serve().said(), deaf)

	h.Must("cd ~/.local/state/supervisor; rm -r secrets-in-use; touch secrets-in-use")
	harness.Await(h, serve().said, deaf, "secrets-in-use: not a directory")
}
