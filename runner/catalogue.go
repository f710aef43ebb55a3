package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/spool"
	"github.com/volley/volley/trajectory"
)

// catalogue is the source of a service: the dataset's tasks, on disk, to be had in any order. It plans no episode.
type catalogue struct {
	*variant
	waiting *spool.Spool[datasets.Task]
	order   []spool.Ref
	byID    map[digest]int
	specs   map[digest]int // how many tasks ask for each kind of sandbox
	usual   *datasets.Task // one that asks for the commonest
}

func (v *variant) openCatalogue(ctx context.Context, from source) (c *catalogue, err error) {
	c = &catalogue{variant: v, byID: map[digest]int{}, specs: map[digest]int{}, usual: &datasets.Task{}}
	if c.waiting, err = spool.New[datasets.Task](); err != nil {
		return nil, err
	}
	v.cleanup = append(v.cleanup, func() { _ = c.waiting.Close() })
	if v.job.Dataset.Path == "" {
		v.plan.needsSandbox, v.plan.defaultImage = v.needsSandbox(c.usual), true
		return c, nil
	}
	most := 0
	for task, err := range from.tasks(ctx) {
		var ref spool.Ref
		if err == nil {
			ref, err = c.waiting.Put(task)
		}
		if err != nil {
			return nil, v.job.locate(err)
		}
		c.byID[digestOf(task.ID)], c.order = len(c.order), append(c.order, ref)
		kind := digestOf(fmt.Sprint(v.specOf(task, "", &task.Sandbox)))
		if c.specs[kind]++; c.specs[kind] > most {
			most, c.usual = c.specs[kind], task
		}
	}
	return c, nil
}

func (c *catalogue) usualSpec() env.Spec {
	spec := c.specOf(c.usual, "", &c.usual.Sandbox)
	spec.Name = ""
	return spec
}

func (c *catalogue) tasks(context.Context) iter.Seq2[*datasets.Task, error] {
	return func(yield func(*datasets.Task, error) bool) {
		for _, ref := range c.order {
			if !yield(c.waiting.Get(ref)) {
				return
			}
		}
	}
}

func (c *catalogue) episodes(context.Context) iter.Seq2[episode, error] {
	return func(func(episode, error) bool) {}
}

func (c *catalogue) size() int { return 0 }

func (c *catalogue) has(*trajectory.Outcome) bool { return true }

func (s *service) catalogue() *catalogue { return s.v.source.(*catalogue) }

func (s *service) Tasks() int { return len(s.catalogue().order) }

func (s *service) TaskAt(i int) (*datasets.Task, error) {
	return s.catalogue().waiting.Get(s.catalogue().order[i])
}

func (s *service) Task(id string) (*datasets.Task, error) {
	if i, known := s.catalogue().byID[digestOf(id)]; known {
		return s.TaskAt(i)
	}
	return nil, nil
}

func (s *service) Inline(row json.RawMessage) (*datasets.Task, error) {
	v := s.v
	task, err := datasets.Inline(v.job.Dataset, row)
	if err != nil {
		return nil, err
	}
	if _, err := v.checkTask(task); err != nil || !v.needsSandbox(task) {
		return task, err
	}
	image := v.spec("", &task.Sandbox).Image
	switch {
	case !v.plan.needsSandbox:
		return nil, errors.New("it needs a sandbox, and none of the dataset's tasks does: add one like it to the dataset")
	case v.job.Sandbox.Kind == sandboxDocker && (image == "" || image != v.job.Sandbox.Image && !slices.Contains(v.plan.images, image)):
		return nil, errors.New("it must use the job's sandbox.image, or an image that some row of the dataset names")
	}
	return task, nil
}
