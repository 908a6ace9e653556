package mcpproxy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/statefile"
	"supervisor/internal/text"
)

const (
	// One question takes as many changes as a person is shown whole.
	questionBytes, questionLines = 3800, 38
	// askPause keeps a server that changes all the time from crowding out other questions.
	askPause = 30 * time.Second
)

// withheld returns the server's tools and instructions that wait for acceptance, and that the filters would let through.
func (s *server) withheld() (tools []*entry) {
	s.mu.Lock()
	instructions := s.instructions
	s.mu.Unlock()
	s.proxy.publishing.Lock()
	defer s.proxy.publishing.Unlock()
	for _, e := range slices.Concat(s.proxy.offers[toolList][s], instructions) {
		if !s.pins.has(e) && s.proxy.host.Offers(e.key) {
			tools = append(tools, e)
		}
	}
	return tools
}

// leaveChanges leaves a question for "supervisor approve" if any tool is withheld.
func (s *server) leaveChanges(atOnce bool) {
	tools := s.withheld()
	s.mu.Lock()
	due := len(tools) > 0 && (atOnce || time.Since(s.askedAt) > askPause)
	if due {
		s.askedAt = time.Now()
	}
	s.mu.Unlock()
	if due {
		s.proxy.reportOnce(s, ruleChanged, fmt.Sprintf(`has %d new or changed tools, which are withheld until the user accepts them with "supervisor approve"`, len(tools)), "")
		s.askToAccept(context.Background(), tools)
	}
}

// askToAccept asks about the first of the tools, and about as many more as fit. It returns what to tell a model.
func (s *server) askToAccept(ctx context.Context, tools []*entry) string {
	var shown, digests string
	fits := func(text string) bool {
		return len(text) <= questionBytes && strings.Count(text, "\n") <= questionLines
	}
	for i, e := range tools {
		change := describeChange(e.key, s.pins.get(e.own), e.canonical)
		if i > 0 && !fits(shown+change) {
			tools = tools[:i]
			break
		}
		shown, digests = shown+change, digests+e.digest
	}
	var note string
	if !fits(shown) && s.pins.path != "" {
		path := strings.TrimSuffix(s.pins.path, ".json") + ".change"
		whole := "Change " + digests[:16] + "\n" + shown
		if statefile.Update(path, func([]byte) ([]byte, error) { return []byte(whole), nil }) == nil {
			note = "the whole of change " + digests[:16] + " is in " + path
		}
	}
	return s.proxy.host.AskToAccept(ctx, s.Name, digestOf([]byte(digests)), shown, note, func() {
		if err := s.pins.accept(tools); err != nil {
			s.report(rulePins, "has pins that cannot be used", err.Error())
		}
		s.proxy.publish(nil, toolList, nil)
		go s.leaveChanges(true)
	})
}

// describeChange has a line for each value that has gone or come, with its place in the definition.
func describeChange(tool string, old pin, now jsontext.Value) string {
	var out strings.Builder
	switch {
	case old.Digest == "":
		out.WriteString(tool + " is new:\n")
	case old.Definition == "":
		out.WriteString(tool + " has changed, and is now:\n")
	default:
		out.WriteString(tool + " has changed:\n")
	}
	var compare func(place string, before, after jsontext.Value)
	compare = func(place string, before, after jsontext.Value) {
		if string(before) == string(after) {
			return
		}
		told := out.Len()
		if a, b := byName(before), byName(after); b != nil && (a != nil || place == "") {
			both := maps.Clone(b)
			maps.Copy(both, a)
			for _, name := range slices.Sorted(maps.Keys(both)) {
				compare(place+"/"+name, a[name], b[name])
			}
		}
		if out.Len() > told {
			return
		}
		for i, value := range []jsontext.Value{before, after} {
			if value != nil {
				fmt.Fprintf(&out, "  %c %s: %s\n", "-+"[i], text.Safe(strings.TrimPrefix(place, "/")), text.Safe(string(value)))
			}
		}
	}
	var before jsontext.Value
	if old.Definition != "" {
		before = jsontext.Value(old.Definition)
	}
	compare("", before, now)
	return out.String()
}

func byName(value jsontext.Value) map[string]jsontext.Value {
	o := ObjectOf(value)
	if o == nil {
		return nil
	}
	members := make(map[string]jsontext.Value, len(o))
	for _, m := range o {
		members[m.Name] = m.Value
	}
	return members
}
