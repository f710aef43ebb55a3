package viewer

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

const maxTaskLines = 500 // in each of a comparison's lists

// side is a variant of a run. An address names it as RUN/VARIANT.
type side struct {
	*snapshot // nil for a baseline's file
	variant   string
}

func (s *snapshot) side(v *variant) string { return sideName(s.Run(), v.Name) }

func sideName(run, variant string) string {
	if variant == "" {
		return run
	}
	return run + "/" + variant
}

func (s side) String() string { return sideName(s.Run(), s.variant) }

// sides opens the two that the request names.
func (v *visit) sides() (both [2]side, err error) {
	for i, key := range []string{"base", "new"} {
		name, variant, _ := strings.Cut(v.Get(key), "/")
		if both[i] = (side{both[0].snapshot, variant}); i == 0 || name != both[0].Run() {
			if both[i].snapshot, err = v.open(name, patience); err != nil {
				return both, err
			}
		}
		if !slices.ContainsFunc(both[i].Variants, func(one runner.VariantSummary) bool { return one.Name == variant }) {
			return both, notFound("%s has no variant %q.", name, text.Line(variant, 200))
		}
	}
	return both, nil
}

// comparison is a verdict, and the tasks behind it.
type comparison struct {
	*runner.Comparison
	Names   [2]string
	Scale   axis
	Lists   []taskList
	LeftOut taskList
}

type taskList struct {
	Title string
	Total int
	Lines []taskLine
}

type taskLine struct {
	runner.TaskChange
	Delta     float64
	Why, Link string
}

// newComparison asks link for the way to each flipped task's transcripts.
func newComparison(c *runner.Comparison, sides [2]side, link func(task string) string) *comparison {
	out := &comparison{Comparison: c, Names: [2]string{sideName(c.Base.Path, c.Base.Variant), sideName(c.New.Path, c.New.Variant)}}
	if c.CI95 != nil {
		reach := max(math.Abs(c.CI95[0]), math.Abs(c.CI95[1]), c.Tolerance, 0.01) * 1.05
		out.Scale = newAxis(-reach, reach, 6, brief)
	}
	for i, title := range []string{"Worse", "Better"} {
		lines := flipped(c, []runner.TaskState{runner.TaskWorse, runner.TaskBetter}[i])
		list := taskList{title, len(lines), lines[:min(len(lines), maxTaskLines)]}
		for k, line := range list.Lines {
			if list.Lines[k].Link = link(line.ID); sides[1-i].snapshot != nil { // the side that did worse
				if r := contrast(sides, line.ID)[1-i]; r != nil {
					list.Lines[k].Why = r.Why()
				}
			}
		}
		out.Lists = append(out.Lists, list)
	}
	for _, task := range c.Tasks {
		if why := ui.LeftOut(task); why != "" {
			if out.LeftOut.Total++; out.LeftOut.Total <= maxTaskLines {
				out.LeftOut.Lines = append(out.LeftOut.Lines, taskLine{TaskChange: task, Why: why})
			}
		}
	}
	return out
}

// flipped puts the largest change first.
func flipped(c *runner.Comparison, state runner.TaskState) (lines []taskLine) {
	for _, task := range c.Tasks {
		if task.State == state {
			lines = append(lines, taskLine{TaskChange: task, Delta: *task.New - *task.Base})
		}
	}
	slices.SortStableFunc(lines, func(a, b taskLine) int { return cmp.Compare(math.Abs(b.Delta), math.Abs(a.Delta)) })
	return lines
}

// Same returns how many paired tasks did not change.
func (c *comparison) Same() int { return c.Paired - len(c.Worse) - len(c.Better) }

// Margin returns the ends of the range in which a change is of no concern.
func (c *comparison) Margin() [2]float64 { return [2]float64{-c.Tolerance, c.Tolerance} }

// Detects returns the drop that would be found four times in five.
func (c *comparison) Detects() *float64 {
	if c.Detectable == nil {
		return nil
	}
	return new(*c.Detectable + c.Tolerance)
}

// Changes returns the job keys that differ, each with its two values.
func (c *comparison) Changes() (changes [][3]string) {
	for _, change := range c.JobChanges {
		was, now := change.Shown()
		changes = append(changes, [3]string{change.Key, was, now})
	}
	return changes
}

// comparePage is a comparison, under the form that chooses its sides.
type comparePage struct {
	*comparison
	Compared             bool
	Choices              []string
	From, To, Tolerating string
	Invalid              string
}

func showComparison(v *visit) error {
	p := &comparePage{From: v.Get("base"), To: v.Get("new"), Tolerating: v.Get("tolerance")}
	run, _, _ := strings.Cut(cmp.Or(v.Get("run"), p.To), "/")
	if p.From != "" && p.To != "" {
		sides, err := v.sides()
		if err != nil {
			return err
		} else if v.unchanged() {
			return errUnchanged
		}
		p.compare(sides)
	}
	var own []string
	for _, listed := range v.listRuns() {
		for i := 0; listed.Summary != nil && i < len(listed.Variants); i++ {
			if p.Choices = append(p.Choices, sideName(listed.Name, listed.Variants[i].Name)); listed.Name == run {
				own = append(own, p.Choices[len(p.Choices)-1])
			}
		}
	}
	if p.To == "" && len(own) > 1 {
		return v.redirect(address("compare", "base", own[0], "new", own[1]))
	} else if p.To == "" && len(own) == 1 {
		p.To = own[0]
	}
	if own == nil {
		run = ""
	}
	return v.show("compare", &page{Title: "Compare", Run: run, Tab: "compare", Live: p.Compared, Body: p})
}

func (p *comparePage) compare(sides [2]side) {
	tolerance, err := strconv.ParseFloat(cmp.Or(p.Tolerating, "0"), 64)
	switch {
	case err != nil || !(tolerance >= 0) || math.IsInf(tolerance, 0):
		p.Invalid = "The tolerance must be 0 or more, in the units of the reward: 0.02 is two points."
		return
	case sides[0] == sides[1]:
		p.Invalid = "Both sides are the same. Choose another run or variant for one of them."
		return
	}
	c, err := runner.CompareSummaries(sides[0].Summary, sides[1].Summary,
		runner.CompareOptions{BaseVariant: sides[0].variant, NewVariant: sides[1].variant, Tolerance: tolerance})
	if c == nil {
		p.Invalid = err.Error()
		return
	}
	c.Base.Path, c.New.Path = sides[0].Run(), sides[1].Run()
	p.Compared, p.comparison = true, newComparison(c, sides, func(task string) string {
		return address("pair", "base", p.From, "new", p.To, "task", task)
	})
}
