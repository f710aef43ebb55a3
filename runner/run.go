package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env/docker"
	"github.com/volley/volley/internal/agent/sessions"
	"github.com/volley/volley/internal/agent/web"
	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// run is one invocation of a job: what its variants share.
type run struct {
	whole    *Job // as it was given
	variants []*variant
	options  Options
	dir      string
	owner    string
	dry      bool   // only checking, so no image is pulled
	auditing bool   // no model is called, and no run is written
	serving  bool   // episodes are run as a service is asked for them
	away     bool   // its episodes are for other machines, so it needs no key and no sandbox
	trust    *trust // if it is another machine's, which has settled its job
	cleanup  []func()

	said     sync.Map // while preparing, so that variants do not repeat each other
	started  atomic.Bool
	warned   atomic.Int32
	spooled  map[string]string       // the copy of each dataset that can be read only once
	probed   map[string]bool         // the sandboxes that have been seen to start
	engines  map[bool]*docker.Engine // by whether they may not pull
	removals errgroup.Group
	shedding sync.WaitGroup

	indexes    map[string]*sessions.Index // by their runs
	webClients map[string]*web.Client     // by their settings

	writer  *trajectory.Writer
	journal *trajectory.Journal
	past    past
	tally   tally

	occupied sync.Map        // of a crew: the episodes under way
	failing  map[digest]bool // of an intake: those that it has seen fail, and not yet finish
}

// Run runs a job, or what is left of it if its folder holds an earlier run. The job
// and every row are checked before anything is spent. Once episodes have been tried,
// it returns a summary even with an error. When ctx ends it stops cleanly.
//
// A program that may use namespace sandboxes calls [namespace.Main] first.
func Run(ctx context.Context, job *Job, options Options) (*Summary, error) {
	r, err := newRun(job, options)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if _, err := job.webhook(); err != nil {
		return nil, job.locate(err)
	}
	if err := r.prepare(ctx); err != nil {
		// A writer that began at the same moment may have swept this one's trial sandbox away.
		return nil, cmp.Or(ctx.Err(), trajectory.CheckFree(r.dir), err)
	}
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	stopped := r.pool(ctx)
	r.shed()
	summary, err := r.conclude()
	if n := r.tally.drifted; n > 0 && job.ScoredFrom != "" {
		r.log("warning: in %s a call gave another result than it had, so the sandbox may differ: see --where 'drift != nil'", text.Count(n, "episode"))
	}
	if summary != nil && ctx.Err() == nil && len(job.Tasks) == 0 {
		if err := job.notify(ctx, nil, summary, stopped); err != nil {
			r.log("warning: %v", err)
		}
	}
	switch class := model.ClassOf(stopped); {
	case ctx.Err() != nil:
		return summary, errors.Join(ctx.Err(), err)
	case (class == model.Auth || class == model.UnknownModel || class == model.NoTokens) && r.tally.replies == 0:
		return nil, stopped // the job is wrong, and nothing was spent on it
	case stopped != nil || err != nil:
		return summary, unfinished(cmp.Or(stopped, err))
	}
	return summary, summary.Complete()
}

func newRun(job *Job, options Options) (*run, error) {
	jobs, err := job.expand()
	if err == nil && options.Variant != "" {
		var at int
		at, err = pickVariant(namesOf(jobs), options.Variant)
		jobs = jobs[at : at+1]
	}
	if err != nil {
		return nil, err
	}
	return runOf(job, jobs, options), nil
}

func runOf(job *Job, jobs []namedJob, options Options) *run {
	r := &run{
		whole: job, options: options, dir: options.Dir(job), owner: ownerOf(options.Dir(job)),
		spooled: map[string]string{}, probed: map[string]bool{}, engines: map[bool]*docker.Engine{},
		indexes: map[string]*sessions.Index{}, webClients: map[string]*web.Client{},
	}
	pacers := map[string]*model.Pacer{}
	for _, job := range jobs {
		v := &variant{run: r, name: job.name, job: job.Job}
		v.models = models{log: r.log, meter: v.meter, grace: stopGrace, capped: job.capsCost(), pacers: pacers}
		r.variants = append(r.variants, v)
	}
	r.removals.SetLimit(r.concurrency())
	return r
}

func (r *run) variantNames() (names []string) {
	for _, v := range r.variants {
		names = append(names, v.name)
	}
	return names
}

func (r *run) concurrency() int {
	most := max(r.whole.Concurrency, 1)
	for _, v := range r.variants {
		most = max(most, v.job.Concurrency)
	}
	return most
}

func (r *run) log(format string, args ...any) {
	line, repeated := fmt.Sprintf(format, args...), false
	if !r.started.Load() {
		_, repeated = r.said.LoadOrStore(line, true)
	}
	if r.options.Log != nil && !repeated {
		r.options.Log(line)
	}
}

// prepare does all that needs no run folder, cheapest first.
func (r *run) prepare(ctx context.Context) error {
	for _, v := range r.variants {
		if err := v.prepare(ctx); err != nil {
			return inVariant(v.name, err)
		}
	}
	var before stored
	if !r.auditing && !r.options.Fresh && hasWork(r.dir) {
		before, _ = readStored(r.dir) // resuming reports what is wrong with it
	}
	kinds, chosen := map[string]string{}, "" // of sandbox: each variant's, and what auto came to
	for _, old := range before.variants {
		if kinds[old.name] = old.Sandbox.Kind; r.variant(old.name) != nil && r.variant(old.name).job.Sandbox.Kind == sandboxAuto {
			chosen = old.Sandbox.Kind
		}
	}
	for _, v := range r.variants {
		if !v.plan.needsSandbox {
			continue
		}
		if r.away {
			v.keepSandboxAsBefore(before)
		} else if err := v.chooseBackend(ctx, cmp.Or(kinds[v.name], chosen)); err != nil {
			return inVariant(v.name, err)
		}
	}
	for _, v := range r.variants {
		if err := v.rehearse(ctx); err != nil {
			return inVariant(v.name, err)
		}
	}
	return nil
}

// open takes the run folder, and readies it for this job.
func (r *run) open(ctx context.Context) (err error) {
	if r.options.Fresh {
		if err := r.options.moveAside(r.dir); err != nil {
			return err
		}
	}
	if r.writer, err = trajectory.Create(r.dir); err != nil {
		return err
	}
	if err := r.checkNotAway(); err != nil {
		return err
	}
	r.sweep(ctx)
	if err := r.resume(ctx); err != nil {
		return err
	}
	if err := r.store(); err != nil {
		return unfinished(err)
	}
	r.started.Store(true)
	r.tally.report = r.options.Progress
	r.tally.change(func(*Progress) {})
	return nil
}

// sweep removes containers that a killed run of this folder left.
func (r *run) sweep(ctx context.Context) {
	at := slices.IndexFunc(r.variants, func(v *variant) bool { return v.engine != nil })
	if at < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := r.variants[at].engine.Sweep(ctx); err != nil {
		r.log("warning: containers may be left: %v", err)
	}
}

// shed lets go of what only episodes needed, beside the making of the summary and to leave room for it.
func (r *run) shed() {
	r.past.finished = nil
	for _, v := range r.variants {
		v.plan.hashes = nil
		r.shedding.Go(v.models.close)
	}
}

// conclude makes the records durable, and only then writes what is made from them.
func (r *run) conclude() (*Summary, error) {
	flushed := cmp.Or(r.writer.Flush(), r.journal.Close())
	summary, err := derive(r.writer)
	return summary, cmp.Or(flushed, err)
}

// derive writes Parquet and the summary, for a folder that has been flushed.
func derive(writer *trajectory.Writer) (*Summary, error) {
	var parquet errgroup.Group
	parquet.Go(writer.WriteParquet)
	summary, err := Summarise(writer.Dir(), SummaryOptions{})
	if err == nil {
		err = atomicfile.WriteBytes(filepath.Join(writer.Dir(), summaryFile), summary.JSON())
	}
	return summary, cmp.Or(err, parquet.Wait())
}

// close gives back all that the run holds. What could fail and matter, conclude has reported.
func (r *run) close() {
	if err := r.removals.Wait(); err != nil {
		r.log("warning: %v", err)
	}
	if r.writer != nil {
		r.sweep(context.Background())
		_ = r.writer.Flush()
		if r.journal != nil {
			_ = r.journal.Close()
		}
		_ = r.writer.Close()
	}
	for _, engine := range r.engines {
		_ = engine.Close()
	}
	r.shedding.Wait()
	for _, v := range r.variants {
		v.models.close()
	}
	for _, clean := range r.cleanup {
		clean()
	}
}

// hasWork reports whether a run folder holds a finished episode or a reply.
func hasWork(dir string) bool {
	folder, err := trajectory.Open(dir)
	if err != nil {
		return false
	}
	for range folder.Outcomes() {
		return true
	}
	paid, _ := folder.UnfinishedUsage(func(string) bool { return false })
	return len(paid) > 0
}
