package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// workspace is an attempt's sandbox, which starts while the model is first asked.
type workspace struct {
	ready   chan struct{}
	cancel  context.CancelFunc
	sandbox *env.Sandbox
	err     error
}

func (r *run) startWorkspace(ctx context.Context, task *datasets.Task, name string) *workspace {
	w := &workspace{ready: make(chan struct{})}
	ctx, w.cancel = context.WithCancel(ctx)
	if !r.needsSandbox(task) {
		w.err = errors.New("the episode has no sandbox")
		close(w.ready)
		return w
	}
	go func() {
		defer close(w.ready)
		defer catchPanic(&w.err)
		w.sandbox, w.err = r.prepareSandbox(ctx, task, name)
	}()
	return w
}

// get waits for the sandbox. The start is under the attempt's own context.
func (w *workspace) get(context.Context) (*env.Sandbox, error) {
	<-w.ready
	return w.sandbox, w.err
}

func (w *workspace) wait(ctx context.Context) error {
	_, err := w.get(ctx)
	return err
}

func (w *workspace) close() error {
	w.cancel()
	if <-w.ready; w.sandbox == nil {
		return nil
	}
	return w.sandbox.Close()
}

// prepareSandbox starts a sandbox with the task's files in it, and its setup done.
// Nothing that fails here is the agent's doing, so no error wraps [env.ErrWrecked].
func (r *run) prepareSandbox(ctx context.Context, task *datasets.Task, name string) (*env.Sandbox, error) {
	spec := r.spec
	spec.Name, spec.Image = r.owner+"/"+name, cmp.Or(task.Image, r.job.Sandbox.Image)
	sandbox, err := env.Start(ctx, r.backend, spec)
	if err != nil {
		return nil, &fault{sourceSandbox, errors.New(err.Error())}
	}
	if err := r.setUp(ctx, sandbox, task); err != nil {
		_ = sandbox.Close() // the first failure is the one to report
		return nil, &fault{sourceSetup, errors.New(err.Error())}
	}
	return sandbox, nil
}

func (r *run) setUp(ctx context.Context, sandbox *env.Sandbox, task *datasets.Task) error {
	for _, name := range slices.Sorted(maps.Keys(task.Files)) {
		if err := sandbox.PlaceFile(ctx, name, []byte(task.Files[name])); err != nil {
			return fmt.Errorf("dataset.files: %w", err)
		}
	}
	if task.Setup == "" {
		return nil
	}
	ran, err := sandbox.Run(ctx, env.Command{Script: task.Setup, Timeout: r.job.Sandbox.SetupTimeout})
	switch printed := text.Tail(strings.TrimSpace(ran.Output), 1000); {
	case ran.TimedOut:
		return fmt.Errorf("dataset.setup was not done after %v (sandbox.setup_timeout): %s", r.job.Sandbox.SetupTimeout, printed)
	case ran.ExitCode != 0:
		return fmt.Errorf("dataset.setup ended with exit %d: %s", ran.ExitCode, printed)
	}
	return err
}

// describeSandbox says where an episode ran, or returns nil if it needed no sandbox.
func (r *run) describeSandbox(ctx context.Context, task *datasets.Task) *trajectory.Sandbox {
	if !r.needsSandbox(task) {
		return nil
	}
	described := &trajectory.Sandbox{Kind: r.job.Sandbox.Kind}
	if r.engine != nil {
		described.Image = cmp.Or(task.Image, r.job.Sandbox.Image)
		described.ImageID, _ = r.engine.Image(ctx, described.Image) // known by now, unless the attempt failed for want of it
	}
	return described
}
