package mcpserve

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/approval"
)

// clientOf says of a request's client whether it uses the stateless revision, and whether it can show a form.
func clientOf(ctx context.Context) (stateless, forms bool) {
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.Modern {
		return true, hasForms(info.ClientCapabilities)
	}
	switch session := server.ClientSessionFromContext(ctx).(type) {
	case *stream:
		return false, session.hasForms.Load()
	case server.SessionWithClientInfo:
		return false, hasForms(new(session.GetClientCapabilities()))
	}
	return false, false
}

// hasForms takes a declaration that names no mode as one of forms, which were the only mode at first.
func hasForms(c *mcp.ClientCapabilities) bool {
	return c != nil && c.Elicitation != nil && (c.Elicitation.Form != nil || c.Elicitation.URL == nil)
}

// formOf has "no" for a default, so that a form that is sent as it came allows nothing.
func formOf(q *approval.Question) mcp.ElicitationParams {
	return mcp.ElicitationParams{Message: q.Text(), RequestedSchema: map[string]any{
		"type": "object", "required": []string{"answer"},
		"properties": map[string]any{"answer": map[string]any{
			"type": "string", "title": "Allow", "description": approval.Choices, "default": approval.No.String(),
			"enum": []string{approval.Once.String(), approval.Session.String(), approval.Always.String(), approval.No.String()},
		}},
	}}
}

// filledForm is the result of an elicitation. Its decoder refuses a repeated name, and heeds letter case.
type filledForm struct {
	Action  string `json:"action"`
	Content struct {
		Answer string `json:"answer"`
	} `json:"content"`
}

func (f *filledForm) answer() approval.Answer {
	if f.Action != string(mcp.ElicitationResponseActionAccept) {
		return approval.No
	}
	answer, _ := approval.ParseAnswer(f.Content.Answer)
	return answer
}

func answerInResult(result []byte) approval.Answer {
	var form filledForm
	if json.Unmarshal(result, &form) != nil {
		return approval.No
	}
	return form.answer()
}

func answerInResponse(response []byte) approval.Answer {
	var parts struct {
		Result filledForm `json:"result"`
		Error  *struct{}  `json:"error"`
	}
	if json.Unmarshal(response, &parts) != nil || parts.Error != nil {
		return approval.No
	}
	return parts.Result.answer()
}
