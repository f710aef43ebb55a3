package relay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// chatRequest is all that is read of a request. No other field reaches the model.
type chatRequest struct {
	Messages []struct {
		Role             trajectory.Role       `json:"role"`
		Content          content               `json:"content"`
		ReasoningContent json.RawMessage       `json:"reasoning_content"`
		ToolCalls        []trajectory.ToolCall `json:"tool_calls"`
		ToolCallID       string                `json:"tool_call_id"`
	} `json:"messages"`
	Tools          []trajectory.Tool `json:"tools"`
	ToolChoice     json.RawMessage   `json:"tool_choice"`
	ResponseFormat struct {
		Type string `json:"type"`
	} `json:"response_format"`
	N             int  `json:"n"`
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	Temperature         *float64 `json:"temperature"`
	TopP                *float64 `json:"top_p"`
	MaxTokens           int      `json:"max_tokens"`
	MaxCompletionTokens int      `json:"max_completion_tokens"`
	Seed                *int64   `json:"seed"`
	Stop                stops    `json:"stop"`
}

// content is text, given as a string or in parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var texts []string
	for _, part := range parts {
		if texts = append(texts, part.Text); part.Type != "text" {
			return fmt.Errorf("a part of type %q cannot be relayed: send only text", text.Line(part.Type, 40))
		}
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

// stops is one string or several.
type stops []string

func (s *stops) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(s))
}

// forModel returns what the model is asked, less the settings that fixed has.
func (q *chatRequest) forModel(fixed model.Sampling) (request model.Request, err error) {
	switch {
	case len(q.Messages) == 0:
		return request, errors.New("there are no messages")
	case q.N > 1:
		return request, errors.New("n must be 1: make a call for each reply")
	}
	for i, sent := range q.Messages {
		m := trajectory.Message{Role: sent.Role, Content: text.Valid(string(sent.Content)), ToolCallID: sent.ToolCallID}
		switch m.Role {
		case "developer":
			m.Role = trajectory.RoleSystem
		case trajectory.RoleAssistant:
			_ = json.Unmarshal(sent.ReasoningContent, &m.Reasoning) // anything but text is none
			for _, call := range sent.ToolCalls {
				m.ToolCalls = append(m.ToolCalls, trajectory.NewToolCall(call.ID, call.Function.Name, call.Function.Arguments))
			}
		case trajectory.RoleSystem, trajectory.RoleUser, trajectory.RoleTool:
		default:
			return request, fmt.Errorf("message %d cannot have the role %q", i, text.Line(string(m.Role), 40))
		}
		request.Messages = append(request.Messages, m)
	}
	for i, tool := range q.Tools {
		if tool.Type != "function" || tool.Function.Name == "" {
			return request, fmt.Errorf("tool %d must be a function with a name", i)
		}
		var schema bytes.Buffer
		if json.Compact(&schema, tool.Function.Parameters) != nil || schema.String() == "null" {
			schema = *bytes.NewBufferString(`{"type":"object","properties":{}}`)
		}
		tool.Function.Parameters = schema.Bytes()
		request.Tools = append(request.Tools, tool)
	}
	request.NoCalls, request.Sampling = string(q.ToolChoice) == `"none"`, q.sampling(fixed)
	return request, nil
}

func (q *chatRequest) sampling(fixed model.Sampling) (s model.Sampling) {
	if fixed.Temperature == nil {
		s.Temperature = q.Temperature
	}
	if fixed.TopP == nil {
		s.TopP = q.TopP
	}
	if fixed.MaxTokens == 0 {
		s.MaxTokens = max(cmp.Or(q.MaxCompletionTokens, q.MaxTokens), 0)
	}
	if fixed.Seed == nil {
		s.Seed = q.Seed
	}
	if fixed.Stop == nil && len(q.Stop) > 0 {
		s.Stop = q.Stop
	}
	return s
}

// ignored names what would shape the reply, and cannot be passed on.
func (q *chatRequest) ignored() (fields []string) {
	if !slices.Contains([]string{"", "null", `"auto"`, `"none"`}, string(q.ToolChoice)) {
		fields = append(fields, "tool_choice")
	}
	if q.ResponseFormat.Type != "" && q.ResponseFormat.Type != "text" {
		fields = append(fields, "response_format")
	}
	return fields
}

// completion is a whole reply, or a chunk of a streamed one.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *said   `json:"message,omitempty"`
	Delta        *said   `json:"delta,omitempty"`
	FinishReason *string `json:"finish_reason"`
}

type said struct {
	Role             trajectory.Role `json:"role,omitempty"`
	Content          *string         `json:"content"`
	ReasoningContent string          `json:"reasoning_content,omitempty"`
	ToolCalls        []saidCall      `json:"tool_calls,omitempty"`
}

type saidCall struct {
	Index *int `json:"index,omitempty"`
	trajectory.ToolCall
}

type usage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
	Prompt           struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	Completion struct {
		ReasoningTokens int64 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// created never varies, in case an agent shows it to the model.
const created = 1_700_000_000

// answer writes a reply as the request asked for it. A stream comes all at once, as only a whole reply is known to be good.
func (q *chatRequest) answer(reply model.Reply, name string) response {
	m, u := reply.Message, reply.Usage
	used := &usage{PromptTokens: u.InputTokens, CompletionTokens: u.OutputTokens, TotalTokens: u.InputTokens + u.OutputTokens}
	used.Prompt.CachedTokens, used.Completion.ReasoningTokens = u.CachedTokens, u.ReasoningTokens
	message := &said{Role: trajectory.RoleAssistant, ReasoningContent: m.Reasoning}
	if m.Content != "" || len(m.ToolCalls) == 0 {
		message.Content = &m.Content
	}
	for i, call := range m.ToolCalls {
		if message.ToolCalls = append(message.ToolCalls, saidCall{ToolCall: call}); q.Stream {
			message.ToolCalls[i].Index = &i
		}
	}
	finish := string(reply.Finish)
	if reply.Finish == model.FinishRefusal || finish == "" {
		finish = string(model.FinishStop)
	}
	k := keyOf(m)
	c := completion{ID: fmt.Sprintf("chatcmpl-%x", k[:12]), Object: "chat.completion", Created: created, Model: name}
	if !q.Stream {
		c.Choices, c.Usage = []choice{{Message: message, FinishReason: &finish}}, used
		return ok(jsonType, jsontext.String(c))
	}

	var events strings.Builder
	send := func(used *usage, choices ...choice) {
		c.Object, c.Choices, c.Usage = "chat.completion.chunk", append([]choice{}, choices...), used
		events.WriteString("data: " + jsontext.String(c) + "\n\n")
	}
	send(nil, choice{Delta: message})
	send(nil, choice{Delta: &said{}, FinishReason: &finish})
	if q.StreamOptions.IncludeUsage {
		send(used)
	}
	return ok("text/event-stream", events.String()+"data: [DONE]\n\n")
}
