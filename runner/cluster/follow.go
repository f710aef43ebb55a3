package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/internal/part"
)

// Follow brings a submitted run's records into its folder as they come, and returns as [runner.Run] does.
// If ctx ends, the work goes on.
func (c *Cluster) Follow(ctx context.Context, options runner.Options) (*runner.Summary, error) {
	s, err := readMarker(options.Out)
	if err != nil {
		return nil, err
	}
	g, err := c.gather(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	var total tally
	ended := make(chan error, 1)
	go func() { ended <- c.await(ctx, s.ID, &total) }()
	if err := c.watch(ctx, g, ended, Options{Options: options}); err != nil {
		return nil, err
	}
	summary, err := g.all(ctx)
	if err == nil {
		err = os.Remove(filepath.Join(options.Out, part.AwayFile))
	}
	switch {
	case err != nil:
		return summary, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", runner.ErrUnfinished, err))
	case total.BadJob && total.Finished == 0 && total.CostUSD == 0:
		return nil, errors.New(total.Halt)
	case total.Halt != "" && summary.Finished < summary.Planned:
		return summary, fmt.Errorf("%w: %s", runner.ErrUnfinished, total.Halt)
	}
	return summary, summary.Complete()
}

// watch takes records until the workflow has ended. It spends at most a fifth of its time on that, and outlasts a store that is away.
func (c *Cluster) watch(ctx context.Context, g *gatherer, ended <-chan error, options Options) error {
	lonely, complained := time.After(10*time.Second), false
	for pause := time.Duration(0); ; {
		select {
		case err := <-ended:
			return err
		case <-lonely:
			if queue, err := c.temporal.DescribeTaskQueue(ctx, c.queue, enums.TASK_QUEUE_TYPE_WORKFLOW); err == nil && len(queue.Pollers) == 0 {
				options.log("no worker is on the queue %s yet: start one with `volley worker`", c.queue)
			}
		case <-time.After(pause):
			start := time.Now()
			if err := g.take(ctx, g.Work+"/work", false); errors.Is(err, syscall.ENOSPC) {
				return err
			} else if err != nil && ctx.Err() == nil && !complained {
				complained = true
				options.log("warning: %v", err)
			}
			pause = min(max(500*time.Millisecond, 4*time.Since(start)), time.Minute)
		}
	}
}

// await outlasts a Temporal that is away. A workflow that was ended from outside has that as its halt.
func (c *Cluster) await(ctx context.Context, id string, total *tally) error {
	for {
		err := c.temporal.GetWorkflow(ctx, id, "").Get(ctx, total)
		if errors.As(err, new(*temporal.WorkflowExecutionError)) || errors.As(err, new(*serviceerror.NotFound)) {
			total.Halt, err = "the workflow was ended: "+cmp.Or(errors.Unwrap(err), err).Error(), nil
		}
		if err == nil {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
