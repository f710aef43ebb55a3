package chat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// chunk is one event of a stream, or a whole reply.
type chunk struct {
	Object  string          `json:"object"`
	Model   string          `json:"model"`
	Error   json.RawMessage `json:"error"`
	Usage   *usage          `json:"usage"`
	Choices []struct {
		Index        int             `json:"index"`
		Delta        *delta          `json:"delta"`
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
}

type delta struct {
	Content          content                      `json:"content"`
	Refusal          string                       `json:"refusal"`
	ReasoningContent string                       `json:"reasoning_content"`
	Reasoning        string                       `json:"reasoning"`
	ReasoningDetails []map[string]json.RawMessage `json:"reasoning_details"`
	ToolCalls        []callDelta                  `json:"tool_calls"`
}

type callDelta struct {
	Index        *int            `json:"index"`
	ID           string          `json:"id"`
	ExtraContent json.RawMessage `json:"extra_content"`
	Function     struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
}

// content is a string, or at some servers a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return jsontext.Read(data, (*string)(c))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += content(part.Text)
	}
	return err
}

// arguments is a string, or at some servers the object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*a = arguments(text.Valid(string(data)))
		return nil
	}
	return jsontext.Read(data, (*string)(a))
}

type usage struct {
	PromptTokens     int64    `json:"prompt_tokens"`
	CompletionTokens int64    `json:"completion_tokens"`
	CacheHitTokens   int64    `json:"prompt_cache_hit_tokens"`
	Cost             *float64 `json:"cost"`
	PromptDetails    struct {
		CachedTokens     int64 `json:"cached_tokens"`
		CacheWriteTokens int64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		ReasoningTokens int64 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// accumulator joins chunks into a reply.
type accumulator struct {
	client             *wire.Client
	model, finish      string
	content, reasoning strings.Builder
	reasoningField     string
	refused            bool
	details            details
	calls              []*partialCall
	usage              trajectory.Usage
}

type partialCall struct {
	index     *int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

func (a *accumulator) Finished() bool { return a.finish != "" }

func (a *accumulator) Usage() trajectory.Usage { return a.usage }

func (a *accumulator) Add(data []byte) error {
	var c chunk
	err := jsontext.Read(data, &c)
	if u := c.Usage; u != nil && u.PromptTokens+u.CompletionTokens > 0 { // some servers repeat it, as a running total
		a.usage = trajectory.Usage{
			InputTokens: u.PromptTokens, OutputTokens: u.CompletionTokens, CostUSD: u.Cost,
			CachedTokens: max(u.PromptDetails.CachedTokens, u.CacheHitTokens), CacheWriteTokens: u.PromptDetails.CacheWriteTokens,
			ReasoningTokens: u.CompletionDetails.ReasoningTokens,
		}
	}
	if wire.IsSet(c.Error) || c.Object == "error" || data[0] == '[' {
		return a.client.Failure(data)
	}
	if err != nil {
		return a.client.Broken("the reply cannot be read (%v): %s", err, data)
	}
	a.model = cmp.Or(c.Model, a.model)
	for _, choice := range c.Choices {
		if wire.IsSet(choice.Error) {
			return a.client.Failure(choice.Error)
		}
		if choice.Index != 0 {
			continue
		}
		a.finish = cmp.Or(choice.FinishReason, a.finish)
		if d := cmp.Or(choice.Delta, choice.Message); d != nil {
			a.addDelta(d, choice.Delta == nil)
		}
	}
	return nil
}

func (a *accumulator) addDelta(d *delta, whole bool) {
	a.content.WriteString(string(d.Content) + d.Refusal)
	a.refused = a.refused || d.Refusal != ""
	switch { // a server that has both sends the same text in each
	case d.ReasoningContent != "":
		a.reasoningField = "reasoning_content"
		a.reasoning.WriteString(d.ReasoningContent)
	case d.Reasoning != "":
		a.reasoningField = "reasoning"
		a.reasoning.WriteString(d.Reasoning)
	}
	for _, piece := range d.ReasoningDetails {
		a.details.add(piece)
	}
	for _, piece := range d.ToolCalls {
		call := a.continued(piece)
		if call == nil || whole {
			call = &partialCall{index: piece.Index}
			a.calls = append(a.calls, call)
		}
		call.id = cmp.Or(call.id, piece.ID)
		if call.name != piece.Function.Name {
			call.name += piece.Function.Name
		}
		call.arguments = append(call.arguments, piece.Function.Arguments...)
		if wire.IsSet(piece.ExtraContent) {
			call.extra = piece.ExtraContent
		}
	}
}

// continued returns the call that piece belongs to, or nil if it starts one. Neither
// index nor id can be trusted alone: servers omit each, and repeat each across calls.
func (a *accumulator) continued(piece callDelta) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if piece.Index != nil && (call.index == nil || *call.index != *piece.Index) {
			continue
		}
		named, otherID := piece.Function.Name != "", piece.ID != "" && call.id != "" && piece.ID != call.id
		if piece.Index == nil && otherID && !named && slices.ContainsFunc(a.calls, func(c *partialCall) bool { return c.id == piece.ID }) {
			continue
		}
		if named && call.name != "" && (otherID || json.Valid(call.arguments)) {
			if otherID || piece.Function.Arguments != "" || piece.Function.Name != call.name || piece.Index == nil {
				return nil
			}
		}
		return call
	}
	return nil
}

func (a *accumulator) Reply(asked string) (model.Reply, error) {
	reply := model.Reply{Message: a.message(asked), Model: a.model}
	switch reply.Finish = wire.Finish(reply.Message); a.finish {
	case "error", "abort":
		return reply, a.client.Broken("the server ended the reply with %q", a.finish)
	case "insufficient_system_resource":
		return reply, &model.Error{Class: model.Overload, Message: a.finish}
	case "length", "max_tokens", "model_length":
		reply.Finish = model.FinishLength
	case "content_filter":
		reply.Finish = model.FinishFiltered
	}
	if a.refused && reply.Finish == model.FinishStop {
		reply.Finish = model.FinishRefusal
	}
	return reply, nil
}

func (a *accumulator) message(asked string) trajectory.Message {
	message := trajectory.Message{Role: trajectory.RoleAssistant, Content: a.content.String(), Reasoning: a.reasoning.String()}
	native := trajectory.Native{API: api, Model: asked, ReasoningField: a.reasoningField}
	var kept items
	var detailed string
	kept.ReasoningDetails, detailed = a.details.finish()
	if message.Reasoning = cmp.Or(message.Reasoning, detailed); message.Reasoning == "" {
		var found bool
		if message.Reasoning, message.Content, found = wire.SplitThinking(message.Content); found {
			native.ReasoningField = wire.ThinkBlock
		}
	}
	for i, call := range a.calls {
		message.ToolCalls = append(message.ToolCalls, trajectory.NewToolCall(call.id, call.name, string(call.arguments)))
		if call.extra != nil {
			kept.ExtraContent = append(append(kept.ExtraContent, make([]json.RawMessage, i-len(kept.ExtraContent))...), call.extra)
		}
	}
	if kept.ReasoningDetails != nil || kept.ExtraContent != nil {
		native.Items = json.RawMessage(jsontext.String(kept))
	}
	if native.ReasoningField != "" || native.Items != nil {
		message.Native = &native
	}
	return message
}
