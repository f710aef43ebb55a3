package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// again makes record what the old one was before it was scored. If the sandbox matters, the calls are run again.
func (s *recorded) again(ctx context.Context, w *workspace, record *trajectory.Record) (err error) {
	old := w.old
	record.Group, record.Command = old.Group, old.Command
	record.Model, record.Scripted, record.StopReason, record.Usage = old.Model, old.Scripted, old.StopReason, old.Usage
	record.Output, record.Messages, record.Tools, record.Toolsets, record.Sandbox = old.Output, old.Messages, old.Tools, old.Toolsets, old.Sandbox
	record.Steps = slices.DeleteFunc(slices.Clone(old.Steps), func(step trajectory.Step) bool { return step.Role == trajectory.StepJudge })
	record.Children, record.InnerCalls, record.Learned = old.Children, old.InnerCalls, old.Learned
	if old.Error != nil {
		record.StopReason = old.Error.StopReason
	}
	if s.job.ScoredFrom != "" {
		record.Patch, record.Artifacts = old.Patch, slices.Clone(old.Artifacts)
		err = s.copyArtifacts(record, func(artifact trajectory.Artifact) (io.ReadCloser, error) { return s.folder.OpenArtifact(artifact) })
	}
	if err != nil || !s.needsSandbox(w.task) {
		return err
	}
	if s.job.Agent.Kind == agentCommand {
		return w.rerun(ctx, record)
	}
	now, err := w.reenact(ctx, old)
	if now == nil {
		return err
	}
	if record.Drift = markDrift(old, now); record.Drift != nil {
		s.tally.change(func(*Progress) { s.tally.drifted++ })
	}
	if s.job.ReplayOf != "" {
		record.Messages, record.Children, record.InnerCalls = now.Messages, now.Children, now.InnerCalls
		if last := len(now.Messages) - 1; s.job.Agent.Kind == agentOracle && last > 0 && now.Messages[last].Role == trajectory.RoleAssistant {
			record.Output = oracleAnswer(w.task, now.Messages[:last]) // its answer is no reply, but what the solution printed
			now.Messages[last].Content = record.Output
		}
	}
	return err
}

func (w *workspace) reenact(ctx context.Context, old *trajectory.Record) (_ *trajectory.Record, err error) {
	a := agent.Agent{Timeout: w.job.timeout(w.task), Log: w.warnOnce}
	place := w.toolPlace(w.get)
	if w.job.Agent.Kind == agentOracle {
		place.CommandTimeout, err = a.Timeout, w.placeSolution(ctx)
	}
	if err = cmp.Or(err, w.wait(ctx)); err != nil {
		return nil, err
	}
	k, err := w.equip(ctx, &trajectory.Record{Outcome: old.Outcome, Toolsets: old.Toolsets})
	defer k.close()
	if a.Tools, a.Hooks = k.tools, k.hooks; err == nil && old.Toolsets == nil && len(k.tools) == 0 { // an oracle's, or another tool's
		a.Tools, err = tools.New(place, "terminal", "file")
	}
	if err != nil {
		return nil, err
	}
	if len(w.job.ImportedFrom) == 0 {
		a.Tools = append(a.Tools, recordedTools(old, a.Tools)...)
	}
	now, err := a.Reenact(ctx, old)
	if errors.Is(err, env.ErrWrecked) {
		err = w.sandbox.Reset(ctx)
	}
	return now, err
}

// markDrift gives now and its subagents their Drift. Where a subagent's comes first, it stands at the call that started that one.
func markDrift(old, now *trajectory.Record) *trajectory.Drift {
	now.Drift = driftOf(old.Messages, now.Messages)
	for i, child := range now.Children {
		at := slices.IndexFunc(now.Messages, func(m trajectory.Message) bool { return m.ToolCallID == child.ParentCall })
		if drift := markDrift(old.Children[i], child); drift != nil && at >= 0 && (now.Drift == nil || at < now.Drift.Message) {
			now.Drift = &trajectory.Drift{Message: at, Was: drift.Was, Now: drift.Now}
		}
	}
	return now.Drift
}

// driftOf returns the first result that differs, shown from where the two part.
func driftOf(was, now []trajectory.Message) *trajectory.Drift {
	for i := range now {
		if a, b := was[i].Content, now[i].Content; a != b {
			from := max(0, commonPrefix(a, b)-60)
			show := func(s string) string {
				return strings.Repeat("...", min(from, 1)) + text.Head(text.Tail(s, len(s)-from), 400)
			}
			return &trajectory.Drift{Message: i, Was: show(a), Now: show(b)}
		}
	}
	return nil
}
