package swap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const maxAnswerHead = 256 << 10

// relayAnswer passes on the interim answers to a request and then the final one. If a body
// fails, the connection ends before the body does, which tells the client.
func (x exchange) relayAnswer(client, server *peer) sequel {
	for {
		answer, refused := x.readAnswer(server)
		switch {
		case refused != nil:
			refused.send(client)
			return hangUp
		case answer.StatusCode >= http.StatusOK:
			if x.sendFinal(client, answer) != nil || answer.Close {
				return hangUp
			}
			return anotherRequest
		case x.sendHead(client, answer) != nil:
			return hangUp
		case answer.StatusCode == http.StatusSwitchingProtocols:
			return otherProtocol
		}
	}
}

func (x exchange) readAnswer(server *peer) (*http.Response, *refusal) {
	answer, err := readHead(server, maxAnswerHead, func(in *bufio.Reader) (*http.Response, error) {
		return http.ReadResponse(in, &http.Request{Method: x.method})
	})
	var reason string
	switch {
	case errors.Is(err, errHeadTooLong):
		reason = fmt.Sprintf("the server's headers have more than %d KiB", maxAnswerHead>>10)
	case err != nil: // its text quotes the server
		reason = "the server's answer is not valid HTTP/1.1"
	case answer.StatusCode == http.StatusSwitchingProtocols && !x.upgrading:
		reason = "the server changed protocols unasked"
	case x.codingOf(answer) == illegible:
		reason = "the server's answer is compressed in a way that was not asked for, and cannot be checked for the secret"
	default:
		return answer, nil
	}
	return nil, &refusal{http.StatusBadGateway, reason}
}

func (x exchange) sendHead(client io.Writer, answer *http.Response) error {
	head := endHead(bytes.NewBufferString("HTTP/1.1 "+answer.Status+"\r\n"), answer.Header)
	scrub(head, x.spellings)
	_, err := client.Write(head)
	return err
}

func (x exchange) sendFinal(client io.Writer, answer *http.Response) error {
	body, sized := io.Reader(answer.Body), answer.ContentLength >= 0
	switch x.codingOf(answer) {
	case gzipAsked:
		body, sized = expanded(body), false
		answer.Header.Del("Content-Encoding")
		answer.Header.Del("Content-Length")
	case gzipStored:
		body = vetted(body, x.spellings)
	}
	// Chunks also let the client tell a body that was cut from one that ends with the connection.
	chunked := answer.Body != http.NoBody && !sized && !x.ancient
	declareFraming(answer.Header, chunked, answer.Trailer)
	if answer.Close = answer.Close || x.last; answer.Close {
		answer.Header.Set("Connection", "close")
	}
	if err := x.sendHead(client, answer); err != nil || answer.Body == http.NoBody {
		return err
	}
	if !chunked {
		return copyScrubbed(client, body, x.spellings, !sized)
	}
	chunks := &chunker{out: client}
	if err := copyScrubbed(chunks, body, x.spellings, true); err != nil {
		return err
	}
	return chunks.end(answer.Trailer, x.spellings)
}
