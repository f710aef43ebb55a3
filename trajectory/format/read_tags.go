package format

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

var (
	escapedTag = text.Pattern(`<\\(\\*/?(?:think|tool_call|tool_response)>)`)
	// lastResultEnd passes over an end tag in a result from a tool that does not escape it.
	lastResultEnd = text.Pattern(resultEnd + `\s*(` + resultStart + `|$)`)
)

func unescape(s string) string { return escapedTag().ReplaceAllString(s, `<$1`) }

// unescapeJSON steps over escaped backslashes, so that it changes no value.
func unescapeJSON(data json.RawMessage) json.RawMessage {
	if !bytes.Contains(data, []byte(`\u003c`)) {
		return data
	}
	return json.RawMessage(strings.NewReplacer(`\\`, `\\`, `\u003c`, "<").Replace(string(data)))
}

// unpad takes off the newlines that part a text from its tags, and no more.
func unpad(s string) string { return strings.TrimSuffix(strings.TrimPrefix(s, "\n"), "\n") }

// cutReasoning takes a leading think block off a reply.
func cutReasoning(value string) (reasoning, rest string, found bool) {
	inside, ok := strings.CutPrefix(strings.TrimLeft(value, " \t\r\n"), thinkStart)
	if !ok || !strings.Contains(inside, thinkEnd) {
		return "", value, false
	}
	// An end tag within a line is part of the reasoning, if the tags have lines of their own.
	if reasoning, rest, ok = strings.Cut(inside, "\n"+thinkEnd); !ok || !strings.HasPrefix(inside, "\n") {
		reasoning, rest, _ = strings.Cut(inside, thinkEnd)
	}
	return unescape(strings.TrimPrefix(reasoning, "\n")), strings.TrimPrefix(rest, "\n"), true
}

// parseReply undoes [Text] for an assistant's turn. A block that does not parse stays as text.
func parseReply(value string) trajectory.Message {
	m := trajectory.Message{Role: trajectory.RoleAssistant}
	m.Reasoning, value, _ = cutReasoning(value)
	var said strings.Builder
	for {
		before, block, found := strings.Cut(value, callStart)
		if !found {
			break
		}
		call, rest, ok := parseCall(block)
		if !ok {
			said.WriteString(before + callStart)
			value = block
			continue
		}
		if m.ToolCalls == nil || strings.TrimSpace(before) != "" {
			said.WriteString(strings.TrimSuffix(before, "\n"))
		}
		m.ToolCalls, value = append(m.ToolCalls, call), rest
	}
	if m.ToolCalls == nil || strings.TrimSpace(value) != "" {
		said.WriteString(value)
	}
	m.Content = unescape(said.String())
	return m
}

// parseCall reads what follows a call's start tag. The last call of a turn may lack its end tag.
func parseCall(block string) (call trajectory.ToolCall, rest string, ok bool) {
	data, rest := leadingObject(block)
	rest, closed := strings.CutPrefix(strings.TrimLeft(rest, " \t\r\n"), callEnd)
	var o object
	if json.Unmarshal(unescapeJSON(data), &o) != nil || !o.has("name") || !closed && rest != "" {
		return call, "", false
	}
	if !o.has("arguments") && o.has("parameters") {
		o["arguments"] = o["parameters"]
	}
	return trajectory.NewToolCall(o.text("id"), o.text("name"), unquoted(o["arguments"])), rest, true
}

// parseResults returns nil unless value is nothing but results in tags. If they may be
// enveloped, one that is Hermes' object of id, name and content is taken out of it.
func parseResults(value string, enveloped bool) (results []turn) {
	for strings.TrimSpace(value) != "" {
		block, ok := strings.CutPrefix(strings.TrimSpace(value), resultStart)
		if !ok {
			return nil
		}
		if enveloped {
			if result, rest, ok := parseEnvelope(block); ok {
				results, value = append(results, result), rest
				continue
			}
		}
		end := lastResultEnd().FindStringSubmatchIndex(block)
		if end == nil {
			return nil
		}
		results, value = append(results, newTurn(trajectory.RoleTool, unescape(unpad(block[:end[0]])))), block[end[2]:]
	}
	return results
}

func parseEnvelope(block string) (result turn, rest string, ok bool) {
	data, rest := leadingObject(block)
	rest, closed := strings.CutPrefix(strings.TrimSpace(rest), resultEnd)
	o := objectOf(unescapeJSON(data))
	if !closed || o["content"] == nil || !o.has("tool_call_id") && (!o.has("name") || len(o) > 2) {
		return result, "", false
	}
	result = newTurn(trajectory.RoleTool, unquoted(o["content"]))
	result.ToolCallID, result.tool = o.text("tool_call_id"), o.text("name")
	return result, rest, true
}
