// Package agent is the loop: ask the model, run the tools that it calls, and go
// on until it stops or meets a limit.
package agent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/trajectory"
)

// A Tool is something that a model can call.
type Tool interface {
	Spec() trajectory.Tool
	// Call gets a JSON object, and returns what the model will see. A mistake of
	// the model's is a result too: an error means that the sandbox failed.
	Call(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Agent is a model with tools and limits.
type Agent struct {
	Model    model.Model
	Tools    []Tool
	MaxTurns int // zero for no limit
	// Timeout limits the agent's own time: its replies and its tools. Waits, failed
	// calls and Ready do not count. Zero means no limit.
	Timeout time.Duration
	// Ready, if set, waits until the tools can be used.
	Ready func(context.Context) error
}

// Run carries on the conversation in record.Messages, and adds to the record all
// that happens. Meeting a limit is an outcome, in record.StopReason. An error means
// that something other than the agent failed.
func (a *Agent) Run(ctx context.Context, record *trajectory.Record) (err error) {
	e := newEpisode(a, record)
	for record.StopReason == "" && err == nil {
		record.StopReason, err = e.turn(ctx)
	}
	return err
}

// turn makes one call of the model, and returns a reason if the agent has stopped.
func (e *episode) turn(ctx context.Context) (trajectory.StopReason, error) {
	if stop := e.limit(); stop != "" {
		return stop, nil
	}
	reply, err := e.ask(ctx)
	if err != nil {
		return stopFor(err)
	}
	if len(reply.Message.ToolCalls) == 0 {
		e.record.Output = reply.Message.Content
		return e.ending(reply), nil
	}
	if err := e.runTools(ctx, reply); err != nil {
		return stopFor(err)
	}
	return "", nil
}
