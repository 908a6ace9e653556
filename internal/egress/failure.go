package egress

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"supervisor/internal/text"
)

type status int

const (
	statusSwitching   status = 101
	statusOK          status = 200
	statusNoContent   status = 204
	statusNotModified status = 304
	statusBadRequest  status = 400
	statusForbidden   status = 403
	statusProxyAuth   status = 407
	statusTimeout     status = 408
	statusHeadTooLong status = 431
	statusBadGateway  status = 502
	statusUnavailable status = 503
)

// A failure is an error with the status that tells a client of it.
type failure struct {
	status status
	error
}

func (f *failure) Unwrap() error { return f.error }

func failf(s status, format string, args ...any) error {
	return &failure{s, fmt.Errorf(format, args...)}
}

// statusOf blames the server for an error that names no status.
func statusOf(err error) status {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	return statusBadGateway
}

// refuse sends a client its last answer. The text is in the status line too, which is all that many show of a CONNECT.
func refuse(client *stream, method string, err error, extra ...field) {
	message := text.Safe(err.Error())
	if !strings.HasPrefix(message, speaker) {
		message = speaker + message
	}
	body := message + "\n"
	answer := head{
		start: fmt.Sprintf("%s %d %s", http11, statusOf(err), reasonPhrase(message)),
		fields: append(fields{
			{"Content-Type", "text/plain; charset=utf-8"}, {contentLength, strconv.Itoa(len(body))}, {connection, "close"},
		}, extra...),
	}
	if method == "HEAD" {
		body = ""
	}
	if client.send(append(answer.bytes(), body...)) {
		client.linger()
	}
}

// speaker tells our answers from a server's.
const speaker = "supervisor: "

func reasonPhrase(message string) string {
	phrase := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, message)
	return phrase[:min(len(phrase), maxReason)]
}
