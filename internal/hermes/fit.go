package hermes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/pyjson"
	"github.com/volley/volley/internal/tokens"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
	"github.com/volley/volley/trajectory/format"
)

const summaryPrefix = "[CONTEXT SUMMARY]:"

// fitter brings one row after another within the target. It is safe for concurrent use.
type fitter struct {
	*config
	tokenizer  *tokens.Tokenizer
	summariser compress.Summariser
}

// fit returns a row's line, which is the same bytes unless turns were removed.
func (f *fitter) fit(ctx context.Context, line []byte) ([]byte, rowMetrics, error) {
	var row struct{ Conversations []format.Turn }
	if !isObject(line) {
		return nil, rowMetrics{}, errNoObject
	} else if json.Unmarshal(line, &row) != nil {
		return nil, rowMetrics{}, errors.New(`its conversations are not a list of {"from": ..., "value": ...}`)
	}
	c, target := f.newConversation(row.Conversations), f.Compression.Target
	before := c.count(c.messages)
	if before <= target {
		return line, newRowMetrics(compress.Result{Before: before, After: before}, len(c.turns), target), nil
	}
	compressor := compress.Compressor{
		Tokenizer: c, Summariser: f.summariser, SummaryTokens: f.Compression.Summary, SummaryHeading: summaryPrefix + " ",
		KeepLast: f.Protected.Last, RemoveFirst: !f.Protected.GPT && !f.Protected.Tool, KeepOutput: true,
	}
	result, err := compressor.Plan(c.messages, nil, target)
	switch {
	case result.Request != nil:
		result, err = compressor.Fit(ctx, c.messages, nil, target)
	case errors.Is(err, compress.ErrMalformed):
	case f.Processing.SaveOverLimit: // the protected turns leave no room for a summary
		result, err = compressor.Shorten(ctx, c.messages, target)
	default:
		err = fmt.Errorf("%w: its protected turns leave no room within %d tokens, and save_over_limit is false", compress.ErrTooLong, target)
	}
	metrics := newRowMetrics(result, len(c.turns), target)
	if err == nil && metrics.Compressed {
		line, err = f.rewrite(line, c.shortened(gjson.GetBytes(line, "conversations").Array(), result), metrics)
	}
	return line, metrics, err
}

// rewrite keeps a row's other keys, and their order.
func (f *fitter) rewrite(line []byte, turns []any, metrics rowMetrics) ([]byte, error) {
	row := objectOf(gjson.ParseBytes(line)).with("conversations", turns)
	if f.Metrics.PerRow {
		row = row.with("compression_metrics", metrics)
	}
	return pyjson.Marshal(row)
}

// conversation shows a row to the compressor, with a message for each turn, and counts it as Hermes does.
type conversation struct {
	tokenizer *tokens.Tokenizer
	turns     []format.Turn
	messages  []trajectory.Message
	noticed   string            // the system turn as it is beside a summary, if that differs
	whole     map[string]string // the value of each turn that has calls, by the id of its first
	known     map[string]int
}

func (f *fitter) newConversation(turns []format.Turn) *conversation {
	c := &conversation{tokenizer: f.tokenizer, turns: turns, whole: map[string]string{}, known: map[string]int{}}
	if f.Output.AddNotice && len(turns) > 0 && turns[0].From == "system" && !strings.Contains(turns[0].Value, f.Output.Notice) {
		c.noticed = turns[0].Value + f.Output.Notice
	}
	caller := -1
	for i, turn := range turns {
		m := trajectory.Message{Role: trajectory.RoleUser, Content: turn.Value}
		switch turn.From {
		case "system":
			m.Role, caller = trajectory.RoleSystem, -1
		case "gpt":
			m.Role, caller = trajectory.RoleAssistant, i
		case "tool":
			if m.Role, m.ToolCallID = trajectory.RoleTool, strconv.Itoa(i); caller >= 0 {
				c.addCall(&c.messages[caller], m.ToolCallID)
			}
		default:
			if caller = -1; strings.HasPrefix(turn.Value, summaryPrefix) {
				m.Origin = trajectory.OriginSummary
			}
		}
		c.messages = append(c.messages, m)
	}
	return c
}

// addCall ties a tool turn to a reply. One turn answers all of the reply's blocks, so they become one call.
func (c *conversation) addCall(reply *trajectory.Message, id string) {
	var calls []json.RawMessage
	if reply.ToolCalls == nil {
		c.whole[id] = reply.Content
		blocks := strings.Split(reply.Content, "<tool_call>")
		reply.Content = blocks[0]
		for _, block := range blocks[1:] {
			if call, _, _ := strings.Cut(block, "</tool_call>"); json.Valid([]byte(call)) {
				calls = append(calls, json.RawMessage(call))
			} else {
				reply.Content += block
			}
		}
	}
	reply.ToolCalls = append(reply.ToolCalls, trajectory.NewToolCall(id, "tools", jsontext.String(object{{"calls", calls}})))
}

// Counter implements [compress.Tokenizer].
func (c *conversation) Counter([]trajectory.Tool) func([]trajectory.Message) (int, error) {
	return func(messages []trajectory.Message) (int, error) { return c.count(messages), nil }
}

// count sums the tokens of each value as it would be written, so the notice counts too.
func (c *conversation) count(messages []trajectory.Message) (total int) {
	for i, m := range messages {
		value := m.Content
		if m.ToolCalls != nil {
			value = c.whole[m.ToolCalls[0].ID]
		} else if i == 0 && c.noticed != "" && !slices.EqualFunc(messages, c.messages, sameContent) {
			value = c.noticed
		}
		if _, ok := c.known[value]; !ok {
			c.known[value] = len(c.tokenizer.Encode(value))
		}
		total += c.known[value]
	}
	return total
}

func sameContent(a, b trajectory.Message) bool { return a.Content == b.Content }

// shortened returns the turns that stay, each as it was written, with the summary and the notice.
func (c *conversation) shortened(written []gjson.Result, result compress.Result) (turns []any) {
	for i, turn := range written {
		switch _, removed := slices.BinarySearch(result.Removed, i); {
		case i == result.Span[1]-1:
			turns = append(turns, format.Turn{From: "human", Value: result.Messages[len(turns)].Content})
		case i == 0 && c.noticed != "":
			turns = append(turns, objectOf(turn).with("value", c.noticed))
		case !removed:
			turns = append(turns, json.RawMessage(turn.Raw))
		}
	}
	return turns
}
