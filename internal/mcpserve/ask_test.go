package mcpserve

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/approval"
	"supervisor/internal/tools"
)

// askingTools has "ask", which asks once for each argument and returns the answers with
// the arguments as they then are, "hang", "quiet", and "enough", which withdraws the question about "briefly".
type askingTools struct {
	withdraw       atomic.Pointer[func()]
	started, ended atomic.Int32
}

func (*askingTools) Instructions() string { return "" }
func (*askingTools) IsListed(string) bool { return true }
func (*askingTools) Definitions() []mcp.Tool {
	return []mcp.Tool{mcp.NewTool("ask"), mcp.NewTool("hang"), mcp.NewTool("quiet"), mcp.NewTool("enough")}
}

func (b *askingTools) Call(ctx context.Context, name string, arguments tools.Arguments) *mcp.CallToolResult {
	b.started.Add(1)
	defer b.ended.Add(1)
	asker := approval.AskerOf(ctx)
	switch {
	case name == "hang":
		<-ctx.Done()
	case name == "quiet":
	case name == "enough":
		(*b.withdraw.Load())()
	case asker == nil:
		return mcp.NewToolResultText("nobody")
	default:
		var said []string
		for _, a := range arguments {
			asking, cancel := context.WithTimeout(ctx, patience)
			answered := make(chan struct{})
			if a.Name == "briefly" {
				b.withdraw.Store(new(func() { cancel(); <-answered }))
			}
			answer := asker.Ask(asking, &approval.Question{Tool: name, Call: a.Name})
			cancel()
			close(answered)
			said = append(said, fmt.Sprintf("%s=%v", a.Value, answer))
		}
		return mcp.NewToolResultText(strings.Join(said, " "))
	}
	return mcp.NewToolResultText("done")
}

type incoming struct {
	ID     json.RawMessage
	Method string
	Params struct{ RequestID json.RawMessage }
	Result struct {
		ResultType, RequestState string
		IsError                  bool
		Content                  []struct{ Text string }
	}
}

// peer is a client on a stream.
type peer struct {
	*testing.T
	tools *askingTools
	in    io.WriteCloser
	out   *json.Decoder
	// meta ends the parameters of each call.
	meta string
	sent int
}

const (
	forms       = `{"elicitation":{}}`
	patience    = 5 * time.Minute
	statelessly = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":%s}`
)

func withPeer(t *testing.T, stateless bool, capabilities string, test func(*peer)) {
	synctest.Test(t, func(t *testing.T) {
		serverIn, in := io.Pipe()
		out, serverOut := io.Pipe()
		p := &peer{T: t, tools: &askingTools{}, in: in, out: json.NewDecoder(out)}
		done := make(chan bool)
		go func() { done <- New("test", p.tools, nil).ServeStream(t.Context(), serverIn, serverOut) }()
		if stateless {
			p.meta = fmt.Sprintf(statelessly, capabilities)
		} else {
			p.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":%s,"clientInfo":{"name":"t","version":"0"}}}`, capabilities)
			p.next()
		}
		test(p)
		_ = in.Close()
		go io.Copy(io.Discard, out) //nolint:errcheck // it ends with the pipe
		<-done
		_ = out.Close()
		synctest.Wait()
		if p.tools.started.Load() != p.tools.ended.Load() {
			t.Error("a call has outlived the stream")
		}
	})
}

func (p *peer) send(format string, values ...any) { fmt.Fprintf(p.in, format+"\n", values...) }

func (p *peer) call(name, arguments, more string) {
	p.sent++
	p.send(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s%s%s}}`, p.sent, name, arguments, more, p.meta)
}

func (p *peer) next() (m incoming) {
	p.Helper()
	if err := p.out.Decode(&m); err != nil {
		p.Fatal(err)
	}
	return m
}

// fill answers the question in m, which a call of "ask" with these arguments has put.
func (p *peer) fill(m incoming, arguments, result string) {
	p.Helper()
	switch {
	case m.Method == "elicitation/create" && p.meta == "":
		p.send(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	case m.Result.ResultType == "input_required" && p.meta != "":
		p.call("ask", arguments, fmt.Sprintf(`,"requestState":%q,"inputResponses":{"approval":%s}`, m.Result.RequestState, result))
	default:
		p.Fatalf("no question: %+v", m)
	}
}

func (p *peer) expect(text string) {
	p.Helper()
	if m := p.next(); len(m.Result.Content) != 1 || !strings.Contains(m.Result.Content[0].Text, text) {
		p.Fatalf("got %+v, want %s", m, text)
	}
}

func accept(word string) string { return `{"action":"accept","content":{"answer":"` + word + `"}}` }

func inBothEras(t *testing.T, capabilities string, test func(*peer)) {
	t.Run("initialize", func(t *testing.T) { withPeer(t, false, capabilities, test) })
	t.Run("stateless", func(t *testing.T) { withPeer(t, true, capabilities, test) })
}

var results = map[string]string{
	accept("once"): "once", accept("session"): "session", accept("always"): "always", accept("no"): "no",
	accept("Once"): "no", accept("yes"): "no", `{"action":"accept"}`: "no", `null`: "no", `[]`: "no", `{}`: "no",
	`{"action":"decline","content":{"answer":"once"}}`:              "no",
	`{"action":"cancel"}`:                                           "no",
	`{"action":"accept","content":{"answer":["once"]}}`:             "no",
	`{"action":"accept","content":{"answer":"no","answer":"once"}}`: "no",
}

func TestOnlyAClearYesCounts(t *testing.T) {
	inBothEras(t, forms, func(p *peer) {
		for result, want := range results {
			p.call("ask", `{"a":1}`, "")
			p.fill(p.next(), `{"a":1}`, result)
			p.expect("1=" + want)
		}
	})
}

func TestOnlyAClientWithFormsIsAsked(t *testing.T) {
	for _, capabilities := range []string{`{}`, `{"elicitation":{"url":{}}}`} {
		inBothEras(t, capabilities, func(p *peer) {
			p.call("ask", `{"a":1}`, "")
			p.expect("nobody")
		})
	}
}

func TestACallAsksTwiceAndRunsOnceWhileEverySlotIsBusy(t *testing.T) {
	inBothEras(t, `{"elicitation":{"form":{},"url":{}}}`, func(p *peer) {
		p.call("ask", `{"a":"é","b":2}`, "")
		first := p.next()
		for range 2 * maxRunning { // these would also overwrite a line that had gone back to the pool
			p.call("hang", `{"x":"overwritten"}`, "")
		}
		synctest.Wait()
		before := p.tools.started.Load()
		p.fill(first, `{"b":2.0, "a":"\u00e9"}`, accept("once"))
		p.fill(p.next(), `{"a":"é","b":2}`, accept("always"))
		if p.tools.started.Load() != before && p.meta != "" {
			p.Error("the tool ran again")
		}
		p.expect(`"é"=once 2=always`)
	})
}

func TestAnErrorIsANoAndSilenceWithdrawsTheRequest(t *testing.T) {
	withPeer(t, false, forms, func(p *peer) {
		p.call("ask", `{"a":1}`, "")
		p.send(`{"jsonrpc":"2.0","id":%s,"error":{"code":1,"message":"x"},"result":%s}`, p.next().ID, accept("once"))
		p.expect("1=no")

		p.call("ask", `{"a":2}`, "")
		question := p.next()
		if m := p.next(); m.Method != "notifications/cancelled" || string(m.Params.RequestID) != string(question.ID) {
			p.Fatalf("got %+v", m)
		}
		p.expect("2=no")
		p.fill(question, "", accept("once"))

		p.call("ask", `{"a":3}`, "")
		question = p.next()
		p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, p.sent)
		if m := p.next(); string(m.Params.RequestID) != string(question.ID) {
			p.Fatalf("got %+v", m)
		}
	})
}

func TestAStateServesItsOwnCallOnce(t *testing.T) {
	withPeer(t, true, forms, func(p *peer) {
		p.call("ask", `{"a":1}`, "")
		question := p.next()
		p.fill(question, `{"a":"1"}`, accept("once"))
		p.expect("another call")
		p.call("quiet", `{"a":1}`, fmt.Sprintf(`,"requestState":%q`, question.Result.RequestState))
		p.expect("another call")
		p.fill(question, `{"a":1}`, accept("once"))
		p.expect("1=once")
		p.fill(question, `{"a":1}`, accept("once"))
		p.expect("has been used")
		if n := p.tools.started.Load(); n != 1 {
			p.Errorf("%d calls ran", n)
		}

		// An answer that no question asked for is none.
		p.call("ask", `{"a":1}`, `,"inputResponses":{"approval":`+accept("always")+`}`)
		p.fill(p.next(), `{"a":1}`, accept("no"))
		p.expect("1=no")
	})
}

func TestSuspendedCallsAreBoundedAndExpire(t *testing.T) {
	withPeer(t, true, forms, func(p *peer) {
		var questions []incoming
		for range maxSuspended {
			p.call("ask", `{"a":1}`, "")
			questions = append(questions, p.next())
		}
		p.call("ask", `{"a":1}`, "")
		p.expect("1=no")
		time.Sleep(patience + time.Second)
		p.fill(questions[0], `{"a":1}`, accept("once"))
		p.expect("1=no")
		time.Sleep(lateAnswer)
		p.fill(questions[1], `{"a":1}`, accept("once"))
		p.expect("expired")
		for range 2 { // there is room again, and the stream's end takes these along
			p.call("ask", `{"a":1}`, "")
			if m := p.next(); m.Result.RequestState == "" {
				p.Fatalf("got %+v", m)
			}
		}
	})
}

func FuzzAnswer(f *testing.F) {
	for result := range results {
		f.Add([]byte(result))
	}
	f.Fuzz(func(t *testing.T, result []byte) {
		answer := answerInResult(result)
		var loose map[string]any
		if json.Unmarshal(result, &loose) != nil {
			return
		}
		content, _ := loose["content"].(map[string]any)
		if answer != approval.No && (loose["action"] != "accept" || content["answer"] != answer.String()) {
			t.Errorf("%s is taken as %v", result, answer)
		}
		if got := answerInResponse(fmt.Appendf(nil, `{"result":%s}`, result)); got != answer {
			t.Errorf("%s is %v alone and %v in a response", result, answer, got)
		}
	})
}

const childVariable = "SUPERVISOR_TEST_SERVER"

// TestServerChild is the server that the official clients start.
func TestServerChild(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		New("test", &askingTools{}, nil).ServeStream(t.Context(), os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

func TestOfficialClientsAnswer(t *testing.T) {
	const packages = "../../test/mcp"
	script, err := os.ReadFile("testdata/answer.mjs")
	if err != nil {
		t.Fatal(err)
	}
	_, noNode := exec.LookPath("node")
	if _, noClients := os.Stat(packages + "/node_modules"); noNode != nil || noClients != nil {
		t.Skip(`needs node, and "npm ci" in test/mcp`)
	}
	address, _ := ParseAddress("0")
	listener, err := Listen(address, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go New("test", &askingTools{}, nil).ServeListener(t.Context(), listener) //nolint:errcheck // the clients would fail
	own, _ := os.Executable()
	limited, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, era := range []string{"initialize", "stateless"} {
		for _, url := range []string{"", listener.Location} {
			setup, _ := json.Marshal(map[string]string{"era": era, "url": url, "token": listener.token, "command": own, "variable": childVariable})
			cmd := exec.CommandContext(limited, "node", "--input-type=module", "--eval", string(script))
			cmd.Dir, cmd.Env = packages, append(os.Environ(), "SETUP="+string(setup))
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s %s: %v\n%s", era, url, err, out)
			}
		}
	}
}

// BenchmarkQuietCall shows what the ability to ask costs a call that asks nothing.
func BenchmarkQuietCall(b *testing.B) {
	for _, capabilities := range []string{`{}`, forms} {
		b.Run(capabilities, func(b *testing.B) {
			serverIn, in, _ := os.Pipe()
			out, serverOut, _ := os.Pipe()
			defer in.Close()
			go New("test", &askingTools{}, nil).ServeStream(b.Context(), serverIn, serverOut)
			line := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"quiet"` + fmt.Sprintf(statelessly, capabilities) + "}}\n"
			for replies := bufio.NewScanner(out); b.Loop(); replies.Scan() {
				fmt.Fprint(in, line)
			}
		})
	}
}
