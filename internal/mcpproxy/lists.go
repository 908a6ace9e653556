package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// The bounds of one list of one server.
const (
	maxPages     = 1000
	maxEntries   = 10_000
	maxListBytes = 8 << 20
)

// kind is one of the lists that a server has.
type kind uint8

const (
	toolList kind = iota
	promptList
	resourceList
	templateList
	kinds

	everyList = 1<<kinds - 1
)

var lists = [kinds]struct {
	method, changed mcp.MCPMethod
	// member holds the entries, and key tells one from another.
	capability, member, key, noun string
}{
	toolList:     {mcp.MethodToolsList, mcp.MethodNotificationToolsListChanged, "tools", "tools", "name", "tool"},
	promptList:   {mcp.MethodPromptsList, mcp.MethodNotificationPromptsListChanged, "prompts", "prompts", "name", "prompt"},
	resourceList: {mcp.MethodResourcesList, mcp.MethodNotificationResourcesListChanged, "resources", "resources", "uri", "resource"},
	templateList: {mcp.MethodResourcesTemplatesList, mcp.MethodNotificationResourcesListChanged, "resources", "resourceTemplates", "uriTemplate", "resource template"},
}

// entry is a tool, prompt, resource or template. It does not change.
type entry struct {
	// key is what clients call it, and own what its server does.
	key, own   string
	definition Object
	// server is nil for one of the supervisor's, which has an origin and, unless it is a tool, a result.
	server *server
	origin string
	result Object
	// canonical and digest are a tool's.
	canonical jsontext.Value
	digest    string
	// pattern is a template's.
	pattern *regexp.Regexp
}

// readLists reads the lists that have a bit in which, and publishes them.
func (s *server) readLists(ctx context.Context, l *link, which uint32) error {
	for k := range kinds {
		if which&(1<<k) == 0 {
			continue
		}
		values, err := l.readList(ctx, k)
		if err != nil {
			return err
		}
		entries := s.entriesOf(k, values)
		if k == toolList {
			instructions := s.instructionsOf(l)
			s.mu.Lock()
			s.instructions = instructions
			s.mu.Unlock()
			if err := s.pins.see(slices.Concat(entries, instructions)); err != nil {
				s.report(rulePins, "has pins that cannot be used", err.Error())
			}
		}
		if s.proxy.publish(s, k, entries); k == toolList {
			s.leaveChanges(false)
		}
	}
	return nil
}

func (l *link) readList(ctx context.Context, k kind) (values []jsontext.Value, err error) {
	list := &lists[k]
	if !l.terms.Load().has(list.capability) {
		return nil, nil
	}
	var params Object
	for page, size := 1, 0; ; page++ {
		reply, err := l.do(ctx, &call{method: list.method, params: params})
		if err != nil {
			return nil, err
		} else if reply.Error != nil && k == toolList {
			return nil, fmt.Errorf("it refused %s: %.300s", list.method, reply.Error.Text("message"))
		}
		// Many servers that have resources refuse to list templates. The clone lets go of the rest of the message.
		part := reply.Result.Get(list.member)
		if size += len(part); size <= maxListBytes {
			values = append(values, Elements(part.Clone())...)
		}
		if size > maxListBytes || len(values) > maxEntries || page > maxPages {
			return nil, fmt.Errorf("its %s has more than %d entries, %d pages or %d MiB", list.method, maxEntries, maxPages, maxListBytes>>20)
		}
		if reply.Result.Text("nextCursor") == "" {
			return values, nil
		}
		params = Object{{"cursor", reply.Result.Get("nextCursor")}}
	}
}

func (s *server) entriesOf(k kind, values []jsontext.Value) (entries []*entry) {
	var faults []string
	seen := map[string]bool{}
	for _, value := range values {
		e, err := s.entryOf(k, value)
		if err == nil && seen[e.key] {
			err = errors.New("it is listed twice, and the first counts")
		}
		switch {
		case k == toolList && slices.Contains(s.DisabledTools, e.own):
		case err != nil:
			faults = append(faults, fmt.Sprintf("%.140q: %v", e.own, err))
		default:
			entries, seen[e.key] = append(entries, e), true
		}
	}
	if len(faults) > 0 {
		s.proxy.reportOnce(s, ruleMalformed, fmt.Sprintf("has %d malformed %s, left out", len(faults), lists[k].member), faults[0])
	}
	return entries
}

var toolName = regexp.MustCompile(`^[\w./-]{1,128}$`)

func (s *server) entryOf(k kind, value jsontext.Value) (e *entry, err error) {
	key, definition := lists[k].key, ObjectOf(value)
	e = &entry{server: s, own: definition.Text(key)}
	if e.key = e.own; key == "name" {
		e.key = s.Name + "_" + e.own
	}
	if e.own == "" {
		return e, fmt.Errorf("it lacks its %s", key)
	}
	fitted, err := entryShape.fit("definition", value)
	if err != nil {
		return e, err
	}
	definition = ObjectOf(fitted)
	switch e.definition = definition.With(key, Quote(e.key)); {
	case k == templateList:
		e.pattern, err = templatePattern(e.own)
	case k != toolList:
	case !toolName.MatchString(e.own):
		err = errors.New(`a name has at most 128 letters, digits and "_-./"`)
	case definition.Object("inputSchema").Text("type") != "object":
		err = errors.New(`its inputSchema lacks "type": "object"`)
	default:
		e.canonical, err = canonical(value)
		e.digest = digestOf(e.canonical)
	}
	return e, err
}

// notified takes a notification that belongs to no call.
func (s *server) notified(m message) {
	for k := range kinds {
		if lists[k].changed == m.method {
			s.stale.Or(1 << k)
			wake(s.relist)
		}
	}
	if m.method == mcp.MethodNotificationResourceUpdated {
		s.updated(m.params)
	}
}
