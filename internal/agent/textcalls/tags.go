package textcalls

import (
	"strings"

	"github.com/volley/volley/trajectory"
)

// These families write each argument between tags of its own.

// tagged describes how one argument is written.
type tagged struct{ open, afterName, beforeValue, close string }

// call reads arguments until end. If they are malformed or cut short, the call keeps
// the text as it was, which is not JSON, so that it is refused and not run in part.
func (t tagged) call(tools toolList, name, block, end string, trim func(string) string) ([]trajectory.ToolCall, string) {
	var pairs [][2]string
	for rest := block; ; {
		rest = strings.TrimLeft(rest, " \t\r\n")
		if strings.HasPrefix(rest, end) {
			return one("", name, tools.object(name, pairs)), rest
		}
		argument, opened := strings.CutPrefix(rest, t.open)
		key, argument, named := strings.Cut(argument, t.afterName)
		if t.beforeValue != "" {
			argument, named = strings.CutPrefix(strings.TrimLeft(argument, " \t\r\n"), t.beforeValue)
		}
		value, after, closed := strings.Cut(argument, t.close)
		// A missing closer would otherwise take in the next call.
		if key = strings.TrimSpace(key); !opened || !named || !closed || !isName(key) || strings.Contains(value, end) && strings.Contains(value, t.open) {
			malformed, unused := cutAny(block, end, "<tool_call>")
			return one("", name, "<"+name+">"+malformed), unused
		}
		pairs, rest = append(pairs, [2]string{key, trim(value)}), after
	}
}

func qwen3Coder(reply string, tools toolList) (string, []trajectory.ToolCall) {
	content, calls := eachBlock(reply, "<function=", func(block string) ([]trajectory.ToolCall, string) {
		name, rest, _ := strings.Cut(block, ">")
		// The template puts a line break on each side of a value. Any other space is the value's own.
		trim := func(value string) string { return strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n") }
		return tagged{"<parameter=", ">", "", "</parameter>"}.call(tools, strings.TrimSpace(name), rest, "</function>", trim)
	})
	content, _ = cutAny(content, "<tool_call>")
	return content, calls
}

func glm(reply string, tools toolList) (string, []trajectory.ToolCall) {
	return eachBlock(reply, "<tool_call>", func(block string) ([]trajectory.ToolCall, string) {
		name, rest := cutAny(block, "<")
		asIs := func(value string) string { return value }
		return tagged{"<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"}.call(tools, strings.TrimSpace(name), rest, "</tool_call>", asIs)
	})
}
