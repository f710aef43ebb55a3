package agent

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Caller is the agent that has called a tool, as that tool and the hooks may use it: during
// the call, and from one goroutine at a time.
type Caller struct {
	episode *episode
	id      string // of the call that the model made

	alarm *time.Timer // nil while the agent's clock stands
	since time.Time
}

type callerKey struct{}

// CallerOf returns the Caller in the context that a Tool or a Hook was given, and else nil.
func CallerOf(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

// Record returns the agent's own record, which for a subagent is not the episode's.
func (c *Caller) Record() *trajectory.Record { return c.episode.record }

// Tools returns all that [Caller.Invoke] can call.
func (c *Caller) Tools() []Tool { return slices.Clone(c.episode.Tools) }

// Invoke calls another of the agent's tools as the model would, hooks included, and adds that to the record's InnerCalls.
func (c *Caller) Invoke(ctx context.Context, call trajectory.FunctionCall) (string, error) {
	result, err := c.dispatch(ctx, call, func(ctx context.Context, tool Tool, arguments json.RawMessage) (string, error) {
		return tool.Call(ctx, arguments)
	})
	if result = text.Valid(result); err == nil {
		r := c.Record()
		r.InnerCalls = append(r.InnerCalls, trajectory.InnerCall{Within: c.id, Name: call.Name, Arguments: text.Valid(call.Arguments), Result: result})
	}
	return result, err
}

// OffClock stops the agent's clock for a wait that is not its own doing, such as for another service.
// With a nil Caller it only waits, so that a tool can be called without an agent.
func (c *Caller) OffClock(wait func()) {
	if c == nil || c.alarm == nil {
		wait()
		return
	}
	alarm := c.alarm
	c.stopClock()
	defer c.startClock(alarm)
	wait()
}

func (c *Caller) startClock(alarm *time.Timer) {
	if c.alarm, c.since = alarm, time.Now(); c.episode.Timeout > 0 {
		alarm.Reset(c.episode.Timeout - c.episode.spent)
	}
}

func (c *Caller) stopClock() {
	c.alarm.Stop()
	c.alarm, c.episode.spent = nil, c.episode.spent+time.Since(c.since)
}

var errLate = errors.New("the agent's time is up")

// timed calls a tool on the agent's clock.
func (c *Caller) timed(ctx context.Context, tool Tool, arguments json.RawMessage) (string, error) {
	e := c.episode
	if e.outOfTime() {
		return Problem("not run: the time limit was reached"), nil
	}
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.startClock(time.AfterFunc(math.MaxInt64, func() { cancel(errLate) }))
	result, err := tool.Call(limited, arguments)
	c.stopClock()
	if late := errors.Is(context.Cause(limited), errLate) && ctx.Err() == nil; late && (errors.Is(err, context.Canceled) || errors.Is(err, errLate)) {
		e.spent = e.Timeout
		return Problem(stoppedLate), nil
	}
	return result, err
}
