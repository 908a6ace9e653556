package swap

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	maxRequestHead = 64 << 10
	// headTimeout runs from a request's first byte to the end of its headers. Bodies and idle time are not limited.
	headTimeout = 30 * time.Second
)

// exchange is a request that awaits its answer.
type exchange struct {
	method string
	// last says that the connection ends with the answer.
	last bool
	// ancient says that the client speaks HTTP/1.0, which has no chunks.
	ancient bool
	// upgrading says that the server was asked to change protocols.
	upgrading bool
	// gzipped says that the server was offered gzip.
	gzipped bool
	// spellings are what the answer must not contain.
	spellings []spelling
}

// sequel is what follows an answer.
type sequel int

const (
	hangUp sequel = iota
	anotherRequest
	otherProtocol
)

// relay carries requests and answers at the same time, so that a server may answer while a
// body is still arriving. Only one exchange is under way at once.
func (c *connection) relay() {
	asked, answered := make(chan exchange, 1), make(chan sequel, 1)
	var requests sync.WaitGroup
	requests.Go(func() {
		c.relayRequests(asked, answered)
		c.client.discard()
	})
	c.relayAnswers(asked, answered)
	close(answered)
	_ = c.server.Close() // it may be closed already
	c.client.leave(requests.Wait)
}

func (c *connection) relayRequests(asked chan<- exchange, answered <-chan sequel) {
	for next := anotherRequest; next != hangUp; next = <-answered {
		if next == otherProtocol {
			pour(c.server, c.client)
			return
		}
		request, refused := c.readRequest()
		if refused != nil {
			refused.send(c.client)
			_ = c.server.Close() // ends the relay of answers
			return
		}
		asked <- request.exchange
		err := request.send(c.server)
		if err == nil {
			// Looking ahead lets the server learn that the client has left during a long answer.
			_, err = c.client.in.Peek(1)
		}
		if err != nil {
			_ = c.server.CloseWrite() // an answer may still come
			return
		}
	}
}

func (c *connection) readRequest() (*request, *refusal) {
	_ = c.client.SetReadDeadline(time.Now().Add(headTimeout)) // it fails only once the connection is closed
	parsed, err := readHead(c.client, maxRequestHead, http.ReadRequest)
	_ = c.client.SetReadDeadline(time.Time{})
	switch {
	case errors.Is(err, errHeadTooLong):
		return nil, &refusal{http.StatusRequestHeaderFieldsTooLarge,
			fmt.Sprintf("the request's headers have more than %d KiB; send fewer", maxRequestHead>>10)}
	case err != nil:
		return nil, &refusal{http.StatusBadRequest, "the request is not valid HTTP/1.1: " + err.Error()}
	}
	return c.prepare(parsed)
}

func (c *connection) relayAnswers(asked <-chan exchange, answered chan<- sequel) {
	for {
		// A server that hangs up is mirrored, so that the client retries as it would without us.
		if _, err := c.server.reader().Peek(1); err != nil || len(asked) == 0 {
			return
		}
		x := <-asked
		next := x.relayAnswer(c.client, c.server)
		if next == hangUp {
			return
		}
		answered <- next
		if next == otherProtocol {
			_ = copyScrubbed(c.client, c.server, x.spellings, true) // either way, the connection ends
			return
		}
	}
}

// refusal is an answer of our own, after which the connection ends. It never quotes the server.
type refusal struct {
	status int
	reason string
}

func (r refusal) send(client io.Writer) {
	body := "supervisor: " + r.reason + "\n"
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		r.status, http.StatusText(r.status), len(body), body)
}
