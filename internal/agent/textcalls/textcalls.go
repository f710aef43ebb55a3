// Package textcalls finds the tool calls that a model wrote as text, for servers
// that do not parse them.
package textcalls

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// A parser returns the text before the first call, and the calls. A block that names
// a tool and is otherwise malformed is a call too, so that the model is told of it.
type parser func(reply string, tools toolList) (content string, calls []trajectory.ToolCall)

var parsers = map[string]parser{
	"hermes": hermes, "qwen": hermes, "qwen3_coder": qwen3Coder, "llama3_json": llama, "llama4_json": llama, "mistral": mistral,
	"deepseek_v3": deepSeek, "deepseek_v3_1": deepSeek, "kimi_k2": kimi, "glm45": glm, "glm47": glm,
}

// Names returns the names of the parsers.
func Names() []string { return slices.Sorted(maps.Keys(parsers)) }

// Parsed returns next with the named parser applied to each reply that has no call of its own.
func Parsed(next model.Model, name string) (model.Model, error) {
	parse, ok := parsers[name]
	if !ok {
		return nil, fmt.Errorf("there is no tool parser %q: %s", name, text.Suggest(name, Names()))
	}
	return model.Func(func(ctx context.Context, request model.Request) (model.Reply, error) {
		reply, err := next.Generate(ctx, request)
		if err != nil || len(reply.Message.ToolCalls) > 0 || len(request.Tools) == 0 {
			return reply, err
		}
		if content, calls := parse(reply.Message.Content, request.Tools); len(calls) > 0 {
			reply.Message.Content, reply.Message.ToolCalls = strings.TrimSpace(content), calls
			if reply.Finish == model.FinishStop {
				reply.Finish = model.FinishToolCalls
			}
		}
		return reply, nil
	}), nil
}

type toolList []trajectory.Tool

func (tools toolList) find(name string) int {
	return slices.IndexFunc(tools, func(t trajectory.Tool) bool { return t.Function.Name == name })
}

// object makes JSON of arguments that were written as bare text, in pairs of name and
// value. A value is JSON if it parses, unless the schema wants a string: 123 then stays "123".
func (tools toolList) object(tool string, pairs [][2]string) string {
	var schema struct {
		Properties map[string]struct{ Type json.RawMessage }
	}
	if i := tools.find(tool); i >= 0 {
		_ = json.Unmarshal(tools[i].Function.Parameters, &schema) // without it, values go by their looks
	}
	fields := make([]string, len(pairs))
	for i, pair := range pairs {
		value := pair[1]
		if strings.Contains(string(schema.Properties[pair[0]].Type), `"string"`) || !json.Valid([]byte(value)) {
			value = jsontext.String(value)
		}
		fields[i] = jsontext.String(pair[0]) + ":" + strings.TrimSpace(value)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// isName reports whether s could be the name of a tool, rather than prose after a tag.
func isName(s string) bool {
	return s != "" && len(s) <= 128 && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") == ""
}

// leadingJSON splits off the JSON value that s starts with. Tags inside its strings are only text.
func leadingJSON(s string) (value, rest string, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(s))
	var raw json.RawMessage
	if decoder.Decode(&raw) != nil {
		return "", s, false
	}
	return string(raw), s[decoder.InputOffset():], true
}

// cutAny returns s up to the first of the marks, and the rest with that mark.
func cutAny(s string, marks ...string) (before, rest string) {
	end := len(s)
	for _, mark := range marks {
		if i := strings.Index(s[:end], mark); i >= 0 {
			end = i
		}
	}
	return s[:end], s[end:]
}

// eachBlock calls read with the text after each open, until there is none. read
// returns its calls, and the text that it has not used.
func eachBlock(reply, open string, read func(block string) ([]trajectory.ToolCall, string)) (content string, calls []trajectory.ToolCall) {
	const most = 256 // each block may scan the rest of the reply
	content, rest, found := strings.Cut(reply, open)
	for n := 0; found && n < most; n++ {
		more, unused := read(rest)
		calls = append(calls, more...)
		_, rest, found = strings.Cut(unused, open)
	}
	return content, calls
}

func one(id, name, arguments string) []trajectory.ToolCall {
	if !isName(name) {
		return nil
	}
	return []trajectory.ToolCall{trajectory.NewToolCall(id, name, arguments)}
}
