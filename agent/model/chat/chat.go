// Package chat speaks OpenAI's chat completions API, as most servers do.
package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
)

// api is this API's name in a message's native part.
const api = "chat"

// Model is a [model.Model] behind a chat completions endpoint. It makes one try a call.
type Model struct {
	endpoint model.Endpoint
	http     *wire.Client
	sdk      openai.Client
}

// New returns a model at endpoint. The caller should Close it.
func New(endpoint model.Endpoint) *Model {
	m := &Model{endpoint: endpoint}
	m.http = wire.NewClient(&m.endpoint)
	// Not NewClient, which would send OpenAI's variables in the environment to any server.
	m.sdk.Options = []option.RequestOption{
		option.WithBaseURL(endpoint.BaseURL), option.WithAPIKey(endpoint.Key), option.WithHTTPClient(m.http), option.WithMaxRetries(0),
	}
	return m
}

// Close drops the idle connections.
func (m *Model) Close() error {
	m.http.Close()
	return nil
}

// Generate implements [model.Model]. The SDK sends the request and splits the
// stream. Its types are not used, because they lose reasoning and merge calls.
func (m *Model) Generate(ctx context.Context, request model.Request) (model.Reply, error) {
	body, err := m.encode(request)
	if err != nil {
		return model.Reply{}, err
	}
	start := time.Now()
	var response *http.Response
	if err := m.sdk.Post(ctx, "chat/completions", nil, &response, option.WithRequestBody("application/json", bytes.NewReader(body))); err != nil {
		return model.Reply{}, err
	}
	defer response.Body.Close()

	a := accumulator{client: m.http}
	if err = a.read(response); err == nil {
		err = a.check()
	}
	if failure, ok := errors.AsType[*model.Error](err); ok {
		failure.Wasted = a.usage
	}
	if err != nil {
		return model.Reply{}, err
	}
	reply := a.reply(m.endpoint.Model)
	reply.Seconds = time.Since(start).Seconds()
	return reply, nil
}

// read takes in a stream, or the whole reply of a server that does not stream.
func (a *accumulator) read(response *http.Response) error {
	body, isStream := wire.Sniff(response)
	if !isStream {
		whole, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		if !json.Valid(whole) && !strings.HasPrefix(string(whole), "{") && len(whole) > 0 {
			return a.client.Failure(whole)
		}
		return a.add(whole)
	}
	events := ssestream.NewDecoder(&http.Response{Body: body})
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			return nil
		}
		if err := a.add(data); err != nil {
			return err
		}
	}
	if err := events.Err(); err != nil && a.finish == "" { // after the finish, only the usage is lost
		if errors.Is(err, context.Canceled) || model.ClassOf(err) != "" {
			return err
		}
		return a.client.Broken("%v", err)
	}
	return nil
}

// Models returns the names that the endpoint serves. It costs nothing.
func (m *Model) Models(ctx context.Context) ([]string, error) {
	var body []byte
	if err := m.sdk.Get(ctx, "models", nil, &body); err != nil {
		return nil, err
	}
	var list struct{ Data []struct{ ID string } }
	if json.Unmarshal(body, &list) != nil {
		return nil, m.http.Failure(body)
	}
	names := make([]string, len(list.Data))
	for i, entry := range list.Data {
		names[i] = entry.ID
	}
	return names, nil
}
