package toolsearch

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/agent/listing"
	"github.com/volley/volley/trajectory"
)

// RelayName is the name of the tool that [Relay] returns.
const RelayName = "tool_call"

// Relay returns the tool with which a model calls a [listing.Unlisted] one.
func Relay() agent.Tool { return listing.Relay{Tool: relay{}} }

type relay struct{}

func (relay) Spec() trajectory.Tool {
	return trajectory.Tool{Type: "function", Function: trajectory.Function{
		Name: RelayName, Description: "Call a tool that tool_search has found, with the arguments that tool_describe says it takes.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":true}},"required":["name"]}`),
	}}
}

func (relay) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	var a struct {
		Name      string           `json:"name"`
		Arguments *json.RawMessage `json:"arguments"`
	}
	strict := json.NewDecoder(strings.NewReader(string(arguments)))
	if strict.DisallowUnknownFields(); strict.Decode(&a) != nil {
		return agent.Problem("give only the tool's name, and its own arguments inside arguments"), nil //nolint:nilerr // the model's mistake is a result
	}
	call := trajectory.FunctionCall{Name: a.Name}
	if a.Arguments != nil && json.Unmarshal(*a.Arguments, &call.Arguments) != nil { // some models write the object in a string
		call.Arguments = string(*a.Arguments)
	}
	caller := agent.CallerOf(ctx)
	var names []string
	for _, t := range caller.Tools() {
		if _, unlisted := t.(listing.Unlisted); unlisted {
			names = append(names, t.Spec().Function.Name)
		} else if t.Spec().Function.Name == a.Name {
			return agent.Problem("not run: call %s directly", a.Name), nil
		}
	}
	if !slices.Contains(names, a.Name) {
		return agent.Problem("%s", notInCatalogue(a.Name, names)), nil
	}
	return caller.Invoke(ctx, call)
}
