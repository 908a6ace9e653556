package mcpproxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	eventStream = "text/event-stream"
	// tellWait bounds the delivery of a notification or a response.
	tellWait = 10 * time.Second
	// reopenWait lies between the end of a stream of notifications and the next.
	reopenWait = time.Second
)

// web is the transport of streamable HTTP.
type web struct {
	link    *link
	remote  *Remote
	session atomic.Pointer[string]
	telling chan struct{}
}

func newWeb(l *link, remote *Remote) *web {
	return &web{link: l, remote: remote, telling: make(chan struct{}, maxUnread)}
}

func (w *web) send(ctx context.Context, verb string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, verb, w.remote.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL is malformed")
	}
	request.Header.Set("Accept", "application/json, "+eventStream)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if t := w.link.terms.Load(); t != nil {
		request.Header.Set(mcp.HeaderProtocolVersion, t.version)
	}
	if session := w.session.Load(); session != nil {
		request.Header.Set(mcp.HeaderSessionID, *session)
	}
	maps.Copy(request.Header, header)
	response, err := w.remote.Client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL may hold a key
	}
	return response, err
}

func (w *web) request(ctx context.Context, c *call, line []byte) {
	header := http.Header{}
	if w.link.isStateless(c) {
		maps.Copy(header, c.header)
		header.Set(mcp.HeaderProtocolVersion, statelessVersion)
		for name, value := range mcp.StandardHeaders(statelessVersion, c.method, []byte(c.params.only("name", "uri").JSON())) {
			header.Set(name, value)
		}
	}
	// The stream outlives its answer for a moment, so that the connection can serve again.
	posting, stop := context.WithCancel(w.link.ctx)
	context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), errAnswered) {
			time.AfterFunc(reopenWait, stop)
		} else {
			stop()
		}
	})
	go func() {
		defer stop()
		if err := w.post(posting, c, line, header); posting.Err() == nil && len(c.ending) == 0 && ctx.Err() == nil {
			c.end(Reply{}, errors.New(w.link.redactors.text(err.Error())))
			if c.from != nil {
				w.link.server.suspect()
			}
		}
	}()
}

// post returns what to say if the call has got no answer.
func (w *web) post(ctx context.Context, c *call, line []byte, header http.Header) error {
	response, err := w.send(ctx, http.MethodPost, line, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if session := response.Header.Get(mcp.HeaderSessionID); session != "" && c.method == mcp.MethodInitialize {
		w.session.Store(&session)
	} else if response.StatusCode == http.StatusNotFound && w.session.Load() != nil {
		w.link.fail(errors.New("it has ended the session"))
	}
	if err := w.read(response, c); err != nil {
		return err
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("it answered with HTTP status %d; check its token", status)
	case status != http.StatusOK:
		return fmt.Errorf("it answered with HTTP status %d", status)
	}
	return errors.New("its HTTP response holds no answer")
}

func (w *web) read(response *http.Response, on *call) error {
	if strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), eventStream) {
		return readEvents(response.Body, func(data []byte) { w.link.receive(data, on) }, w.link.countNoise)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMessage+1))
	if len(body) > maxMessage {
		return errTooLarge
	} else if err == nil {
		w.link.receive(body, on)
	}
	return err
}

// readEvents gives visit the data of each server-sent event, and skipped the size of each line that is not part of one.
func readEvents(stream io.Reader, visit func(data []byte), skipped func(size int)) error {
	var data []byte
	fields := 0
	for in := bufio.NewReader(stream); ; {
		line, err := readLine(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch value, isData := bytes.CutPrefix(line, []byte("data:")); {
		case isData && data == nil:
			data = value
		case isData:
			if data = append(data, value...); len(data) > maxMessage {
				return errTooLarge
			}
		case len(bytes.TrimRight(line, "\r\n")) == 0 && data != nil:
			visit(data)
			data, fields = nil, 0
		default:
			const ordinaryFields, ordinarySize = 3, 1 << 10 // event, id and retry
			if fields++; fields > ordinaryFields || len(line) > ordinarySize {
				skipped(len(line))
			}
		}
	}
}

func (w *web) tell(line []byte) {
	if t := w.link.terms.Load(); t != nil && t.stateless {
		return // it has no use for either: closing a request's stream cancels it
	}
	select {
	case w.telling <- struct{}{}:
		go func() {
			w.deliver(line)
			<-w.telling
		}()
	default:
		w.link.fail(errDeaf)
	}
}

func (w *web) deliver(line []byte) {
	ctx, cancel := context.WithTimeout(w.link.ctx, tellWait)
	defer cancel()
	if response, err := w.send(ctx, http.MethodPost, line, nil); err == nil { // a request will show what is wrong
		response.Body.Close()
	}
}

// listen keeps a stream open for what an older server says outside any call, if it offers one.
func (w *web) listen() {
	for wait := reopenWait; ; wait = min(2*wait, maxBackOff) {
		response, err := w.send(w.link.ctx, http.MethodGet, nil, http.Header{"Accept": {eventStream}})
		if err == nil {
			status, opened := response.StatusCode, time.Now()
			if status == http.StatusOK && errors.Is(w.read(response, nil), errTooLarge) {
				w.link.fail(errTooLarge)
			}
			if response.Body.Close(); status >= 400 && status < 500 {
				w.link.server.suspect() // it offers none, or has lost the session
				return
			} else if time.Since(opened) > wait {
				wait = reopenWait
			}
		}
		if !sleep(w.link.ctx, wait) {
			return
		}
	}
}

func (w *web) close() error {
	if w.session.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if response, err := w.send(ctx, http.MethodDelete, nil, nil); err == nil { // it is a courtesy
			response.Body.Close()
		}
	}
	w.remote.Client.CloseIdleConnections()
	return nil
}
