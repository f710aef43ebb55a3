package wire

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/volley/volley/agent/model"
)

func TestClassify(t *testing.T) {
	openai := func(kind, code, message string) string {
		return `{"error":{"message":"` + message + `","type":"` + kind + `","param":null,"code":"` + code + `"}}`
	}
	anthropic := func(kind, message string) string {
		return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"},"request_id":"r"}`
	}
	numbered := func(code, message string) string {
		return `{"error":{"code":` + code + `,"message":"` + message + `"}}`
	}
	flat := func(code, message string) string {
		return `{"object":"error","message":"` + message + `","type":"E","code":` + code + `}`
	}
	gemini := func(code, status, message string) string {
		return `[{"error":{"code":` + code + `,"message":"` + message + `","status":"` + status + `"}}]`
	}
	for name, c := range map[string]struct {
		status int
		body   string
		want   model.Class
	}{
		"OpenAI rate":             {429, openai("tokens", "rate_limit_exceeded", "m"), model.RateLimit},
		"OpenAI slow down":        {429, openai("", "slow_down", "m"), model.RateLimit},
		"OpenAI quota":            {429, openai("insufficient_quota", "insufficient_quota", "m"), model.Billing},
		"OpenAI credit":           {429, openai("", "credit_balance_exhausted", "m"), model.Billing},
		"OpenAI spend limit":      {429, openai("", "project_spend_limit_exceeded", "m"), model.Billing},
		"OpenAI usage limit":      {429, openai("", "organization_usage_limit_exceeded", "m"), model.Billing},
		"OpenAI overload":         {503, openai("", "server_is_overloaded", "m"), model.Overload},
		"OpenAI context":          {400, openai("invalid_request_error", "context_length_exceeded", "m"), model.ContextOverflow},
		"OpenAI key":              {401, openai("invalid_request_error", "invalid_api_key", "m"), model.Auth},
		"OpenAI model":            {404, openai("invalid_request_error", "model_not_found", "m"), model.UnknownModel},
		"OpenAI parameter":        {400, openai("invalid_request_error", "unsupported_value", "not with this model"), model.BadRequest},
		"OpenAI chunk":            {200, openai("server_error", "", "m"), model.Server},
		"Responses context":       {400, openai("", "", "Your input exceeds the context window"), model.ContextOverflow},
		"Responses prompt":        {400, openai("", "invalid_prompt", "m"), model.ContentPolicy},
		"Responses bio":           {200, `{"code":"bio_policy","message":"m"}`, model.ContentPolicy},
		"Responses event":         {200, `{"type":"error","code":"rate_limit_exceeded","message":"m"}`, model.RateLimit},
		"Anthropic rate":          {429, anthropic("rate_limit_error", "m"), model.RateLimit},
		"Anthropic billing":       {402, anthropic("billing_error", "m"), model.Billing},
		"Anthropic own limit":     {400, anthropic("invalid_request_error", "You have reached your specified API usage limits"), model.Billing},
		"Anthropic spend limit":   {429, `{"type":"error","error":{"type":"rate_limit_error","message":"m","details":{"error_code":"enforced_spend_limit_reached"}}}`, model.Billing},
		"Anthropic overload":      {529, anthropic("overloaded_error", "m"), model.Overload},
		"Anthropic event":         {200, anthropic("overloaded_error", "m"), model.Overload},
		"Anthropic context":       {400, anthropic("invalid_request_error", "prompt is too long: 9 > 8"), model.ContextOverflow},
		"Anthropic bytes":         {413, anthropic("request_too_large", "m"), model.ContextOverflow},
		"Anthropic model":         {404, anthropic("not_found_error", "model: x"), model.UnknownModel},
		"Anthropic signature":     {400, anthropic("invalid_request_error", "bound to a different conversation"), model.BadRequest},
		"OpenRouter rate":         {429, numbered("429", "m"), model.RateLimit},
		"OpenRouter credit":       {402, numbered("402", "m"), model.Billing},
		"OpenRouter upstream":     {502, numbered("502", "m"), model.Server},
		"OpenRouter no provider":  {503, numbered("503", "m"), model.Overload},
		"OpenRouter in a 200":     {200, numbered("429", "m"), model.RateLimit},
		"OpenRouter context":      {400, `{"error":{"code":400,"message":"m","metadata":{"error_type":"context_length_exceeded"}}}`, model.ContextOverflow},
		"OpenRouter policy":       {403, `{"error":{"code":403,"message":"m","metadata":{"error_type":"content_policy_violation"}}}`, model.ContentPolicy},
		"OpenRouter moderation":   {403, `{"error":{"code":403,"message":"m","metadata":{"reasons":["x"],"flagged_input":"y"}}}`, model.ContentPolicy},
		"OpenRouter model":        {400, numbered("400", "x is not a valid model ID"), model.UnknownModel},
		"vLLM context":            {400, numbered("400", "This model's maximum context length is 8"), model.ContextOverflow},
		"vLLM chunk":              {200, numbered("500", "m"), model.Server},
		"vLLM old, model":         {404, flat("404", "The model x does not exist."), model.UnknownModel},
		"SGLang queue":            {503, flat("503", "The request queue is full."), model.Overload},
		"SGLang context 1":        {400, flat("400", "The input is longer than the model's context length"), model.ContextOverflow},
		"SGLang context 2":        {400, flat("400", "Input length exceeds the maximum allowed length"), model.ContextOverflow},
		"llama.cpp context":       {400, `{"error":{"code":400,"message":"m","type":"exceed_context_size_error"}}`, model.ContextOverflow},
		"llama.cpp loading":       {503, numbered("503", "Loading model"), model.Overload},
		"llama.cpp bad output":    {500, numbered("500", "Failed to parse input at pos 53"), model.Server},
		"llama.cpp bad history":   {500, numbered("500", "Failed to parse tool call arguments as JSON"), model.BadRequest},
		"Ollama busy":             {503, `{"error":{"message":"server busy","type":"api_error","code":null}}`, model.Overload},
		"Ollama model":            {404, `{"error":"model 'x' not found"}`, model.UnknownModel},
		"DeepSeek balance":        {402, openai("unknown_error", "", "Insufficient Balance"), model.Billing},
		"Gemini rate":             {429, gemini("429", "RESOURCE_EXHAUSTED", "You exceeded your current quota, check your plan and billing details"), model.RateLimit},
		"Gemini daily":            {429, gemini("429", "RESOURCE_EXHAUSTED", "Quota GenerateRequestsPerDayPerProjectPerModel"), model.Billing},
		"Gemini context":          {400, gemini("400", "INVALID_ARGUMENT", "The input exceeds the maximum number of tokens allowed"), model.ContextOverflow},
		"Gemini key":              {400, gemini("400", "INVALID_ARGUMENT", "API key not valid"), model.Auth},
		"Gemini overload":         {503, gemini("503", "UNAVAILABLE", "m"), model.Overload},
		"a proxy's page":          {502, "<html>insufficient_quota</html>", model.Server},
		"a proxy's limit on size": {413, "<html>Too Large</html>", model.BadRequest},
		"a limit on the minute":   {413, openai("tokens", "rate_limit_exceeded", "m"), model.RateLimit},
		"no such path":            {404, `{"detail":"Not Found"}`, model.Server},
		"no body":                 {500, "", model.Server},
		// A server's fault must not become the agent's limit because it quotes the model.
		"quoted output": {500, numbered("500", "Failed to parse input: the prompt is too long, insufficient_quota"), model.Server},
	} {
		got := classify(c.status, nil, []byte(c.body))
		if got.Class != c.want || got.Message == "" || strings.HasPrefix(got.Message, "{") {
			t.Errorf("%s: got %q, %q; want %q", name, got.Class, got.Message, c.want)
		}
	}
}

func TestRetryHints(t *testing.T) {
	for _, c := range []struct {
		header http.Header
		body   string
		want   time.Duration
	}{
		{http.Header{"Retry-After": {"1.5"}}, "", 1500 * time.Millisecond},
		{http.Header{"Retry-After": {"9"}, "Retry-After-Ms": {"20"}}, "", 20 * time.Millisecond},
		{http.Header{"Retry-After": {"-1"}}, "", 0},
		{http.Header{"Retry-After": {"soon"}}, "", 0},
		{http.Header{"Retry-After": {"Mon, 02 Jan 2006 15:04:05 GMT"}}, "", 0},
		{http.Header{"X-Ratelimit-Remaining-Tokens": {"0"}, "X-Ratelimit-Reset-Tokens": {"6m0s"}}, "", 6 * time.Minute},
		{http.Header{"X-Ratelimit-Remaining-Tokens": {"0"}, "X-Ratelimit-Reset-Tokens": {"-1"}}, "", 0},
		{nil, `{"error":{"details":[{"retryDelay": "7s"}]}}`, 7 * time.Second},
	} {
		if got := classify(429, c.header, []byte(c.body)).RetryAfter; got != c.want {
			t.Errorf("%v %s: got %v, want %v", c.header, c.body, got, c.want)
		}
	}
	date := http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}
	if got := classify(402, date, nil); got.RetryAfter < 50*time.Minute || got.Class != model.RateLimit {
		t.Errorf("a 402 with a date to retry at: %+v", got)
	}
	if got := classify(500, http.Header{"X-Should-Retry": {"false"}}, nil); got.Class.Transient() {
		t.Errorf("told not to retry: %+v", got)
	}
}

func FuzzClassify(f *testing.F) {
	f.Add(429, []byte(`[{"error":{"error":"x","code":"429"}}]`))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		if got := classify(status, nil, body); got.Class == "" {
			t.Errorf("no class for %d %q", status, body)
		}
	})
}
