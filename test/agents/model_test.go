//go:build software

package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

const lastWords = "The scripted task is finished."

type object = map[string]any

// A call is one use of a tool by the model.
type call struct {
	tool      string
	arguments object
	// code is JavaScript, through which Codex's models use tools.
	code string
}

// A model makes its calls in turn, whatever their results, and keeps all that it is sent.
type model struct {
	lock            sync.Mutex
	calls           []call
	made            int
	headers, bodies strings.Builder
}

func (m *model) received() (headers, bodies string) {
	m.lock.Lock()
	defer m.lock.Unlock()
	return m.headers.String(), m.bodies.String()
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.lock.Lock()
	defer m.lock.Unlock()
	fmt.Fprintln(&m.headers, r.Method, r.URL, r.Header)
	fmt.Fprintf(&m.bodies, "%s\n", body)
	var request struct{ Tools []json.RawMessage }
	speak := map[string]func(id string, c *call) []object{
		"/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": completions,
		"/v1beta/models/gemini-2.5-flash:streamGenerateContent": candidates,
	}[r.URL.Path]
	switch {
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	case speak == nil || json.Unmarshal(body, &request) != nil:
		http.NotFound(w, r)
		return
	}
	// A request without tools asks for a title or the like.
	var next *call
	if len(m.calls) > 0 && (len(request.Tools) > 0 || m.calls[0].code != "") {
		next, m.calls = &m.calls[0], m.calls[1:]
	}
	m.made++
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range speak(fmt.Sprint("call_", m.made), next) {
		if kind, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func messages(id string, c *call) []object {
	block, delta, reason := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": lastWords}, "end_turn"
	if c != nil {
		block = object{"type": "tool_use", "id": id, "name": c.tool, "input": object{}}
		delta, reason = object{"type": "input_json_delta", "partial_json": encode(c.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []object{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responses(id string, c *call) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": lastWords}}}
	if c != nil {
		item = object{"type": "custom_tool_call", "call_id": id, "name": "exec", "input": c.code}
	}
	return []object{
		{"type": "response.created", "response": object{"id": id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": id}},
	}
}

func completions(id string, c *call) []object {
	delta, reason := object{"role": "assistant", "content": lastWords}, "stop"
	if c != nil {
		function := object{"name": c.tool, "arguments": encode(c.arguments)}
		delta, reason = object{"role": "assistant", "tool_calls": []object{{"index": 0, "id": id, "type": "function", "function": function}}}, "tool_calls"
	}
	return []object{{"id": id, "choices": []object{{"index": 0, "delta": delta, "finish_reason": reason}}}}
}

func candidates(_ string, c *call) []object {
	part := object{"text": lastWords}
	if c != nil {
		part = object{"functionCall": object{"name": c.tool, "args": c.arguments}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}
