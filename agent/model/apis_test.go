package model_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/anthropic"
	"github.com/volley/volley/agent/model/chat"
	"github.com/volley/volley/agent/model/responses"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

// canned is a model whose server always gives one response, and keeps the last request.
type canned struct {
	model.Model
	sent string
}

func newCanned(t testing.TB, api string, endpoint model.Endpoint, status int, body string) *canned {
	c := &canned{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		if c.sent = fmt.Sprint(r.URL.Path, " ", r.Header, " ", string(sent)); !json.Valid(sent) {
			t.Errorf("the request is not JSON: %s", sent)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	if endpoint.BaseURL = server.URL + "/v1"; endpoint.Model == "" {
		endpoint.Model = "m"
	}
	c.Model = map[string]model.Model{"chat": chat.New(endpoint), "responses": responses.New(endpoint), "anthropic": anthropic.New(endpoint)}[api]
	return c
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func question() model.Request {
	return model.Request{
		Session:  "s1",
		Messages: []trajectory.Message{{Role: "system", Content: "sys"}, {Role: "user", Content: "hi"}},
		Tools:    []trajectory.Tool{{Type: "function", Function: trajectory.Function{Name: "f", Parameters: []byte(`{}`)}}},
	}
}

func brief(r model.Reply, err error) string {
	if err != nil {
		return string(model.ClassOf(err))
	}
	s := fmt.Sprintf("%s %d/%d+%d|%s|%s", r.Finish, r.Usage.CachedTokens, r.Usage.InputTokens, r.Usage.OutputTokens, r.Message.Reasoning, r.Message.Content)
	for _, call := range r.Message.ToolCalls {
		s += "|" + call.Function.Name + call.Function.Arguments
	}
	return s
}

var (
	claudeThinks = events(
		`{"type":"message_start","message":{"model":"m","content":[],"usage":{"input_tokens":1,"cache_read_input_tokens":6,"cache_creation_input_tokens":3}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`, `{"type":"ping"}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"SIG"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"RED"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"x\":1}"}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"b","name":"f","input":{}}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5}}`, `{"type":"message_stop"}`)
	responsesThinks = events(
		`{"type":"response.output_item.added","item":{"type":"reasoning","id":"r","encrypted_content":"PART"}}`,
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"WHOLE"}}`,
		`{"type":"response.output_item.done","item":{"type":"message","id":"t","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"so"}]}}`,
		`{"type":"response.output_item.done","item":{"type":"function_call","id":"fc","call_id":"a","name":"f","arguments":"{}"}}`,
		`{"type":"response.completed","response":{"status":"completed","error":null,"usage":{"input_tokens":10,"output_tokens":5,"input_tokens_details":{"cached_tokens":6}}}}`)
)

func chatCalls(deltas ...string) string {
	for i, delta := range deltas {
		deltas[i] = `{"choices":[{"delta":{` + delta + `}}]}`
	}
	return events(append(deltas, `{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]},"finish_reason":"stop"}]}`)...)
}

// Each case answers twice. The second request must carry the first reply as its provider wants it.
func TestReasoningGoesBackAsEachProviderWants(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "for-anthropic")
	for name, c := range map[string]struct {
		api         string
		endpoint    model.Endpoint
		body, reply string
		sent        []string // with a leading !, must be absent
	}{
		"Anthropic": {"anthropic", model.Endpoint{Key: "k1", ReasoningEffort: "high", Stop: []string{"X"}}, claudeThinks, `tool_calls 6/10+5|hm||f{"x":1}|f{}`, []string{
			"/v1/messages ", "X-Api-Key:[k1]", "Bearer k1", "!for-anthropic", `"stop_sequences":["X"]`, `"output_config":{"effort":"high"}`, `"max_tokens":16000`,
			`{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"SIG"},{"type":"redacted_thinking","data":"RED"},` +
				`{"type":"tool_use","id":"a","name":"f","input":{"x":1}},{"type":"tool_use","id":"b","name":"f","input":{}}]},` +
				`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"},{"type":"tool_result","tool_use_id":"b","content":"ok"}]}`,
			`"system":[{"type":"text","text":"sys","cache_control":{"type":"ephemeral"}}]`, `},"cache_control":{"type":"ephemeral"}}`,
		}},
		"Anthropic, no cache": {"anthropic", model.Endpoint{NoCache: true}, claudeThinks, "", []string{"!cache_control", "!X-Api-Key"}},
		"Responses": {"responses", model.Endpoint{Provider: model.OpenAI, ReasoningEffort: "low", MaxTokens: 9}, responsesThinks, "tool_calls 6/10+5|hm|so|f{}", []string{
			"/v1/responses ", `"encrypted_content":"WHOLE"},{"type":"message","id":"t","role":"assistant","phase":"commentary"`, "!PART", `"store":false`,
			`{"type":"function_call","id":"fc","call_id":"a","name":"f","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"ok"}`,
			`"max_output_tokens":9`, `"reasoning":{"effort":"low"`, `"prompt_cache_key":"s1"`, `"strict":false`,
		}},
		"OpenRouter": {"chat", model.Endpoint{Provider: model.OpenRouter, Model: "anthropic/claude", ReasoningEffort: "low", Headers: map[string]string{"X-Title": "t"}}, chatCalls(
			`"reasoning":"h","reasoning_details":[{"type":"reasoning.text","text":"h","format":"F","signature":""}]`,
			`"reasoning":"m","reasoning_details":[{"type":"reasoning.text","text":"m"}]`, `"reasoning_details":[{"type":"reasoning.text","signature":"SIG"}]`,
			`"reasoning_details":[{"type":"reasoning.encrypted","data":"ENC"}]`), "tool_calls 0/0+0|hm||f{}", []string{
			`"reasoning_details":[{"format":"F","signature":"SIG","text":"hm","type":"reasoning.text"},{"data":"ENC","type":"reasoning.encrypted"}]`,
			`"reasoning":{"effort":"low"},"session_id":"s1","cache_control":`, `"text":"sys","cache_control":`, "X-Title:[t]", "!reasoning_effort",
		}},
		"Gemini": {"chat", model.Endpoint{Provider: model.Gemini}, chatCalls(
			`"tool_calls":[{"id":"g","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"SIG"}}}]`), "",
			[]string{`"arguments":"{}"},"extra_content":{"google":{"thought_signature":"SIG"}}},{"id":"a"`, "!skip_"}},
		"Gemini, unsigned":     {"chat", model.Endpoint{Provider: model.Gemini}, chatCalls(), "", []string{"skip_thought_signature_validator"}},
		"DeepSeek":             {"chat", model.Endpoint{Provider: model.DeepSeek}, chatCalls(`"reasoning_content":"hm"`), "", []string{`"reasoning_content":"hm"`}},
		"DeepSeek, no thought": {"chat", model.Endpoint{Provider: model.DeepSeek}, chatCalls(), "", []string{`"reasoning_content":""`}},
		"Ollama":               {"chat", model.Endpoint{Provider: model.Ollama, MaxTokens: 9}, chatCalls(`"reasoning":"hm"`), "", []string{`"reasoning":"hm"`, `"max_tokens":9`}},
		"OpenAI chat":          {"chat", model.Endpoint{Provider: model.OpenAI, MaxTokens: 9}, chatCalls(`"reasoning":"hm"`), "", []string{`!"hm"`, `"max_completion_tokens":9`, "!max_tokens"}},
	} {
		m, request := newCanned(t, c.api, c.endpoint, 200, c.body), question()
		reply, err := m.Generate(t.Context(), request)
		if got := brief(reply, err); err != nil || c.reply != "" && got != c.reply {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
		stored, _ := json.Marshal(reply.Message) // as the journal keeps it
		request.Messages = append(request.Messages, trajectory.Message{})
		testenv.Must(t, json.Unmarshal(stored, &request.Messages[2]))
		for _, call := range reply.Message.ToolCalls {
			request.Messages = append(request.Messages, trajectory.Message{Role: "tool", ToolCallID: call.ID, Content: "ok"})
		}
		_, err = m.Generate(t.Context(), request)
		testenv.Must(t, err)
		for _, part := range c.sent {
			if part, absent := strings.CutPrefix(part, "!"); strings.Contains(m.sent, part) == absent {
				t.Errorf("%s: %s should be absent: %v, in\n%s", name, part, absent, m.sent)
			}
		}
		// No other model gets what was signed for this one.
		for api, body := range map[string]string{"chat": chatCalls(), "responses": responsesThinks, "anthropic": claudeThinks} {
			other := newCanned(t, api, model.Endpoint{Model: "other"}, 200, body)
			if _, err := other.Generate(t.Context(), request); err != nil || strings.Contains(other.sent, "SIG") || strings.Contains(other.sent, "WHOLE") || !strings.Contains(other.sent, `"a"`) {
				t.Errorf("%s to %s: %v, %s", name, api, err, other.sent)
			}
		}
	}
}

func TestEndsOfStreams(t *testing.T) {
	claudeEnds := func(reason string) string {
		return strings.Replace(claudeThinks, `"stop_reason":"tool_use"`, `"stop_reason":"`+reason+`"`, 1)
	}
	before := func(body, event string) string { head, _, _ := strings.Cut(body, `data: {"type":"`+event); return head }
	unfinished := before(responsesThinks, "response.completed")
	for _, c := range [][3]string{
		{"anthropic", before(claudeThinks, "message_delta"), "server error"},
		{"anthropic", before(claudeThinks, "message_delta") + "event: error\n" + events(`{"type":"error","error":{"type":"overloaded_error","message":"m"}}`), "overload"},
		{"anthropic", claudeEnds("refusal"), "refusal"},
		{"anthropic", claudeEnds("max_tokens"), `length 6/10+5|hm||f{"x":1}|f.`}, // the cut call has no arguments, not empty ones
		{"anthropic", claudeEnds("model_context_window_exceeded"), "length"},
		{"responses", unfinished, "server error"},
		{"responses", unfinished + events(`{"type":"error","code":"rate_limit_exceeded","message":"m"}`), "rate limit"},
		{"responses", unfinished + events(`{"type":"response.failed","response":{"status":"failed","error":{"code":"context_length_exceeded","message":"m"}}}`), "context overflow"},
		{"responses", unfinished + events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`), "content_filter"},
		{"responses", unfinished + events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), "length"},
	} {
		if got := brief(newCanned(t, c[0], model.Endpoint{}, 200, c[1]).Generate(t.Context(), question())) + "."; !strings.HasPrefix(got, c[2]) {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func FuzzStreams(f *testing.F) {
	f.Add(claudeThinks)
	f.Add(responsesThinks)
	f.Fuzz(func(t *testing.T, body string) {
		for _, api := range []string{"responses", "anthropic"} {
			m, request := newCanned(t, api, model.Endpoint{}, 200, body), question()
			reply, err := m.Generate(t.Context(), request)
			if err != nil && model.ClassOf(err) == "" {
				t.Errorf("an error with no class: %v", err)
			}
			request.Messages = append(request.Messages, reply.Message)
			_, _ = m.Generate(t.Context(), request) // the server checks that this is JSON
		}
	})
}

// TestCapturedReplies plays back real replies of llama.cpp. Four are from routes that
// are not for chatting, and must not pass for an answer.
func TestCapturedReplies(t *testing.T) {
	dir := testenv.Data(t, "tiny-model/replies") + "/"
	data, err := os.ReadFile(dir + "index.json")
	testenv.Must(t, err)
	var index []struct {
		File, Path string
		Status     int
		Request    struct {
			Limit int `json:"max_output_tokens"`
		}
	}
	testenv.Must(t, json.Unmarshal(data, &index))
	for _, entry := range index {
		body, err := os.ReadFile(dir + entry.File)
		testenv.Must(t, err)
		api := "chat"
		if strings.Contains(entry.Path, "/messages") {
			api = "anthropic"
		} else if strings.Contains(entry.Path, "/responses") {
			api = "responses"
		}
		reply, err := newCanned(t, api, model.Endpoint{MaxTokens: entry.Request.Limit}, entry.Status, string(body)).Generate(t.Context(), question())
		got := string(model.ClassOf(err))
		if m := reply.Message; err == nil {
			got = fmt.Sprintf("%s %d+%d, %d of reasoning, %d of text", reply.Finish, reply.Usage.InputTokens, reply.Usage.OutputTokens, len(m.Reasoning), len(m.Content))
			for _, call := range m.ToolCalls {
				got += fmt.Sprintf(", %s with %d", call.Function.Name, len(call.Function.Arguments))
			}
		}
		if got != captured[entry.File] {
			t.Errorf("%s: got %q, want %q", entry.File, got, captured[entry.File])
		}
	}
	if len(index) != 33 {
		t.Errorf("%d replies", len(index))
	}
}

// captured has each reply's class of failure, or its ending, tokens in and out, and sizes in bytes.
var captured = map[string]string{
	"apply-template.json":                      "server error",
	"chat-after-tool-result.json":              "stop 403+6, 0 of reasoning, 5 of text",
	"chat-context-fills-while-generating.json": "length 2029+19, 0 of reasoning, 29 of text",
	"chat-logprobs-tools-stream.json":          "bad request",
	"chat-logprobs-tools.json":                 "length 291+2, 0 of reasoning, 2 of text",
	"chat-logprobs.json":                       "length 21+2, 0 of reasoning, 2 of text",
	"chat-max-completion-tokens.json":          "length 21+3, 0 of reasoning, 3 of text",
	"chat-named-tool-choice.json":              "stop 291+6, 0 of reasoning, 5 of text",
	"chat-reasoning-stream.sse":                "stop 21+23, 10 of reasoning, 4 of text",
	"chat-reasoning.json":                      "stop 21+23, 10 of reasoning, 4 of text",
	"chat-stream.sse":                          "stop 21+6, 0 of reasoning, 5 of text",
	"chat-tool-cut-by-length.json":             "length 291+53, 0 of reasoning, 5 of text, bash with 14",
	"chat-tool-required-stream.sse":            "tool_calls 291+59, 0 of reasoning, 5 of text, bash with 15",
	"chat-tool-required.json":                  "tool_calls 291+59, 0 of reasoning, 5 of text, bash with 15",
	"chat.json":                                "stop 21+6, 0 of reasoning, 5 of text",
	"completion-token-ids.json":                "server error",
	"error-bad-arguments-in-history.json":      "bad request",
	"error-context-stream.json":                "context overflow",
	"error-context.json":                       "context overflow",
	"error-grammar-with-tools.json":            "bad request",
	"error-mid-stream.sse":                     "server error",
	"error-unparseable-output.json":            "server error",
	"messages-count-tokens.json":               "server error",
	"messages-error-context.json":              "context overflow",
	"messages-tool-stream.sse":                 "tool_calls 291+62, 0 of reasoning, 7 of text, bash with 17",
	"messages-tool.json":                       "tool_calls 291+95, 0 of reasoning, 4 of text, bash with 27",
	"messages.json":                            "stop 21+25, 0 of reasoning, 44 of text",
	"responses-cut-by-length.json":             "length 21+2, 0 of reasoning, 2 of text",
	"responses-error-previous-id.json":         "bad request",
	"responses-tool-stream.sse":                "tool_calls 291+59, 0 of reasoning, 5 of text, bash with 15",
	"responses-tool.json":                      "tool_calls 291+59, 0 of reasoning, 5 of text, bash with 15",
	"responses.json":                           "stop 21+6, 0 of reasoning, 5 of text",
	"tokenize.json":                            "server error",
}
