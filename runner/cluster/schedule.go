package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/volley/volley/runner"
)

// scheduleMark is in the id of a schedule's submission, and so of each firing. No slug has a dot.
const scheduleMark = ".every."

// Schedule has Temporal run a job, with its dataset as it is now, at each time that cron names. Each firing is a
// run of its own, for [Cluster.Collect]. It replaces the schedule of a job with the same name, and returns its id.
func (c *Cluster) Schedule(ctx context.Context, job *runner.Job, cron string, options Options) (id string, err error) {
	if err := options.check(); err != nil {
		return "", err
	}
	if options.Out, err = os.MkdirTemp("", "volley-"); err != nil {
		return "", err
	}
	defer os.RemoveAll(options.Out)
	options.Progress = nil
	d, err := runner.Parts(options.Options).Dispatch(ctx, job)
	if err != nil {
		return "", err
	}
	defer d.Close()
	s, err := c.upload(ctx, d, newID(job.Name, scheduleMark), options)
	if err != nil {
		return "", err
	}
	s.Work, id = "", "volley-"+slug(job.Name)
	spec := client.ScheduleSpec{CronExpressions: []string{cron}}
	action := &client.ScheduleWorkflowAction{ID: s.ID, Workflow: runWorkflow, Args: []any{state{submission: s}}, TaskQueue: c.queue}
	// A firing that was missed in an outage is made up for only soon after, since each is paid for.
	_, err = c.temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{ID: id, Spec: spec, Action: action, CatchupWindow: time.Hour})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		err = c.temporal.ScheduleClient().GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
			DoUpdate: func(now client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
				now.Description.Schedule.Spec, now.Description.Schedule.Action = &spec, action
				return &client.ScheduleUpdate{Schedule: &now.Description.Schedule}, nil
			},
		})
	}
	if err != nil {
		return "", fmt.Errorf("--schedule %q: %w", cron, err)
	}
	return id, nil
}
