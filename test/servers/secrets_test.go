package servers_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"supervisor/test/harness"
)

func digest(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }

func TestEachServerHasItsOwnSecrets(t *testing.T) {
	everywhere(t, func(h *host) {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, digest(r.Header.Get("Authorization")))
		}))
		defer api.Close()
		h.configure(h.fileSecret("ONE", h.Secret), h.fileSecret("TWO", "second-made-up-value"),
			probe("real", `secrets = ["RENAMED=ONE"]`), probe("swapped", fmt.Sprintf(`secrets = ["TWO@%s"]`, api.Listener.Addr())))
		s := h.serve()
		harness.Want(h, s.can("real", "printf %s $RENAMED | sha256sum; env"), digest(h.Secret), "RENAMED=[secret RENAMED]")
		s.cannot("real", "printenv TWO", "printenv ONE")
		harness.WantNo(h, s.can("swapped", "printf %s $TWO | sha256sum; env"), digest("second-made-up-value"), "RENAMED")
		harness.Want(h, s.can("swapped", `curl -sf -H "Authorization: Bearer $TWO" `+api.URL), digest("Bearer second-made-up-value"))
		harness.WantNo(h, s.call("bash", s.command("env")), "RENAMED", "TWO")
	})
}

func TestAReplacedSecretRestartsOnlyItsServer(t *testing.T) {
	everywhere(t, func(h *host) {
		h.configure(h.fileSecret("ONE", "old-made-up-value"), h.fileSecret("TWO", h.Secret), probe("one", `secrets = ["ONE"]`), probe("two", `secrets = ["TWO"]`))
		harness.Want(h, h.Shell("supervisor secret reload ONE").Output, "no running MCP server")
		s := h.serve()
		s.can("two", "touch ~/alive")
		harness.Want(h, s.can("one", "printf %s $ONE | sha256sum"), digest("old-made-up-value"))
		h.write("keys/ONE", "new-made-up-value")
		harness.Want(h, h.Must("supervisor secret reload ONE"), "restarting")
		harness.Eventually(h, "the server has the new value", func() bool {
			text, _ := s.try("one_sh", s.command("printf %s $ONE | sha256sum"))
			return strings.Contains(text, digest("new-made-up-value"))
		})
		harness.Want(h, s.can("one", "echo $ONE"), "[secret ONE]")
		s.can("two", "cat ~/alive")
	})
}

func TestStoringASecretInTheKeyringRestartsItsServer(t *testing.T) {
	h := ordinary(t)
	h.StartKeyring()
	h.configure(probe("one", `secrets = ["TOKEN"]`))
	h.Must("echo old-made-up-value | supervisor secret set TOKEN")
	s := h.serve()
	harness.Want(h, s.can("one", "printf %s $TOKEN | sha256sum"), digest("old-made-up-value"))
	harness.Want(h, h.Must("echo new-made-up-value | supervisor secret set TOKEN"), "restarting")
	harness.Eventually(h, "the server has the new value", func() bool {
		text, _ := s.try("one_sh", s.command("printf %s $TOKEN | sha256sum"))
		return strings.Contains(text, digest("new-made-up-value"))
	})
}
