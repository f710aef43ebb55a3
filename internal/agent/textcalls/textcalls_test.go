package textcalls

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/volley/volley/trajectory"
)

var tools = toolList{{Function: trajectory.Function{Name: "ls", Parameters: []byte(`{"properties":{"p":{"type":"string"},"n":{"type":"integer"}}}`)}}}

const ds, kimiCall = "<｜tool▁call▁begin｜>", "<|tool_call_begin|>functions.ls:0<|tool_call_argument_begin|>"

// Each case is a parser, a reply, and the text and calls that it holds.
var cases = [][3]string{
	{"hermes", "So.\n<tool_call>\n{\"name\": \"ls\",\n \"arguments\": {\"p\":\n\"123\"}}\n</tool_call>", "So.\n|ls{\"p\":\n\"123\"}"},
	{"qwen", `<tool_call>{"name":"ls","arguments":{"p":"</tool_call><tool_call>"}}</tool_call><tool_call>{"name":"ls"}`, `|ls{"p":"</tool_call><tool_call>"}|ls{}`},
	{"hermes", `<tool_call>{"name":"ls",bad}</tool_call><tool_call>{"name":"ls","arguments":"{\"n\":1}"}</tool_call>`, `|ls{"name":"ls",bad}|ls{"n":1}`},
	{"hermes", `Write <tool_call> to call.`, ""},
	{"qwen3_coder", "So.<tool_call>\n<function=ls>\n<parameter=p>\n123\n</parameter>\n<parameter=n>\n123\n</parameter>\n</function>\n</tool_call>", `So.|ls{"p":"123","n":123}`},
	{"qwen3_coder", "<tool_call><function=ls><parameter=p>\n  a\n</function>b\n\n</parameter></function></tool_call>", `|ls{"p":"  a\n</function>b\n"}`},
	{"qwen3_coder", "<function=ls><parameter=p>a</function><function=ls><parameter=p>b</parameter></function>", `|ls<ls><parameter=p>a|ls{"p":"b"}`},
	{"qwen3_coder", "<function=ls><parameter=p>a</parameter><parameter=n>1", `|ls<ls><parameter=p>a</parameter><parameter=n>1`},
	{"llama3_json", `<|python_tag|>{"name":"ls","parameters":{"p":"a"}}; {"name":"ls","arguments":{}}`, `|ls{"p":"a"}|ls{}`},
	{"llama4_json", ` {"name":"ls","parameters":{"p":"a"}}`, `|ls{"p":"a"}`},
	{"llama3_json", `{"name":"Ada","age":3}`, ""},
	{"mistral", `So.[TOOL_CALLS][{"name":"ls","arguments":{"p":"a"}},{"name":"ls","arguments":{}}]`, `So.|ls{"p":"a"}|ls{}`},
	{"mistral", `[TOOL_CALLS]ls{bad[TOOL_CALLS]ls[ARGS]{"p":"a"}`, `|ls{bad|ls{"p":"a"}`},
	{"deepseek_v3", "So.<｜tool▁calls▁begin｜>" + ds + "function<｜tool▁sep｜>ls\n```json\n{\"p\":\n\"```\"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>", "So.|ls{\"p\":\n\"```\"}"},
	{"deepseek_v3_1", "<｜tool▁calls▁begin｜>" + ds + "ls<｜tool▁sep｜>{bad<｜tool▁call▁end｜>" + ds + `ls<｜tool▁sep｜>{"p":"a"}<｜tool▁call▁end｜>`, `|ls{bad|ls{"p":"a"}`},
	{"kimi_k2", "So.<|tool_calls_section_begin|>" + kimiCall + `{"p":"a"}<|tool_call_end|><|tool_calls_section_end|>`, `So.|functions.ls:0ls{"p":"a"}`},
	{"glm45", "<tool_call>ls\n<arg_key>p</arg_key>\n<arg_value>123</arg_value>\n<arg_key>n</arg_key>\n<arg_value>4</arg_value>\n</tool_call>", `|ls{"p":"123","n":4}`},
	{"glm47", "<tool_call>ls<arg_key>p</arg_key></tool_call><tool_call>ls</tool_call>", `|ls<ls><arg_key>p</arg_key>|ls{}`},
}

func TestParsers(t *testing.T) {
	for _, c := range cases {
		got, calls := parsers[c[0]](c[1], tools)
		for _, call := range calls {
			got += "|" + call.ID + call.Function.Name + call.Function.Arguments
		}
		if len(calls) == 0 {
			got = ""
		}
		if got != c[2] {
			t.Errorf("%s: %q\n got %q\nwant %q", c[0], c[1], got, c[2])
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, c := range cases {
		f.Add(c[1])
	}
	f.Fuzz(func(t *testing.T, reply string) {
		for name, parse := range parsers {
			content, calls := parse(reply, tools)
			if !strings.HasPrefix(reply, content) {
				t.Errorf("%s made up the text %q", name, content)
			}
			for _, call := range calls {
				if !isName(call.Function.Name) || utf8.ValidString(reply) && !utf8.ValidString(call.Function.Arguments) {
					t.Errorf("%s gave %+v", name, call)
				}
			}
		}
	})
}
