package mcpproxy

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// Prompt is a fixed prompt that the supervisor serves itself.
type Prompt struct {
	Name, Title, Description, Text string
	// Origin names who brings it, for a collision.
	Origin string
}

// Resource is a fixed text that the supervisor serves itself.
type Resource struct {
	URI, Name, MIMEType, Text string
	// Origin names who brings it, for a collision.
	Origin string
}

const ownOrigin = "the supervisor"

func optional(text string) jsontext.Value {
	if text == "" {
		return nil
	}
	return Quote(text)
}

func (p *Prompt) entry() *entry {
	message := Object{{"role", Quote("user")}, {"content", textContent(p.Text)}}
	return &entry{
		key: p.Name, origin: cmp.Or(p.Origin, ownOrigin),
		definition: Object{{"name", Quote(p.Name)}}.With("title", optional(p.Title)).With("description", optional(p.Description)),
		result:     Object{{"messages", Array(message.JSON())}}.With("description", optional(p.Description)),
	}
}

func (r *Resource) entry() *entry {
	common := Object{{"uri", Quote(r.URI)}}.With("mimeType", optional(r.MIMEType))
	return &entry{
		key: r.URI, origin: cmp.Or(r.Origin, ownOrigin), definition: common.With("name", Quote(r.Name)),
		result: Object{{"contents", Array(common.With("text", Quote(r.Text)).JSON())}},
	}
}
