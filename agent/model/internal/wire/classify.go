package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/volley/volley/agent/model"
)

// rule gives a class to a failure with one of its statuses (any, if it has none)
// whose codes or message hold one of its phrases (any, if it has none).
type rule struct {
	class    model.Class
	statuses []int
	phrases  []string
}

// inStream is the status of an error that came after HTTP 200, and names none of its own.
const inStream = 200

// rules are tried in order. Words come before statuses, because providers disagree
// on statuses: spent quota is a 429 at one, a 402 at another and a 400 at a third.
var rules = []rule{
	// llama.cpp says 500 of a history that it can never accept, and quotes output that it cannot parse.
	{model.BadRequest, []int{500}, []string{"failed to parse tool call arguments"}},
	{model.Server, []int{500}, []string{"failed to parse input"}},
	{model.Billing, nil, []string{
		"insufficient_quota", "billing_error", "billing_hard_limit", "credit_balance_exhausted", "spend_limit_",
		"usage_limit_exceeded", "credit balance is too low", "specified api usage limits", "workspace api usage limits",
	}},
	{model.Billing, []int{429}, []string{"perday", "per day", "per-day"}},
	{model.Billing, []int{403}, []string{"key limit exceeded"}},
	{model.Billing, []int{402}, nil},
	{model.Overload, []int{429, inStream}, []string{"overloaded", "queue is full", "server busy"}},
	{model.RateLimit, []int{429}, nil},
	{model.RateLimit, []int{inStream, 413}, []string{"rate_limit", "rate limit", "slow_down", "resource_exhausted"}},
	{model.ContextOverflow, nil, []string{
		"context_length_exceeded", "exceed_context_size", "maximum context length", "exceeds the context window",
		"prompt is too long", "model's context length", "exceeds the maximum allowed length",
		"exceeds the maximum number of tokens", "exceed context limit", "maximum model length",
	}},
	{model.ContextOverflow, []int{413}, []string{"request_too_large"}},
	{model.ContentPolicy, []int{400, 403, inStream}, []string{
		"content_policy", "content_filter", "invalid_prompt", "bio_policy", "requires moderation", "flagged_input", "content exists risk",
	}},
	{model.Auth, []int{401, 403}, nil},
	{model.Auth, []int{400, inStream}, []string{"api_key_invalid", "api key not valid", "invalid_api_key", "authentication_error"}},
	{model.UnknownModel, []int{400, 404, inStream}, []string{"model_not_found", "not a valid model", "model not exist", "no endpoints found"}},
	{model.UnknownModel, []int{404}, []string{"model"}},
	{model.Overload, []int{503, 529}, nil},
	{model.BadRequest, []int{400, 413, 415, 422}, nil},
	{model.BadRequest, []int{inStream}, []string{"invalid_request_error"}},
	{model.Server, nil, nil},
}

// problem is an error's body, in any of the shapes that providers give it.
type problem struct {
	Error   json.RawMessage `json:"error"`
	Message string          `json:"message"`
	Detail  json.RawMessage `json:"detail"`
	// These are matched as text, whatever their types.
	Type, Code, Status, Details, Metadata json.RawMessage
}

// parseProblem also reports whether the body was JSON at all.
func parseProblem(body []byte) (p problem, isJSON bool) {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	if json.Unmarshal(body, &p.Message) == nil {
		return p, true
	}
	if _ = json.Unmarshal(body, &p); IsSet(p.Error) { // fields of the wrong type are passed over
		return parseProblem(p.Error)
	}
	p.Message = cmp.Or(p.Message, string(p.Detail), string(body))
	return p, json.Valid(body)
}

// IsSet reports whether a JSON field is there and holds something.
func IsSet(raw json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", `""`, "{}", "false"}, string(raw))
}

// classify is the one place that says what kind of failure a response is.
func classify(status int, header http.Header, body []byte) *model.Error {
	p, isJSON := parseProblem(body)
	failure := &model.Error{Status: status, Message: cmp.Or(p.Message, http.StatusText(status)), RetryAfter: retryAfter(header, p.Details)}
	if code, err := strconv.Atoi(strings.Trim(string(p.Code), `"`)); err == nil && status == inStream && code >= 400 && code < 600 {
		status = code
	}
	words := strings.ToLower(p.Message + " " + string(bytes.Join([][]byte{p.Type, p.Code, p.Status, p.Details, p.Metadata}, nil)))
	if !isJSON && strings.Contains(words, "<html") { // a proxy's page, whose words mean nothing here
		words = ""
	}
	for _, r := range rules {
		has := func(phrase string) bool { return strings.Contains(words, phrase) }
		if (r.statuses == nil || slices.Contains(r.statuses, status)) && (r.phrases == nil || slices.ContainsFunc(r.phrases, has)) {
			failure.Class = r.class
			break
		}
	}
	switch {
	case status == http.StatusPaymentRequired && failure.RetryAfter > 0: // OpenRouter's budget for requests in flight
		failure.Class = model.RateLimit
	case header.Get("X-Should-Retry") == "true" && failure.Class == model.BadRequest:
		failure.Class = model.Server
	case header.Get("X-Should-Retry") == "false" && failure.Class == model.Server:
		failure.Class = model.BadRequest
	}
	failure.NoAPI = failure.Class == model.Server && (status/100 == 3 || status == 404 || status == 405 || status == 501 || status == 200 && !isJSON)
	if IsSet(p.Metadata) { // OpenRouter keeps the upstream's own words there
		failure.Message += " " + string(p.Metadata)
	}
	return failure
}

var retryDelay = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"retryDelay":\s*"([\d.]+s)"`) })

// retryAfter returns the wait that a server asks for, or zero.
func retryAfter(header http.Header, details []byte) time.Duration {
	positive := func(s string) time.Duration {
		d, _ := time.ParseDuration(s)
		return max(d, 0)
	}
	wait := cmp.Or(positive(header.Get("Retry-After-Ms")+"ms"), positive(header.Get("Retry-After")+"s"))
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil && wait == 0 {
		wait = max(time.Until(date), 0)
	}
	if match := retryDelay().FindSubmatch(details); match != nil && wait == 0 {
		wait = positive(string(match[1]))
	}
	for _, limit := range []string{"Requests", "Tokens"} {
		if wait == 0 && header.Get("X-Ratelimit-Remaining-"+limit) == "0" {
			wait = positive(header.Get("X-Ratelimit-Reset-" + limit))
		}
	}
	return wait
}
