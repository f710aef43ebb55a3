package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/agent/listing"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// The results of a call that did not end by itself.
const (
	sandboxGone = "the sandbox stopped working"
	stoppedLate = "stopped: the time limit was reached"
)

// Problem returns a tool result that tells the model what to do differently.
func Problem(format string, args ...any) string {
	return `{"error":` + jsontext.String(fmt.Sprintf(format, args...)) + "}"
}

// A Hook sees every call that would run, a subagent's and a script's too. A hook that fails refuses the call, or withholds its result.
type Hook interface {
	// Before returns why the call may not run, or "".
	Before(ctx context.Context, call trajectory.FunctionCall) (refusal string, err error)
	// After returns what the model and the record get as the result.
	After(ctx context.Context, call trajectory.FunctionCall, result string) (string, error)
}

// ErrFault fails the episode in place of the call, if a Hook's error wraps it. It is for
// a failure that must not be scored, such as the loss of the sandbox.
var ErrFault = errors.New("a guard could not look")

// runTools runs a reply's calls in order. Each gets a result, even after a failure,
// so that no record holds a call without one.
func (e *episode) runTools(ctx context.Context, reply model.Reply) (err error) {
	e.record.Output, e.partial = "", "" // what was cut off was not the answer after all
	if e.Ready != nil {
		err = e.Ready(ctx)
	}
	for _, call := range reply.Message.ToolCalls {
		var result string
		if err == nil {
			result, err = e.runTool(ctx, call, reply.Finish)
		}
		if err != nil {
			result = Problem(sandboxGone)
		}
		e.addResult(call, result)
	}
	return err
}

func (e *episode) addResult(call trajectory.ToolCall, result string) {
	e.record.Messages = append(e.record.Messages, trajectory.Message{Role: trajectory.RoleTool, ToolCallID: call.ID, Content: text.Valid(result)})
	e.noteResult(call, result)
	e.marked = e.marked || e.FinishMarker != "" && strings.Contains(result, e.FinishMarker)
}

func (e *episode) runTool(ctx context.Context, call trajectory.ToolCall, finish model.Finish) (string, error) {
	if finish == model.FinishLength && slices.Contains(e.names, call.Function.Name) && !json.Valid([]byte(call.Function.Arguments)) {
		return Problem("not run: your reply met the output limit in the middle of this call. Send it again, in smaller pieces"), nil
	}
	if _, unlisted := e.tool(call.Function.Name).(listing.Unlisted); unlisted {
		return Problem("not run: call %s through tool_call", call.Function.Name), nil
	}
	c := &Caller{episode: e, id: call.ID}
	return c.dispatch(ctx, call.Function, c.timed)
}

var errNotObject = errors.New("they are another kind of value")

// dispatch checks a call, and has run make it between the hooks.
func (c *Caller) dispatch(ctx context.Context, call trajectory.FunctionCall, run func(context.Context, Tool, json.RawMessage) (string, error)) (result string, err error) {
	e := c.episode
	tool := e.tool(call.Name)
	if tool == nil {
		return Problem("there is no tool %q: %s", text.Line(call.Name, 80), text.Suggest(call.Name, e.names)), nil
	}
	call.Arguments = cmp.Or(strings.TrimSpace(call.Arguments), "{}")
	if err := json.Unmarshal([]byte(call.Arguments), new(json.RawMessage)); err != nil || call.Arguments[0] != '{' {
		return Problem("not run: the arguments must be one JSON object (%v). Send the call again", cmp.Or(err, errNotObject)), nil
	}
	ctx = context.WithValue(ctx, callerKey{}, c)
	for _, hook := range e.hooksOf(tool) {
		var refusal string
		if c.OffClock(func() { refusal, err = hook.Before(ctx, call) }); err != nil {
			return Problem("refused: a guard failed"), e.hookFailed(ctx, err)
		} else if refusal != "" {
			return Problem("refused: %s", refusal), nil
		}
	}
	if result, err = run(ctx, tool, json.RawMessage(call.Arguments)); err != nil {
		return "", err
	}
	for _, hook := range e.hooksOf(tool) {
		if c.OffClock(func() { result, err = hook.After(ctx, call, result) }); err != nil {
			return Problem("the call ran, and its result is withheld: a guard failed"), e.hookFailed(ctx, err)
		}
	}
	return result, nil
}

// hookFailed keeps the cause from the model, since it may hold what the guard was to hide.
func (e *episode) hookFailed(ctx context.Context, cause error) error {
	if errors.Is(cause, ErrFault) {
		return cause
	}
	if e.Log != nil && ctx.Err() == nil {
		e.Log("a guard failed, so a call was refused: " + text.Line(cause.Error(), 400))
	}
	return ctx.Err()
}
