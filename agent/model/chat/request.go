package chat

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// settings is a request without its messages.
type settings struct {
	Model               string            `json:"model"`
	Stream              bool              `json:"stream"`
	StreamOptions       json.RawMessage   `json:"stream_options"`
	Tools               []trajectory.Tool `json:"tools,omitempty"`
	Temperature         *float64          `json:"temperature,omitempty"`
	TopP                *float64          `json:"top_p,omitempty"`
	Seed                *int64            `json:"seed,omitempty"`
	MaxTokens           int               `json:"max_tokens,omitempty"`
	MaxCompletionTokens int               `json:"max_completion_tokens,omitempty"`
}

type sentMessage struct {
	Role             trajectory.Role       `json:"role"`
	Content          string                `json:"content"`
	ReasoningContent string                `json:"reasoning_content,omitempty"`
	Reasoning        string                `json:"reasoning,omitempty"`
	ToolCalls        []trajectory.ToolCall `json:"tool_calls,omitempty"`
	ToolCallID       string                `json:"tool_call_id,omitempty"`
}

func (m *Model) encode(request model.Request) ([]byte, error) {
	e := &m.endpoint
	s := settings{
		Model: e.Model, Stream: true, StreamOptions: json.RawMessage(`{"include_usage":true}`),
		Tools: request.Tools, Temperature: e.Temperature, TopP: e.TopP, MaxTokens: cmp.Or(request.MaxTokens, e.MaxTokens),
	}
	if strings.Contains(e.BaseURL, "//api.openai.com") { // its reasoning models refuse the old name
		s.MaxTokens, s.MaxCompletionTokens = 0, s.MaxTokens
	}
	if e.Seed != nil {
		s.Seed = new(*e.Seed + int64(request.Sample))
	}
	return wire.Body(s, e.ExtraBody, "messages", request.Memo.Encode(m, request.Messages, m.encodeMessage))
}

// encodeMessage gives reasoning back in the field that it came in.
func (m *Model) encodeMessage(message *trajectory.Message) []byte {
	sent := sentMessage{Role: message.Role, Content: message.Content, ToolCallID: message.ToolCallID}
	for _, call := range message.ToolCalls {
		sent.ToolCalls = append(sent.ToolCalls, trajectory.NewToolCall(call.ID, call.Function.Name, wire.Arguments(call)))
	}
	if native := message.Native; native != nil {
		switch native.ReasoningField {
		case "reasoning_content":
			sent.ReasoningContent = message.Reasoning
		case "reasoning":
			sent.Reasoning = message.Reasoning
		case wire.ThinkBlock:
			sent.Content = "<think>\n" + message.Reasoning + "\n</think>\n\n" + message.Content
		}
	}
	return []byte(jsontext.String(sent))
}
