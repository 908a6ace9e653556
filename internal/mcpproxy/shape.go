package mcpproxy

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// shape is what clients insist on. One entry of another shape would make them refuse the whole list, with every other server's entries.
type shape struct {
	// kinds has the first byte of each kind of value that fits.
	kinds    string
	required bool
	members  map[string]shape
	elements *shape
}

var (
	aText, neededText = shape{kinds: `"`}, shape{kinds: `"`, required: true}
	aFlag, aNumber    = shape{kinds: "tf"}, shape{kinds: "0"}
	anObject, texts   = shape{kinds: "{"}, shape{kinds: "[", elements: &aText}
	aSchema           = shape{kinds: "{", members: map[string]shape{"properties": anObject, "required": texts}}

	entryShape = shape{kinds: "{", members: map[string]shape{
		"name": neededText, "title": aText, "description": aText, "mimeType": aText, "size": aNumber, "_meta": anObject,
		"inputSchema": aSchema, "outputSchema": aSchema, "execution": {kinds: "{", members: map[string]shape{"taskSupport": aText}},
		"annotations": {kinds: "{", members: map[string]shape{
			"title": aText, "readOnlyHint": aFlag, "destructiveHint": aFlag, "idempotentHint": aFlag, "openWorldHint": aFlag,
			"audience": texts, "priority": aNumber, "lastModified": aText,
		}},
		"icons":     {kinds: "[", elements: &shape{kinds: "{", members: map[string]shape{"src": neededText, "mimeType": aText, "sizes": texts, "theme": aText}}},
		"arguments": {kinds: "[", elements: &shape{kinds: "{", members: map[string]shape{"name": neededText, "title": aText, "description": aText, "required": aFlag}}},
	}}
)

// fit returns the value without the nulls that some encoders write for what is absent.
func (s shape) fit(name string, value jsontext.Value) (_ jsontext.Value, err error) {
	switch {
	case !slices.Contains([]byte(s.kinds), byte(value.Kind())):
		return nil, fmt.Errorf("its %s is missing or has the wrong type", name)
	case s.elements != nil:
		elements := Elements(value)
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = s.elements.fit(name, elements[i])
		}
		return Array(elements...), err
	case s.members == nil:
		return value, nil
	}
	o := slices.DeleteFunc(ObjectOf(value), func(m Member) bool { return s.members[m.Name].kinds != "" && m.Value.Kind() == 'n' })
	for name, member := range s.members {
		if member.required && o.Get(name) == nil {
			return member.fit(name, nil)
		}
	}
	for i := 0; i < len(o) && err == nil; i++ {
		if member, known := s.members[o[i].Name]; known {
			o[i].Value, err = member.fit(o[i].Name, o[i].Value)
		}
	}
	return o.JSON(), err
}
