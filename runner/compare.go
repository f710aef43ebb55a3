package runner

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley/volley/scoring/stats"
	"github.com/volley/volley/trajectory"
)

// CompareOptions choose what is compared, and how strictly.
type CompareOptions struct {
	// These name a variant of each side, by its whole name or by a value that only it has.
	// Where one is empty and there is a choice, the other's name is tried.
	BaseVariant, NewVariant string
	Tolerance               float64 // the drop that is of no concern
	Cluster                 string  // as for [SummaryOptions]
}

// Comparison is how one side's scores differ from another's, task by task. A figure is nil where it is undefined.
type Comparison struct {
	Version int           `json:"version"`
	Verdict stats.Verdict `json:"verdict"`
	// Unfinished, if set, says why there can be no result. The verdict is then inconclusive, whatever the figures so far.
	Unfinished string      `json:"unfinished,omitempty"`
	Base       Side        `json:"base"`
	New        Side        `json:"new"`
	Paired     int         `json:"tasks"`
	Delta      *float64    `json:"delta"`
	StdErr     *float64    `json:"stderr"`
	CI95       *[2]float64 `json:"ci95"`
	Clusters   int         `json:"clusters,omitempty"`
	Tolerance  float64     `json:"tolerance"`
	P          *float64    `json:"p_value"`         // of the sign test
	Detectable *float64    `json:"detectable_drop"` // beyond the tolerance, four times in five
	CostDelta  *float64    `json:"cost_delta_usd"`  // for an episode

	// The ids of tasks, by how they were found.
	Worse    []string `json:"worse"`
	Better   []string `json:"better"`
	OnlyBase []string `json:"only_base"`
	OnlyNew  []string `json:"only_new"`
	Changed  []string `json:"changed"`
	Unscored []string `json:"unscored"`

	JobChanges []Change     `json:"job_changes"`
	Tasks      []TaskChange `json:"-"`
}

// Side is one of the two things that are compared. Its means are over the paired tasks.
type Side struct {
	Path     string   `json:"path"`
	Variant  string   `json:"variant"`
	Mean     *float64 `json:"mean"`
	Unscored int      `json:"unscored"` // episodes
	Tokens   float64  `json:"tokens_per_episode"`
	CostUSD  *float64 `json:"cost_per_episode_usd"`
}

// TaskChange is one task's mean reward on each side.
type TaskChange struct {
	ID        string
	Base, New *float64
	State     TaskState
}

// TaskState is how a comparison found a task. Only the first three are paired.
type TaskState string

// The states.
const (
	TaskSame     TaskState = "same"
	TaskWorse    TaskState = "worse"
	TaskBetter   TaskState = "better"
	TaskOnlyBase TaskState = "only_base"
	TaskOnlyNew  TaskState = "only_new"
	TaskChanged  TaskState = "changed" // its row differs
	TaskUnscored TaskState = "unscored"
)

// JSON returns the comparison as text.
func (c *Comparison) JSON() []byte { return indented(c) }

// Compare compares two run folders or baselines, or two variants if the paths are the same. It returns the
// comparison with [ErrUnfinished] if that cannot be relied on, and with [ErrGate] if the new side is worse.
func Compare(basePath, newPath string, options CompareOptions) (*Comparison, error) {
	if !(options.Tolerance >= 0) || math.IsInf(options.Tolerance, 0) {
		return nil, errors.New("--tolerance must be 0 or more, in the units of the reward: 0.02 is two points")
	}
	before, err := readSide(basePath, options.Cluster)
	after := before
	if err == nil && newPath != basePath {
		after, err = readSide(newPath, options.Cluster)
	}
	if err != nil {
		return nil, err
	}
	return compareSides(before, after, basePath, newPath, options)
}

// CompareSummaries is [Compare] for runs that were summarised with their episodes. Each side's path is its run's name.
func CompareSummaries(base, next *Summary, options CompareOptions) (*Comparison, error) {
	before := base.baseline()
	if next == base {
		return compareSides(before, before, base.Name, base.Name, options)
	}
	return compareSides(before, next.baseline(), base.Name, next.Name, options)
}

func compareSides(before, after *baseline, basePath, newPath string, options CompareOptions) (*Comparison, error) {
	base, next, err := chooseSides(before, after, options)
	if err != nil {
		return nil, err
	}
	c := &Comparison{
		Version: trajectory.Version, Verdict: stats.Inconclusive, Tolerance: options.Tolerance,
		Base: Side{Path: basePath, Variant: base.Name}, New: Side{Path: newPath, Variant: next.Name},
		JobChanges: append([]Change{}, diff(base.Job, next.Job)...),
	}
	// Another tool's idea of a row is not ours, so between the two only ids can be matched.
	pairs := c.pair(base, next, before.Imported == after.Imported)
	if options.Cluster != "" && len(pairs) > 0 && !slices.ContainsFunc(pairs, func(p stats.Pair) bool { return p.Cluster != "" }) {
		return nil, errors.New("--cluster needs a column with values, and a baseline has no rows: name a run folder for one side")
	}
	c.judge(pairs, options.Cluster != "")
	for _, side := range []struct {
		path string
		*sideData
	}{{newPath, next}, {basePath, base}} {
		if side.unfinished != nil {
			err = inVariant(side.Name, fmt.Errorf("%s is %w", side.path, side.unfinished))
		}
	}
	if err == nil && len(pairs) == 0 {
		err = unfinished(errors.New("the two sides have no scored task in common, so there is nothing to judge"))
	}
	if err == nil && len(pairs) > 1 && c.Clusters == 1 {
		err = unfinished(fmt.Errorf("every task has the same %s, and one cluster gives no interval: leave out --cluster, or name another column", options.Cluster))
	}
	if err != nil {
		c.Verdict, c.Unfinished = stats.Inconclusive, err.Error()
	} else if c.Verdict == stats.Worse {
		err = gate("the new side is worse, by %.3f", -*c.Delta)
	}
	return c, err
}

func chooseSides(before, after *baseline, options CompareOptions) (base, next *sideData, err error) {
	wanted := [2]string{options.BaseVariant, options.NewVariant}
	if before == after && len(before.Variants) == 2 { // each is the other's opposite
		at, err := 0, error(nil)
		if wanted[0] != "" {
			at, err = pickVariant(before.names(), wanted[0])
		} else if wanted[1] != "" {
			at, err = pickVariant(before.names(), wanted[1])
			at = 1 - at
		}
		if err != nil {
			return nil, nil, err
		}
		wanted = [2]string{before.Variants[at].Name, cmp.Or(wanted[1], before.Variants[1-at].Name)}
	}
	if base, err = before.side(wanted[0], cmp.Or(wanted[1], after.onlyName()), "--base"); err == nil {
		next, err = after.side(wanted[1], base.Name, "--new")
	}
	if err == nil && base == next && len(before.Variants) > 1 {
		err = fmt.Errorf("name two variants with --base and --new: choose from %s", listNames(before.names()))
	}
	return base, next, err
}

func (b *baseline) names() (names []string) {
	for _, side := range b.Variants {
		names = append(names, side.Name)
	}
	return names
}

func (b *baseline) onlyName() string { return when(len(b.Variants) == 1, b.Variants[0].Name) }

func (b *baseline) side(wanted, other, flag string) (*sideData, error) {
	if wanted == "" && len(b.Variants) == 1 {
		return &b.Variants[0], nil
	}
	at, err := pickVariant(b.names(), cmp.Or(wanted, other))
	if err != nil && wanted == "" {
		return nil, fmt.Errorf("%s has several variants, so name one with %s: choose from %s", b.Name, flag, listNames(b.names()))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return &b.Variants[at], nil
}

// pair sorts the tasks, and returns those that can be compared.
func (c *Comparison) pair(base, next *sideData, byContent bool) (pairs []stats.Pair) {
	left := map[string]taskData{}
	for _, task := range next.Tasks {
		left[task.ID] = task
	}
	var kept [2][]taskData
	for _, was := range base.Tasks {
		now, both := left[was.ID]
		delete(left, was.ID)
		pair := stats.Pair{Base: was.Rewards, New: now.Rewards, Cluster: cmp.Or(now.cluster, was.cluster)}
		change := TaskChange{ID: was.ID, Base: meanOf(was), New: meanOf(now)}
		switch {
		case !both:
			change.State = TaskOnlyBase
		case byContent && was.Hash != now.Hash:
			change.State = TaskChanged
		case change.Base == nil || change.New == nil:
			change.State = TaskUnscored
		default:
			change.State = []TaskState{TaskWorse, TaskSame, TaskBetter}[1+cmp.Compare(pair.Change(), 0)]
			pairs, kept = append(pairs, pair), [2][]taskData{append(kept[0], was), append(kept[1], now)}
		}
		c.Tasks = append(c.Tasks, change)
	}
	for _, now := range left {
		c.Tasks = append(c.Tasks, TaskChange{ID: now.ID, New: meanOf(now), State: TaskOnlyNew})
	}
	slices.SortFunc(c.Tasks, func(a, b TaskChange) int { return byValue(a.ID, b.ID) })
	c.Worse, c.Better, c.OnlyBase, c.OnlyNew = c.ids(TaskWorse), c.ids(TaskBetter), c.ids(TaskOnlyBase), c.ids(TaskOnlyNew)
	c.Changed, c.Unscored = c.ids(TaskChanged), c.ids(TaskUnscored)
	c.Base.fill(base, kept[0])
	c.New.fill(next, kept[1])
	return pairs
}

func (c *Comparison) ids(state TaskState) []string {
	ids := []string{}
	for _, task := range c.Tasks {
		if task.State == state {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

func meanOf(tasks ...taskData) *float64 {
	sum := 0.0
	for _, task := range tasks {
		if len(task.Rewards) == 0 {
			return nil
		}
		sum += stats.Mean([]stats.Task{{Rewards: task.Rewards}}).Mean
	}
	return defined(sum / float64(len(tasks)))
}

func (s *Side) fill(data *sideData, paired []taskData) {
	s.Mean, s.Unscored, s.Tokens, s.CostUSD = meanOf(paired...), data.unscored, data.Tokens, data.Cost
	if len(paired) == 0 || paired[0].usage == nil {
		return
	}
	var paid trajectory.Usage
	episodes := 0
	for _, task := range paired {
		paid, episodes = paid.Add(*task.usage), episodes+len(task.Rewards)
	}
	s.Tokens, s.CostUSD = perEpisode(paid, episodes)
}

func (c *Comparison) judge(pairs []stats.Pair, clustered bool) {
	if c.Paired = len(pairs); c.Paired == 0 {
		return
	}
	d := stats.Paired(pairs)
	c.Verdict, c.Delta, c.StdErr, c.CI95 = d.Verdict(c.Tolerance), defined(d.Mean), defined(d.StdErr), interval(d.Estimate)
	if c.Detectable = defined(d.Detectable); clustered {
		c.Clusters = d.Clusters
	} else { // the sign test takes tasks to be independent
		c.P = &d.P
	}
	if c.Base.CostUSD != nil && c.New.CostUSD != nil {
		c.CostDelta = new(*c.New.CostUSD - *c.Base.CostUSD)
	}
}
