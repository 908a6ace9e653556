// Package client is a bare MCP client on a child's standard streams. The tests use it
// to send what no real client would, and the benchmark because it adds little time.
package client

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// Args are the members of a JSON object.
type Args = map[string]any

// Message is a line from the server.
type Message struct {
	ID     *int
	Method string
	Params json.RawMessage
	Result *Result
	Error  *struct {
		Code    int
		Message string
	}
}

// Content is a part of a tool's result.
type Content struct{ Type, Text string }

// Result is the result of any request.
type Result struct {
	Content           []Content
	StructuredContent json.RawMessage
	IsError           bool
	Instructions      string
	Tools             []struct{ Name string }
}

// Text returns a tool's text.
func (r *Result) Text() string {
	if len(r.Content) == 0 {
		return ""
	}
	return r.Content[0].Text
}

// Conn is a running server.
type Conn struct {
	Cmd *exec.Cmd
	In  io.WriteCloser
	Out io.ReadCloser
	// Instructions are those of the handshake.
	Instructions string
	lines        *bufio.Reader
	last         int // the id of the latest request that Send made
}

// Start starts a server and shakes hands, with the id 0.
func Start(cmd *exec.Cmd) (*Conn, error) {
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Unlike the command's own pipe, this one can still be read after Wait.
	out, end, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout = end
	if err := errors.Join(cmd.Start(), end.Close()); err != nil {
		return nil, err
	}
	c := &Conn{Cmd: cmd, In: in, Out: out, lines: bufio.NewReaderSize(out, 1<<20)}
	hello := Request(0, "initialize", Args{"protocolVersion": "2025-11-25", "capabilities": Args{}, "clientInfo": Args{"name": "test", "version": "0"}})
	line, err := c.Exchange(hello)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("no handshake: %w", err), c.Close())
	}
	if m, err := Parse(line); err == nil && m.Result != nil {
		c.Instructions = m.Result.Instructions
	}
	_, err = in.Write(Notification("notifications/initialized", Args{}))
	return c, err
}

// ReadLine returns the server's next line.
func (c *Conn) ReadLine() ([]byte, error) { return c.lines.ReadBytes('\n') }

// Exchange sends a line and returns the next one.
func (c *Conn) Exchange(line []byte) ([]byte, error) {
	if _, err := c.In.Write(line); err != nil {
		return nil, err
	}
	return c.ReadLine()
}

// Send makes a request with the next id, which it returns.
func (c *Conn) Send(method string, params Args) (id int, err error) {
	c.last++
	_, err = c.In.Write(Request(c.last, method, params))
	return c.last, err
}

// Ask makes a request, and drops all that comes before its answer. An error of the protocol becomes a tool's.
func (c *Conn) Ask(method string, params Args) (*Result, error) {
	id, err := c.Send(method, params)
	for err == nil {
		var line []byte
		if line, err = c.ReadLine(); err != nil {
			break
		}
		var m Message
		switch m, err = Parse(line); {
		case m.ID == nil || *m.ID != id || m.Method != "":
		case m.Error != nil:
			return &Result{Content: []Content{{"text", m.Error.Message}}, IsError: true}, err
		default:
			return m.Result, err
		}
	}
	return nil, err
}

// Use asks for a call of a tool.
func (c *Conn) Use(tool string, args Args) (*Result, error) {
	return c.Ask("tools/call", Args{"name": tool, "arguments": args})
}

// Close ends the server's input and waits for it.
func (c *Conn) Close() error {
	c.In.Close()
	return c.Cmd.Wait()
}

// Parse decodes a line from the server.
func Parse(line []byte) (m Message, err error) {
	err = json.Unmarshal(line, &m)
	return m, err
}

// Request returns a request's line.
func Request(id int, method string, params Args) []byte {
	return encode(Args{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

// Call returns the line that calls a tool.
func Call(id int, tool string, args Args) []byte {
	return Request(id, "tools/call", Args{"name": tool, "arguments": args})
}

// Notification returns a notification's line.
func Notification(method string, params Args) []byte {
	return encode(Args{"jsonrpc": "2.0", "method": method, "params": params})
}

func encode(message Args) []byte {
	line, err := json.Marshal(message)
	if err != nil {
		panic(err)
	}
	return append(line, '\n')
}
