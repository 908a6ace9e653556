package mcpserve

import (
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/jsonstring"
)

// appendReply appends the line that answers the request id. The library's encoder
// passes over a result once for each level of nesting, so a text result skips it.
func appendReply(out []byte, id jsontext.Value, reply mcp.JSONRPCMessage) []byte {
	if response, ok := reply.(mcp.JSONRPCResponse); ok && id != nil {
		if result, ok := response.Result.(*mcp.CallToolResult); ok && len(result.Content) == 1 && result.StructuredContent == nil {
			if content, ok := result.Content[0].(mcp.TextContent); ok {
				return appendTextResult(appendOpening(out, id), result, content.Text)
			}
		}
	}
	encoded, err := json.Marshal(reply)
	if err != nil {
		return appendFault(out, id, &fault{mcp.INTERNAL_ERROR, err.Error()})
	}
	return append(append(out, encoded...), '\n')
}

// outgoing returns the line of a request to the client, or with a nil id of a notification.
func outgoing[T any](id jsontext.Value, method string, params T) []byte {
	return appendReply(nil, nil, struct {
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id,omitempty"`
		Method  string          `json:"method"`
		Params  T               `json:"params"`
	}{mcp.JSONRPC_VERSION, json.RawMessage(id), method, params})
}

func appendOpening(out []byte, id jsontext.Value) []byte {
	if id == nil {
		id = jsontext.Value("null")
	}
	return append(append(out, `{"jsonrpc":"2.0","id":`...), id...)
}

func appendTextResult(out []byte, result *mcp.CallToolResult, text string) []byte {
	out = append(out, `,"result":{"content":[{"type":"text","text":`...)
	out = append(jsonstring.Append(out, text), "}]"...)
	if len(result.RawStructuredContent) > 0 {
		out = append(append(out, `,"structuredContent":`...), result.RawStructuredContent...)
	}
	if result.IsError {
		out = append(out, `,"isError":true`...)
	}
	if result.ResultType != "" {
		out = appendMember(out, "resultType", result.ResultType)
	}
	if result.Meta != nil {
		out = appendMember(out, "_meta", result.Meta)
	}
	return append(out, "}}\n"...)
}

func appendFault(out []byte, id jsontext.Value, f *fault) []byte {
	return append(appendMember(appendOpening(out, id), "error", f), "}\n"...)
}

func appendMember[T mcp.ResultType | *mcp.Meta | *fault](out []byte, name string, value T) []byte {
	encoded, _ := json.Marshal(value) // these types always encode
	return append(append(out, `,"`+name+`":`...), encoded...)
}
