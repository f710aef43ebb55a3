package chat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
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
	Content          content     `json:"content"`
	Refusal          string      `json:"refusal"`
	ReasoningContent string      `json:"reasoning_content"`
	Reasoning        string      `json:"reasoning"`
	ToolCalls        []callDelta `json:"tool_calls"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
}

// content is a string, or at some servers a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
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
	return json.Unmarshal(data, (*string)(a))
}

type usage struct {
	PromptTokens     int64    `json:"prompt_tokens"`
	CompletionTokens int64    `json:"completion_tokens"`
	CacheHitTokens   int64    `json:"prompt_cache_hit_tokens"`
	Cost             *float64 `json:"cost"`
	PromptDetails    struct {
		CachedTokens int64 `json:"cached_tokens"`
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
	calls              []*partialCall
	usage              trajectory.Usage
}

type partialCall struct {
	index     *int
	id, name  string
	arguments []byte
}

func (a *accumulator) add(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	var c chunk
	err := json.Unmarshal(data, &c)
	if u := c.Usage; u != nil && u.PromptTokens+u.CompletionTokens > 0 { // some servers repeat it, as a running total
		a.usage = trajectory.Usage{
			InputTokens: u.PromptTokens, OutputTokens: u.CompletionTokens, CostUSD: u.Cost,
			CachedTokens: max(u.PromptDetails.CachedTokens, u.CacheHitTokens), ReasoningTokens: u.CompletionDetails.ReasoningTokens,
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

// check refuses a reply that the server did not finish.
func (a *accumulator) check() error {
	switch a.finish {
	case "":
		return a.client.Broken("the reply ended before it was finished")
	case "error", "abort":
		return a.client.Broken("the server ended the reply with %q", a.finish)
	case "insufficient_system_resource":
		return &model.Error{Class: model.Overload, Message: a.finish}
	}
	return nil
}

func (a *accumulator) reply(asked string) model.Reply {
	message := trajectory.Message{Role: trajectory.RoleAssistant, Content: a.content.String(), Reasoning: a.reasoning.String()}
	if a.reasoningField == "" {
		var found bool
		if message.Reasoning, message.Content, found = wire.SplitThinking(message.Content); found {
			a.reasoningField = wire.ThinkBlock
		}
	}
	if a.reasoningField != "" {
		message.Native = &trajectory.Native{API: api, Model: asked, ReasoningField: a.reasoningField}
	}
	for _, call := range a.calls {
		message.ToolCalls = append(message.ToolCalls, trajectory.NewToolCall(call.id, call.name, string(call.arguments)))
	}
	finish := model.FinishStop
	switch {
	case a.finish == "length" || a.finish == "max_tokens" || a.finish == "model_length":
		finish = model.FinishLength
	case a.finish == "content_filter":
		finish = model.FinishFiltered
	case len(a.calls) > 0: // whatever the server says
		finish = model.FinishToolCalls
	case a.refused:
		finish = model.FinishRefusal
	}
	return model.Reply{Message: message, Model: cmp.Or(a.model, asked), Finish: finish, Usage: a.usage}
}
