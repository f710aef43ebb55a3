package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/text"
)

const maxAnswer = 8 << 20

// busy is a failure that should pass. The service may have said after how long.
type busy struct {
	status string
	wait   time.Duration
}

func (b *busy) Error() string { return "it answered " + b.status }

// ask makes one request of the service.
func (c *Client) ask(ctx context.Context, query string) ([]hit, error) {
	request, err := c.request(ctx, query)
	if err = cmp.Or(err, c.pace.Wait(ctx)); err != nil {
		return nil, err
	}
	response, err := c.service.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode != http.StatusOK:
		return nil, c.classify(response, body)
	case c.config.Service == Brave:
		return braveHits(body)
	}
	return searxngHits(body)
}

func (c *Client) request(ctx context.Context, query string) (*http.Request, error) {
	path, values := "/search", url.Values{"q": {query}, "format": {"json"}}
	if c.config.Service == Brave {
		path, values = "/web/search", url.Values{"q": {query}, "count": {strconv.Itoa(c.config.Results)}, "text_decorations": {"false"}}
	}
	base := strings.TrimSuffix(strings.TrimRight(c.config.URL, "/"), path)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path+"?"+values.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", userAgent)
	switch user, password, basic := strings.Cut(c.key, ":"); {
	case c.config.Service == Brave:
		request.Header.Set("X-Subscription-Token", c.key)
	case basic: // SearXNG has no keys, but a proxy before it may
		request.SetBasicAuth(user, password)
	case c.key != "":
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	return request, nil
}

func (c *Client) classify(response *http.Response, body []byte) error {
	code := text.Line(gjson.GetBytes(body, "error.code").Str, 60)
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, code))
	switch n := response.StatusCode; {
	case n == http.StatusPaymentRequired || code == "QUOTA_LIMITED":
		return fmt.Errorf("%w (%s), as the quota is used up", ErrRefused, status)
	case n == http.StatusForbidden && c.config.Service == SearXNG:
		return fmt.Errorf("%w (%s): add json to search.formats in its settings.yml", ErrRefused, status)
	case n == http.StatusUnauthorized || n == http.StatusForbidden || code == "SUBSCRIPTION_TOKEN_INVALID":
		return fmt.Errorf("%w (%s): check the key in the variable that agent.web.api_key_env names", ErrRefused, status)
	case n == http.StatusNotFound:
		return fmt.Errorf("%w (%s): check agent.web.url", ErrRefused, status)
	case n == http.StatusTooManyRequests || n == http.StatusRequestTimeout || n >= 500:
		// Brave lists a wait for each of its limits, the shortest first.
		first, _, _ := strings.Cut(cmp.Or(response.Header.Get("Retry-After"), response.Header.Get("X-RateLimit-Reset")), ",")
		seconds, _ := strconv.ParseUint(first, 10, 16)
		return &busy{status, time.Duration(seconds) * time.Second}
	}
	return fmt.Errorf("%w, but %s", errDoubtful, status)
}

func searxngHits(body []byte) (hits []hit, _ error) {
	var answer struct {
		Results      []struct{ URL, Title, Content string }
		Unresponsive json.RawMessage `json:"unresponsive_engines"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.Results == nil {
		return nil, unreadable(body)
	}
	// It answers 200 even when all its engines have failed.
	if len(answer.Results) == 0 && len(gjson.ParseBytes(answer.Unresponsive).Array()) > 0 {
		return nil, fmt.Errorf("%w, and these engines failed: %s", errDoubtful, answer.Unresponsive)
	}
	for _, r := range answer.Results {
		hits = append(hits, hit{r.URL, r.Title, r.Content})
	}
	return hits, nil
}

func braveHits(body []byte) ([]hit, error) {
	var answer struct {
		Type string
		Web  struct{ Results []hit } // absent if there are none
	}
	if json.Unmarshal(body, &answer) != nil || answer.Type != "search" {
		return nil, unreadable(body)
	}
	for i, h := range answer.Web.Results {
		answer.Web.Results[i] = hit{h.URL, html.UnescapeString(h.Title), html.UnescapeString(h.Description)}
	}
	return answer.Web.Results, nil
}

func unreadable(body []byte) error {
	return fmt.Errorf("its answer of %s is no list of results: check agent.web.url and agent.web.service", text.Count(len(body), "byte"))
}
