package manifest

import (
	"encoding/json"
	"strconv"
)

// A schema is the part of JSON Schema 2020-12 that shapes need.
type schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`

	Type      kind              `json:"type,omitempty"`
	Enum      []json.RawMessage `json:"enum,omitempty"`
	Pattern   string            `json:"pattern,omitempty"`
	MaxLength int               `json:"maxLength,omitempty"`

	Items       *schema `json:"items,omitempty"`
	MinItems    int     `json:"minItems,omitempty"`
	UniqueItems bool    `json:"uniqueItems,omitempty"`

	Required      []string           `json:"required,omitempty"`
	Properties    map[string]*schema `json:"properties,omitempty"`
	PropertyNames *schema            `json:"propertyNames,omitempty"`
	Additional    json.RawMessage    `json:"additionalProperties,omitempty"`

	AllOf []*schema `json:"allOf,omitempty"`
	AnyOf []*schema `json:"anyOf,omitempty"`
	OneOf []*schema `json:"oneOf,omitempty"`
	Not   *schema   `json:"not,omitempty"`
}

// Schema returns the published JSON Schema.
func Schema() ([]byte, error) {
	root := format().schema()
	root.Dialect, root.Title = "https://json-schema.org/draft/2020-12/schema", "supervisor plugin manifest"
	root.Description = `This schema is supervisor's own, not CodeAgent's. "supervisor plugin validate" also checks what a schema cannot: ` +
		"the size, repeated keys and ids, references, hosts, and that permissions match."
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func (s *shape) schema() *schema {
	if s == nil {
		return nil
	}
	if s.choices != nil {
		out := &schema{}
		for _, choice := range s.choices {
			out.AnyOf = append(out.AnyOf, choice.schema())
		}
		return out
	}
	out := &schema{Type: s.kind, MaxLength: s.longest, MinItems: s.least, UniqueItems: s.isSet, PropertyNames: s.keys.schema()}
	if s.pattern != nil {
		out.Pattern = s.pattern.String()
	}
	for _, value := range s.among {
		if s.kind == str {
			value = strconv.Quote(value)
		}
		out.Enum = append(out.Enum, json.RawMessage(value))
	}
	switch {
	case s.kind == array:
		out.Items = s.item.schema()
	case s.item != nil:
		out.Additional, _ = json.Marshal(s.item.schema()) // it holds nothing that could fail
	case s.kind == object:
		out.Properties, out.Additional = map[string]*schema{}, json.RawMessage("false")
		for _, f := range s.fields {
			out.addField(f)
		}
	}
	return out
}

func (s *schema) addField(f field) {
	var spellings []*schema
	for i, name := range f.names {
		s.Properties[name] = f.shape.schema()
		if s.Properties[name].Description = f.help; i > 0 {
			s.Properties[name].Description = "Another spelling of " + f.names[0] + "."
		}
		spellings = append(spellings, &schema{Required: []string{name}})
	}
	switch {
	case len(spellings) > 1 && f.isRequired:
		s.AllOf = append(s.AllOf, &schema{OneOf: spellings})
	case len(spellings) > 1:
		s.AllOf = append(s.AllOf, &schema{OneOf: append(spellings, &schema{Not: &schema{AnyOf: spellings}})})
	case f.isRequired:
		s.Required = append(s.Required, f.names[0])
	}
}
