// Package openaisdk sends the requests of both of OpenAI's APIs.
package openaisdk

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
)

// Client is the SDK's client on volley's own HTTP client, with no retries of its own.
type Client struct {
	*wire.Client
	sdk openai.Client
}

// New avoids the SDK's constructor, which would send OpenAI's variables in the environment to any server.
func New(endpoint *model.Endpoint) *Client {
	c := &Client{Client: wire.NewClient(endpoint)}
	c.sdk.Options = []option.RequestOption{
		option.WithBaseURL(endpoint.BaseURL), option.WithAPIKey(endpoint.Key), option.WithHTTPClient(c.Client), option.WithMaxRetries(0),
	}
	return c
}

// Post sends a body that is already encoded, and reads the reply into a.
func (c *Client) Post(ctx context.Context, path string, body []byte, a wire.Accumulator) (model.Reply, error) {
	return c.Exchange(a, func(response **http.Response) error {
		return c.sdk.Post(ctx, path, nil, response, option.WithRequestBody("application/json", bytes.NewBuffer(body)))
	})
}

// Call posts a body to a route under another base URL than the endpoint's, and decodes the reply into out.
func (c *Client) Call(ctx context.Context, base, path string, body []byte, out any) error {
	var reply []byte
	if err := c.sdk.Post(ctx, path, nil, &reply, option.WithBaseURL(base), option.WithRequestBody("application/json", bytes.NewBuffer(body))); err != nil {
		return err
	}
	if json.Unmarshal(reply, out) != nil {
		return c.Failure(reply)
	}
	return nil
}

// Models returns the names that the endpoint serves.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	return c.Names(func(body *[]byte) error { return c.sdk.Get(ctx, "models", nil, body) })
}
