package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/script"
	"github.com/volley/volley/trajectory"
)

// The sources of an attempt's error.
const (
	sourceProvider  = "provider"
	sourceSandbox   = "sandbox"
	sourceSetup     = "setup"
	sourceTool      = "tool"
	sourceMCP       = "mcp"
	sourceScorer    = "scorer"
	sourceInternal  = "internal"
	sourceCancelled = "cancelled" // by a client of a service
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
	if class := model.ClassOf(err); class != "" && (class != model.Unusable || source != sourceScorer) {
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
	id      string
	task    *datasets.Task
	sample  int
	act     action             // nil for the job's agent
	old     *trajectory.Record // of an earlier run, which this goes over again
	rollout *rolloutRequest    // if a service was asked for it
}

// action is what happens between the start of a sandbox and its grading. It sets the record's StopReason.
type action func(ctx context.Context, w *workspace, record *trajectory.Record) error

// attempt is the one function that runs an episode. It always returns a record.
// With an error, that record has the status error, and no score.
func (v *variant) attempt(ctx context.Context, e episode, number int) (*trajectory.Record, error) {
	start := time.Now()
	record := v.blank(e, number)
	err := v.build(ctx, e.task) // first, so that nothing is bought for a task that cannot start
	if err == nil {
		err = v.play(ctx, e, record)
	}
	if failure, failed := errors.AsType[*fault](err); failed {
		if record.Error = (&trajectory.Failure{Source: failure.source, Message: err.Error()}); failure.source == sourceScorer {
			record.Error.StopReason = record.StopReason
		}
		record.StopReason, record.Scores, record.Reward = trajectory.StopError, nil, nil
	}
	v.maskOutcome(record)
	if record.Status, record.Usage = record.StopReason.Status(), (trajectory.Usage{}); e.old != nil {
		record.Usage = e.old.Usage
	}
	if v.journal != nil {
		record.Usage = record.Usage.Add(v.journal.Paid(e.id))
	}
	record.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	if v.job.ScoredFrom != "" { // the agent's work took as long as it did
		record.Seconds = e.old.Seconds
	}
	return record, err
}

// blank returns the record of an attempt that has just begun.
func (v *variant) blank(e episode, attempt int) *trajectory.Record {
	record := &trajectory.Record{Task: e.task.Row, Messages: v.opening(e.task), Outcome: trajectory.Outcome{
		ID: e.id, TaskID: e.task.ID, TaskHash: e.task.Hash, Variant: v.name, Sample: e.sample, Attempt: attempt,
		Model: v.modelName(), Scripted: v.script != nil, StartedAt: time.Now().UTC().Truncate(time.Millisecond),
	}}
	if e.rollout != nil {
		record.Group = e.rollout.Group
	}
	return record
}

// opening returns the system message and a task's own, with the job's prefill before the first that is no system message.
func (v *variant) opening(task *datasets.Task) (system []trajectory.Message) {
	if v.job.Agent.System != "" {
		system = []trajectory.Message{{Role: trajectory.RoleSystem, Content: v.job.Agent.System}}
	}
	at := slices.IndexFunc(task.Messages, func(m trajectory.Message) bool { return m.Role != trajectory.RoleSystem })
	if at < 0 {
		return system
	}
	var prefill []trajectory.Message
	for _, m := range v.job.Model.Prefill {
		prefill = append(prefill, trajectory.Message{Role: m.Role, Content: m.Content, Origin: trajectory.OriginPrefill})
	}
	return slices.Concat(system, task.Messages[:at], prefill, task.Messages[at:])
}

// play lets the agent act, and scores what it did. Its error is always a fault.
func (v *variant) play(ctx context.Context, e episode, record *trajectory.Record) (err error) {
	w := v.startWorkspace(ctx, e.task, e.id)
	w.old, w.rollout = e.old, e.rollout
	defer func() {
		if v.options.KeepSandbox {
			w.preserve(ctx, record)
		}
		if err != nil {
			_ = w.close() // now, so that the next attempt can have the same name
		} else {
			v.removals.Go(w.close)
		}
	}()
	defer catchPanic(&err)
	act := e.act
	if act == nil {
		act = map[string]action{agentLoop: playLoop, agentOracle: playOracle, agentNoop: playNoop, agentCommand: playCommand}[v.job.Agent.Kind]
	}
	if err = act(ctx, w, record); err == nil && v.needsSandbox(e.task) {
		err = w.conclude(ctx, record)
	}
	if err == nil && v.job.ScoredFrom == "" {
		err = w.keep(ctx, record)
	}
	if err != nil && !errors.Is(err, env.ErrWrecked) { // what is left is scored
		return blame(sourceSandbox, err)
	}
	record.Status, record.Sandbox = record.StopReason.Status(), cmp.Or(w.describe(ctx), record.Sandbox)
	return blame(sourceScorer, v.scorers.Score(ctx, w.forScorers(record)))
}

func playNoop(_ context.Context, _ *workspace, record *trajectory.Record) error {
	record.StopReason = trajectory.StopAnswer
	return nil
}

func (v *variant) modelName() string {
	switch {
	case !v.job.Agent.callsModel():
		return v.job.Agent.Kind
	case v.script != nil:
		return script.Name
	}
	return v.job.Model.Name
}
