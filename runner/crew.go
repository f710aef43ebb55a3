package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// crew is a [part.Crew].
type crew struct{ *run }

func (o opener) Crew(ctx context.Context, brief *part.Brief, allowed part.Trust) (_ part.Crew, err error) {
	jobs, err := jobsOf(brief)
	if err != nil {
		return nil, err
	}
	r := runOf(jobs[0].Job, jobs, o.options)
	r.trust, r.tally.now.CostUSD, r.serving = (*trust)(&allowed), brief.CostUSD, brief.Serving
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if r.writer, err = trajectory.Create(r.dir); err != nil {
		return nil, err
	}
	for i, v := range r.variants {
		if err := v.prepareForCrew(ctx, brief.Footing[v.name], filepath.Join(r.dir, fmt.Sprint("script-", i))); err != nil {
			return nil, inVariant(v.name, err)
		}
	}
	r.started.Store(true)
	r.journal, err = r.writer.OpenJournal(func(string) bool { return false })
	return &crew{r}, err
}

func jobsOf(brief *part.Brief) (_ []namedJob, err error) {
	job := NewJob()
	if job.source, err = strictyaml.Parse("the job", []byte(brief.Job)); err == nil {
		err = job.apply(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: it may be from a later volley, so upgrade this one", err)
	}
	return job.expand()
}

func (v *variant) prepareForCrew(ctx context.Context, f part.Footing, script string) error {
	v.job.Dataset, v.job.Model.Script, v.models.trust = datasets.Config{}, "", v.trust
	if err := v.trust.admit(v.job); err != nil {
		return err
	}
	if f.Script != nil {
		if v.job.Model.Script = script; os.WriteFile(script, f.Script, 0o600) != nil {
			return errors.New("the scripted replies cannot be written to " + script)
		}
	}
	v.plan = &plan{needsSandbox: f.Sandbox, jobNamesImage: f.JobNamesImage, defaultImage: f.DefaultImage, outside: f.Outside}
	for _, step := range []func() error{v.prepareJob, func() error { return v.prepareAbilities(ctx) }, v.prepareModels} {
		if err := step(); err != nil {
			return err
		}
	}
	if !f.Sandbox {
		return nil
	}
	if err := v.chooseBackend(ctx, ""); err != nil {
		return err
	}
	return v.trust.admit(v.job) // auto may have come to local
}

func (c *crew) Run(ctx context.Context, o part.Order, hear func(json.RawMessage), keep func(*trajectory.Record) error) (*part.Halt, error) {
	v := c.variant(o.Variant)
	if v == nil || o.Task == nil {
		return nil, errors.New("the order is not one of this job's")
	}
	defer c.occupy(o.ID)()
	defer c.journal.Release(o.ID)
	if err := c.journal.Restore(o.ID, o.Replies); err != nil {
		return nil, err
	}
	c.journal.Mirror(o.ID, hear)
	e := episode{id: o.ID, task: o.Task, sample: o.Sample, rollout: &rolloutRequest{Group: o.Group, Sampling: o.Sampling, PolicyVersion: o.PolicyVersion}}
	if !v.going(ctx) {
		return haltOf("", v.halted()), nil
	}
	for record, failure := range v.attempts(ctx, e, o.Attempts) {
		if failure != nil && (ctx.Err() != nil || errors.Is(failure, errHalted)) {
			break
		}
		switch err := cmp.Or(keep(record), c.writer.ClearArtifacts(o.ID)); {
		case err != nil || failure == nil:
			return nil, err
		case errors.Is(failure, model.ErrJournal):
			return nil, failure
		case model.ClassOf(failure).Fatal():
			return haltOf(v.name, failure), nil
		}
	}
	return haltOf("", v.halted()), nil
}

func haltOf(variant string, cause error) *part.Halt {
	if cause == nil {
		return nil
	}
	class := model.ClassOf(cause)
	return &part.Halt{Cause: inVariant(variant, cause), BadJob: class == model.Auth || class == model.UnknownModel || class == model.NoTokens}
}

// occupy waits for an earlier try of the same episode, which this machine may still be ending.
func (c *crew) occupy(id string) (leave func()) {
	own := make(chan struct{})
	for {
		other, taken := c.occupied.LoadOrStore(id, own)
		if !taken {
			return func() { c.occupied.Delete(id); close(own) }
		}
		<-other.(chan struct{})
	}
}

func (c *crew) OpenArtifact(artifact trajectory.Artifact) (*os.File, error) {
	return c.writer.OpenArtifact(artifact)
}

func (c *crew) Close() { c.close() }
