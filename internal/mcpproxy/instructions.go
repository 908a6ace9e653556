package mcpproxy

import (
	"fmt"
	"strings"

	"supervisor/internal/text"
)

const (
	// instructionsPin is the name under which a server's instructions are pinned like a tool. No tool can have it.
	instructionsPin = "(instructions)"
	maxInstructions = 16 << 10
)

// Instructions returns what the declarations and the servers tell the model, as lines to append.
// It waits for no server: one that is still starting has the accepted instructions of its last run.
func (p *Proxy) Instructions() string {
	var out strings.Builder
	for _, s := range p.servers {
		if s.Prompt != "" {
			fmt.Fprintf(&out, "\nOn the tools named %s_*: %s", s.Name, s.Prompt)
		}
	}
	for _, s := range p.servers { // last, since some clients cut the text short
		if said := ObjectOf(s.pins.latest(instructionsPin)).Text("instructions"); said != "" && p.host.Offers(s.instructionsName()) {
			fmt.Fprintf(&out, "\nThe MCP server %q, not the supervisor, says this of its tools, which are named %s_* here:%s", s.Name, s.Name, quoted(said))
		}
	}
	return out.String()
}

func (s *server) instructionsName() string { return s.Name + "_instructions" }

// instructionsOf returns no entry or one.
func (s *server) instructionsOf(l *link) []*entry {
	said := l.terms.Load().instructions
	if len(said) > maxInstructions {
		s.proxy.reportOnce(s, ruleMalformed, fmt.Sprintf("has instructions of more than %d KiB, left out", maxInstructions>>10), "")
		return nil
	} else if said == "" {
		return nil
	}
	definition := Object{{"instructions", Quote(said)}}.JSON()
	return []*entry{{server: s, key: s.instructionsName(), own: instructionsPin, canonical: definition, digest: digestOf(definition)}}
}

// quoted returns lines to append, of which none starts at the margin.
func quoted(said string) string {
	var out strings.Builder
	for line := range strings.Lines(said) {
		out.WriteString("\n  | " + text.Safe(strings.TrimRight(line, "\r\n")))
	}
	return out.String()
}
