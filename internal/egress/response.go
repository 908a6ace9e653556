package egress

import (
	"bufio"
	"errors"
	"strconv"
	"strings"
)

// A response is the head of a server's answer.
type response struct {
	version, reason string
	status          status
	fields
	// framing is what the headers say, and bodyFraming what follows them. They differ in the answer to a HEAD.
	framing, bodyFraming framing
}

var errStatusLine = errors.New(`its first line is not "HTTP/1.1 STATUS REASON"`)

func readResponse(in *bufio.Reader, method string) (*response, error) {
	h, err := readHead(in)
	if err != nil {
		return nil, err
	}
	version, rest, _ := strings.Cut(h.start, " ")
	digits, reason, _ := strings.Cut(rest, " ")
	code, err := strconv.Atoi(digits)
	if (version != http10 && version != http11) || err != nil || len(digits) != 3 || code < 100 {
		return nil, errStatusLine
	}
	r := &response{version: version, reason: reason, status: status(code), fields: h.fields, framing: unframed}
	if method == "CONNECT" || r.status < statusOK || r.status == statusNoContent {
		return r, nil
	}
	if r.framing, err = framingOf(r.fields, version); err != nil {
		return nil, err
	}
	if method != "HEAD" && r.status != statusNotModified {
		r.bodyFraming = r.framing
	}
	return r, nil
}

// isInterim reports whether another response to the same request follows.
func (r *response) isInterim() bool { return r.status < statusOK && r.status != statusSwitching }

// onward returns the head for the client. isLast says that its connection closes afterwards.
func (r *response) onward(isLast bool) head {
	all := append(r.endToEnd(), r.framing.fields()...)
	if r.status == statusSwitching {
		all = append(all, field{connection, upgrade}, field{upgrade, strings.Join(r.values(upgrade), ", ")})
	} else if isLast {
		all = append(all, field{connection, "close"})
	}
	return head{http11 + " " + strconv.Itoa(int(r.status)) + " " + r.reason, all}
}
