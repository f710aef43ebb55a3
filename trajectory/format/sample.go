package format

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/pyjson"
	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/trajectory"
)

// Sample is one conversation to train on. An assistant's turn with an Origin is not to be trained on.
type Sample struct {
	Messages []trajectory.Message
	Tools    []trajectory.Tool
	Metadata *Metadata          // nil to leave it out, as strict loaders need
	Record   *trajectory.Record // that it comes from; only swebench needs it
	Passed   bool               // for a format with Labels
	Rejected *Sample            // for a format with Pairs: a worse episode of the same task
	// InlineReasoning puts reasoning in a leading think block, even in a format that has a field for it.
	InlineReasoning bool
	Tokens          *TokenRow // for [Tokens], which needs nothing else
}

// TokenRow is a row of token ids, with the fields that docs/tokens.md lists.
type TokenRow = rollout.Row

// Metadata says where a sample came from.
type Metadata struct {
	ID         string   `json:"id"          parquet:"id"`
	TaskID     string   `json:"task_id"     parquet:"task_id"`
	TaskHash   string   `json:"task_hash"   parquet:"task_hash"`
	Variant    string   `json:"variant"     parquet:"variant"`
	Sample     int      `json:"sample"      parquet:"sample"`
	Part       int      `json:"part"        parquet:"part"` // the row's number within its episode, from 0
	Model      string   `json:"model"       parquet:"model"`
	Status     string   `json:"status"      parquet:"status"`
	StopReason string   `json:"stop_reason" parquet:"stop_reason"`
	Reward     *float64 `json:"reward"      parquet:"reward"`
}

// MetadataOf returns the metadata of one of an episode's rows.
func MetadataOf(r *trajectory.Record, part int) *Metadata {
	return &Metadata{
		ID: r.ID, TaskID: r.TaskID, TaskHash: r.TaskHash, Variant: r.Variant, Sample: r.Sample, Part: part,
		Model: r.Model, Status: string(r.Status), StopReason: string(r.StopReason), Reward: r.Reward,
	}
}

// MarshalJSON writes a reward of 1 as 1.0, or a loader would take the column for integers.
func (m Metadata) MarshalJSON() ([]byte, error) {
	type fields Metadata
	return jsontext.Marshal(struct {
		fields
		Reward *pyjson.Float `json:"reward"`
	}{fields(m), (*pyjson.Float)(m.Reward)})
}

// WithoutSystem returns the sample without the system turns that open it.
func (s Sample) WithoutSystem() Sample {
	return s.edited(func(messages []trajectory.Message) []trajectory.Message { return messages[countSystem(messages):] })
}

// WithSystem returns the sample with this text in place of the system turns that open it.
func (s Sample) WithSystem(text string) Sample {
	return s.WithoutSystem().edited(func(messages []trajectory.Message) []trajectory.Message {
		return slices.Insert(messages, 0, trajectory.Message{Role: trajectory.RoleSystem, Content: text})
	})
}

// WithoutReasoning returns the sample with no reasoning in it.
func (s Sample) WithoutReasoning() Sample {
	return s.edited(func(messages []trajectory.Message) []trajectory.Message {
		for i := range messages {
			messages[i].Reasoning, messages[i].Native = "", nil
		}
		return messages
	})
}

// edited applies an edit to a copy of the messages, on both sides of a pair.
func (s Sample) edited(edit func([]trajectory.Message) []trajectory.Message) Sample {
	if s.Messages = edit(slices.Clone(s.Messages)); s.Rejected != nil {
		s.Rejected = new(s.Rejected.edited(edit))
	}
	return s
}

func countSystem(messages []trajectory.Message) (n int) {
	for n < len(messages) && messages[n].Role == trajectory.RoleSystem {
		n++
	}
	return n
}

// placed returns a message's content, and its reasoning field if it needs one. That may be
// empty: without the field, templates and readers take a think tag in the content for reasoning.
func (s Sample) placed(m trajectory.Message) (content string, reasoning *string) {
	switch {
	case m.Reasoning != "" && s.InlineReasoning:
		return thinkBlock(m.Reasoning) + "\n\n" + m.Content, nil
	case m.Reasoning != "", m.Role == trajectory.RoleAssistant && strings.Contains(m.Content, thinkEnd):
		return m.Content, &m.Reasoning
	}
	return m.Content, nil
}

// tools gives every tool a schema, which templates take for granted.
func (s Sample) tools() []trajectory.Tool {
	tools := append([]trajectory.Tool{}, s.Tools...)
	for i := range tools {
		if f := &tools[i].Function; !isObject(f.Parameters) {
			f.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
	}
	return tools
}

// toolsText has the tools as JSON text, so that every row has one schema.
func (s Sample) toolsText() string { return jsontext.String(s.tools()) }

// toolList has each tool as JSON, and is nil for none.
func (s Sample) toolList() (list []json.RawMessage) {
	for _, tool := range s.tools() {
		list = append(list, json.RawMessage(jsontext.String(tool)))
	}
	return list
}
