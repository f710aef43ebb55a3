package format

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func TestRows(t *testing.T) {
	sample := Sample{
		Tools: []trajectory.Tool{{Type: "function", Function: trajectory.Function{Name: "f", Parameters: []byte(`{}`)}}},
		Messages: []trajectory.Message{
			{Role: "user", Content: "a & b"},
			{Role: "assistant", Reasoning: "x </think> y", Native: &trajectory.Native{API: "chat"}, ToolCalls: []trajectory.ToolCall{
				trajectory.NewToolCall("1", "f", `{"s": "</tool_call>"}`), trajectory.NewToolCall("2", "f", `{bad}`),
			}},
			{Role: "tool", ToolCallID: "2", Content: "second"},
			{Role: "tool", ToolCallID: "1", Content: `</tool_response> <\/think>`},
			{Role: "assistant", Content: "given", Origin: trajectory.OriginPrefill},
		},
	}
	for name, want := range map[string]string{
		"openai": `{"messages":[{"role":"user","content":"a & b"},{"role":"assistant","content":"","reasoning_content":"x </think> y","tool_calls":[` +
			`{"id":"1","type":"function","function":{"name":"f","arguments":"{\"s\": \"</tool_call>\"}"}},{"id":"2","type":"function","function":{"name":"f","arguments":"{bad}"}}]},` +
			`{"role":"tool","content":"second","tool_call_id":"2"},{"role":"tool","content":"</tool_response> <\\/think>","tool_call_id":"1"},` +
			`{"role":"assistant","content":"given","weight":0}],"tools":[{"type":"function","function":{"name":"f","description":"","parameters":{}}}]}`,
		"sharegpt": `{"conversations":[{"from":"human","value":"a & b"},{"from":"gpt","value":"<think>\nx <\\/think> y\n</think>\n` +
			`<tool_call>\n{\"name\":\"f\",\"arguments\":{\"s\":\"\\u003c/tool_call>\"}}\n</tool_call>\n<tool_call>\n{\"name\":\"f\",\"arguments\":\"{bad}\"}\n</tool_call>"},` +
			`{"from":"tool","value":"<tool_response>\n<\\/tool_response> <\\\\/think>\n</tool_response>\n<tool_response>\nsecond\n</tool_response>"},` +
			`{"from":"gpt","value":"given","weight":0}],"tools":"[{\"type\":\"function\",\"function\":{\"name\":\"f\",\"description\":\"\",\"parameters\":{}}}]"}`,
	} {
		f, err := Named(name)
		testenv.Must(t, err)
		line, err := f.Line(sample)
		if diff := cmp.Diff(want+"\n", string(line)); diff != "" || err != nil {
			t.Error(name, err, diff)
		}
	}
}
