package runner

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"

	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// dispatch is a [part.Dispatch].
type dispatch struct{ *run }

func (o opener) Dispatch(ctx context.Context, job *Job) (part.Dispatch, error) {
	r, err := newRun(job, o.options)
	if err != nil {
		return nil, err
	}
	if err = r.sendAway(); err == nil {
		if err = r.prepare(ctx); err == nil {
			err = r.open(ctx)
		}
	}
	if err != nil {
		r.close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return &dispatch{r}, nil
}

func (r *run) sendAway() error {
	r.away = true
	for _, v := range r.variants {
		var c checker
		c.need(v.job.recordedIn() == "" && !r.options.KeepSandbox, "score,", "replay and --keep-sandbox work on one machine only")
		c.need(len(v.job.Dataset.AllowEnv) == 0, "dataset.allow_env", "would put this machine's variables in the store: use sandbox.pass_env, on workers that allow it")
		if v.models.keyless, v.models.log = true, func(string, ...any) {}; c.err != nil {
			return v.job.locate(c.err)
		}
	}
	return nil
}

// keepSandboxAsBefore stands in for choosing a backend. What a begun run has settled holds for the workers too.
func (v *variant) keepSandboxAsBefore(before stored) {
	s := &v.job.Sandbox
	for _, old := range before.variants {
		if old.name == v.name && s.Kind == sandboxAuto {
			s.Kind = old.Sandbox.Kind
		}
		if old.name == v.name && cmp.Or(s.Image, defaultImage) == old.Sandbox.Image {
			s.Image, s.ImageDigest = old.Sandbox.Image, cmp.Or(s.ImageDigest, old.Sandbox.ImageDigest)
		}
	}
	if s.Kind == sandboxAuto && (s.Image != "" || len(v.plan.images) > 0) {
		s.Kind = sandboxDocker
	}
}

func (d *dispatch) Brief() (*part.Brief, error) { return d.brief() }

func (r *run) brief() (*part.Brief, error) {
	job, jobErr := os.ReadFile(filepath.Join(r.dir, jobFile))
	plan, err := os.ReadFile(filepath.Join(r.dir, planFile))
	b, first := &part.Brief{Job: string(job), Plan: plan, Footing: map[string]part.Footing{}, Serving: r.serving}, r.variants[0].job
	b.Limits = part.Limits{MaxErrors: first.MaxErrors, MaxCost: first.MaxCost, CostUSD: r.tally.now.CostUSD, Notify: first.Notify != ""}
	for _, v := range r.variants {
		p := v.plan
		f := part.Footing{Sandbox: p.needsSandbox, JobNamesImage: p.jobNamesImage, DefaultImage: p.defaultImage, Outside: p.outside}
		if v.script != nil && err == nil {
			f.Script, err = os.ReadFile(v.job.Model.Script)
		}
		b.Footing[v.name] = f
	}
	return b, cmp.Or(jobErr, err)
}

func (d *dispatch) Left() int { return d.tally.now.Planned - d.tally.now.Finished }

func (d *dispatch) Orders(ctx context.Context) iter.Seq2[part.Order, error] {
	return func(yield func(part.Order, error) bool) {
		var lanes []*lane
		for _, v := range d.variants {
			next, stop := iter.Pull2(v.source.episodes(ctx))
			defer stop()
			lanes = append(lanes, &lane{variant: v, next: next})
		}
		for l := neediest(lanes); l != nil; l = neediest(lanes) {
			e, err, more := l.next()
			if l.passed, l.empty = l.passed+1, !more; !more || err == nil && d.past.isFinished(e.id) {
				continue
			}
			order := part.Order{ID: e.id, Variant: l.name, Task: e.task, Sample: e.sample, Attempts: d.past.attempts[digestOf(e.id)]}
			if err = cmp.Or(err, ctx.Err()); err == nil {
				order.Replies, err = d.journal.Lines(e.id)
			}
			if !yield(order, err) || err != nil {
				return
			}
		}
	}
}

func (d *dispatch) Earlier() iter.Seq2[*trajectory.Record, error] { return d.writer.Records() }

func (d *dispatch) Close() { d.close() }

func (r *run) checkNotAway() error {
	if _, err := os.Stat(filepath.Join(r.dir, part.AwayFile)); err == nil {
		return errors.New(r.dir + " has episodes out on a cluster: run it with the same --temporal and --store to bring them in, or use --fresh")
	}
	return nil
}
