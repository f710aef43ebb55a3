package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/delegate"
	"github.com/volley/volley/internal/agent/users"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/scoring"
	"github.com/volley/volley/trajectory"
)

// workspace is an attempt's sandbox, which starts while the model is first asked.
type workspace struct {
	*variant
	task    *datasets.Task
	label   string             // of its sandbox
	old     *trajectory.Record // these two as for an episode
	rollout *rolloutRequest

	ready   chan struct{}
	cancel  context.CancelFunc
	sandbox *env.Sandbox
	base    string // the git tree that it started with, if the task asks for a diff
	err     error

	graded    *scoring.Bench
	simulated *users.Simulated
}

var errNoSandbox = errors.New("the episode has no sandbox")

// bareWorkspace has no sandbox.
func (v *variant) bareWorkspace(task *datasets.Task) *workspace {
	w := &workspace{variant: v, task: task, ready: make(chan struct{}), cancel: func() {}, err: errNoSandbox}
	close(w.ready)
	return w
}

func (v *variant) startWorkspace(ctx context.Context, task *datasets.Task, name string) *workspace {
	if !v.needsSandbox(task) {
		return v.bareWorkspace(task)
	}
	w := &workspace{variant: v, task: task, label: name, ready: make(chan struct{})}
	ctx, w.cancel = context.WithCancel(ctx)
	go func() {
		defer close(w.ready)
		defer catchPanic(&w.err)
		w.sandbox, w.err = w.start(ctx, name, &task.Sandbox, func(sandbox *env.Sandbox) (err error) {
			if err = w.setUp(ctx, sandbox); err == nil && task.Diff {
				w.base, err = snapshot(ctx, sandbox)
			}
			return err
		})
	}()
	return w
}

// get waits for the sandbox. The start is under the attempt's own context. A subagent's call gets
// that agent's own session, which may be made this late because its parent is waiting for it.
func (w *workspace) get(ctx context.Context) (*env.Sandbox, error) {
	<-w.ready
	sandbox, err := w.sandbox, w.err
	for _, number := range delegate.Path(agent.CallerOf(ctx)) {
		if err == nil {
			sandbox, err = sandbox.Branch(ctx, number)
		}
	}
	return sandbox, err
}

func (w *workspace) wait(ctx context.Context) error {
	_, err := w.get(ctx)
	return err
}

func (w *workspace) close() (err error) {
	w.cancel()
	if <-w.ready; w.sandbox == nil {
		return nil
	}
	if w.graded != nil && w.graded.Sandbox != w.sandbox { // first, as it may use the other's network
		err = w.graded.Close()
	}
	return errors.Join(err, w.sandbox.Close())
}

// start starts a sandbox and lets prepare work on it. Nothing that fails here is the
// agent's doing, so no error wraps [env.ErrWrecked].
func (w *workspace) start(ctx context.Context, name string, needs *datasets.Needs, prepare func(*env.Sandbox) error) (*env.Sandbox, error) {
	spec := w.specOf(w.task, name, needs)
	sandbox := w.warm.take(ctx, spec)
	if sandbox == nil {
		var err error
		if sandbox, err = env.Start(ctx, w.backend, spec); err != nil {
			return nil, &fault{sourceSandbox, errors.New(err.Error())}
		}
	}
	if err := prepare(sandbox); err != nil {
		_ = sandbox.Close() // the first failure is the one to report
		return nil, &fault{sourceSetup, errors.New(err.Error())}
	}
	return sandbox, nil
}

// setUp puts the task's files in a sandbox, and runs what must come before the agent.
func (w *workspace) setUp(ctx context.Context, sandbox *env.Sandbox) error {
	task := w.task
	if task.Harbor != nil {
		if err := startHarbor(ctx, sandbox, task.Harbor); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(task.Files)) {
		if err := sandbox.PlaceFile(ctx, name, []byte(task.Files[name])); err != nil {
			return fmt.Errorf("dataset.files: %w", err)
		}
	}
	if task.Setup == "" {
		return nil
	}
	ran, err := sandbox.Run(ctx, env.Command{Script: task.Setup, Timeout: w.job.Sandbox.SetupTimeout})
	switch printed := text.Tail(strings.TrimSpace(ran.Output), 1000); {
	case ran.TimedOut:
		return fmt.Errorf("dataset.setup was not done after %v (sandbox.setup_timeout): %s", w.job.Sandbox.SetupTimeout, printed)
	case ran.ExitCode != 0:
		return fmt.Errorf("dataset.setup ended with exit %d: %s", ran.ExitCode, printed)
	}
	return err
}

// build makes the images that a task brings a Dockerfile for.
func (v *variant) build(ctx context.Context, task *datasets.Task) error {
	for _, needs := range sandboxesOf(task) {
		if needs.Build != "" && v.engine != nil && v.needsSandbox(task) {
			if err := v.engine.Build(ctx, needs.Image, needs.Build, needs.BuildTimeout); err != nil {
				return &fault{sourceSandbox, err}
			}
		}
	}
	return nil
}

// sandboxesOf returns what a task asks of the agent's sandbox, and of its tests' if they have an image of their own.
func sandboxesOf(task *datasets.Task) []*datasets.Needs {
	if task.Harbor != nil && task.Harbor.Tests.Image != "" {
		return []*datasets.Needs{&task.Sandbox, &task.Harbor.Tests}
	}
	return []*datasets.Needs{&task.Sandbox}
}

// describe says where an episode ran, or returns nil if it needed no sandbox.
func (w *workspace) describe(ctx context.Context) *trajectory.Sandbox {
	if !w.needsSandbox(w.task) {
		return nil
	}
	described := &trajectory.Sandbox{Kind: w.job.Sandbox.Kind}
	if w.engine != nil {
		described.Image = w.spec("", &w.task.Sandbox).Image
		described.ImageID, _ = w.engine.Image(ctx, described.Image) // known by now, unless the attempt failed for want of it
	}
	return described
}
