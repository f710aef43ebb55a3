package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/volley/volley/env"
)

// maxMessage is the longest message that a server may send.
const maxMessage = 16 << 20

var errTooLong = errors.New("it sent a message of over 16 MiB")

// overStdio drops the lines that are no messages, such as a greeting, at which the SDK would hang up.
func overStdio(process *env.Process) sdk.Transport {
	messages, sink := io.Pipe()
	go func() {
		lines := bufio.NewScanner(process)
		lines.Buffer(nil, maxMessage)
		for lines.Scan() {
			if line := bytes.TrimSpace(lines.Bytes()); bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
				_, _ = sink.Write(append(bytes.Clone(line), '\n')) // once the session has ended, it is dropped
			}
		}
		err := lines.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = errTooLong
		}
		sink.CloseWithError(err)
	}()
	return &sdk.IOTransport{Reader: messages, Writer: input{process}, MaxLineLength: -1}
}

// input leaves the process alive when the SDK hangs up, so that its own exit code can be learnt.
type input struct{ io.Writer }

func (input) Close() error { return nil }

// overHTTP makes requests that all end with ctx.
func overHTTP(ctx context.Context, url string, headers map[string]string) sdk.Transport {
	return &sdk.StreamableClientTransport{Endpoint: url, DisableStandaloneSSE: true, HTTPClient: &http.Client{
		Transport: sender{ctx, headers},
		// A redirect would take the headers elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type sender struct {
	session context.Context
	headers map[string]string
}

func (s sender) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	context.AfterFunc(s.session, cancel)
	request = request.Clone(ctx)
	for name, value := range s.headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
	return response, err
}
