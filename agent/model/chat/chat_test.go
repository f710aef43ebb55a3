package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

var hello = []trajectory.Message{{Role: "user", Content: "hi"}}

// serve returns a model whose server always gives reply, and the last request that it got.
func serve(t *testing.T, endpoint model.Endpoint, reply fakeapi.Reply) (*Model, *fakeapi.Request) {
	t.Helper()
	last := new(fakeapi.Request)
	server := fakeapi.Start(func(_ context.Context, r fakeapi.Request) fakeapi.Reply { *last = r; return reply })
	t.Cleanup(server.Close)
	endpoint.Model, endpoint.BaseURL = "m", server.URL
	return New(endpoint), last
}

// stream returns events with these deltas, and then a finish reason if it is not empty.
func stream(finish string, deltas ...string) string {
	var events string
	for _, delta := range deltas {
		events += `data: {"error":null,"choices":[{"delta":{` + delta + `}}]}` + "\n\n"
	}
	if finish != "" {
		events += `data: {"choices":[{"delta":{},"finish_reason":"` + finish + `"}]}` + "\n\ndata: [DONE]\n\n"
	}
	return events
}

func piece(fields, name, arguments string) string {
	return fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, fields, name, arguments)
}

func brief(r model.Reply) string {
	s := fmt.Sprintf("%s|%s|%s", r.Finish, r.Message.Reasoning, r.Message.Content)
	for _, call := range r.Message.ToolCalls {
		s += fmt.Sprintf("|%s %s %s", call.ID, call.Function.Name, call.Function.Arguments)
	}
	return s
}

func TestReplies(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"reasoning_content": {stream("stop", `"reasoning_content":"a"`, `"reasoning_content":"b"`, `"content":"c"`), "stop|ab|c"},
		"reasoning":         {stream("stop", `"reasoning":"a"`, `"content":"c"`), "stop|a|c"},
		"both fields":       {stream("stop", `"reasoning":"a","reasoning_content":"a"`), "stop|a|"},
		"split think tags":  {stream("stop", `"content":"\n<th"`, `"content":"ink>a</thi"`, `"content":"nk>\n\nc <think>"`), "stop|a|c <think>"},
		"no opening tag":    {stream("stop", `"content":"a\n</think>\n\nc"`), "stop|a|c"},
		"cut in thought":    {stream("length", `"content":"<think>42"`), "length|42|"},
		"a tag mentioned":   {stream("stop", `"content":"write </think> there"`), "stop||write </think> there"},
		"refusal":           {stream("stop", `"refusal":"no"`), "refusal||no"},
		"filtered":          {stream("content_filter"), "content_filter||"},
		"comments, CRLF":    {strings.ReplaceAll("\n: busy\n\n"+stream("stop", `"content":"c"`), "\n", "\r\n"), "stop||c"},
		"no last newline":   {`data: {"choices":[{"delta":{"content":"c"},"finish_reason":"stop"}]}`, "stop||c"},
		"content in parts":  {stream("stop", `"content":[{"type":"text","text":"c"}]`), "stop||c"},
		"not streamed": {
			` {"choices":[{"finish_reason":"tool_calls","message":{"content":null,"tool_calls":[{"id":"1","function":{"name":"f","arguments":{"a":1}}},{"function":{"name":"f"}}]}}]}`,
			`tool_calls|||1 f {"a":1}| f `,
		},
		"interleaved calls": {
			stream("tool_calls", piece(`"index":0,"id":"1",`, "f", "{"), piece(`"index":1,"id":"2",`, "g", "{"), piece(`"index":0,`, "", "}"), piece(`"index":1,`, "", " }")),
			"tool_calls|||1 f {}|2 g { }",
		},
		"no index, and stop": {stream("stop", piece(`"id":"1",`, "f", "{"), piece(``, "", "}"), piece(`"id":"2",`, "f", "{}")), "tool_calls|||1 f {}|2 f {}"},
		"no index or id":     {stream("stop", piece(``, "f", "{}"), piece(``, "f", `{"a":1}`)), `tool_calls||| f {}| f {"a":1}`},
		"one id twice":       {stream("tool_calls", piece(`"index":0,"id":"1",`, "f", "{}"), piece(`"index":1,"id":"1",`, "g", "{}")), "tool_calls|||1 f {}|1 g {}"},
		"one index twice":    {stream("tool_calls", piece(`"index":0,"id":"1",`, "f", "{}"), piece(`"index":0,"id":"2",`, "f", "{}")), "tool_calls|||1 f {}|2 f {}"},
		"name in each piece": {stream("tool_calls", piece(`"index":0,"id":"1",`, "f", "{"), piece(`"index":0,"id":"1",`, "f", "}"), piece(`"index":0,"id":"1",`, "f", "")), "tool_calls|||1 f {}"},
		"id in each piece":   {stream("tool_calls", piece(`"index":0,"id":"1",`, "f", "{"), piece(`"index":0,"id":"2",`, "", "}")), "tool_calls|||1 f {}"},
	} {
		m, _ := serve(t, model.Endpoint{}, fakeapi.Fail(200, c.body))
		if reply, err := m.Generate(t.Context(), model.Request{Messages: hello}); brief(reply) != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, brief(reply), err, c.want)
		}
	}
}

func TestUsageIsTheLastOneGiven(t *testing.T) {
	m, _ := serve(t, model.Endpoint{}, fakeapi.Fail(200, `data: {"usage":{"prompt_tokens":9,"completion_tokens":1}}

data: {"model":"real","choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":5,"cost":0.5,"prompt_tokens_details":{"cached_tokens":3},"completion_tokens_details":{"reasoning_tokens":2}}}
`))
	reply, err := m.Generate(t.Context(), model.Request{Messages: hello})
	testenv.Must(t, err)
	want := trajectory.Usage{InputTokens: 9, OutputTokens: 5, CachedTokens: 3, ReasoningTokens: 2, CostUSD: new(0.5)}
	if diff := cmp.Diff(want, reply.Usage); diff != "" || reply.Model != "real" {
		t.Error(reply.Model, diff)
	}
}

func TestAFailureIsNeverAReply(t *testing.T) {
	partial := stream("", `"content":"half"`)
	after := func(then func(*http.Request)) fakeapi.Reply {
		return fakeapi.Reply{Raw: func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, partial)
			_ = http.NewResponseController(w).Flush()
			then(r)
		}}
	}
	for name, c := range map[string]struct {
		reply fakeapi.Reply
		want  model.Class
	}{
		"an error in a 200":   {fakeapi.Fail(200, `{"error":{"code":429,"message":"m"}}`), model.RateLimit},
		"an error as text":    {fakeapi.Fail(200, `{"error":"m"}`), model.Server},
		"an error chunk":      {fakeapi.Fail(200, partial+`data: {"error":{"message":"m"}}`+"\n\n"+stream("stop")), model.Server},
		"no finish reason":    {fakeapi.Fail(200, partial+"data: [DONE]\n\n"), model.Server},
		"half an event":       {fakeapi.Fail(200, partial+`data: {"cho`), model.Server},
		"nothing":             {fakeapi.Fail(200, ""), model.Server},
		"no choices":          {fakeapi.Fail(200, `{}`), model.Server},
		"a web page":          {fakeapi.Fail(200, `<html>hello</html>`), model.Server},
		"finish error":        {fakeapi.Fail(200, stream("error")), model.Server},
		"finish abort":        {fakeapi.Fail(200, stream("abort")), model.Server},
		"finish, no resource": {fakeapi.Fail(200, stream("insufficient_system_resource")), model.Overload},
		"a cut connection":    {after(func(*http.Request) { panic(http.ErrAbortHandler) }), model.Server},
		"a stalled stream":    {after(func(r *http.Request) { <-r.Context().Done() }), model.Server},
		"no headers":          {fakeapi.Reply{Raw: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }}, model.Server},
		"an echoed key":       {fakeapi.Fail(401, `{"error":{"message":"bad key sk-secret"}}`), model.Auth},
	} {
		m, _ := serve(t, model.Endpoint{Key: "sk-secret", IdleTimeout: time.Second}, c.reply)
		if _, err := m.Generate(t.Context(), model.Request{Messages: hello}); model.ClassOf(err) != c.want || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestRequest(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "for-openai")
	t.Setenv("OPENAI_ORG_ID", "for-openai")
	m, sent := serve(t, model.Endpoint{
		Temperature: new(0.0), Seed: new(int64(7)), MaxTokens: 5,
		ExtraBody: map[string]json.RawMessage{"top_k": []byte("3"), "stream_options": []byte("null")},
	}, fakeapi.Say("ok"))
	from := func(field string) trajectory.Message {
		return trajectory.Message{Role: "assistant", Content: "c", Reasoning: "r", Native: &trajectory.Native{API: api, Model: "m", ReasoningField: field}}
	}
	request := model.Request{Sample: 2, Memo: &model.Memo{}, Messages: []trajectory.Message{
		{Role: "user", Content: "an earlier turn, which the memo must not keep"},
	}}
	_, err := m.Generate(t.Context(), request)
	testenv.Must(t, err)
	request.Messages = []trajectory.Message{
		hello[0], from("reasoning"), from("reasoning_content"), from(wire.ThinkBlock),
		{Role: "assistant", ToolCalls: []trajectory.ToolCall{trajectory.NewToolCall("1", "f", `{"cut`)}}, {Role: "tool", ToolCallID: "1"},
	}
	_, err = m.Generate(t.Context(), request)
	testenv.Must(t, err)
	want := `{"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"c","reasoning":"r"},` +
		`{"role":"assistant","content":"c","reasoning_content":"r"},{"role":"assistant","content":"<think>\nr\n</think>\n\nc"},` +
		`{"role":"assistant","content":"","tool_calls":[{"id":"1","type":"function","function":{"name":"f","arguments":"{\"malformed_arguments\":\"{\\\"cut\"}"}}]},` +
		`{"role":"tool","content":"","tool_call_id":"1"}],"max_tokens":5,"model":"m","seed":9,"stream":true,"temperature":0,"top_k":3}`
	if diff := cmp.Diff(want, string(sent.Body)); diff != "" {
		t.Error(diff)
	}
	if headers := fmt.Sprint(sent.Header); strings.Contains(headers, "for-openai") || sent.Header["Authorization"] != nil {
		t.Errorf("sent %s", headers)
	}
}

func TestAKeyFollowsNoRedirect(t *testing.T) {
	elsewhere, sent := serve(t, model.Endpoint{}, fakeapi.Say("ok"))
	m, _ := serve(t, model.Endpoint{Key: "sk-secret"}, fakeapi.Fail(307, "", "Location", elsewhere.endpoint.BaseURL+"/chat/completions"))
	_, err := m.Generate(t.Context(), model.Request{Messages: hello})
	if failure, ok := errors.AsType[*model.Error](err); !ok || !failure.NoAPI || sent.Body != nil {
		t.Errorf("got %v, and the other server got %q", err, sent.Body)
	}
}

func TestConnectionsAreUsedAgain(t *testing.T) {
	const wave = 32
	var opened atomic.Int32
	var arrived sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		_, _ = io.WriteString(w, stream("stop"))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	m := New(model.Endpoint{BaseURL: server.URL})
	for range 5 {
		var calls sync.WaitGroup
		arrived.Add(wave)
		for range wave {
			calls.Go(func() {
				if _, err := m.Generate(t.Context(), model.Request{Messages: hello}); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	if opened.Load() >= 2*wave {
		t.Errorf("five waves of %d opened %d connections", wave, opened.Load())
	}
}

func FuzzStream(f *testing.F) {
	f.Add(stream("stop", `"content":"<think>a"`, piece(`"index":0,"id":"1",`, "f", "{")))
	client := wire.NewClient(&model.Endpoint{})
	f.Fuzz(func(t *testing.T, body string) {
		reply, err := client.Exchange(&accumulator{client: client}, func(response **http.Response) error {
			*response = &http.Response{Body: io.NopCloser(strings.NewReader(body))}
			return nil
		})
		if _, unstorable := json.Marshal(reply); unstorable != nil || err != nil && model.ClassOf(err) == "" {
			t.Errorf("got %v, %v", err, unstorable)
		}
	})
}
