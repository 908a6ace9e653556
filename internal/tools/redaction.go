package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/redact"
)

// omission is what stands where a tool has left text out: in a long output, in a row of grep,
// and after a line that edit quotes. Checked by TestACutShowsNoPartOfASecret.
var omission = regexp.MustCompile(`\n\[\d+ bytes left out; .*\]\n|\[\.\.\.\]|"\.\.\.`)

// redacted takes the secrets out of both forms of a result.
func redacted(r *redact.Redactor, result *mcp.CallToolResult) *mcp.CallToolResult {
	if r == nil {
		return result
	}
	if text, ok := result.Content[0].(mcp.TextContent); ok {
		result.Content[0] = mcp.NewTextContent(redactText(r, text.Text))
	}
	var err error
	if result.RawStructuredContent, err = redactStrings(r, result.RawStructuredContent); err != nil {
		return mcp.NewToolResultError("the result is withheld, since a secret could not be taken out of it")
	}
	return result
}

// redactText also finds a value that an omission has cut.
func redactText(r *redact.Redactor, text string) string {
	var out strings.Builder
	from := 0
	for _, at := range omission.FindAllStringIndex(text, -1) {
		out.WriteString(r.Piece(text[from:at[0]], redact.Cuts{Start: from > 0, End: true}) + text[at[0]:at[1]])
		from = at[1]
	}
	if from == 0 {
		return r.String(text)
	}
	return r.String(out.String() + r.Piece(text[from:], redact.Cuts{Start: true})) // an omission's own text is the jail's to choose
}

// redactStrings decodes each string of JSON first, since its escapes would hide a form that has a backslash or is wrapped.
func redactStrings(r *redact.Redactor, encoded []byte) ([]byte, error) {
	var out bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(encoded)), jsontext.NewEncoder(&out)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		} else if err != nil {
			return nil, err
		}
		kind, count := decoder.StackIndex(decoder.StackDepth())
		if isName := kind == '{' && count%2 == 1; token.Kind() == '"' && !isName {
			token = jsontext.String(strings.ToValidUTF8(redactText(r, token.String()), "\uFFFD"))
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// redactionNotes tells a model that what it is about to be shown is not what is stored.
func redactionNotes(r *redact.Redactor, text string) []string {
	shown := r.String(text)
	if replacement, _ := r.ReplacementIn(shown); shown != text {
		return []string{replacement + " is shown in place of a secret's value. Never write it back: change only the text around it, with edit."}
	}
	return nil
}

// checkNotRedacted refuses new text for a file that was copied from a redacted result, and so lacks the value.
func checkNotRedacted(r *redact.Redactor, text string) error {
	if replacement, found := r.ReplacementIn(text); found {
		return fmt.Errorf("not written: %s is only shown in place of a secret's value, which the file would lose; "+
			"use edit on the text before or after it, or bash if you mean these very characters", replacement)
	}
	return nil
}
