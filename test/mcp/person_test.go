package mcp_test

import (
	"encoding/json"
	"slices"
	"strings"
)

// approvals is what "supervisor approve --list --json" prints.
type approvals struct {
	Questions []struct {
		ID, Tool, Call, Note string
		Needs                []need
	}
	Grants []struct {
		ID string
		need
		Saved bool
	}
}

type need struct{ Tool, Kind, Target, Reason string }

// approve runs that command as the user would in another terminal. It leaves the files' owners alone.
func (h *host) approve(arguments ...string) string {
	h.Helper()
	out, err := h.Command(h.bin+"/supervisor", append([]string{"approve"}, arguments...)...).CombinedOutput()
	if err != nil {
		h.Fatalf("approve %v: %v\n%s", arguments, err, out)
	}
	return string(out)
}

func (h *host) approvals() (all approvals) {
	h.Helper()
	h.must(json.Unmarshal([]byte(h.approve("--list", "--json")), &all))
	return all
}

// asked returns the needs of the waiting questions, each as "KIND TARGET" with $TOP left out.
func (h *host) asked() (needs []string) {
	h.Helper()
	for _, q := range h.approvals().Questions {
		for _, n := range q.Needs {
			needs = append(needs, strings.TrimSpace(n.Kind+" "+strings.ReplaceAll(n.Target, h.Top, "")))
		}
	}
	return needs
}

// answer wants exactly one question to wait, with these needs.
func (h *host) answer(word string, needs ...string) {
	h.Helper()
	questions := h.approvals().Questions
	if asked := h.asked(); len(questions) != 1 || !slices.Equal(asked, needs) {
		h.Fatalf("%d questions ask for %q; want one for %q", len(questions), asked, needs)
	}
	h.approve(questions[0].ID, word)
}

func (h *host) wantNoQuestion() {
	h.Helper()
	if asked := h.asked(); len(asked) > 0 {
		h.Errorf("asked for %q", asked)
	}
}

func (h *host) revokeAll() {
	h.Helper()
	for _, g := range h.approvals().Grants {
		h.approve("--revoke", g.ID)
	}
}

// vibe writes the config that a user of Vibe has, with $TOP expanded.
func (h *host) vibe(config string) {
	h.write(h.Home+"/.vibe/config.toml", strings.ReplaceAll(config, "$TOP", h.Top))
}

// plain starts a server with no flag but these.
func (h *host) plain(flags ...string) *server {
	h.Helper()
	return h.start(h.command(append([]string{"serve"}, flags...)...))
}
