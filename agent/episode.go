package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/callids"
	"github.com/volley/volley/trajectory"
)

// episode is the state of one run of an Agent.
type episode struct {
	*Agent
	guards
	record  *trajectory.Record
	names   []string // of the listed tools
	turns   int
	spent   time.Duration // the agent's own time
	callIDs callids.Taken
	memo    model.Memo
	purse   *purse
	counted spending // the part of the record's usage that is in the purse
}

// newEpisode fixes the list of tools, which like the system message stays the same to the byte.
func newEpisode(a *Agent, record *trajectory.Record) *episode {
	e := &episode{Agent: a, record: record, callIDs: callids.Taken{}, purse: &purse{}}
	record.Tools = Specs(a.Tools)
	for _, spec := range record.Tools {
		e.names = append(e.names, spec.Function.Name)
	}
	return e
}

func (e *episode) run(ctx context.Context) (err error) {
	for e.record.StopReason == "" && err == nil {
		e.record.StopReason, err = e.turn(ctx)
	}
	return err
}

// ask adds the model's next reply to the record. The time limit never interrupts a
// call: only its end shows whether the time was the agent's or a failing server's.
func (e *episode) ask(ctx context.Context, noCalls bool) (model.Reply, error) {
	r := e.record
	for _, user := range e.Users {
		if err := user.Speak(ctx, r, false); err != nil {
			return model.Reply{}, err
		}
	}
	for overflow := error(nil); ; {
		view, err := e.view(ctx, overflow != nil)
		if view == nil {
			return model.Reply{}, cmp.Or(err, overflow)
		}
		reply, err := e.Model.Generate(ctx, model.Request{
			Messages: view.Apply(r.Messages), Tools: r.Tools, NoCalls: noCalls, Session: r.ID, Sample: r.Sample, Memo: &e.memo,
		})
		if model.ClassOf(err) == model.ContextOverflow {
			overflow = err
			continue
		} else if err != nil {
			return model.Reply{}, err
		}
		e.turns, e.spent = e.turns+1, e.spent+time.Duration(reply.Seconds*float64(time.Second))
		step := reply.Step(trajectory.StepAgent, *view)
		reply.Message.ToolCalls, step.Repaired = e.repair(reply.Message.ToolCalls)
		r.AddStep(step, reply.Message)
		return reply, nil
	}
}

func (e *episode) view(ctx context.Context, overflowed bool) (*trajectory.View, error) {
	switch {
	case e.Context != nil:
		return e.Context.View(ctx, e.record, overflowed)
	case overflowed:
		return nil, nil
	}
	return &trajectory.View{Context: []trajectory.Span{{0, len(e.record.Messages)}}}, nil
}

// stopFor tells the errors that are the agent's own outcome from those that are failures.
func stopFor(err error) (trajectory.StopReason, error) {
	switch {
	case model.ClassOf(err) == model.ContextOverflow:
		return trajectory.StopContext, nil
	case model.ClassOf(err) == model.ContentPolicy:
		return trajectory.StopFiltered, nil
	case errors.Is(err, env.ErrWrecked):
		return trajectory.StopSandbox, nil
	}
	return trajectory.StopError, err
}
