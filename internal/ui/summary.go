package ui

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
)

// Summary prints a run's scores and counts.
func Summary(w io.Writer, s *runner.Summary) { summaryPage(s).text(w) }

func summaryPage(s *runner.Summary) *page {
	p := &page{title: s.Name}
	p.line("run", s.Name)
	if s.Scripted {
		p.line("model", "none: the replies were scripted")
	} else {
		p.line("model", s.Model)
	}
	p.line("episodes", episodes(s.Extent))
	p.line("skipped", list(s.Skipped, func(why string, n int) string { return text.Count(n, "task") + " for want of " + why }))
	if v := s.Variants[0]; v.Name == "" {
		p.line("score", score(v))
		variantLines(p, v)
	} else {
		p.line("tokens", usage(s.Usage))
		p.table("", slices.Concat([]string{"variant"}, scoreColumns, []string{"tokens", "cost", "p50 time"}), variantRows(s), len(s.Variants))
	}
	var groups [][]string
	for _, v := range s.Variants {
		for _, g := range v.Groups {
			groups = append(groups, append([]string{cmp.Or(g.Value, "(none)"), v.Name}, scoreCells(g.Scores)...))
		}
	}
	p.table("", append([]string{s.By, "variant"}, scoreColumns...), groups, 500)
	for _, v := range s.Variants {
		if v.Name != "" && len(s.Variants) <= maxDetailed {
			p.section(v.Name)
			variantLines(p, v)
		}
	}
	if len(s.Variants) > maxDetailed {
		activityLines(p, &s.Activity)
	}
	return p
}

// maxDetailed is the most variants whose activity is shown one by one.
const maxDetailed = 8

var scoreColumns = []string{"mean", "95% interval", "tasks", "scored", "unscored", "pass@1"}

func scoreCells(s runner.Scores) []string {
	interval, pass := "-", "-"
	if s.CI95 != nil {
		interval = fmt.Sprintf("%.3f to %.3f", s.CI95[0], s.CI95[1])
	}
	if s.Tasks > 0 {
		pass = figure(new(s.PassAt[1]))
	}
	return []string{figure(s.Mean), interval, fmt.Sprint(s.Tasks), fmt.Sprint(s.Scored), fmt.Sprint(s.Unscored), pass}
}

func variantRows(s *runner.Summary) (rows [][]string) {
	for _, v := range s.Variants {
		var median string
		if v.Latency != nil {
			median = seconds(v.Latency.P50)
		}
		rows = append(rows, slices.Concat([]string{v.Name}, scoreCells(v.Scores), []string{short(v.Usage.InputTokens + v.Usage.OutputTokens), dollars(v.Usage.CostUSD), median}))
	}
	return rows
}

func episodes(e runner.Extent) string {
	line := fmt.Sprintf("%d of %d finished, %d in error", e.Finished, e.Planned, e.Errors)
	if left := e.Planned - e.Finished - e.Errors; left > 0 {
		line += fmt.Sprintf(", %d to go", left)
	}
	return line
}

func variantLines(p *page, v runner.VariantSummary) {
	if p.line("pass@k", passes(v.PassAt, "pass@")); len(v.PassAll) > 1 {
		p.line("pass^k", passes(v.PassAll, "pass^"))
	}
	if len(v.Scorers) > 1 {
		p.line("scorers", list(v.Scorers, func(name string, mean float64) string { return fmt.Sprintf("%s %.3f", name, mean) }))
	}
	activityLines(p, &v.Activity)
}

func activityLines(p *page, a *runner.Activity) {
	if _, asked := a.Answered[a.Model]; len(a.Answered) > 1 || !asked {
		p.line("answered", list(a.Answered, func(name string, n int) string { return text.Line(name, 80) + " " + text.Count(n, "reply") }))
	}
	if a.FellBack > 0 {
		p.line("fallback", fmt.Sprintf("in %s, whose scores are not %s's alone", text.Count(a.FellBack, "episode"), cmp.Or(a.Model, "the first model")))
	}
	p.line("stopped", list(a.StopReasons, func(reason trajectory.StopReason, n int) string { return fmt.Sprintf("%s %d", reason, n) }))
	p.line("tools", list(a.Tools, func(name string, use trajectory.ToolUse) string {
		if use.Failed > 0 {
			return fmt.Sprintf("%s %d (%d failed, %.0f%%)", text.Line(name, 60), use.Calls, use.Failed, 100*float64(use.Failed)/float64(use.Calls))
		}
		return fmt.Sprintf("%s %d", text.Line(name, 60), use.Calls)
	}))
	if a.ReasoningCoverage != nil {
		p.line("reasoning", fmt.Sprintf("in %.0f%% of %s", 100**a.ReasoningCoverage, text.Count(a.Turns, "turn")))
	}
	if a.Compacted > 0 {
		p.line("compacted", text.Count(a.Compacted, "episode"))
	}
	if a.Retries > 0 {
		p.line("retries", fmt.Sprint(a.Retries))
	}
	p.line("tokens", usage(a.Usage))
	if l := a.Latency; l != nil && l.Max > 0 {
		p.line("latency", fmt.Sprintf("an episode p50 %s, p95 %s, max %s; a reply %s", seconds(l.P50), seconds(l.P95), seconds(l.Max), seconds(l.PerReply)))
	}
	errorLines(p, a)
}

func errorLines(p *page, a *runner.Activity) {
	for _, source := range slices.Sorted(maps.Keys(a.ErrorGroups)) {
		group := a.ErrorGroups[source]
		p.line("errors", fmt.Sprintf("%s %d, such as %s: %s", source, group.Episodes, text.Line(group.TaskID, 60), text.Line(group.Message, 300)))
	}
}

func score(v runner.VariantSummary) string {
	switch {
	case v.Mean == nil && v.Finished > 0:
		return "none: the job has no scorers"
	case v.Mean == nil:
		return "none yet"
	}
	line := figure(v.Mean)
	if v.CI95 != nil {
		line += fmt.Sprintf(" (95%% interval %.3f to %.3f)", v.CI95[0], v.CI95[1])
	} else if v.Clusters == 1 {
		line += " (its interval is undefined)"
	}
	return fmt.Sprintf("%s over %s; %d scored, %d unscored", line, tasksIn(v.Tasks, v.Clusters), v.Scored, v.Unscored)
}

func tasksIn(tasks, clusters int) string {
	if clusters > 0 {
		return text.Count(tasks, "task") + " in " + text.Count(clusters, "cluster")
	}
	return text.Count(tasks, "task")
}

func figure(value *float64) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf("%.3f", *value)
}

func dollars(value *float64) string {
	switch {
	case value == nil:
		return ""
	case *value > 0 && *value < 0.001:
		return fmt.Sprintf("$%.6f", *value)
	}
	return fmt.Sprintf("$%.4f", *value)
}

func seconds(s float64) string {
	if s < 10 {
		return fmt.Sprintf("%.2f s", s)
	}
	return fmt.Sprintf("%.0f s", s)
}

// passes shows each k up to 5, then the powers of two, and the largest.
func passes(byK map[int]float64, label string) string {
	var parts []string
	for k := 1; k <= len(byK); k++ {
		if k <= 5 || k&(k-1) == 0 || k == len(byK) {
			parts = append(parts, fmt.Sprintf("%s%d %.3f", label, k, byK[k]))
		}
	}
	return strings.Join(parts, ", ")
}

func list[K cmp.Ordered, V any](values map[K]V, show func(K, V) string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, show(key, values[key]))
	}
	return strings.Join(parts, ", ")
}

func usage(u trajectory.Usage) string {
	if u == (trajectory.Usage{}) {
		return ""
	}
	cost := cmp.Or(dollars(u.CostUSD), "cost unknown")
	hits := 100 * float64(u.CachedTokens) / float64(max(u.InputTokens, 1))
	return fmt.Sprintf("%s in (%.0f%% cache hits), %s out (%s reasoning); %s", short(u.InputTokens), hits, short(u.OutputTokens), short(u.ReasoningTokens), cost)
}

func short(n int64) string {
	switch {
	case n >= 1e9:
		return fmt.Sprintf("%.2fB", float64(n)/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.2fM", float64(n)/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}
