package servers_test

import (
	"testing"

	"supervisor/test/harness"
)

func TestAServerThatCannotFollowItsSecretIsNamed(t *testing.T) {
	everywhere(t, func(h *host) {
		h.configure(h.fileSecret("ONE", h.Secret), probe("one", `secrets = ["ONE"]`))
		said := func() string {
			s := h.serve()
			s.can("one", "printenv ONE")
			return s.said()
		}
		const deaf = "the MCP server one will not notice when the secret ONE is replaced"
		harness.WantNo(h, said(), deaf)
		h.Must("cd ~/.local/state/supervisor; rm -r secrets-in-use; touch secrets-in-use")
		harness.Want(h, said(), deaf, "secrets-in-use: not a directory")
	})
}
