package mcpserve

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/redact"
)

// askingHost runs a call only after a yes.
type askingHost struct{ mcpproxy.Host }

func (askingHost) Offers(string) bool          { return true }
func (askingHost) Redactor() *redact.Redactor  { return nil }
func (askingHost) Report(_, _, _, _, _ string) {}

func (askingHost) Guard(ctx context.Context, tool, _ string, _ []byte, run func() bool) error {
	if approval.AskerOf(ctx).Ask(ctx, &approval.Question{Tool: tool}) == approval.No {
		return errNoAnswer
	}
	run()
	return nil
}

// askingServer is an older server whose tool asks a question, and returns the response.
type askingServer struct {
	*io.PipeReader
	io.Writer
	ctx context.Context
}

func (askingServer) Redactor() *redact.Redactor { return nil }
func (s askingServer) Wait() error              { <-s.ctx.Done(); return io.EOF }

func startAskingServer(ctx context.Context) (mcpproxy.Process, error) {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	context.AfterFunc(ctx, func() { _ = in.Close() })
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			m, result := mcpproxy.ObjectOf([]byte(lines.Text())), `{"protocolVersion":"2025-11-25","instructions":"Ask first.","capabilities":{"tools":{}},"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`
			if m.Text("method") == "tools/call" {
				fmt.Fprintln(out, `{"id":"mine","method":"elicitation/create","params":{"message":"Allow this call of bash?"}}`)
				lines.Scan()
				result = `{"got":` + lines.Text() + `}`
			}
			if id := m.Get("id"); id != nil {
				fmt.Fprintf(out, `{"id":%s,"result":%s}`+"\n", id, result)
			}
		}
	}()
	return askingServer{fromServer, toServer, ctx}, nil
}

// relayedStream returns a function that sends a line to a stream, and wants each part in the next line that is no list change.
// A list waits only so long for a server, so a test that lists runs on the clock of synctest.
func relayedStream(t *testing.T) func(line string, parts ...string) string {
	proxy, err := mcpproxy.New(askingHost{}, mcpproxy.Config{
		Upstreams: []mcpproxy.Upstream{{Name: "s", Start: startAskingServer, StartTimeout: 30 * time.Second, CallTimeout: time.Minute}},
		Prompts:   []mcpproxy.Prompt{{Name: "fixed", Text: "a draft"}}, Resources: []mcpproxy.Resource{{URI: "own://r", Name: "r", Text: "a page"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	done := make(chan bool)
	t.Cleanup(func() { _, _, _ = in.Close(), out.Close(), <-done })
	go func() { done <- New("test", &askingTools{}, proxy).ServeStream(t.Context(), serverIn, serverOut) }()
	lines := bufio.NewScanner(out)
	return func(line string, parts ...string) string {
		t.Helper()
		fmt.Fprintln(in, `{"jsonrpc":"2.0",`+line+`}`)
		for lines.Scan() {
			if !strings.Contains(lines.Text(), "list_changed") {
				break
			}
		}
		for _, part := range parts {
			if !strings.Contains(lines.Text(), part) {
				t.Fatalf("want %s in %s", part, lines.Text())
			}
		}
		return lines.Text()
	}
}

const yesOnce = `{"action":"accept","content":{"answer":"once"}}`

func TestAnOlderClientAnswersTheSupervisorAndThenTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		say := relayedStream(t)
		say(`"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":` + forms + `,"clientInfo":{"name":"t","version":"0"}}`)
		say(`"id":1,"method":"tools/list"`, `"s_t"`, `"quiet"`)
		say(`"id":2,"method":"prompts/get","params":{"name":"fixed"}`, "a draft")
		say(`"id":3,"method":"resources/read","params":{"uri":"own://r"}`, "a page")
		id := regexp.MustCompile(`"id":"question-\w+"`)
		question := say(`"id":4,"method":"tools/call","params":{"name":"s_t"}`, `"Allow this call of s_t?"`)
		question = say(id.FindString(question)+`,"result":`+yesOnce, `not the supervisor`)
		say(id.FindString(question)+`,"result":{"action":"decline"}`, `"id":4`, `"id":"mine","result":{"action":"decline"}`)
	})
}

func TestBothGreetingsHaveAServersInstructions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		say := relayedStream(t)
		meta := strings.TrimPrefix(fmt.Sprintf(statelessly, forms), ",")
		say(`"id":1,"method":"tools/list","params":{`+meta+`}`, `"s_t"`)
		say(`"id":2,"method":"server/discover","params":{`+meta+`}`, "| Ask first.")
		say(`"id":3,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"0"}}`, "| Ask first.")
	})
}

func TestAStatelessClientsAnswerGoesOnlyToWhoAsked(t *testing.T) {
	say := relayedStream(t)
	state := regexp.MustCompile(`"requestState":"\w+"`)
	call := func(tool, more string) string {
		return `"id":1,"method":"tools/call","params":{"name":"` + tool + `"` + more + fmt.Sprintf(statelessly, forms) + `}`
	}
	answering := func(question string) string {
		return "," + state.FindString(question) + `,"inputResponses":{"approval":` + yesOnce + `,"request":{"action":"decline"}}`
	}
	ours := say(call("s_t", ""), `"input_required"`, `"Allow this call of s_t?"`)
	say(call("s_t", `,"arguments":{"other":1}`+answering(ours)), "belongs to another call")
	theirs := say(call("s_t", answering(ours)), `"input_required"`, `not the supervisor`)
	say(call("ask", answering(theirs)), "belongs to another call")
	say(call("s_t", answering(theirs)), `"id":"mine","result":{"action":"decline"}}`, `"resultType":"complete"`)
	say(call("s_t", answering(theirs)), "has been used")
}
