package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/compact"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/script"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/scoring"
	"github.com/volley/volley/trajectory"
)

// The sources of an attempt's error.
const (
	sourceProvider = "provider"
	sourceSandbox  = "sandbox"
	sourceSetup    = "setup"
	sourceScorer   = "scorer"
	sourceInternal = "internal"
)

// fault is an error whose source is known.
type fault struct {
	source string
	err    error
}

func (f *fault) Error() string { return f.err.Error() }
func (f *fault) Unwrap() error { return f.err }

// blame gives err a source, unless it has one.
func blame(source string, err error) error {
	if _, known := errors.AsType[*fault](err); err == nil || known {
		return err
	}
	if model.ClassOf(err) != "" {
		source = sourceProvider
	}
	return &fault{source, err}
}

// catchPanic is deferred, to make a panic one episode's error.
func catchPanic(err *error) {
	if problem := recover(); problem != nil {
		*err = &fault{sourceInternal, fmt.Errorf("panic: %v\n%s", problem, debug.Stack())}
	}
}

// episode is one sample of one task.
type episode struct {
	id     string
	task   *datasets.Task
	sample int
}

// attempt is the one function that runs an episode. It always returns a record.
// With an error, that record has the status error, and no score.
func (r *run) attempt(ctx context.Context, e episode, number int) (*trajectory.Record, error) {
	start := time.Now()
	record := &trajectory.Record{Task: e.task.Row, Outcome: trajectory.Outcome{
		ID: e.id, TaskID: e.task.ID, TaskHash: e.task.Hash, Sample: e.sample, Attempt: number,
		Model: r.modelName(), Scripted: r.script != nil, StartedAt: start.UTC().Truncate(time.Millisecond),
	}}
	if system := r.job.Agent.System; system != "" {
		record.Messages = append(record.Messages, trajectory.Message{Role: trajectory.RoleSystem, Content: system})
	}
	record.Messages = append(record.Messages, r.prompt(e.task)...)

	w := r.startWorkspace(ctx, e.task, e.id)
	err := r.play(ctx, e, w, record)
	if err == nil {
		record.Sandbox = r.describeSandbox(ctx, e.task)
		r.removals.Go(w.close)
	} else {
		_ = w.close() // now, so that the next attempt can have the same name
	}
	if failure, failed := errors.AsType[*fault](err); failed {
		record.StopReason, record.Scores, record.Reward = trajectory.StopError, nil, nil
		record.Error = &trajectory.Failure{Source: failure.source, Message: err.Error()}
	}
	record.Status, record.Usage = record.StopReason.Status(), r.journal.Paid(e.id)
	record.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	return record, err
}

// prompt returns a task's messages, with the job's prefill after any system message of the task's own.
func (r *run) prompt(task *datasets.Task) []trajectory.Message {
	at := slices.IndexFunc(task.Messages, func(m trajectory.Message) bool { return m.Role != trajectory.RoleSystem })
	var prefill []trajectory.Message
	for _, m := range r.job.Model.Prefill {
		prefill = append(prefill, trajectory.Message{Role: m.Role, Content: m.Content, Origin: trajectory.OriginPrefill})
	}
	return slices.Concat(task.Messages[:at], prefill, task.Messages[at:])
}

// play lets the agent act, and scores what it did. Its error is always a fault.
func (r *run) play(ctx context.Context, e episode, w *workspace, record *trajectory.Record) (err error) {
	defer catchPanic(&err)
	switch r.job.Agent.Kind {
	case agentOracle:
		err = r.playOracle(ctx, e.task, w, record)
	case agentNoop:
		record.StopReason = trajectory.StopAnswer
	default:
		err = r.playLoop(ctx, e, w, record)
	}
	if err != nil {
		return blame(sourceSandbox, err)
	}
	return blame(sourceScorer, r.scorers.Score(ctx, &scoring.Episode{
		Task: e.task, Record: record, Sandbox: w.get,
		Untouched: func(ctx context.Context) (*env.Sandbox, error) {
			return r.prepareSandbox(ctx, e.task, e.id+"/untouched")
		},
	}))
}

func (r *run) playLoop(ctx context.Context, e episode, w *workspace, record *trajectory.Record) (err error) {
	config := &r.job.Agent
	a := agent.Agent{
		MaxTurns: config.MaxTurns, Timeout: config.Timeout, TokenLimit: config.TokenLimit, CostLimit: config.CostLimit,
		MaxRepeats: config.MaxRepeats, WrapUp: config.WrapUp, Nudges: config.Nudges, Continuations: config.Continuations,
	}
	a.Tools, err = tools.New(tools.Workspace{Sandbox: w.get, MaxOutput: int(config.MaxToolOutput), CommandTimeout: config.CommandTimeout}, config.Toolsets...)
	if err != nil {
		return err
	}
	if len(a.Tools) > 0 {
		a.Ready = w.wait
	}
	if r.script != nil {
		if a.Model, err = r.script.For(e.task.ID); err != nil {
			return err
		}
		return a.Run(ctx, record)
	}
	a.Model = model.Journaled(r.model, r.journal, e.id, trajectory.StepAgent)
	if config.Compaction {
		a.Context = &compact.Engine{Window: r.job.Model.ContextWindow, Summariser: model.Journaled(r.summariser, r.journal, e.id, trajectory.StepSummary)}
	}
	return a.Run(ctx, record)
}

func (r *run) modelName() string {
	switch {
	case r.job.Agent.Kind != agentLoop:
		return r.job.Agent.Kind
	case r.script != nil:
		return script.Name
	}
	return r.job.Model.Name
}
