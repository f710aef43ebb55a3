package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/trajectory"
)

// An Accumulator joins one API's events into a reply. The SDKs' own lose reasoning and merge calls.
type Accumulator interface {
	// Add takes the data of an event, or all of a reply that was not streamed.
	Add(data []byte) error
	// Finished reports whether the server has said that the reply is at its end.
	Finished() bool
	Usage() trajectory.Usage
	// Reply is called once it has finished, with the name of the model that was asked.
	Reply(asked string) (model.Reply, error)
}

// Exchange makes one try at a call. A reply that the server did not finish is a failure.
func (c *Client) Exchange(a Accumulator, send func(response **http.Response) error) (reply model.Reply, err error) {
	start := time.Now()
	var response *http.Response
	if err := send(&response); err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if err = c.read(response.Body, a); err == nil && !a.Finished() {
		err = c.Broken("the reply ended before it was finished")
	}
	if err == nil {
		reply, err = a.Reply(c.endpoint.Model)
	}
	if failure, ok := errors.AsType[*model.Error](err); ok {
		failure.Wasted = a.Usage()
	}
	if err != nil {
		return model.Reply{}, err
	}
	reply.Model, reply.Usage, reply.Seconds = cmp.Or(reply.Model, c.endpoint.Model), a.Usage(), time.Since(start).Seconds()
	return reply, nil
}

func (c *Client) read(body io.Reader, a Accumulator) error {
	buffered := bufio.NewReaderSize(body, 16)
	if !isStream(buffered) {
		whole, err := io.ReadAll(buffered)
		switch {
		case err != nil:
			return err
		case whole[0] != '{':
			return c.Failure(whole)
		}
		return a.Add(whole)
	}
	// The last event may lack its blank line.
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(buffered, strings.NewReader("\n\n")))})
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			return nil
		}
		if len(data) > 0 {
			if err := a.Add(data); errors.Is(err, ErrEnd) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	switch err := events.Err(); {
	case err == nil || a.Finished(): // after the finish, only the usage can be lost
		return nil
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || model.ClassOf(err) != "":
		return err
	default:
		return c.Broken("%v", err)
	}
}

// ErrEnd is what an Accumulator returns for a stream's last event, so that nothing more is waited for.
var ErrEnd = errors.New("the end of the stream")

// isStream goes by the first bytes, since proxies mislabel both streams and whole replies.
func isStream(r *bufio.Reader) bool {
	for {
		start, err := r.Peek(1)
		if err != nil || start[0] > ' ' {
			return err != nil || bytes.ContainsAny(start, "de:ir") // data, event, a comment, id, retry
		}
		_, _ = r.Discard(1)
	}
}

// Names returns the names in the list of models that get fetches.
func (c *Client) Names(get func(body *[]byte) error) ([]string, error) {
	var body []byte
	if err := get(&body); err != nil {
		return nil, err
	}
	var list struct{ Data []struct{ ID string } }
	if json.Unmarshal(body, &list) != nil {
		return nil, c.Failure(body)
	}
	names := make([]string, len(list.Data))
	for i, entry := range list.Data {
		names[i] = entry.ID
	}
	return names, nil
}
