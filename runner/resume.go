package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/internal/jsontext"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const startOver = "undo that, name another folder with --out, or move the old run aside with --fresh"

// past is what earlier runs of a folder did.
type past struct {
	finished map[digest]bool // by episode id
	attempts map[digest]int  // of the episodes that failed
	dropped  map[string]bool // those of them that are no longer planned
	// bought has an entry for each variant that has a record or a reply: how many of its episodes have finished.
	bought map[string]int
}

func (p *past) isFinished(episode string) bool { return p.finished[digestOf(episode)] }

// resume learns what the folder holds, and opens its journal.
func (r *run) resume(ctx context.Context) (err error) {
	if err := r.recall(ctx, r.writer.Run); err != nil {
		return err
	}
	if len(r.past.bought) > 0 && !r.serving {
		r.log("resuming %s: %d of %d episodes had finished", r.dir, len(r.past.finished), r.tally.now.Planned)
	}
	r.journal, err = r.writer.OpenJournal(r.past.isFinished)
	return err
}

// recall reads what a folder holds, and refuses to mix it with a different job.
func (r *run) recall(ctx context.Context, folder *trajectory.Run) error {
	before, err := storedJobs(r.dir)
	if err != nil {
		return err
	}
	misfit, err := r.readPast(folder)
	if err != nil || len(r.past.bought) == 0 { // while nothing has been bought, the job may become anything
		return err
	}
	if before == nil {
		return fmt.Errorf("%s has records but no %s, so this may be another job: restore that file, or name another folder with --out", r.dir, jobFile)
	}
	if s, _ := readStored(r.dir); s.plan.Served != r.serving {
		return fmt.Errorf("`volley run` and `volley serve` cannot share %s: name another folder with --out", r.dir)
	}
	for _, old := range before {
		if _, bought := r.past.bought[old.name]; !bought {
			continue
		}
		v := r.variant(old.name)
		if v == nil && old.name == "" {
			return fmt.Errorf("%s was started without variants, and this job has some\n%s", r.dir, startOver)
		} else if v == nil {
			return fmt.Errorf("%s has episodes of the variant %q, which this job lacks\n%s", r.dir, old.name, startOver)
		}
		if changes := v.changesFrom(old.Job); len(changes) > 0 {
			return inVariant(v.name, fmt.Errorf("%s was started with another job:%s\n%s", r.dir, listChanges(changes), startOver))
		}
		if old.Model.BaseURL != v.job.Model.BaseURL && v.model != nil {
			r.log("the model's URL has changed from %s to %s", old.Model.BaseURL, v.job.Model.BaseURL)
		}
	}
	if misfit != nil {
		return fmt.Errorf("%s does not fit this job: %s\n%s", r.dir, r.describeMisfit(ctx, folder, misfit), startOver)
	}
	if s, again := r.variants[0].source.(*recorded); again {
		return s.recallOrigin(ctx, folder)
	}
	return nil
}

// recallOrigin refuses to resume if the run that is gone over has been replaced since. It also
// takes what that run paid out of the tally, as max_cost limits only what is bought here.
func (s *recorded) recallOrigin(ctx context.Context, folder *trajectory.Run) error {
	done := map[digest]digest{}
	for record, err := range folder.Records() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		done[digestOf(record.ID)] = s.workOf(record)
	}
	for old, err := range s.folder.Latest() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		work, has := done[digestOf(old.ID)]
		if has && work != s.workOf(old) {
			return fmt.Errorf("%s was made from an earlier %s, in which task %q went otherwise: name another folder with --out, or move it aside with --fresh", s.dir, s.folder.Dir(), old.TaskID)
		}
		if has && old.Usage.CostUSD != nil {
			s.tally.now.CostUSD -= *old.Usage.CostUSD
		}
	}
	return nil
}

// workOf sums up the part of a transcript that going over it leaves as it was.
func (s *recorded) workOf(record *trajectory.Record) digest {
	var kept []any
	for _, m := range record.Messages {
		if kept = append(kept, m.ToolCalls); s.job.ReplayOf == "" || m.Role != trajectory.RoleTool && record.Model != agentOracle {
			kept = append(kept, m.Content)
		}
	}
	return digestOf(jsontext.String(kept))
}

func (r *run) variant(name string) *variant {
	if at := slices.IndexFunc(r.variants, func(v *variant) bool { return v.name == name }); at >= 0 {
		return r.variants[at]
	}
	return nil
}

// changesFrom returns the changes that could make new episodes unlike those that have been paid for.
func (v *variant) changesFrom(before *Job) []Change {
	a, b := flatten(before, freeKeys()), flatten(v.job, freeKeys())
	// The default image comes in with the first row that names none, which may be a new row.
	if a["sandbox.image"] == "" && b["sandbox.image"] == defaultImage && a["sandbox.kind"] == sandboxDocker {
		a["sandbox.image"], a["sandbox.image_digest"] = b["sandbox.image"], b["sandbox.image_digest"]
	}
	return slices.DeleteFunc(diff(a, b), func(c Change) bool {
		if v.past.bought[v.name] == 0 { // there are only replies, and each is used only for the request that it answered
			return c.Key == "model.provider" || !strings.HasPrefix(c.Key, "model.") && !strings.HasPrefix(c.Key, "agent.summary_model.") && !strings.HasPrefix(c.Key, "agent.user.model.")
		}
		unsettled := c.Key == "sandbox.kind" && *c.Now == sandboxAuto || strings.HasPrefix(c.Key, "sandbox.image") && c.Now == nil
		return v.dry && unsettled || c.unsettled() && (c.Was == nil || *c.Was == sandboxAuto) // workers chose for themselves
	})
}

// readPast also returns the first finished episode that is not in the plan, if there is one.
func (r *run) readPast(folder *trajectory.Run) (misfit *trajectory.Outcome, err error) {
	r.past = past{map[digest]bool{}, map[digest]int{}, map[string]bool{}, map[string]int{}}
	progress := &r.tally.now
	for outcome, err := range folder.Outcomes() {
		if err != nil {
			return nil, err
		}
		if r.past.isFinished(outcome.ID) {
			return nil, fmt.Errorf("%s has two records of task %q: remove the file that was copied into its trajectories folder", r.dir, outcome.TaskID)
		}
		r.past.finished[digestOf(outcome.ID)] = true
		r.past.bought[outcome.Variant]++
		progress.addFinished(outcome)
		progress.addUsage(outcome.Usage)
		if v := r.variant(outcome.Variant); misfit == nil && !r.serving && (v == nil || outcome.Sample >= v.job.Samples || v.plan.hashes[digestOf(outcome.TaskID)] != digestOf(outcome.TaskHash)) {
			misfit = outcome
		}
	}
	progress.Resumed, progress.Planned = progress.Finished, r.planned()
	for failure, err := range folder.Failures() {
		if err != nil {
			return nil, err
		}
		id := digestOf(failure.ID)
		r.past.attempts[id] = max(r.past.attempts[id], failure.Attempt)
		if v := r.variant(failure.Variant); v != nil && !v.source.has(&failure.Outcome) {
			r.past.dropped[failure.ID] = true
		}
	}
	paid, err := folder.UnfinishedUsage(r.past.isFinished)
	for name, usage := range paid {
		r.past.bought[name] += 0
		progress.addUsage(usage)
	}
	return misfit, err
}

func (r *run) describeMisfit(ctx context.Context, folder *trajectory.Run, o *trajectory.Outcome) string {
	v := r.variant(o.Variant)
	if v == nil {
		return fmt.Sprintf("it has a record of the variant %q", o.Variant)
	}
	if o.Sample >= v.job.Samples {
		return fmt.Sprintf("it has %d or more samples of a task, and samples is now %d", o.Sample+1, v.job.Samples)
	}
	var old json.RawMessage
	for heading, err := range folder.Headings() {
		if err == nil && heading.ID == o.ID {
			old = heading.Task
			break
		}
	}
	for task, err := range v.source.tasks(ctx) {
		if err == nil && task.ID == o.TaskID {
			return fmt.Sprintf("the row of task %q, at %s, has changed:%s", o.TaskID, task.Place, listChanges(diff(columns(old), columns(task.Row))))
		}
	}
	return fmt.Sprintf("it has a record of task %q, whose row was changed, removed or left out by the limit:\n  %s", o.TaskID, text.Line(string(old), 200))
}
