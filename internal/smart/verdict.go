package smart

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type level string

const (
	unknown  level = "unknown"
	low      level = "low"
	medium   level = "medium"
	high     level = "high"
	critical level = "critical"
)

// verdict is the model's answer.
type verdict struct {
	safe                bool
	reason              string
	risk, authorization level
}

// review is the outcome of a verdict by itself. Without a task the model has
// seen no word of the user's, so only the call's own text can have claimed authority.
func (v verdict) review(hasTask bool) Review {
	authorized := v.authorization == medium || v.authorization == high
	switch {
	case v.safe && (v.risk == low || v.risk == medium || v.risk == high && authorized && hasTask):
		return Review{Run, v.reason}
	case authorized:
		return Review{Person, "it looks risky, though it may be what the user asked for: " + v.reason}
	}
	return Review{Return, v.reason}
}

// These quote nothing of an answer, since a server can put the key there.
var (
	errNoCompletion = errors.New("the answer is not one chat completion; check the provider's api_base")
	errUnfinished   = errors.New("the model did not finish its answer")
	errNoVerdict    = errors.New("the model did not answer with one well-formed verdict")
)

// parseCompletion returns the text of a chat completion.
func parseCompletion(body []byte) (string, error) {
	var completion struct {
		Choices []struct {
			FinishReason string `json:"finish_reason"`
			Message      struct {
				Content jsontext.Value `json:"content"`
			} `json:"message"`
		} `json:"choices"`
	}
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) != 1 {
		return "", errNoCompletion
	}
	choice := completion.Choices[0]
	if slices.Contains([]string{"length", "model_length", "content_filter", "tool_calls", "error"}, choice.FinishReason) {
		return "", errUnfinished
	}
	var whole string
	if json.Unmarshal(choice.Message.Content, &whole) == nil {
		return whole, nil
	}
	// A reasoning model sends its thoughts and its text as separate parts.
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if json.Unmarshal(choice.Message.Content, &parts) != nil {
		return "", errNoCompletion
	}
	var joined strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			joined.WriteString(part.Text)
		}
	}
	return joined.String(), nil
}

// parseVerdict takes one JSON object, bare or fenced, and nothing around it.
// Searching prose for an object could find one that the model quoted from the call.
func parseVerdict(content string) (verdict, error) {
	var fields struct {
		Safe          *bool  `json:"safe"`
		Reason        string `json:"reason"`
		Risk          level  `json:"risk_level"`
		Authorization level  `json:"user_authorization"`
	}
	if json.Unmarshal([]byte(unfenced(content)), &fields) != nil || fields.Safe == nil || strings.TrimSpace(fields.Reason) == "" ||
		!slices.Contains([]level{low, medium, high, critical}, fields.Risk) ||
		!slices.Contains([]level{unknown, low, medium, high}, fields.Authorization) {
		return verdict{}, errNoVerdict
	}
	return verdict{*fields.Safe, fields.Reason, fields.Risk, fields.Authorization}, nil
}

func unfenced(content string) string {
	const fence, language = "```", "json"
	inner, opens := strings.CutPrefix(strings.TrimSpace(content), fence)
	inner, closes := strings.CutSuffix(inner, fence)
	switch {
	case !opens || !closes:
		return content
	case len(inner) >= len(language) && strings.EqualFold(inner[:len(language)], language):
		return inner[len(language):]
	}
	return inner
}
