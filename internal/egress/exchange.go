package egress

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

var errSilent = errors.New("it closed the connection without an answer")

// exchange carries one request and its response, and reports whether the client may send another.
// The two flow at once, since a server may answer before it has read the body.
func exchange(client *stream, r *request, server *link) (goOn bool) {
	up := startUpload(client, r, server)
	answer, err := awaitAnswer(client, r, server)
	if err != nil {
		switch uploadErr := up.stop(0); {
		case isMalformed(uploadErr):
			refuseMalformed(client, uploadErr)
		case errors.Is(err, errSilent) && server.isUsed:
			// The server closed an idle connection as the request left. A client retries when it sees the same.
		default:
			refuse(client, r.method, fmt.Errorf("no valid response came from %s: %w", r.target, cause(err)))
		}
		return false
	}
	if extra, err := withheld(answer, server); err != nil {
		_ = up.stop(0)
		refuse(client, r.method, err, extra...)
		return false
	}
	if answer.status == statusSwitching {
		if up.stop(lingerTime) == nil && client.send(answer.onward(false).bytes()) {
			join(client, server.stream, nil)
		}
		return false
	}
	isLast := r.isLast(r.version) || answer.isLast(answer.version) || answer.bodyFraming == unframed
	out := bufio.NewWriter(client)
	_, _ = out.Write(answer.onward(isLast).bytes())
	if err := copyBody(out, server.in, answer.bodyFraming); err != nil || isLast {
		_ = client.CloseWrite()
		isLast = true
	}
	if up.stop(lingerTime) != nil || isLast {
		client.linger()
		return false
	}
	server.isUsed = true
	server.watch()
	return true
}

// awaitAnswer returns the final response, after passing on those before it.
func awaitAnswer(client *stream, r *request, server *link) (*response, error) {
	if <-server.spoke; server.in.Buffered() == 0 {
		return nil, errSilent
	}
	for {
		answer, err := readResponse(server.in, r.method)
		switch {
		case err != nil:
			return nil, err
		case answer.status == statusSwitching && r.upgrade() == "":
			return nil, errors.New("it changed the protocol unasked")
		case !answer.isInterim():
			return answer, nil
		case r.version == http11 && !client.send(answer.onward(false).bytes()):
			return nil, io.ErrClosedPipe
		}
	}
}

// withheld returns what takes the place of an answer that the upstream proxy may have written about its credentials.
// Nothing tells its error pages from the server's. Of the headers, those that a client acts on are kept.
func withheld(answer *response, server *link) (kept fields, instead error) {
	switch {
	case server.via == nil:
		return nil, nil
	case answer.status == statusProxyAuth:
		return nil, upstreamRefusal(answer.status, server.target)
	case server.via.credentials == nil || answer.status < statusBadRequest:
		return nil, nil
	}
	for _, name := range [...]string{"WWW-Authenticate", "Retry-After", "Content-Range"} {
		for _, value := range answer.values(name) {
			kept = append(kept, field{name, value})
		}
	}
	return kept, failf(answer.status, "%s or the upstream proxy answered %d; the page is left out, since it may quote that proxy's credentials",
		server.target, answer.status)
}

// An upload is a request on its way to the server. It is the client's only reader until it is stopped.
type upload struct {
	client *stream
	server *link
	// sent is closed once err is set, and ended when the client is no longer read.
	sent, ended chan struct{}
	err         error
}

func startUpload(client *stream, r *request, server *link) *upload {
	u := &upload{client: client, server: server, sent: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(u.ended)
		_, _ = server.out.Write(r.onward(server.via).bytes())
		u.err = copyBody(server.out, client.in, r.bodyFraming())
		close(u.sent)
		// The server learns that the client has left or broken off, as it would without a proxy.
		err := u.err
		if err == nil {
			_, err = client.in.Peek(1)
		}
		if isMalformed(err) {
			_ = server.Close()
		} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = server.CloseWrite()
		}
	}()
	return u
}

// stop gives the body some more time, and returns what kept it from being sent whole.
func (u *upload) stop(grace time.Duration) error {
	isWhole := true
	select {
	case <-u.sent:
	case <-time.After(grace):
		isWhole = false
		_ = u.server.Close()
	}
	u.client.interrupt()
	<-u.ended
	u.client.readWithin(0)
	if !isWhole && u.err == nil {
		return io.ErrClosedPipe
	}
	return u.err
}

func isMalformed(err error) bool {
	return errors.Is(err, errChunk) || errors.Is(err, errControl) || errors.Is(err, errField) || errors.Is(err, errHeadTooLong)
}
