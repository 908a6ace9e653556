package mcpserve

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
)

func TestReplyIsWhatTheLibraryWouldSend(t *testing.T) {
	structured := mcp.NewToolResultText("a\n\"<b>\"\x00é")
	structured.RawStructuredContent = []byte(`{"a":1}`)
	structured.SetResultType(mcp.ResultTypeComplete)
	structured.EnsureResultMeta().SetServerInfo(mcp.Implementation{Name: "name"})
	for _, result := range []*mcp.CallToolResult{structured, mcp.NewToolResultError("no"), mcp.NewToolResultImage("text", "AA==", "image/png")} {
		response := mcp.JSONRPCResponse{JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId("id"), Result: result}
		theirs, _ := json.Marshal(response)
		ours := appendReply(nil, []byte(`"id"`), response)
		var got, want map[string]any
		if json.Unmarshal(ours, &got) != nil || json.Unmarshal(theirs, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, want %s", ours, theirs)
		}
	}
}
