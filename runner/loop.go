package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/compact"
	"github.com/volley/volley/internal/agent/delegate"
	"github.com/volley/volley/trajectory"
)

func playLoop(ctx context.Context, w *workspace, record *trajectory.Record) error {
	record.Toolsets = w.job.Agent.toolsetsOf(record.TaskID, record.Sample)
	k, err := w.equip(ctx, record)
	defer k.close()
	if err != nil {
		return err
	}
	a, err := w.newAgent(k, "")
	if err != nil {
		return err
	}
	record.Messages, a.Users, a.FinishMarker = k.withPrompt(record.Messages), k.users, w.job.Agent.FinishMarker
	own := cmp.Or(w.rollout, &rolloutRequest{})
	if own.User != nil {
		a.Users = append(a.Users, own.User())
	}
	if own.Model != nil {
		record.Model, record.Scripted = "client", false
	}
	return a.Run(ctx, record)
}

// newAgent returns the episode's agent, or with a path such as 2.1 that subagent.
func (w *workspace) newAgent(k *kit, path string) (a *agent.Agent, err error) {
	config := &w.job.Agent
	a = &agent.Agent{
		Tools: k.tools, Hooks: k.hooks, Log: w.warnOnce,
		MaxTurns: config.MaxTurns, Timeout: w.job.timeout(w.task), TokenLimit: config.TokenLimit, CostLimit: config.CostLimit,
		MaxRepeats: config.MaxRepeats, WrapUp: config.WrapUp, Nudges: config.Nudges, Continuations: config.Continuations,
	}
	if w.agentSandbox {
		a.Ready = w.wait
	}
	if config.Compaction && w.summariser != nil && !w.hasGuest() {
		a.Context = &compact.Engine{Window: w.job.Model.ContextWindow, Pinned: k.pinned, Summariser: w.journaled(w.summariser, k.record, callerAt(trajectory.StepSummary, path))}
	}
	a.Model, err = w.modelAt(k.record, path)
	return a, err
}

func callerAt(role, path string) string { return strings.TrimSuffix(role+":"+path, ":") }

func (w *workspace) hasGuest() bool { return w.rollout != nil && w.rollout.Model != nil }

// agentModel returns what the agent's own calls go to.
func (w *workspace) agentModel(record *trajectory.Record) (model.Model, error) {
	return w.modelAt(record, "")
}

func (w *workspace) modelAt(episode *trajectory.Record, path string) (model.Model, error) {
	switch {
	case w.hasGuest() && path == "":
		return w.guest()
	case w.script != nil:
		return w.script.For(w.task.ID + when(path != "", "/"+path))
	}
	return w.journaled(w.rollout.tuned(w.model), episode, callerAt(trajectory.StepAgent, path)), nil
}

func (w *workspace) journaled(next model.Model, record *trajectory.Record, caller string) model.Model {
	if caller == trajectory.StepAgent && w.job.Agent.Kind == agentCommand {
		return model.JournaledInAnyOrder(next, w.journal.For(w.name), record.ID, caller)
	}
	return model.Journaled(next, w.journal.For(w.name), record.ID, caller)
}

func (v *variant) toolPlace(sandbox func(context.Context) (*env.Sandbox, error)) tools.Workspace {
	config := &v.job.Agent
	return tools.Workspace{Sandbox: sandbox, MaxOutput: int(config.MaxToolOutput), CommandTimeout: config.CommandTimeout, FlexiblePatch: config.FlexiblePatch}
}

// warnOnce leaves out a line that has come before, and all after the first few.
func (r *run) warnOnce(line string) {
	if r.warned.Load() >= 5 {
		return
	}
	if _, repeated := r.said.LoadOrStore(line, true); !repeated {
		r.warned.Add(1)
		r.log("warning: %s", line)
	}
}

// DelegationConfig limits subagents.
type DelegationConfig struct {
	MaxDepth    int `yaml:"max_depth,omitempty"`    // 1 if zero, so that a subagent has none of its own
	MaxChildren int `yaml:"max_children,omitempty"` // of one agent; 8 if zero
	MaxAtOnce   int `yaml:"max_at_once,omitempty"`  // 3 if zero
	MaxTurns    int `yaml:"max_turns,omitempty"`    // of each; the agent's if zero
}

func prepareDelegation(_ context.Context, v *variant) (equipper, error) {
	config := v.job.Agent.Delegation
	var c checker
	c.need(min(config.MaxDepth, config.MaxChildren, config.MaxAtOnce, config.MaxTurns) >= 0 && config.MaxDepth <= 8, "agent.delegation", "needs limits over 0, and a max_depth of at most 8")
	c.need(!v.serving || v.job.Model.Name+v.job.Model.Script != "", "agent.toolsets", "has delegation, and subagents need a model: give --model")
	return func(_ context.Context, w *workspace, k *kit) error {
		d := delegate.Tool{MaxAtOnce: cmp.Or(config.MaxAtOnce, 3), MaxChildren: cmp.Or(config.MaxChildren, 8)}
		d.Instructions = func() string { return k.forChildren }
		d.Agent = func(path string) (*agent.Agent, error) {
			a, err := w.newAgent(k, path)
			deepest := strings.Count(path, ".")+1 >= config.MaxDepth
			a.MaxTurns, a.Tools = cmp.Or(config.MaxTurns, a.MaxTurns), slices.DeleteFunc(slices.Clone(a.Tools), func(t agent.Tool) bool {
				return slices.Contains(k.parentOnly, t.Spec().Function.Name) || deepest && t.Spec().Function.Name == d.Spec().Function.Name
			})
			return a, err
		}
		k.add(d)
		return nil
	}, c.err
}
