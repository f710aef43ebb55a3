package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/relay"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// probedImages is how many of the rows' own images are tried for a listener before a run.
const probedImages = 8

// callsModel reports whether this kind of agent needs a model.
func (a *AgentConfig) callsModel() bool { return a.Kind == agentLoop || a.Kind == agentCommand }

// validateCommand checks the keys that a command agent bears on.
func (j *Job) validateCommand(c *checker) {
	if j.Agent.Kind != agentCommand {
		c.need(j.Agent.Run == "" || j.Agent.Kind != agentLoop, "agent.run", "is only for a command agent: set agent.kind to command")
		return
	}
	c.need(strings.TrimSpace(j.Agent.Run) != "", "agent.run", "is missing: give the command that starts the agent")
	if _, err := expr.ParseShell(j.Agent.Run); err != nil {
		c.need(false, "agent.run:", err.Error())
	}
	c.need(len(j.Model.Prefill) == 0, "model.prefill", "cannot be used with a command agent, which makes its own history")
	// A guard that is named and does not act is worse than none.
	a := &j.Agent
	c.need(len(a.Deny.Commands)+len(a.Deny.Paths)+len(a.Hooks)+len(a.Secrets) == 0 && !a.Redact && a.User == nil,
		"agent.kind", "is command, which runs its own tools: remove agent.deny, hooks, redact, secrets and user")
}

// commandFor returns the script and the prompt of a task.
func (v *variant) commandFor(task *datasets.Task) (script, prompt string, err error) {
	var parts []string
	for _, m := range v.opening(task) {
		parts = append(parts, m.Content)
	}
	prompt = text.Valid(strings.Join(parts, "\n\n"))
	run, errRun := expr.ParseShell(v.job.Agent.Run)
	row, err := expr.NewScope(task.Row)
	if err = cmp.Or(errRun, err); err == nil {
		script, err = run.Render(row.With("prompt", prompt))
	}
	if err != nil {
		return "", "", fmt.Errorf("agent.run: %w", err)
	}
	return script, prompt, nil
}

// checkRelay sees that no key would get into a command agent's sandbox, and that the relay can listen there.
// An image that is still to be pulled or built is tried by its first episode, before that calls the model.
func (v *variant) checkRelay(ctx context.Context) error {
	if v.job.Agent.Kind != agentCommand || v.auditing {
		return nil
	}
	for _, m := range v.models.members {
		for _, name := range m.config.APIKeyEnv {
			if slices.Contains(v.job.Sandbox.PassEnv, name) {
				return v.job.locate(fmt.Errorf("sandbox.pass_env names %s, a model's key, which the relay is there to keep outside: remove it", name))
			}
		}
	}
	images := []string{""}
	if v.engine != nil {
		images = v.plan.images[:min(len(v.plan.images), probedImages)]
		if v.plan.defaultImage {
			images = append([]string{v.job.Sandbox.Image}, images...)
		}
	}
	probes, ctx := errgroup.WithContext(ctx)
	for _, image := range images {
		probes.Go(func() error {
			if v.engine != nil && !v.engine.HasImage(ctx, image) {
				return nil
			}
			sandbox, err := env.Start(ctx, v.backend, v.spec("listener", &datasets.Needs{Image: image}))
			if err == nil {
				err = errors.Join(relay.Check(ctx, sandbox), sandbox.Close())
			}
			if err != nil && image != "" {
				return fmt.Errorf("%s: %w", image, err)
			}
			return err
		})
	}
	return probes.Wait()
}

// commandAgent waits for the sandbox, and returns the agent for it, without a model.
func (w *workspace) commandAgent(ctx context.Context, modelName string) (*relay.Agent, error) {
	if err := w.wait(ctx); err != nil {
		return nil, err
	}
	config, m := &w.job.Agent, &w.job.Model
	script, prompt, err := w.commandFor(w.task)
	return &relay.Agent{
		Script: script, Prompt: prompt, ModelName: modelName, Warn: w.warnOnce,
		Fixed:         model.Sampling{Temperature: m.Temperature, TopP: m.TopP, MaxTokens: m.MaxTokens, Seed: m.Seed, Stop: m.Stop},
		SharedNetwork: !w.sandbox.Layout().Isolated || w.spec("", &w.task.Sandbox).Network,
		MaxTurns:      config.MaxTurns, Timeout: w.job.timeout(w.task), TokenLimit: config.TokenLimit, CostLimit: config.CostLimit,
	}, blame(sourceSetup, err)
}

func playCommand(ctx context.Context, w *workspace, record *trajectory.Record) error {
	a, err := w.commandAgent(ctx, record.Model)
	if err != nil {
		return err
	}
	if a.Model, err = w.agentModel(record); err != nil {
		return err
	}
	return blameSetup(a.Run(ctx, w.sandbox, record))
}

func blameSetup(err error) error {
	if errors.Is(err, relay.ErrSetup) {
		return blame(sourceSetup, err)
	}
	return err
}

// rerun runs a command agent again on its recorded replies. record starts as the old one, and a new scoring leaves it so.
func (w *workspace) rerun(ctx context.Context, record *trajectory.Record) error {
	a, err := w.commandAgent(ctx, record.Model)
	if err != nil {
		return err
	}
	old := *w.old
	old.StopReason = record.StopReason // not that of a scorer's error
	now := &trajectory.Record{Messages: w.opening(w.task)}
	drift, err := a.Replay(ctx, w.sandbox, &old, now)
	if err != nil {
		return blameSetup(err)
	}
	if w.job.ReplayOf != "" {
		record.StopReason, record.Output, record.Command = now.StopReason, now.Output, now.Command
		if drift != nil { // else the old steps hold, with their tokens
			record.Messages, record.Tools, record.Steps = now.Messages, now.Tools, now.Steps
		}
	}
	if drift != nil {
		record.Drift = cmp.Or(driftOf([]trajectory.Message{{Content: drift.Was}}, []trajectory.Message{{Content: drift.Now}}), &trajectory.Drift{})
		record.Drift.Message = min(drift.Message, len(record.Messages)-1)
		w.tally.change(func(*Progress) { w.tally.drifted++ })
	}
	if now.StopReason == trajectory.StopSandbox {
		return w.sandbox.Reset(ctx)
	}
	return nil
}
