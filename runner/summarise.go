package runner

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// SummaryOptions ask for more than summary.json holds.
type SummaryOptions struct {
	// These each name a column of the rows, or are an expression over a row.
	By      string // to give the scores for each of its values
	Cluster string // whose tasks are not independent

	Episodes bool // to list each variant's
}

// Summarise reads a run folder, which may still be being written. It decodes no transcript of a finished episode.
func Summarise(dir string, options SummaryOptions) (*Summary, error) {
	return summariseWith(dir, options, (*reader).read)
}

// SummariseOutcomes is Summarise, with its episodes, for a caller that has read the latest outcome of each already.
func SummariseOutcomes(dir string, latest []*trajectory.Outcome) (*Summary, error) {
	return summariseWith(dir, SummaryOptions{Episodes: true}, func(r *reader, folder *trajectory.Run, dropped map[string]bool) error {
		finished := make(map[string]bool, len(latest))
		for _, outcome := range latest {
			if finished[outcome.ID] = outcome.Error == nil; outcome.Error == nil || !dropped[outcome.ID] {
				r.add(&trajectory.Heading{Outcome: *outcome})
			}
		}
		return r.addUnfinished(folder, func(id string) bool { return finished[id] })
	})
}

func summariseWith(dir string, options SummaryOptions, read func(r *reader, folder *trajectory.Run, dropped map[string]bool) error) (*Summary, error) {
	folder, err := trajectory.Open(dir)
	if err != nil {
		return nil, err
	}
	run, err := readStored(dir)
	if err != nil {
		return nil, err
	}
	r := &reader{
		SummaryOptions: options, books: map[string]*book{}, all: newActivities(),
		by: column{name: options.By}, cluster: column{name: options.Cluster},
	}
	for _, job := range run.variants {
		r.books[job.name] = &book{
			VariantSummary: VariantSummary{Name: job.name, PassThreshold: job.PassThreshold, job: job.Job},
			scores:         newRewards(), groups: map[string]*rewards{}, did: newActivities(),
		}
	}
	if err := read(r, folder, run.plan.Dropped); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.by.check("--by"), r.cluster.check("--cluster")); err != nil {
		return nil, err
	}
	s := &Summary{
		Version: trajectory.Version, Name: run.variants[0].Name, Skipped: run.plan.Skipped, By: options.By, Cluster: options.Cluster,
		Activity: r.all.sum(), maxErrors: run.variants[0].MaxErrors,
	}
	for _, job := range run.variants {
		v := r.books[job.name].close(run.plan.Variants[job.name])
		s.Extent, s.Variants = Extent{s.Planned + v.Planned, s.Finished + v.Finished, s.Errors + v.Errors}, append(s.Variants, v)
	}
	return s, nil
}

// reader sorts a run's outcomes into books.
type reader struct {
	SummaryOptions
	books       map[string]*book // by variant
	all         *activities
	by, cluster column
}

// book gathers the outcomes of one variant.
type book struct {
	VariantSummary
	scores *rewards
	groups map[string]*rewards
	did    *activities
}

func (r *reader) read(folder *trajectory.Run, dropped map[string]bool) error {
	var done []digest // less than half the size of a map
	for heading, err := range r.finished(folder) {
		if err != nil {
			return err
		}
		done = append(done, digestOf(heading.ID))
		r.add(heading)
	}
	slices.SortFunc(done, digest.compare)
	finished := func(id string) bool {
		_, found := slices.BinarySearchFunc(done, digestOf(id), digest.compare)
		return found
	}
	failed := map[string]*trajectory.Heading{} // each episode's latest failure
	for record, err := range folder.Failures() {
		if err != nil {
			return err
		}
		if record.Error != nil && !finished(record.ID) && !dropped[record.ID] {
			record.Error.Message = strings.Clone(text.Head(record.Error.Message, 2000))
			if failed[record.ID] = (&trajectory.Heading{Outcome: record.Stored().Outcome}); r.needsRows() {
				failed[record.ID].Task = record.Task
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(failed)) {
		r.add(failed[id])
	}
	return r.addUnfinished(folder, finished)
}

// addUnfinished adds what was paid for the episodes that have no record yet.
func (r *reader) addUnfinished(folder *trajectory.Run, finished func(id string) bool) error {
	paid, err := folder.UnfinishedUsage(finished)
	for name, usage := range paid {
		if r.all.Usage = r.all.Usage.Add(usage); r.books[name] != nil {
			r.books[name].did.Usage = r.books[name].did.Usage.Add(usage)
		}
	}
	return err
}

func (r *reader) needsRows() bool { return r.By != "" || r.Cluster != "" }

func (r *reader) finished(folder *trajectory.Run) iter.Seq2[*trajectory.Heading, error] {
	if r.needsRows() {
		return folder.Headings()
	}
	return func(yield func(*trajectory.Heading, error) bool) {
		for outcome, err := range folder.Outcomes() {
			if !yield(&trajectory.Heading{Outcome: *cmp.Or(outcome, &trajectory.Outcome{})}, err) {
				return
			}
		}
	}
}

func (r *reader) add(h *trajectory.Heading) {
	b := r.books[h.Variant]
	if b == nil { // it was dropped before it had a reply, or added since the job was read
		return
	}
	if h.Error != nil {
		b.Errors++
	} else {
		b.Finished++
	}
	r.all.add(&h.Outcome)
	b.did.add(&h.Outcome)
	group, cluster := r.by.of(h), r.cluster.of(h)
	if b.scores.add(&h.Outcome, cluster); r.By != "" {
		if b.groups[group] == nil {
			b.groups[group] = newRewards()
		}
		b.groups[group].add(&h.Outcome, cluster)
	}
	if !r.Episodes {
		return
	}
	e := Episode{
		ID: h.ID, TaskID: h.TaskID, TaskHash: h.TaskHash, Sample: h.Sample, Status: h.Status, StopReason: h.StopReason,
		Reward: h.Reward, Passed: h.Reward != nil && passes(*h.Reward, b.PassThreshold),
		Turns: h.Counts.Turns, Seconds: h.Seconds, Usage: h.Usage, Group: group, Cluster: cluster,
	}
	if !e.Passed {
		e.Reason = strings.Clone(reasonOf(&h.Outcome))
	}
	b.Episodes = append(b.Episodes, e)
}

// reasonOf keeps both ends of a long reason, as a grader's verdict is often its last line.
func reasonOf(o *trajectory.Outcome) string {
	if o.Error != nil {
		return o.Error.Source + ": " + text.Ends(o.Error.Message, 500)
	}
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(o.Scores)) {
		reasons = append(reasons, strings.TrimSuffix(name+": "+o.Scores[name].Reason, ": "))
	}
	return text.Ends(strings.Join(reasons, "; "), 500)
}

func (b *book) close(planned int) VariantSummary {
	planned = max(planned, b.Finished+b.Errors) // a service plans none
	b.Planned, b.Scores, b.Activity = planned, b.scores.sum(b.PassThreshold), b.did.sum()
	b.Unscored = max(planned-b.Scored, b.Unscored)
	for _, value := range slices.SortedFunc(maps.Keys(b.groups), byValue) {
		b.Groups = append(b.Groups, GroupSummary{value, b.groups[value].sum(b.PassThreshold)})
	}
	slices.SortFunc(b.Episodes, func(a, b Episode) int { return cmp.Or(byValue(a.TaskID, b.TaskID), a.Sample-b.Sample) })
	return b.VariantSummary
}

// byValue puts numbers first, in their order, and then text.
func byValue(a, b string) int {
	rank := func(s string) (isText int, value float64) {
		if s != "" && s[0] <= '9' {
			if value, err := strconv.ParseFloat(s, 64); err == nil {
				return 0, value
			}
		}
		return 1, 0
	}
	aText, aValue := rank(a)
	bText, bValue := rank(b)
	return cmp.Or(aText-bText, cmp.Compare(aValue, bValue), strings.Compare(a, b))
}

// column reads one value from each row. A row that lacks it has "".
type column struct {
	name    string
	formula *expr.Template
	found   bool
	missing error
}

func (c *column) of(h *trajectory.Heading) string {
	if c.name == "" {
		return ""
	}
	value, err := c.read(h)
	if c.found = c.found || err == nil; err != nil {
		c.missing = err
	}
	return value
}

func (c *column) read(h *trajectory.Heading) (string, error) {
	row, err := expr.NewScope(h.Task)
	if err != nil {
		return "", err
	}
	for _, name := range []string{c.name, strings.TrimPrefix(c.name, "task.")} {
		if raw := row.Column(name); raw != nil {
			return expr.Text(raw), nil
		}
	}
	if c.formula == nil {
		if c.formula, err = expr.Parse("{{ " + strings.TrimPrefix(c.name, "task.") + " }}"); err != nil {
			return "", fmt.Errorf("there is no column %q: %s", c.name, text.Suggest(c.name, row.Names()))
		}
	}
	return c.formula.Render(row.With("task_id", h.TaskID))
}

func (c *column) check(flag string) error {
	if c.found || c.missing == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", flag, c.missing)
}
