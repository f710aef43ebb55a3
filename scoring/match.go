package scoring

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// matcher scores the final answer against a target. compare fails only on a bad target.
type matcher struct {
	target  *expr.Template // nil for the task's own
	compare func(output, target string) (trajectory.Score, error)
}

func newMatcher(config Config, compare func(output, target string) (trajectory.Score, error)) (scorer, error) {
	m := &matcher{compare: compare}
	if config.Target == "" {
		return m, nil
	}
	var err error
	if m.target, err = expr.Parse(config.Target); err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	return m, nil
}

func (m *matcher) match(task *datasets.Task, output string) (trajectory.Score, error) {
	target := task.Target
	if m.target != nil {
		names, err := scope(task, output)
		if err != nil {
			return trajectory.Score{}, err
		}
		rendered, err := m.target.Render(names)
		if err != nil {
			return trajectory.Score{}, fmt.Errorf("target: %w", err)
		}
		target = &rendered
	}
	// An empty target would reward an agent that says nothing.
	if target == nil || strings.TrimSpace(*target) == "" {
		return trajectory.Score{}, errors.New(`the row has no target: give it a column target or answer, or set dataset.target: "{{ COLUMN }}"`)
	}
	return m.compare(output, *target)
}

func (m *matcher) check(task *datasets.Task) ([]string, error) {
	_, err := m.match(task, "")
	return nil, err
}

func (m *matcher) score(_ context.Context, episode *Episode) (trajectory.Score, error) {
	return m.match(episode.Task, episode.Record.Output)
}

func newExact(config Config) (scorer, error) {
	tidy := func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\r\n", "\n")) }
	return newMatcher(config, func(output, target string) (trajectory.Score, error) {
		output, target = tidy(output), tidy(target)
		same := output == target || config.IgnoreCase && strings.EqualFold(output, target)
		return verdict(same, "answer %q, target %q", text.Line(output, 100), text.Line(target, 100)), nil
	})
}
