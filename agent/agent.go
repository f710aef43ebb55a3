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
	// the model's is a result too: an error means that the sandbox or a service
	// failed, and ends the episode without a score.
	Call(ctx context.Context, arguments json.RawMessage) (string, error)
}

// A ContextEngine chooses what the model sees of one episode's history. It may add
// summaries and their steps to the record, and changes nothing that is there.
type ContextEngine interface {
	// View returns what the next call should see. With overflowed, the last view was
	// too long for the model; if no shorter one can be made, it returns nil.
	View(ctx context.Context, record *trajectory.Record, overflowed bool) (*trajectory.View, error)
}

// Agent is a model with tools and limits. A limit that is zero does not apply.
type Agent struct {
	Model   model.Model
	Tools   []Tool
	Context ContextEngine // nil to send the whole history
	Users   []User        // who may speak after the prompt
	Hooks   []Hook
	Log     func(line string)           // may be nil
	Ready   func(context.Context) error // if set, waits until the tools can be used

	MaxTurns int
	// Timeout limits the agent's own time: its replies and its tools. Waits, failed
	// calls, summaries and Ready do not count.
	Timeout    time.Duration
	TokenLimit int64   // in and out, over all calls
	CostLimit  float64 // US dollars
	MaxRepeats int     // of one failing call

	WrapUp        bool // when the turns run out, ask once more, for an answer without tools
	Nudges        int  // how often to ask again after an empty reply
	Continuations int  // how often to ask for the rest of a reply that was cut

	// FinishMarker, if set, ends the episode as answered once a tool's result holds it.
	FinishMarker string
}

// Run carries on the conversation in record.Messages, and adds to the record all
// that happens. Meeting a limit is an outcome, in record.StopReason. An error means
// that something other than the agent failed.
func (a *Agent) Run(ctx context.Context, record *trajectory.Record) error {
	return newEpisode(a, record).run(ctx)
}

// turn makes one call of the model, and returns a reason if the agent has stopped.
func (e *episode) turn(ctx context.Context) (trajectory.StopReason, error) {
	if limit := e.limit(); limit != "" {
		return e.wrapUp(ctx, limit)
	}
	reply, err := e.ask(ctx, false)
	if err != nil {
		return stopFor(err)
	}
	if len(reply.Message.ToolCalls) == 0 {
		return e.answered(ctx, reply)
	}
	if err := e.runTools(ctx, reply); err != nil {
		return stopFor(err)
	}
	if e.marked {
		return trajectory.StopAnswer, nil
	}
	return e.checkRepeats(), nil
}
