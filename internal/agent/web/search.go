package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/redact"
	"github.com/volley/volley/internal/text"
)

// ErrRefused means that the search service would turn down every other query too: for its key, quota or settings.
var ErrRefused = errors.New("it refuses")

// errDoubtful is a failure that may be the query's own, or the service's.
var errDoubtful = errors.New("it gave no results")

const (
	// controlQuery has results wherever a service works.
	controlQuery = "wikipedia"
	maxWait      = time.Minute
)

type hit struct {
	URL         string `json:"url"`
	Title       string `json:"title"`
	Description string `json:"description"`
}

type searchArguments struct {
	Query string `json:"query"`
}

type searchResult struct {
	Success bool `json:"success"`
	Data    struct {
		Web []hit `json:"web"`
	} `json:"data"`
}

// Search returns web_search. If the service keeps failing, so does the call.
func (c *Client) Search() agent.Tool {
	return tools.Func("web_search", "Search the web, and get the address, title and an excerpt of the best pages.",
		`{"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}`, c.search)
}

func (c *Client) search(ctx context.Context, a searchArguments) (result searchResult, _ error) {
	words := strings.Fields(a.Query)
	query := strings.Join(words, " ")
	if len(words) == 0 || len(words) > 50 || utf8.RuneCountInString(query) > 400 {
		return result, tools.Mistakef("the query must have 1 to 50 words, and at most 400 characters")
	}
	hits, err := c.insist(ctx, query)
	if err != nil {
		reason := err.Error()
		if c.key != "" {
			reason = strings.ReplaceAll(reason, c.key, redact.Mask)
		}
		return result, cmp.Or[error](ctx.Err(), &failure{"the search service: " + text.Line(reason, 400), err})
	}
	result.Success, result.Data.Web = true, []hit{}
	for _, h := range hits {
		if h.URL != "" && len(h.URL) <= maxURL && len(result.Data.Web) < c.config.Results {
			result.Data.Web = append(result.Data.Web, hit{h.URL, text.Line(h.Title, 200), text.Line(h.Description, 600)})
		}
	}
	return result, nil
}

// failure is an error in words that are safe to store.
type failure struct {
	words string
	cause error
}

func (f *failure) Error() string { return f.words }
func (f *failure) Unwrap() error { return f.cause }

// insist tries a query until it is answered. One that fails before and after the control query works simply
// has no results. So an outage is never taken for that, and no query can turn a bad score into an error.
func (c *Client) insist(ctx context.Context, query string) ([]hit, error) {
	for try, pause := 1, c.config.Backoff; ; try, pause = try+1, min(2*pause, maxWait) {
		hits, err := c.ask(ctx, query)
		if errors.Is(err, errDoubtful) {
			if _, err = c.ask(ctx, controlQuery); err == nil {
				if hits, err = c.ask(ctx, query); errors.Is(err, errDoubtful) {
					return nil, nil
				}
			}
		}
		if err == nil || errors.Is(err, ErrRefused) {
			return hits, err
		} else if try == c.config.Tries {
			return nil, fmt.Errorf("after %s, %w", text.Count(try, "try"), err)
		}
		wait := pause/2 + rand.N(pause)
		if asked, ok := errors.AsType[*busy](err); ok {
			wait += min(asked.wait, maxWait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
