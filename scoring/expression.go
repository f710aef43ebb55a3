package scoring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// expression scores by an expression over the record.
type expression struct{ *expr.Expr }

func newExpression(config Config) (scorer, error) {
	if strings.TrimSpace(config.Expr) == "" {
		return nil, errors.New("expr is missing: give one, such as `expr: turns <= 5`")
	}
	compiled, err := expr.Compile(expr.Unbraced(config.Expr))
	if err != nil {
		return nil, fmt.Errorf("expr: %w", err)
	}
	names, _ := recordScope(&datasets.Task{}, &trajectory.Record{})
	known := slices.DeleteFunc(names.Names(), func(name string) bool { return name == "reward" || name == "scores" }) // not there yet
	for _, name := range compiled.Names() {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("expr: a record has no %q: %s (a column of the row is task.%[1]s)", name, text.Suggest(name, known))
		}
	}
	return expression{compiled}, nil
}

func recordScope(task *datasets.Task, record *trajectory.Record) (*expr.Scope, error) {
	names, err := expr.OfRecord(record)
	if err != nil {
		return nil, err
	}
	return names.With("target", task.Target), nil
}

// check cannot tell what fails only for want of a transcript from what always would.
func (expression) check(*datasets.Task, *Footprint) error { return nil }

func (e expression) score(_ context.Context, episode *Episode) (trajectory.Score, error) {
	names, err := recordScope(episode.Task, episode.Record)
	if err != nil {
		return trajectory.Score{}, err
	}
	result, err := e.JSON(names)
	if err != nil {
		return trajectory.Score{}, err
	}
	value, ok := numberOrTruth(string(result))
	if !ok {
		return trajectory.Score{}, fmt.Errorf("expr gives %s, and must give true, false or a number", text.Line(string(result), 60))
	}
	return trajectory.Score{Value: value, Reason: "it is " + string(result)}, nil
}
