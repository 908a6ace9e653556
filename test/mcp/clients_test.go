package mcp_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"supervisor/test/harness"
)

func TestOfficialClients(t *testing.T) { withEachClient(t, "drive.mjs", nil, "--auto-approve") }

func TestOfficialClientsAnswerQuestions(t *testing.T) {
	withEachClient(t, "approve.mjs", nil, "--agent=ask")
}

func withEachClient(t *testing.T, script string, prepare func(*host), flags ...string) {
	harness.Need(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		harness.Missing(t, `"npm ci" in test/mcp`)
	}
	for _, era := range []string{"initialize", "stateless"} {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(era+" over "+transport, func(t *testing.T) {
				t.Parallel()
				h := newHost(t, ownUser)
				h.write(".env", "made-up")
				h.write("picture.png", "\x89PNG\r\n\x1a\nmade-up")
				if prepare != nil {
					prepare(h)
				}
				setup := args{"era": era, "command": h.bin + "/supervisor", "cwd": h.Work, "home": h.Home, "flags": flags}
				if transport == "http" {
					e := h.listenWith("0", flags...)
					setup["url"], setup["token"] = e.url, e.token
				}
				encoded, err := json.Marshal(setup)
				h.must(err)
				cmd := exec.Command("node", script)
				cmd.Env = append(os.Environ(), "SETUP="+string(encoded))
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
			})
		}
	}
}
