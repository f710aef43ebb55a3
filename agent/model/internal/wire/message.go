package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// ThinkBlock is the [trajectory.Native] ReasoningField of reasoning that came in the content.
const ThinkBlock = "think"

// Body returns a request: the fields of the struct fixed, with extra laid over them,
// and then a list of items that are already encoded. Empty items are left out.
func Body(fixed any, extra map[string]json.RawMessage, list string, items [][]byte) ([]byte, error) {
	head, err := jsontext.Marshal(fixed)
	if err == nil && len(extra) > 0 {
		var fields map[string]json.RawMessage
		if err = json.Unmarshal(head, &fields); err == nil {
			maps.Copy(fields, extra)
			maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool { return name == list || string(value) == "null" })
			head, err = jsontext.Marshal(fields)
		}
	}
	if err != nil {
		return nil, err
	}
	size := len(head) + len(list) + 8
	for _, item := range items {
		size += len(item) + 1
	}
	body := append(make([]byte, 0, size), `{"`+list+`":[`...)
	for _, item := range items {
		if len(item) > 0 {
			body = append(append(body, item...), ',')
		}
	}
	body = append(bytes.TrimSuffix(body, []byte(",")), ']')
	if len(head) > len("{}") {
		body = append(body, ',')
	}
	return append(body, head[1:]...), nil
}

// Arguments returns a call's arguments as a JSON object. Some servers fail for good
// on a history that holds anything else, so malformed arguments go back wrapped in one.
func Arguments(call trajectory.ToolCall) string {
	arguments := strings.TrimSpace(call.Function.Arguments)
	switch {
	case arguments == "":
		return "{}"
	case arguments[0] == '{' && json.Valid([]byte(arguments)):
		return call.Function.Arguments
	}
	return `{"malformed_arguments":` + jsontext.String(call.Function.Arguments) + "}"
}

// SplitThinking takes a leading think block off a whole reply. Some chat templates
// write the opening tag themselves, and a reply that was cut lacks the closing one.
func SplitThinking(content string) (reasoning, answer string, found bool) {
	rest, opened := strings.CutPrefix(strings.TrimLeft(content, " \t\r\n"), "<think>")
	reasoning, answer, closed := strings.Cut(rest, "</think>")
	endsLine := answer == "" || slices.Contains([]byte("\r\n"), answer[0])
	if !opened && (!closed || !endsLine || strings.Contains(reasoning, "<think>")) {
		return "", content, false
	}
	return strings.TrimSpace(reasoning), strings.TrimLeft(answer, " \t\r\n"), true
}

// Extra returns the endpoint's extra fields for a request. One that allows no call
// leaves out those about calls, which would be refused or would force one.
func Extra(endpoint *model.Endpoint, request model.Request) map[string]json.RawMessage {
	if len(request.Tools) > 0 && !request.NoCalls {
		return endpoint.ExtraBody
	}
	extra := maps.Clone(endpoint.ExtraBody)
	delete(extra, "tool_choice")
	delete(extra, "parallel_tool_calls")
	return extra
}

// Seed returns the seed of a request, or nil.
func Seed(endpoint *model.Endpoint, request model.Request) *int64 {
	if endpoint.Seed == nil {
		return nil
	}
	return new(*endpoint.Seed + int64(request.Sample))
}

// OwnItems decodes a message's native items into out, if they came from this very
// API and model. No other would accept them.
func OwnItems(message *trajectory.Message, api, model string, out any) bool {
	native := message.Native
	return native != nil && native.API == api && native.Model == model && json.Unmarshal(native.Items, out) == nil
}

// Finish returns how a reply ended that was neither cut nor refused. Servers' own words for it vary.
func Finish(message trajectory.Message) model.Finish {
	if len(message.ToolCalls) > 0 {
		return model.FinishToolCalls
	}
	return model.FinishStop
}
