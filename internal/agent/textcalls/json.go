package textcalls

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/trajectory"
)

// These families write arguments as JSON.

// objectCalls reads {"name": ..., "arguments": ...}, or a list of them, up to one of the ends.
func objectCalls(block string, ends ...string) (calls []trajectory.ToolCall, rest string) {
	value, rest, ok := leadingJSON(block)
	if !ok {
		block, rest = cutAny(block, ends...)
		_, name, _ := strings.Cut(block, `"name"`)
		name, _, _ = leadingJSON(strings.TrimLeft(name, ": \t\r\n"))
		return one("", expr.Text([]byte(name)), strings.TrimSpace(block)), rest
	}
	if value[0] != '[' {
		value = "[" + value + "]"
	}
	var list []struct {
		ID, Name              string
		Arguments, Parameters json.RawMessage
	}
	_ = json.Unmarshal([]byte(value), &list) // what has no name is no call
	for _, call := range list {
		calls = append(calls, one(call.ID, call.Name, cmp.Or(expr.Text(call.Arguments), expr.Text(call.Parameters), "{}"))...)
	}
	return calls, rest
}

// arguments reads the JSON that block starts with, or else whatever comes before one of the ends.
func arguments(block string, ends ...string) (arguments, rest string) {
	if value, rest, ok := leadingJSON(block); ok {
		return value, rest
	}
	arguments, rest = cutAny(block, ends...)
	return strings.TrimSpace(arguments), rest
}

func hermes(reply string, _ toolList) (string, []trajectory.ToolCall) {
	return eachBlock(reply, "<tool_call>", func(block string) ([]trajectory.ToolCall, string) {
		return objectCalls(block, "</tool_call>", "<tool_call>")
	})
}

// llama's tag is optional. Without it, only a reply that starts with a call of a known tool has calls.
func llama(reply string, tools toolList) (content string, calls []trajectory.ToolCall) {
	content, rest, tagged := strings.Cut(reply, "<|python_tag|>")
	if !tagged {
		content, rest = "", reply
	}
	for len(calls) < 256 {
		if rest = strings.TrimLeft(strings.TrimPrefix(strings.TrimSpace(rest), "<|python_tag|>"), ";, \r\n"); rest == "" || rest[0] != '{' && rest[0] != '[' {
			break
		}
		var more []trajectory.ToolCall
		if more, rest = objectCalls(rest); len(more) == 0 || !tagged && tools.find(more[0].Function.Name) < 0 {
			break
		}
		calls = append(calls, more...)
	}
	return content, calls
}

func mistral(reply string, _ toolList) (string, []trajectory.ToolCall) {
	const open = "[TOOL_CALLS]"
	return eachBlock(reply, open, func(block string) ([]trajectory.ToolCall, string) {
		name, rest := cutAny(block, "{", "[")
		if name = strings.TrimSpace(name); name == "" {
			return objectCalls(block, open)
		}
		args, rest := arguments(strings.TrimPrefix(rest, "[ARGS]"), open)
		return one("", name, args), rest
	})
}

// deepSeek reads both forms: V3 has "function", the name and a code fence, and V3.1 the name and bare JSON.
func deepSeek(reply string, _ toolList) (string, []trajectory.ToolCall) {
	const open, separator, end = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
	content, calls := eachBlock(reply, open, func(block string) ([]trajectory.ToolCall, string) {
		name, rest := cutAny(block, separator, end, open)
		if rest = strings.TrimPrefix(rest, separator); strings.TrimSpace(name) == "function" {
			name, rest = cutAny(rest, "\n", "```", end)
			rest = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(rest), "```"), "json")
		}
		args, rest := arguments(rest, "```"+end, end, open)
		return one("", strings.TrimSpace(name), args), rest
	})
	content, _ = cutAny(content, "<｜tool▁calls▁begin｜>")
	return content, calls
}

// kimi's calls have ids like functions.NAME:0, which the model must be given back.
func kimi(reply string, _ toolList) (string, []trajectory.ToolCall) {
	const open, separator, end = "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"
	content, calls := eachBlock(reply, open, func(block string) ([]trajectory.ToolCall, string) {
		id, rest := cutAny(block, separator, end, open)
		id = strings.TrimSpace(id)
		name, _, _ := strings.Cut(strings.TrimPrefix(id, "functions."), ":")
		args, rest := arguments(strings.TrimPrefix(rest, separator), end, open)
		return one(id, name, args), rest
	})
	content, _ = cutAny(content, "<|tool_calls_section_begin|>")
	return content, calls
}
