package mcpproxy

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/redact"
)

// fake is an older server with the tool "t". Its calls go to onCall.
type fake struct {
	name   string
	onCall func(*run, message)
	// mute never answers, and fragile exits if it is probed.
	mute, fragile bool
	// slow has both eras, and takes this long to start.
	slow time.Duration
	// scheme is that of its resource, if not its name.
	scheme   string
	disabled []string
	// instructions is a JSON string, or empty.
	instructions  string
	tools         atomic.Value
	starts        atomic.Int32
	subscriptions atomic.Int32
	latest        atomic.Pointer[run]
}

// run is one start of a fake.
type run struct {
	io.Reader
	io.Writer
	in    *bufio.Reader
	out   io.Writer
	close func()
	ended chan struct{}
}

func (r *run) Redactor() *redact.Redactor { return redactorOf(secret) }
func (r *run) Close() error               { r.close(); return nil }
func (r *run) Wait() error                { <-r.ended; return errors.New("it exited with status 3") }
func (r *run) say(line string)            { fmt.Fprintln(r.out, line) }
func (r *run) answer(m message, result string) {
	r.say(`{"jsonrpc":"2.0","id":` + string(m.id) + `,"result":` + result + `}`)
}

func (r *run) next() (message, error) {
	line, err := r.in.ReadBytes('\n')
	m, _ := parse(line)
	return m, err
}

func tool(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object"}}`, name, description)
}

func (f *fake) offer(tools ...string) *fake {
	f.tools.Store(strings.Join(tools, ","))
	if r := f.latest.Load(); r != nil {
		r.say(`{"method":"notifications/tools/list_changed"}`)
	}
	return f
}

func (f *fake) start(context.Context) (Process, error) {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	r := &run{Reader: fromServer, Writer: toServer, in: bufio.NewReader(in), out: out, ended: make(chan struct{})}
	r.close = sync.OnceFunc(func() { _, _ = in.Close(), out.Close(); close(r.ended) })
	f.starts.Add(1)
	f.latest.Store(r)
	f.tools.CompareAndSwap(nil, tool("t", "plain"))
	go func() {
		time.Sleep(f.slow)
		for m, err := r.next(); err == nil; m, err = r.next() {
			switch {
			case f.mute || m.id == nil:
			case m.method == mcp.MethodServerDiscover && f.fragile:
				r.close()
			case m.method == mcp.MethodServerDiscover && f.slow > 0:
				r.answer(m, `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"resources":{}}}`)
			case m.method == mcp.MethodInitialize:
				r.answer(m, `{"instructions":`+cmp.Or(f.instructions, "null")+`,"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{"subscribe":true}}}`)
			case m.method == mcp.MethodToolsList:
				r.answer(m, `{"tools":[`+f.tools.Load().(string)+`]}`)
			case m.method == mcp.MethodResourcesList:
				r.answer(m, `{"resources":[{"name":"r","uri":"`+cmp.Or(f.scheme, f.name)+`://r"}]}`)
			case m.method == mcp.MethodResourcesSubscribe:
				f.subscriptions.Add(1)
				r.answer(m, `{}`)
			case m.method == mcp.MethodToolsCall && f.onCall != nil:
				f.onCall(r, m)
			default:
				r.answer(m, `{"from":"`+f.name+`"}`)
			}
		}
	}()
	return r, nil
}

// bench is a proxy's host and its client.
type bench struct {
	*testing.T
	*Proxy
	mu     sync.Mutex
	heard  strings.Builder
	accept func()
	// barred is a name that the filters remove, and roots the answer of a client that has any.
	barred, roots string
}

func (b *bench) note(parts ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heard.WriteString(strings.Join(parts, " ") + "\n")
}

func (b *bench) notes() string {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.heard.String()
}

func (*bench) Redactor() *redact.Redactor               { return nil }
func (b *bench) Report(_, _, _, summary, detail string) { b.note(summary, detail) }
func (b *bench) Progress(params Object)                 { b.note(string(params.JSON())) }
func (b *bench) Log(params Object)                      { b.note(string(params.JSON())) }

func (*bench) Guard(_ context.Context, _, _ string, _ []byte, run func() bool) error {
	run()
	return nil
}

func (b *bench) Offers(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return name != b.barred
}

func (b *bench) bar(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.barred = name
}

func (b *bench) Record(_ context.Context, name, _, target string, run func() bool) error {
	if b.note(name, target); !b.Offers(name) {
		return errors.New("barred")
	}
	run()
	return nil
}

func (b *bench) AskToAccept(_ context.Context, _, _, change, _ string, accept func()) string {
	b.note(change)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accept = accept
	return "asked"
}

func (b *bench) Input(ctx context.Context, requests Object) (Object, error) {
	if b.note(string(requests.JSON())); b.roots == "silence" {
		<-ctx.Done()
		return nil, ctx.Err()
	} else if b.roots != "" {
		return Object{{requests[0].Name, []byte(b.roots)}}, nil
	}
	return Object{{requests[0].Name, []byte(`{"action":"accept"}`)}}, nil
}

func withProxy(t *testing.T, pins string, test func(*bench), fakes ...*fake) {
	synctest.Test(t, func(t *testing.T) {
		b, config := &bench{T: t}, Config{PinFolder: pins, OwnTools: []string{"read_file"}}
		for _, f := range fakes {
			config.Upstreams = append(config.Upstreams, Upstream{
				Name: f.name, Origin: f.name + ".toml:1", Start: f.start, DisabledTools: f.disabled, Roots: []string{"/our root"},
				StartTimeout: 30 * time.Second, CallTimeout: time.Minute,
			})
		}
		var err error
		if b.Proxy, err = New(b, config); err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		test(b)
	})
}

func (b *bench) request(ctx context.Context, method mcp.MCPMethod, params string) string {
	declared := everyInput
	if b.roots != "" {
		declared = declared.With("roots", empty)
	}
	return string(b.Handle(ctx, &Request{Method: method, Params: ObjectOf([]byte(params)), Client: b, Capabilities: declared, LogLevel: "info"}).Append(nil, number(0)))
}

func (b *bench) tools() string { return b.request(b.Context(), mcp.MethodToolsList, `{}`) }

func (b *bench) call(tool string) string {
	return b.request(b.Context(), mcp.MethodToolsCall, `{"name":"`+tool+`","_meta":{"progressToken":"p","private":1}}`)
}

// want wants each part in text, or absent if it starts with "!".
func (b *bench) want(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if absent, not := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == not {
			b.Errorf("want %q in %.1000s", part, text)
		}
	}
}
