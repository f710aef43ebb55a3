package format

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	thinkStart, thinkEnd   = "<think>", "</think>"
	callStart, callEnd     = "<tool_call>", "</tool_call>"
	resultStart, resultEnd = "<tool_response>", "</tool_response>"
)

var tag = text.Pattern(`<(\\*/?(?:think|tool_call|tool_response)>)`)

// escape puts a backslash after the < of a tag, and of what would read as an escaped one.
func escape(s string) string { return tag().ReplaceAllString(s, `<\$1`) }

// escapeJSON hides the tags in JSON text, in a way that leaves its value as it is.
func escapeJSON(s string) string { return tag().ReplaceAllString(s, `\u003c$1`) }

func thinkBlock(reasoning string) string {
	return thinkStart + "\n" + escape(reasoning) + "\n" + thinkEnd
}

func callBlock(object string) string { return callStart + "\n" + escapeJSON(object) + "\n" + callEnd }

// Text returns a message as a chat template would show it, with its reasoning, calls
// or result in tags. Where its own text has such a tag, a backslash follows the <.
func Text(m trajectory.Message) string {
	switch m.Role {
	case trajectory.RoleTool:
		return resultStart + "\n" + escape(m.Content) + "\n" + resultEnd
	case trajectory.RoleSystem, trajectory.RoleUser:
		return m.Content
	}
	var parts []string
	if m.Reasoning != "" {
		parts = append(parts, thinkBlock(m.Reasoning))
	}
	if m.Content != "" {
		parts = append(parts, escape(m.Content))
	}
	for _, call := range m.ToolCalls {
		var arguments bytes.Buffer
		if json.Compact(&arguments, []byte(call.Function.Arguments)) != nil || arguments.Bytes()[0] != '{' {
			arguments = *bytes.NewBuffer(argumentsOf(call))
		}
		parts = append(parts, callBlock(`{"name":`+jsontext.String(call.Function.Name)+`,"arguments":`+arguments.String()+"}"))
	}
	return strings.Join(parts, "\n")
}
