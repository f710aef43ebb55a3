// Package wire is what the API packages share: an HTTP client that turns every
// failure into a classified [*model.Error], and the parts of requests and replies
// that are the same in each API.
package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/text"
)

// maxResponse is the most that one reply may send. A stream spends about 300 bytes on a token.
const maxResponse = 512 << 20

// Client is an HTTP client for the SDKs to use in place of their own.
type Client struct {
	endpoint *model.Endpoint
	http     *http.Client
}

// NewClient returns a client that keeps a connection for each call in flight.
func NewClient(endpoint *model.Endpoint) *Client {
	return &Client{endpoint, &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 4 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 1 << 14,
			IdleConnTimeout:     90 * time.Second,
			TLSHandshakeTimeout: 20 * time.Second,
			DisableCompression:  true, // it would hold back a stream
		},
		// A key must not follow a redirect to another server.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if first := via[0]; len(via) > 5 || next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme || next.Method != first.Method {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Do returns only a successful response. Reading its body fails if the server stalls.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	for name, value := range c.endpoint.Headers {
		request.Header.Set(name, value)
	}
	if err := inMemory(request); err != nil {
		return nil, err
	}
	b := newBody(request.Context(), c)
	response, err := c.http.Do(request.WithContext(b.ctx))
	if err != nil {
		defer b.release()
		return nil, b.explain(err, true)
	}
	b.body, response.Body = response.Body, b
	if response.StatusCode < 300 {
		return response, nil
	}
	defer b.Close()
	problem, _ := io.ReadAll(io.LimitReader(b, 64<<10))
	if place := response.Header.Get("Location"); place != "" {
		problem = []byte("the server redirects to " + place)
	}
	return nil, c.tidy(classify(response.StatusCode, response.Header, problem))
}

// inMemory takes off an SDK's wrapper, which would make net/http send the headers in a packet of their own.
func inMemory(request *http.Request) (err error) {
	if request.GetBody != nil && request.Body != nil {
		_ = request.Body.Close()
		request.Body, err = request.GetBody()
	}
	return err
}

// Failure classifies an error that came in the body of a successful response.
func (c *Client) Failure(body []byte) *model.Error { return c.tidy(classify(inStream, nil, body)) }

// Broken returns the error for a reply that stopped short or made no sense.
func (c *Client) Broken(format string, args ...any) *model.Error {
	return c.tidy(&model.Error{Class: model.Server, Message: fmt.Sprintf(format, args...)})
}

// tidy makes a server's words fit to log. Servers echo keys.
func (c *Client) tidy(failure *model.Error) *model.Error {
	for _, secret := range append([]string{c.endpoint.Key}, c.endpoint.Secrets...) {
		for _, form := range []string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`)} {
			if len(form) > 3 {
				failure.Message = strings.ReplaceAll(failure.Message, form, "[key]")
			}
		}
	}
	failure.Message = text.Line(failure.Message, 600)
	return failure
}

// body is a response's body under the endpoint's time limits.
type body struct {
	client      *Client
	parent, ctx context.Context // it lives as long as the request
	cancel      context.CancelCauseFunc
	idle, total *time.Timer
	body        io.ReadCloser
	read        int64
}

func newBody(parent context.Context, c *Client) *body {
	b := &body{client: c, parent: parent}
	b.ctx, b.cancel = context.WithCancelCause(parent)
	b.idle = b.limit(c.endpoint.IdleTimeout, "the server sent nothing for %v (model.idle_timeout)")
	b.total = b.limit(c.endpoint.Timeout, "the reply was not done after %v (model.timeout)")
	return b
}

func (b *body) limit(d time.Duration, why string) *time.Timer {
	if d <= 0 {
		return nil
	}
	return time.AfterFunc(d, func() { b.cancel(fmt.Errorf(why, d)) })
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if b.idle != nil {
		b.idle.Reset(b.client.endpoint.IdleTimeout)
	}
	if b.read += int64(n); b.read > maxResponse {
		return n, b.client.Broken("the reply is larger than %d MiB", maxResponse>>20)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare EOF is a clean end
		err = b.explain(err, false)
	}
	return n, err
}

func (b *body) explain(err error, connecting bool) error {
	if b.parent.Err() != nil {
		return b.parent.Err()
	}
	if cause := context.Cause(b.ctx); cause != nil {
		return b.client.Broken("%v", cause)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	failure := b.client.Broken("%v", err)
	// A server that hangs up is at least there.
	op, isOp := errors.AsType[*net.OpError](err)
	failure.NoAPI = connecting && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && (!isOp || op.Op != "read" && op.Op != "write")
	return failure
}

// Close reads the last few bytes, without which the connection cannot be used again.
func (b *body) Close() error {
	defer b.release()
	defer time.AfterFunc(100*time.Millisecond, func() { b.cancel(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, b.body, 4096)
	return b.body.Close()
}

func (b *body) release() {
	for _, timer := range []*time.Timer{b.idle, b.total} {
		if timer != nil {
			timer.Stop()
		}
	}
	b.cancel(nil)
}
