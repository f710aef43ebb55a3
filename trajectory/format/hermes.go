package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/pyjson"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const defaultPreamble = `You can use the tools that are listed here, as JSON.
<tools>
{{ tools }}
</tools>
To use one, write its name and its arguments as one JSON object in a block like the one below. A turn may have several blocks.
<tool_call>
{"name": "NAME", "arguments": {"PARAMETER": "VALUE"}}
</tool_call>
The next turn has a <tool_response> block for each of your calls, in the same order.`

var toolsPlace = text.Pattern(`\{\{\s*tools\s*\}\}`)

// Hermes writes conversations as Hermes Agent does. The zero value has volley's own prose in its system turn.
type Hermes struct{ preamble string }

// NewHermes takes the prose of the system turn, in which {{ tools }} stands for their list.
func NewHermes(template string) (Hermes, error) {
	if !toolsPlace().MatchString(template) {
		return Hermes{}, errors.New("the system turn has no place for the tools: write {{ tools }} on a line between <tools> and </tools>")
	}
	return Hermes{template}, nil
}

type hermesRow struct {
	Conversations []Turn    `json:"conversations"      parquet:"conversations,list"`
	Metadata      *Metadata `json:"metadata,omitempty" parquet:"metadata"`
}

// Format returns the format "hermes", with this system turn.
func (h Hermes) Format() Format {
	return Format{python: true, shape: shapeOf(func(s Sample) (hermesRow, error) {
		turns, err := h.Turns(s)
		return hermesRow{turns, s.Metadata}, err
	})}
}

// Turns returns a row's conversations. The first turn has the sample's own system text, if
// any, and then the tools. An error wraps [ErrUnfit].
func (h Hermes) Turns(s Sample) ([]Turn, error) {
	all, err := exchanges(s.Messages)
	if err := cmp.Or(err, checkUnmasked(s.Messages)); err != nil {
		return nil, err
	}
	own := ""
	if all[0].Role == trajectory.RoleSystem {
		own, all = all[0].Content, all[1:]
	}
	turns := []Turn{{"system", h.system(own, s.tools())}}
	for _, e := range all {
		if e.Role != trajectory.RoleAssistant {
			turns = append(turns, Turn{speakers[e.Role], e.Content})
			continue
		}
		if turns = append(turns, Turn{"gpt", hermesReply(e.Message)}); e.results != nil {
			turns = append(turns, Turn{"tool", hermesResults(e)})
		}
	}
	return turns, nil
}

func (h Hermes) system(own string, tools []trajectory.Tool) string {
	sameName := func(a, b trajectory.Tool) bool { return a.Function.Name == b.Function.Name }
	if listed, ok := listedTools(own); ok && slices.EqualFunc(listed, tools, sameName) {
		return own // it came from Hermes
	}
	type listing struct {
		trajectory.Function
		Required *bool `json:"required"` // always null
	}
	list := make([]listing, len(tools))
	for i, tool := range tools {
		list[i].Function = tool.Function
	}
	listed := strings.NewReplacer("<tools>", `\u003ctools>`, "</tools>", `\u003c/tools>`).Replace(pythonText(list))
	return joinSome("\n\n", own, toolsPlace().ReplaceAllLiteralString(cmp.Or(h.preamble, defaultPreamble), listed))
}

func hermesReply(m trajectory.Message) string {
	// A model with no reasoning of its own is asked to think in these tags.
	const padStart, padEnd = "<REASONING_SCRATCHPAD>", "</REASONING_SCRATCHPAD>"
	thought, said := thinkStart+"\n"+thinkEnd+"\n", escape(m.Content)
	if pad, rest, ok := strings.Cut(strings.TrimSpace(said), padEnd); strings.TrimSpace(m.Reasoning) != "" {
		thought = thinkBlock(m.Reasoning) + "\n"
	} else if ok && strings.HasPrefix(pad, padStart) {
		thought, said = thinkStart+pad[len(padStart):]+thinkEnd, rest
	}
	if strings.TrimSpace(said) == "" {
		said = ""
	}
	blocks := []string{said}
	for _, call := range m.ToolCalls {
		blocks = append(blocks, callBlock(pythonCall(call)))
	}
	return strings.TrimSpace(thought + joinSome("\n", blocks...))
}

func hermesResults(e exchange) string {
	blocks := make([]string, len(e.results))
	for i, result := range e.results {
		content, err := pyjson.Reformat([]byte(result.Content))
		if err != nil || content[0] != '{' && content[0] != '[' {
			content = json.RawMessage(pythonText(result.Content))
		}
		envelope := `{"tool_call_id": ` + pythonText(result.ToolCallID) + `, "name": ` + pythonText(e.ToolCalls[i].Function.Name) + `, "content": ` + string(content) + "}"
		blocks[i] = resultStart + "\n" + escapeJSON(envelope) + "\n" + resultEnd
	}
	return strings.Join(blocks, "\n")
}

func pythonCall(call trajectory.ToolCall) string {
	return `{"name": ` + pythonText(call.Function.Name) + `, "arguments": ` + string(argumentsOf(call)) + "}"
}

// pythonText is for a value that always encodes.
func pythonText(v any) string {
	data, _ := pyjson.Reformat([]byte(jsontext.String(v)))
	return string(data)
}

// joinSome joins the parts that are not empty.
func joinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
