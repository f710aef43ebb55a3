package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/agent/listing"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// callName is the same for equal calls by one agent.
func callName(agentID, tool, arguments string) string {
	return agentID + " " + tool + " " + cmp.Or(strings.TrimSpace(arguments), "{}")
}

// remembered returns a tool whose results go to the journal. So a resumed episode sees what it saw before, even if the
// world has changed, and buys none of its later replies again. The time of its calls is not the agent's.
func (w *workspace) remembered(tool agent.Tool, episode string) *rememberedTool {
	return &rememberedTool{Tool: tool, w: w, episode: episode, times: map[digest]int{}}
}

type rememberedTool struct {
	agent.Tool
	w       *workspace
	episode string
	repeat  bool // make a remembered call all the same, for what it does

	mu    sync.Mutex
	times map[digest]int
}

func (t *rememberedTool) Call(ctx context.Context, arguments json.RawMessage) (result string, err error) {
	caller, journal := agent.CallerOf(ctx), t.w.journal.For(t.w.name)
	same := digestOf(callName(caller.Record().ID, t.Spec().Function.Name, string(arguments)))
	t.mu.Lock()
	key := trajectory.CallKey{Caller: "tool", Call: t.times[same], Request: fmt.Sprintf("%x", same)}
	t.times[same]++
	t.mu.Unlock()
	stored, err := journal.Find(t.episode, key)
	if err == nil && (stored == nil || json.Unmarshal(stored, &result) != nil) {
		if caller.OffClock(func() { result, err = t.Tool.Call(ctx, arguments) }); err != nil {
			return "", err
		}
		result = t.w.mask(result) // the journal is part of the run folder
		err = journal.Save(t.episode, key, json.RawMessage(jsontext.String(result)), trajectory.Usage{})
	} else if err == nil && t.repeat {
		caller.OffClock(func() { _, err = t.Tool.Call(ctx, arguments) })
		return result, err
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", model.ErrJournal, err)
	}
	return result, nil
}

// recordedTools returns stand-ins for the tools in a record that are not among have. Each call gets the result that it had.
func recordedTools(old *trajectory.Record, have []agent.Tool) (standIns []agent.Tool) {
	results, inner := map[string][]string{}, map[string]bool{}
	for _, r := range old.Family() {
		calls := map[string]trajectory.FunctionCall{}
		for _, m := range r.Messages {
			for _, call := range m.ToolCalls {
				calls[call.ID] = call.Function
			}
			if call, made := calls[m.ToolCallID]; made && m.Role == trajectory.RoleTool {
				name := callName(r.ID, call.Name, call.Arguments)
				results[name] = append(results[name], m.Content)
			}
		}
		for _, call := range r.InnerCalls {
			name := callName(r.ID, call.Name, call.Arguments)
			results[name], inner[call.Name] = append(results[name], call.Result), true
		}
	}
	lacks := func(name string) bool {
		return !slices.ContainsFunc(slices.Concat(have, standIns), func(t agent.Tool) bool { return t.Spec().Function.Name == name })
	}
	for _, spec := range old.Tools {
		if lacks(spec.Function.Name) {
			standIns = append(standIns, recordedTool{spec, results})
		}
	}
	for name := range inner {
		if lacks(name) {
			standIns = append(standIns, listing.Unlisted{Tool: recordedTool{trajectory.Tool{Function: trajectory.Function{Name: name}}, results}})
		}
	}
	return standIns
}

type recordedTool struct {
	spec    trajectory.Tool
	results map[string][]string
}

func (t recordedTool) Spec() trajectory.Tool { return t.spec }

func (t recordedTool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	name := callName(agent.CallerOf(ctx).Record().ID, t.spec.Function.Name, string(arguments))
	left := t.results[name]
	if len(left) == 0 {
		return agent.Problem("no result of this call was recorded"), nil
	}
	t.results[name] = left[1:]
	return left[0], nil
}
