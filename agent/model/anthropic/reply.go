package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/internal/wire"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// callPlace stands for a call among a message's native blocks.
const callPlace = `{"type":"tool_use"}`

type message struct {
	Model      string            `json:"model"`
	Content    []json.RawMessage `json:"content"`
	StopReason string            `json:"stop_reason"`
	Usage      struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Read    int64 `json:"cache_read_input_tokens"`
		Written int64 `json:"cache_creation_input_tokens"`
		Details struct {
			Thinking int64 `json:"thinking_tokens"`
		} `json:"output_tokens_details"`
	} `json:"usage"`
}

// event is one of a stream, or with the type "message", a whole reply.
type event struct {
	Type  string          `json:"type"`
	Error json.RawMessage `json:"error"`
	Index int             `json:"index"`
	Start message         `json:"message"`
	Block json.RawMessage `json:"content_block"`
	Delta delta           `json:"delta"`
	message
}

// delta is a piece of a block, or the start of one.
type delta struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	PartialJSON string          `json:"partial_json"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	StopReason  string          `json:"stop_reason"`
}

type block struct {
	raw             json.RawMessage
	start           delta
	text, signature strings.Builder
}

func (b *block) add(d delta) {
	b.text.WriteString(d.Text + d.Thinking + d.PartialJSON)
	b.signature.WriteString(d.Signature)
}

// accumulator finds blocks by index, since some servers keep several open at once.
type accumulator struct {
	client      *wire.Client
	model, stop string
	blocks      []*block
	byIndex     map[int]*block
	usage       trajectory.Usage
}

func (a *accumulator) Finished() bool { return a.stop != "" }

func (a *accumulator) Usage() trajectory.Usage { return a.usage }

func (a *accumulator) Add(data []byte) error {
	var e event
	switch err := jsontext.Read(data, &e); {
	case e.Type == "error" || wire.IsSet(e.Error):
		return a.client.Failure(data)
	case err != nil:
		return a.client.Broken("the reply cannot be read (%v): %s", err, data)
	}
	switch e.Type {
	case "message_start":
		a.note(&e.Start)
	case "content_block_start":
		a.open(e.Index, e.Block)
	case "content_block_delta":
		if a.byIndex[e.Index] == nil {
			return a.client.Broken("the reply goes on with a block that it never began")
		}
		a.byIndex[e.Index].add(e.Delta)
	case "message_delta", "message":
		a.note(&e.message)
		a.stop = cmp.Or(e.Delta.StopReason, e.StopReason, a.stop)
	case "message_stop":
		return wire.ErrEnd
	}
	return nil
}

// note takes in running totals. This API counts cached tokens beside the input, not in it.
func (a *accumulator) note(m *message) {
	u, total := &m.Usage, &a.usage
	fresh := max(u.Input, total.InputTokens-total.CachedTokens-total.CacheWriteTokens)
	total.CachedTokens, total.CacheWriteTokens = max(total.CachedTokens, u.Read), max(total.CacheWriteTokens, u.Written)
	total.InputTokens = fresh + total.CachedTokens + total.CacheWriteTokens
	total.OutputTokens, total.ReasoningTokens = max(total.OutputTokens, u.Output), max(total.ReasoningTokens, u.Details.Thinking)
	a.model = cmp.Or(m.Model, a.model)
	for i, raw := range m.Content {
		a.open(i, raw)
	}
}

func (a *accumulator) open(index int, raw json.RawMessage) {
	b := &block{raw: raw}
	_ = json.Unmarshal(raw, &b.start) // a kind of block that is not known goes back as it came
	b.add(b.start)
	if a.byIndex == nil {
		a.byIndex = map[int]*block{}
	}
	a.blocks, a.byIndex[index] = append(a.blocks, b), b
}

func (a *accumulator) Reply(asked string) (model.Reply, error) {
	m := trajectory.Message{Role: trajectory.RoleAssistant}
	var thoughts []string
	var kept []json.RawMessage
	native, ends := false, 0
	for _, b := range a.blocks {
		text, raw := b.text.String(), string(b.raw)
		switch b.start.Type {
		case "text":
			if m.Content, raw = m.Content+text, jsontext.String(textBlock{Type: "text", Text: text}); strings.TrimSpace(text) == "" {
				continue
			}
		case "tool_use":
			m.ToolCalls, raw = append(m.ToolCalls, trajectory.NewToolCall(b.start.ID, b.start.Name, cmp.Or(text, a.input(b)))), callPlace
		case "thinking":
			thoughts, native = append(thoughts, text), true
			raw = `{"type":"thinking","thinking":` + jsontext.String(text) + `,"signature":` + jsontext.String(b.signature.String()) + "}"
		default:
			native = true
		}
		if raw != "" {
			kept = append(kept, json.RawMessage(raw))
		}
		if !strings.HasSuffix(b.start.Type, "thinking") {
			ends = len(kept)
		}
	}
	// A turn may not end in thinking, which a reply that was cut does, and unsigned at that.
	if native && ends > 0 {
		m.Native = &trajectory.Native{API: api, Model: asked, Items: json.RawMessage(jsontext.String(kept[:ends]))}
	}
	if m.Reasoning = strings.TrimSpace(strings.Join(thoughts, "\n\n")); m.Reasoning == "" {
		m.Reasoning, m.Content, _ = wire.SplitThinking(m.Content)
	}
	reply := model.Reply{Message: m, Model: a.model, Finish: wire.Finish(m)}
	switch a.stop {
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		reply.Finish = model.FinishLength
	case "refusal":
		reply.Finish = model.FinishRefusal
	}
	return reply, nil
}

// input returns the arguments that came with the start of a call. In a stream they
// are a stand-in, which must not pass for the arguments of a call that was cut.
func (a *accumulator) input(b *block) string {
	if string(b.start.Input) == "{}" && a.stop != "tool_use" {
		return ""
	}
	return string(b.start.Input)
}
