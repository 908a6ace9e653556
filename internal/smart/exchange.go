package smart

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxAnswerBytes = 256 << 10
	defaultPause   = 500 * time.Millisecond
)

var errUnknownModel = errors.New("the provider does not know it; check its name and the api_base")

// exchange is the requests of one review.
type exchange struct {
	clients  clients
	messages []message
	// paused says that the review has had its one retry for a busy provider.
	paused bool
}

type request struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
	// Some models refuse these two.
	Temperature    jsontext.Value `json:"temperature,omitzero"`
	ResponseFormat jsontext.Value `json:"response_format,omitzero"`
}

// relax drops the parameters that a complaint names, or else all that can go.
// It reports whether there was one to drop.
func (r *request) relax(complaint string) bool {
	temperature := r.Temperature != nil && strings.Contains(complaint, "temperature")
	format := r.ResponseFormat != nil && strings.Contains(complaint, "response_format")
	had := r.Temperature != nil || r.ResponseFormat != nil
	if temperature || !format {
		r.Temperature = nil
	}
	if format || !temperature {
		r.ResponseFormat = nil
	}
	return had
}

type response struct {
	status     int
	retryAfter string
	body       []byte
}

// ask gets one model's verdict. Neither it nor the error holds a secret.
func (x *exchange) ask(ctx context.Context, e endpoint) (verdict, error) {
	var v verdict
	content, err := x.complete(ctx, e)
	if err == nil {
		v, err = parseVerdict(content)
	}
	if err != nil {
		return verdict{}, fmt.Errorf("%s at %s: %w", e.model.Name, e.url.Host, err)
	}
	v.reason = e.redact(v.reason)
	return v, nil
}

func (x *exchange) complete(ctx context.Context, e endpoint) (string, error) {
	r := request{e.model.Name, x.messages, jsontext.Value(`0`), jsontext.Value(`{"type":"json_object"}`)}
	for {
		got, err := x.post(ctx, e, r)
		if err != nil {
			return "", transportError(ctx, e, err)
		}
		if got.status == http.StatusOK {
			return parseCompletion(got.body)
		}
		switch complaint := strings.ToLower(string(got.body)); {
		case got.status == http.StatusTooManyRequests || got.status >= http.StatusInternalServerError:
			if x.pause(ctx, retryDelay(got.retryAfter, time.Now())) {
				continue
			}
		case lacksModel(got.status, complaint):
			return "", errUnknownModel
		case got.status == http.StatusBadRequest || got.status == http.StatusUnprocessableEntity:
			if r.relax(complaint) {
				continue
			}
		}
		return "", statusError(got.status)
	}
}

var errTooLong = fmt.Errorf("the answer has more than %d bytes", maxAnswerBytes)

func (x *exchange) post(ctx context.Context, e endpoint, r request) (response, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return response{}, err
	}
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	out.Header = e.header
	in, err := x.clients.of(e).Do(out)
	if err != nil {
		return response{}, err
	}
	defer in.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(in.Body, maxAnswerBytes+1)); len(body) > maxAnswerBytes {
		err = errTooLong
	}
	return response{in.StatusCode, in.Header.Get("Retry-After"), body}, err
}

// pause waits before the one retry, and reports whether to make it. It never
// comes back sooner than the provider asked, so a long delay means no retry.
func (x *exchange) pause(ctx context.Context, delay time.Duration) bool {
	if deadline, _ := ctx.Deadline(); x.paused || delay >= time.Until(deadline) {
		return false
	}
	x.paused = true
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}

// retryDelay reads a Retry-After header.
func retryDelay(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, time.Hour.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(now), 0)
	}
	return defaultPause
}

// lacksModel recognises the ways in which providers say so.
func lacksModel(status int, complaint string) bool {
	phrases := []string{"model_not_found", "invalid_model", "invalid model", "unknown_model", "unknown model", "not a valid model", "model not found"}
	return status == http.StatusNotFound || (status >= http.StatusBadRequest && status != http.StatusUnauthorized &&
		slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(complaint, phrase) }))
}

// statusError leaves out the provider's own words, which often quote a part of the key.
func statusError(status int) error {
	remedy := ""
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		remedy = "; check the key"
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		remedy = "; no redirect is followed, so put the final address in api_base"
	}
	return fmt.Errorf("the provider answered %d %s%s", status, http.StatusText(status), remedy)
}

// transportError keeps only causes that quote no answer: the HTTP client's own errors do.
func transportError(ctx context.Context, e endpoint, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, errTooLong) {
		return errTooLong
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New(e.redact(failed.Err.Error()) + "; only the system's authorities count, not SSL_CERT_FILE")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w; check api_base, which must be reachable without a proxy", failed)
	}
	return errors.New("no whole HTTP answer came; check the provider's api_base and extra_headers")
}
