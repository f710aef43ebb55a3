package responses

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

type response struct {
	Model      string                  `json:"model"`
	Status     string                  `json:"status"`
	Error      json.RawMessage         `json:"error"`
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Output     []json.RawMessage       `json:"output"`
	Usage      struct {
		Input        int64    `json:"input_tokens"`
		Output       int64    `json:"output_tokens"`
		Cost         *float64 `json:"cost"`
		InputDetails struct {
			Cached  int64 `json:"cached_tokens"`
			Written int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
		OutputDetails struct {
			Reasoning int64 `json:"reasoning_tokens"`
		} `json:"output_tokens_details"`
	} `json:"usage"`
}

// event is one of a stream, or with no type, a whole response.
type event struct {
	Type     string          `json:"type"`
	Item     json.RawMessage `json:"item"`
	Response *response       `json:"response"`
	response
}

type item struct {
	functionCall
	Phase   string `json:"phase"`
	Content []part `json:"content"`
	Summary []part `json:"summary"`
}

type part struct{ Text, Refusal string }

// accumulator needs no deltas. Each item comes whole when it is done; the copy that announces it may be partial.
type accumulator struct {
	client *wire.Client
	limit  int // the output cap
	items  []json.RawMessage
	final  response
}

func (a *accumulator) Finished() bool { return a.final.Status != "" }

func (a *accumulator) Usage() trajectory.Usage {
	u := &a.final.Usage
	return trajectory.Usage{
		InputTokens: u.Input, OutputTokens: u.Output, CostUSD: u.Cost,
		CachedTokens: u.InputDetails.Cached, CacheWriteTokens: u.InputDetails.Written, ReasoningTokens: u.OutputDetails.Reasoning,
	}
}

func (a *accumulator) Add(data []byte) error {
	var e event
	switch err := jsontext.Read(data, &e); {
	case e.Type == "error" || wire.IsSet(e.Error):
		return a.client.Failure(data)
	case err != nil:
		return a.client.Broken("the reply cannot be read (%v): %s", err, data)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "":
		a.final = e.response
	case "output_item.done":
		a.items = append(a.items, e.Item)
	case "completed", "incomplete", "failed":
		a.final = *cmp.Or(e.Response, &response{})
		a.final.Status = cmp.Or(a.final.Status, kind)
		return wire.ErrEnd
	}
	return nil
}

func (a *accumulator) Reply(asked string) (model.Reply, error) {
	if status := a.final.Status; wire.IsSet(a.final.Error) {
		return model.Reply{}, a.client.Failure(a.final.Error)
	} else if status != "completed" && status != "incomplete" {
		return model.Reply{}, a.client.Broken("the server ended the reply as %q", status)
	}
	if len(a.final.Output) > len(a.items) { // an item that was cut is never done
		a.items = append(a.items, a.final.Output[len(a.items):]...)
	}
	message, refused, err := a.message(asked)
	reply := model.Reply{Message: message, Model: a.final.Model, Finish: wire.Finish(message)}
	switch {
	case a.final.Incomplete.Reason == "content_filter":
		reply.Finish = model.FinishFiltered
	case a.final.Status == "incomplete" || a.limit > 0 && a.final.Usage.Output >= int64(a.limit): // llama.cpp calls that completed
		reply.Finish = model.FinishLength
	case refused && reply.Finish == model.FinishStop:
		reply.Finish = model.FinishRefusal
	}
	return reply, err
}

func (a *accumulator) message(asked string) (message trajectory.Message, refused bool, err error) {
	message.Role = trajectory.RoleAssistant
	var thoughts []string
	var kept []json.RawMessage
	native, dangling := false, 0
	for _, raw := range a.items {
		var it item
		if err := json.Unmarshal(raw, &it); err != nil {
			return message, false, a.client.Broken("an item of the reply cannot be read (%v): %s", err, raw)
		}
		switch it.Type {
		case "reasoning":
			if len(it.Content) == 0 {
				it.Content = it.Summary
			}
			for _, p := range it.Content {
				thoughts = append(thoughts, p.Text)
			}
		case "message":
			for _, p := range it.Content {
				message.Content, refused = message.Content+p.Text+p.Refusal, refused || p.Refusal != ""
			}
		case "function_call":
			message.ToolCalls = append(message.ToolCalls, trajectory.NewToolCall(it.CallID, it.Name, it.Arguments))
			raw = json.RawMessage(`{"type":"function_call","id":` + jsontext.String(it.ID) + "}")
		}
		if dangling++; it.Type != "reasoning" {
			dangling = 0
		}
		kept, native = append(kept, raw), native || it.Type == "reasoning" || it.Phase != ""
	}
	// Reasoning that led to nothing, as in a reply that was cut, is refused when it comes back.
	if kept = kept[:len(kept)-dangling]; native && len(kept) > 0 {
		message.Native = &trajectory.Native{API: api, Model: asked, Items: json.RawMessage(jsontext.String(kept))}
	}
	if message.Reasoning = strings.Join(thoughts, "\n\n"); message.Reasoning == "" {
		message.Reasoning, message.Content, _ = wire.SplitThinking(message.Content)
	}
	return message, refused, nil
}
