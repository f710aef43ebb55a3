package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/trajectory"
)

// episode is the state of one run of an Agent.
type episode struct {
	*Agent
	record  *trajectory.Record
	turns   int
	spent   time.Duration // the agent's own time
	callIDs map[string]bool
	memo    model.Memo
}

func newEpisode(a *Agent, record *trajectory.Record) *episode {
	record.Tools = nil
	for _, tool := range a.Tools {
		record.Tools = append(record.Tools, tool.Spec())
	}
	return &episode{Agent: a, record: record, callIDs: map[string]bool{}}
}

func (e *episode) outOfTime() bool { return e.Timeout > 0 && e.spent >= e.Timeout }

// limit returns the limit that forbids another turn, if one does.
func (e *episode) limit() trajectory.StopReason {
	switch {
	case e.outOfTime():
		return trajectory.StopTimeout
	case e.MaxTurns > 0 && e.turns >= e.MaxTurns:
		return trajectory.StopMaxTurns
	}
	return ""
}

// ask adds the model's next reply to the record. The time limit never interrupts a
// call: only its end shows whether the time was the agent's or a failing server's.
func (e *episode) ask(ctx context.Context) (model.Reply, error) {
	r := e.record
	reply, err := e.Model.Generate(ctx, model.Request{Messages: r.Messages, Tools: r.Tools, Sample: r.Sample, Memo: &e.memo})
	if err != nil {
		return reply, err
	}
	e.turns++
	e.spent += time.Duration(reply.Seconds * float64(time.Second))
	reply.Message.ToolCalls = e.named(reply.Message.ToolCalls)
	r.Steps = append(r.Steps, trajectory.Step{
		Role: "agent", Context: []trajectory.Span{{0, len(r.Messages)}}, Message: len(r.Messages),
		Model: reply.Model, FinishReason: string(reply.Finish), Usage: reply.Usage,
		Seconds: reply.Seconds, Retries: reply.Retries, Replayed: reply.Replayed,
	})
	r.Messages, r.Usage = append(r.Messages, reply.Message), r.Usage.Add(reply.Usage)
	return reply, nil
}

// named gives each call an id of its own, by counting, where the server gave none or gave one twice.
func (e *episode) named(calls []trajectory.ToolCall) []trajectory.ToolCall {
	calls = slices.Clone(calls)
	for i := range calls {
		for n := len(e.callIDs) + 1; calls[i].ID == "" || e.callIDs[calls[i].ID]; n++ {
			calls[i].ID = fmt.Sprintf("call%05d", n) // nine letters and digits, as some templates demand
		}
		e.callIDs[calls[i].ID] = true
	}
	return calls
}

// ending says why the agent stopped, given a reply that calls no tool.
func (e *episode) ending(reply model.Reply) trajectory.StopReason {
	switch {
	case reply.Finish == model.FinishLength:
		return trajectory.StopMaxTokens
	case reply.Finish == model.FinishFiltered:
		return trajectory.StopFiltered
	case reply.Finish == model.FinishRefusal:
		return trajectory.StopRefusal
	case e.outOfTime():
		return trajectory.StopTimeout
	}
	return trajectory.StopAnswer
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
