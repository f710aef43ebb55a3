// Package fakeapi is a chat completions server on loopback, for tests and benchmarks.
// Like a real one, it streams in small pieces, counts tokens, and rejects a bad history.
// A request that is not streamed can have token ids, as from vLLM.
package fakeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// Request is what a client asked.
type Request struct {
	Model    string               `json:"model"`
	Messages []trajectory.Message `json:"messages"`
	Tools    []trajectory.Tool    `json:"tools"`
	Seed     int                  `json:"seed"`

	Stream         bool `json:"stream"`
	Logprobs       bool `json:"logprobs"`
	ReturnTokenIDs bool `json:"return_token_ids"`

	Body   []byte      `json:"-"`
	Header http.Header `json:"-"`
}

// Prompt returns the first user message.
func (r Request) Prompt() string {
	i := slices.IndexFunc(r.Messages, func(m trajectory.Message) bool { return m.Role == trajectory.RoleUser })
	return r.Messages[i].Content
}

// Turn returns how many replies the history holds.
func (r Request) Turn() (n int) {
	for _, m := range r.Messages {
		if m.Role == trajectory.RoleAssistant {
			n++
		}
	}
	return n
}

// Last returns the content of the last message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// Reply is what to answer.
type Reply struct {
	Content, Reasoning string
	Calls              []trajectory.FunctionCall
	Finish             string // by default, stop or tool_calls
	Piece              int    // the characters in a chunk of a stream; by default a 32nd of the text, and at least 16
	// Raw, if set, writes the whole response in place of the rest.
	Raw http.HandlerFunc
}

// Say returns a final answer.
func Say(content string) Reply { return Reply{Content: content} }

// Run returns a call of the terminal tool.
func Run(command string) Reply { return Call("terminal", `{"command":`+jsontext.String(command)+"}") }

// Call returns a call of any tool.
func Call(name, arguments string) Reply {
	return Reply{Calls: []trajectory.FunctionCall{{Name: name, Arguments: arguments}}}
}

// Fail returns a response with that status and body, and headers in pairs of name and value.
func Fail(status int, body string, headers ...string) Reply {
	return Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}}
}

// Server is a running fake.
type Server struct {
	URL    string // ends in /v1
	server *httptest.Server

	mu                  sync.Mutex
	requests            int
	inTokens, outTokens int64
}

// Start serves answer's replies. Its context ends when the client goes away.
func Start(answer func(context.Context, Request) Reply) *Server {
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"object":"list","data":[{"id":"fake"}]}`)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests++
		serial := s.requests
		s.mu.Unlock()
		request := Request{Header: r.Header}
		request.Body, _ = io.ReadAll(r.Body)
		var reply Reply
		if problem := check(&request); problem != "" {
			reply = Fail(http.StatusBadRequest, `{"error":{"type":"invalid_request_error","message":`+jsontext.String(problem)+"}}")
		} else {
			reply = answer(r.Context(), request)
		}
		switch {
		case reply.Raw != nil:
			reply.Raw(w, r)
		case r.Context().Err() != nil:
		case request.Stream:
			s.stream(w, request, reply, serial)
		default:
			s.whole(w, request, reply, serial)
		}
	})
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL + "/v1"
	return s
}

// Close stops the server, and drops calls that are under way.
func (s *Server) Close() {
	_ = s.server.Listener.Close() // first, or a client could come back and be waited for
	s.server.CloseClientConnections()
	s.server.Close()
}

// Requests returns how many calls have come.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Billed returns the tokens of every reply that has been sent.
func (s *Server) Billed() (input, output int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inTokens, s.outTokens
}

func (s *Server) bill(input, output int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inTokens, s.outTokens = s.inTokens+input, s.outTokens+output
}

// check decodes a request, and says what a strict server would hold against it.
func check(r *Request) string {
	if err := json.Unmarshal(r.Body, r); err != nil || len(r.Messages) == 0 {
		return fmt.Sprint("the request has no messages: ", err)
	}
	var open []string
	for _, m := range r.Messages {
		if i := slices.Index(open, m.ToolCallID); m.Role == trajectory.RoleTool && i >= 0 {
			open = slices.Delete(open, i, i+1)
		} else if m.Role == trajectory.RoleTool || len(open) > 0 {
			return "tool calls and their results do not match"
		}
		for _, call := range m.ToolCalls {
			if call.ID == "" || slices.Contains(open, call.ID) || !json.Valid([]byte(call.Function.Arguments)) {
				return "a tool call has no id of its own, or arguments that are not JSON"
			}
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return "a tool call has no result"
	}
	return ""
}

func (s *Server) stream(w http.ResponseWriter, request Request, reply Reply, serial int) {
	w.Header().Set("Content-Type", "text/event-stream")
	input, output := int64(len(request.Body)/4), int64(0)
	send := func(delta, finish string) {
		fmt.Fprintf(w, `data: {"id":"c%d","model":%q,"choices":[{"index":0,"delta":{%s},"finish_reason":%s}]}`+"\n\n", serial, request.Model, delta, finish)
	}
	pieces := func(format, text string) {
		for piece := range slices.Chunk([]rune(text), cmp.Or(reply.Piece, max(16, len(text)/32))) {
			send(fmt.Sprintf(format, jsontext.String(string(piece))), "null")
			output += int64(len(piece)+3) / 4
		}
	}
	send(`"role":"assistant","content":null`, "null")
	pieces(`"reasoning_content":%s`, reply.Reasoning)
	pieces(`"content":%s`, reply.Content)
	for i, call := range reply.Calls {
		send(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":"call_%d_%[1]d","type":"function","function":{"name":%[3]q,"arguments":""}}]`, i, serial, call.Name), "null")
		pieces(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%%s}}]`, i), call.Arguments)
	}
	send("", jsontext.String(reply.finish()))
	s.bill(input, output)
	fmt.Fprintf(w, `data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", input, output)
}
