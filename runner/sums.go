package runner

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/volley/volley/scoring/stats"
	"github.com/volley/volley/trajectory"
)

const (
	maxK     = 1024 // the largest k of pass@k
	maxTools = 500  // by name, in a summary
)

// rewards gathers what Scores are made from.
type rewards struct {
	samples  []sample
	clusters map[digest]string     // of the tasks that have one
	scorers  map[string][2]float64 // a sum and its count
	unscored int
}

type sample struct {
	task   digest
	reward float64
}

func newRewards() *rewards {
	return &rewards{clusters: map[digest]string{}, scorers: map[string][2]float64{}}
}

func (r *rewards) add(o *trajectory.Outcome, cluster string) {
	if o.Reward == nil {
		r.unscored++
		return
	}
	id := digestOf(o.TaskID)
	if r.samples = append(r.samples, sample{id, *o.Reward}); cluster != "" {
		r.clusters[id] = cluster
	}
	for name, score := range o.Scores {
		r.scorers[name] = [2]float64{r.scorers[name][0] + score.Value, r.scorers[name][1] + 1}
	}
}

// byTask is sorted, so that rounding does not depend on the order in which episodes finished.
func (r *rewards) byTask() []stats.Task {
	slices.SortFunc(r.samples, func(a, b sample) int { return cmp.Or(a.task.compare(b.task), cmp.Compare(a.reward, b.reward)) })
	values, tasks, start := make([]float64, len(r.samples)), make([]stats.Task, 0, len(r.samples)), 0
	for i, s := range r.samples {
		if values[i] = s.reward; i+1 == len(values) || r.samples[i+1].task != s.task {
			tasks, start = append(tasks, stats.Task{Rewards: values[start : i+1], Cluster: r.clusters[s.task]}), i+1
		}
	}
	slices.SortFunc(tasks, func(a, b stats.Task) int {
		return cmp.Or(slices.Compare(a.Rewards, b.Rewards), cmp.Compare(a.Cluster, b.Cluster))
	})
	return tasks
}

func (r *rewards) sum(threshold float64) Scores {
	tasks := r.byTask()
	s := Scores{Tasks: len(tasks), Unscored: r.unscored, PassAt: map[int]float64{}, PassAll: map[int]float64{}, Scorers: map[string]float64{}}
	having := map[int]float64{} // how many tasks have k scores
	for _, task := range tasks {
		n := len(task.Rewards)
		failed := sort.Search(n, func(i int) bool { return passes(task.Rewards[i], threshold) })
		s.Scored += n
		for k := 1; k <= min(n, maxK); k++ {
			having[k]++
			s.PassAt[k] += stats.PassAt(n, n-failed, k)
			s.PassAll[k] += stats.PassAll(n, n-failed, k)
		}
	}
	for k, n := range having {
		s.PassAt[k], s.PassAll[k] = s.PassAt[k]/n, s.PassAll[k]/n
	}
	for name, sum := range r.scorers {
		s.Scorers[name] = sum[0] / sum[1]
	}
	if len(tasks) > 0 {
		e := stats.Mean(tasks)
		s.Mean, s.StdErr, s.CI95 = &e.Mean, defined(e.StdErr), interval(e)
		if slices.ContainsFunc(tasks, func(t stats.Task) bool { return t.Cluster != "" }) {
			s.Clusters = e.Clusters
		}
	}
	return s
}

func defined(figure float64) *float64 {
	if math.IsNaN(figure) || math.IsInf(figure, 0) {
		return nil
	}
	return &figure
}

func interval(e stats.Estimate) *[2]float64 {
	if defined(e.High-e.Low) == nil {
		return nil
	}
	return &[2]float64{e.Low, e.High}
}

// activities gathers what an Activity is made from.
type activities struct {
	Activity
	episodes, reasoned int
	modelSeconds       float64
	seconds            []float64
}

func newActivities() *activities {
	return &activities{Activity: Activity{
		StopReasons: map[trajectory.StopReason]int{}, ErrorGroups: map[string]ErrorGroup{}, Tools: map[string]trajectory.ToolUse{}, Answered: map[string]int{},
	}}
}

func (a *activities) add(o *trajectory.Outcome) {
	if a.episodes++; a.episodes == 1 {
		a.Model, a.Scripted = o.Model, o.Scripted
	} else if a.Model != o.Model {
		a.Model, a.Scripted = "", false
	}
	if o.Error != nil { // what it paid is in the journal
		a.ErrorGroups[o.Error.Source] = ErrorGroup{a.ErrorGroups[o.Error.Source].Episodes + 1, o.TaskID, o.Error.Message}
		return
	}
	c := o.Counts
	a.StopReasons[o.StopReason]++
	a.Usage, a.seconds, a.modelSeconds = a.Usage.Add(o.Usage), append(a.seconds, o.Seconds), a.modelSeconds+c.ModelSeconds
	a.Turns, a.reasoned, a.Retries = a.Turns+c.Turns, a.reasoned+c.Reasoned, a.Retries+c.Retries
	if c.FellBack {
		a.FellBack++
	}
	if c.Compacted {
		a.Compacted++
	}
	for name, n := range c.Answered {
		a.Answered[name] += n
	}
	for name, use := range c.Tools {
		if _, known := a.Tools[name]; !known && len(a.Tools) >= maxTools {
			name = trajectory.UnknownTool
		}
		a.Tools[name] = trajectory.ToolUse{Calls: a.Tools[name].Calls + use.Calls, Failed: a.Tools[name].Failed + use.Failed}
	}
}

func (a *activities) sum() Activity {
	a.CacheHitRate = defined(float64(a.Usage.CachedTokens) / float64(a.Usage.InputTokens))
	a.ReasoningCoverage = defined(float64(a.reasoned) / float64(a.Turns))
	if slices.Sort(a.seconds); len(a.seconds) > 0 {
		rank := func(share float64) float64 { return a.seconds[int(math.Ceil(share*float64(len(a.seconds))))-1] }
		a.Latency = &Latency{P50: rank(0.5), P95: rank(0.95), Max: rank(1), PerReply: a.modelSeconds / float64(max(a.Turns, 1))}
	}
	return a.Activity
}
