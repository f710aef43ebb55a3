package ui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/scoring/stats"
)

// LeftOut says why a task was not paired, or returns "" if it was.
func LeftOut(task runner.TaskChange) string {
	return whyLeftOut[task.State]
}

var whyLeftOut = map[runner.TaskState]string{
	runner.TaskOnlyBase: "only in the base", runner.TaskOnlyNew: "only in the new", runner.TaskChanged: "its row changed", runner.TaskUnscored: "a side has no score",
}

// Comparison writes a comparison in one of the Formats.
func Comparison(w io.Writer, c *runner.Comparison, format string) (err error) {
	switch format {
	case "json":
		_, err = w.Write(c.JSON())
	case "markdown":
		comparisonPage(c).markdown(w)
	case "junit":
		err = writeJUnit(w, comparisonSuite(c))
	case "csv":
		rows := [][]string{{"task_id", "base", "new", "delta", "state"}}
		for _, task := range c.Tasks {
			var delta *float64
			if LeftOut(task) == "" {
				delta = new(*task.New - *task.Base)
			}
			rows = append(rows, []string{cell(task.ID), exact(task.Base), exact(task.New), exact(delta), string(task.State)})
		}
		err = writeCSV(w, rows)
	default:
		comparisonPage(c).text(w)
	}
	return err
}

func comparisonPage(c *runner.Comparison) *page {
	p := &page{title: "Comparison: " + string(c.Verdict)}
	if c.Unfinished != "" {
		p.title = "Comparison: no verdict"
	}
	p.line("verdict", verdict(c))
	p.line("base", side(c.Base))
	p.line("new", side(c.New))
	if c.Delta != nil {
		p.line("change", change(c))
	}
	if d := c.Detectable; d != nil && *d+c.Tolerance > 1 && c.CI95[0] >= -1 && c.CI95[1] <= 1 {
		p.line("detects", "no drop of 1 or less with any certainty: it needs more tasks")
	} else if d != nil {
		p.line("detects", fmt.Sprintf("a drop of %.3f, four times in five; to halve that takes four times the tasks", *c.Detectable+c.Tolerance))
	}
	if flips := fmt.Sprintf("%d worse, %d better, %d the same", len(c.Worse), len(c.Better), c.Paired-len(c.Worse)-len(c.Better)); c.P != nil {
		p.line("tasks", fmt.Sprintf("%s (sign test p = %.3g)", flips, *c.P))
	} else if c.Paired > 0 {
		p.line("tasks", flips)
	}
	p.line("cost", cost(c))

	var jobs, flipped, left [][]string
	for _, change := range c.JobChanges {
		was, now := change.Shown()
		jobs = append(jobs, []string{change.Key, was, now})
	}
	for _, task := range slices.SortedStableFunc(slices.Values(c.Tasks), byDrop) {
		if why := LeftOut(task); why != "" {
			left = append(left, []string{task.ID, why})
		} else if task.State != runner.TaskSame {
			flipped = append(flipped, []string{task.ID, figure(task.Base), figure(task.New), string(task.State)})
		}
	}
	if len(jobs) == 0 {
		p.line("jobs", "the same")
	}
	p.table("What differs between the jobs", []string{"key", "base", "new"}, jobs, 50)
	p.table("Tasks that flipped", []string{"task", "base", "new", "change"}, flipped, 30)
	p.table(text.Count(len(left), "task")+" left out", []string{"task", "why"}, left, 30)
	return p
}

func byDrop(a, b runner.TaskChange) int {
	delta := func(task runner.TaskChange) float64 {
		if LeftOut(task) != "" {
			return 0
		}
		return *task.New - *task.Base
	}
	return cmp.Compare(delta(a), delta(b))
}

func verdict(c *runner.Comparison) string {
	bound := "0"
	if c.Tolerance > 0 {
		bound = fmt.Sprintf("the tolerance of %v", c.Tolerance)
	}
	switch {
	case c.Unfinished != "":
		return "none: " + c.Unfinished
	case c.CI95 == nil:
		return "inconclusive: one task gives no interval"
	case c.Verdict == stats.Inconclusive:
		return "inconclusive: not shown to be worse or better, as the interval reaches " + bound
	}
	return fmt.Sprintf("%s: the whole interval lies beyond %s", c.Verdict, bound)
}

func side(s runner.Side) string {
	name := s.Path
	if s.Variant != "" {
		name += ", variant " + text.Line(s.Variant, 200)
	}
	return fmt.Sprintf("%s, %d unscored (%s)", figure(s.Mean), s.Unscored, name)
}

func change(c *runner.Comparison) string {
	line := fmt.Sprintf("%+.3f", *c.Delta)
	if c.CI95 != nil {
		line += fmt.Sprintf(" (95%% interval %+.3f to %+.3f)", c.CI95[0], c.CI95[1])
	}
	return line + " over " + tasksIn(c.Paired, c.Clusters)
}

func cost(c *runner.Comparison) string {
	var parts []string
	from := func(was, now float64, a, b string) {
		if parts = append(parts, a+" to "+b); was > 0 {
			parts[len(parts)-1] += fmt.Sprintf(" (%+.1f%%)", 100*(now-was)/was)
		}
	}
	if c.CostDelta != nil {
		from(*c.Base.CostUSD, *c.New.CostUSD, dollars(c.Base.CostUSD), dollars(c.New.CostUSD))
	}
	if c.Base.Tokens+c.New.Tokens == 0 && parts == nil {
		return ""
	}
	from(c.Base.Tokens, c.New.Tokens, short(int64(c.Base.Tokens)), short(int64(c.New.Tokens))+" tokens")
	return "for an episode, " + strings.Join(parts, ", ")
}

// comparisonSuite fails only as the gate does: a task that flips by chance is no failure.
func comparisonSuite(c *runner.Comparison) junitSuite {
	var whole strings.Builder
	comparisonPage(c).text(&whole)
	gate, failed := junitCase{Name: "verdict"}, c.Verdict == stats.Worse
	switch {
	case c.Unfinished != "":
		gate.Error = &junitResult{text.Line(c.Unfinished, 300), whole.String()}
	case failed:
		gate.Failure = &junitResult{"worse: " + change(c), whole.String()}
	default:
		gate.Output = whole.String()
	}
	suite := junitSuite{Name: "compare", Cases: []junitCase{gate}}
	for _, task := range c.Tasks {
		one, moved := junitCase{Name: task.ID}, fmt.Sprintf("from %s to %s", figure(task.Base), figure(task.New))
		switch {
		case LeftOut(task) != "":
			one.Skipped = &junitResult{Message: LeftOut(task)}
		case failed && task.State == runner.TaskWorse:
			one.Failure = &junitResult{Message: moved}
		case task.State != runner.TaskSame:
			one.Output = moved
		}
		suite.Cases = append(suite.Cases, one)
	}
	return suite
}
