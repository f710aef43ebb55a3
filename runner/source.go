package runner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// source is where a run's work comes from. Its tasks are read first, to make the plan.
type source interface {
	tasks(ctx context.Context) iter.Seq2[*datasets.Task, error]
	episodes(ctx context.Context) iter.Seq2[episode, error]
	// size returns how many episodes are planned.
	size() int
	// has reports whether an episode that was tried before is still one of them.
	has(tried *trajectory.Outcome) bool
}

func (v *variant) openSource(ctx context.Context) (err error) {
	if dir := v.job.recordedIn(); dir != "" {
		v.source, err = v.openRecorded(ctx, dir)
		return err
	}
	config := v.job.Dataset
	if config.Log = v.options.Log; len(v.job.Tasks) > 0 {
		config.Offset, config.Limit = 0, 0
	}
	if config.Spooled = v.spooled[config.Path]; config.Spooled == "" {
		remove, err := config.Spool(ctx)
		if err != nil {
			return err
		}
		v.spooled[config.Path], v.cleanup = config.Spooled, append(v.cleanup, remove)
	}
	if v.source = (dataset{v, config}); v.serving {
		v.source, err = v.openCatalogue(ctx, v.source)
	}
	return err
}

// dataset is the job's own. It is read again for the episodes, so only the tasks in flight are held.
type dataset struct {
	*variant
	config datasets.Config
}

func (d dataset) tasks(ctx context.Context) iter.Seq2[*datasets.Task, error] {
	clear(d.plan.skipped)
	d.config.Skipped = func(id, why string) {
		if d.job.runs(id) {
			d.plan.skipped[why]++
		}
	}
	return func(yield func(*datasets.Task, error) bool) {
		missing, others := slices.Clone(d.job.Tasks), []string(nil)
		for task, err := range datasets.Tasks(ctx, d.config) {
			if (err != nil || d.job.runs(task.ID)) && (!yield(task, err) || err != nil) {
				return
			}
			if missing = slices.DeleteFunc(missing, func(id string) bool { return id == task.ID }); len(missing) > 0 && len(others) < 10_000 {
				others = append(others, task.ID)
			}
		}
		if len(missing) > 0 {
			yield(nil, fmt.Errorf("tasks names %q, which %s does not have: %s", missing[0], d.config.Path, text.Suggest(missing[0], others)))
		}
	}
}

func (j *Job) runs(taskID string) bool {
	return j.Shard.has(taskID) && (len(j.Tasks) == 0 || slices.Contains(j.Tasks, taskID))
}

func (d dataset) size() int { return len(d.plan.hashes) * d.job.Samples }

func (d dataset) has(tried *trajectory.Outcome) bool {
	_, planned := d.plan.hashes[digestOf(tried.TaskID)]
	return planned && tried.Sample < d.job.Samples
}

func (d dataset) episodes(ctx context.Context) iter.Seq2[episode, error] {
	return func(yield func(episode, error) bool) {
		left := len(d.plan.hashes) // rows that were added meanwhile are for the next run
		var failure error
		for task, err := range inBursts(datasets.Tasks(ctx, d.config)) {
			if failure = err; err == nil && !d.job.runs(task.ID) {
				continue
			}
			if err != nil || d.plan.hashes[digestOf(task.ID)] != digestOf(task.Hash) {
				break
			}
			for sample := range d.job.Samples {
				if !yield(episode{id: trajectory.EpisodeID(task.ID, d.name, sample), task: task, sample: sample}, nil) {
					return
				}
			}
			if left--; left == 0 {
				return
			}
		}
		if left > 0 && ctx.Err() == nil {
			yield(episode{}, errors.Join(fmt.Errorf("%s was changed during the run", d.config.Path), failure))
		}
	}
}

// inBursts reads some small tasks at a time. One by one, between other work, each takes twice as long.
func inBursts(tasks iter.Seq2[*datasets.Task, error]) iter.Seq2[*datasets.Task, error] {
	return func(yield func(*datasets.Task, error) bool) {
		var burst []*datasets.Task
		size := 0
		flush := func() bool {
			stopped := slices.ContainsFunc(burst, func(task *datasets.Task) bool { return !yield(task, nil) })
			burst, size = nil, 0
			return !stopped
		}
		for task, err := range tasks {
			if err != nil {
				_ = flush() && yield(nil, err)
				return
			}
			if burst, size = append(burst, task), size+len(task.Row)+1024; size >= 32<<10 && !flush() {
				return
			}
		}
		flush()
	}
}
