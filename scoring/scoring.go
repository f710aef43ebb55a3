// Package scoring turns what an agent did into a reward. A wrong answer is a
// score; a scorer that cannot tell is an error, and never a zero.
package scoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Episode is what a scorer may look at, once the agent has stopped.
type Episode struct {
	Task   *datasets.Task
	Record *trajectory.Record
	// Bench returns where the agent's files are graded. It fails if the episode had no sandbox.
	Bench func(context.Context) (*Bench, error)
	// Control gives use the same task in a new sandbox, on which its own solution has
	// run if it has one, and else nothing.
	Control func(ctx context.Context, use func(*Episode) error) error
	// Judge returns a judge scorer's model. It gives only replies that are usable.
	Judge func(scorer string, usable func(content string) bool) model.Model
}

// Func is a scorer of a program's own, which is called for many episodes at once. A wrong answer is a
// score. An error means that it cannot tell, and the episode is then tried again and never scored 0.
type Func func(ctx context.Context, episode *Episode) (trajectory.Score, error)

func (Func) check(*datasets.Task, *Footprint) error { return nil }

func (f Func) score(ctx context.Context, episode *Episode) (trajectory.Score, error) {
	score, err := f(ctx, episode)
	if err == nil && !finite(score.Value) {
		err = fmt.Errorf("the score %v is not a finite number", score.Value)
	}
	return score, err
}

// Footprint is what scoring a task brings into its sandbox.
type Footprint struct {
	Files   map[string]string // by path
	Scripts []string
	Results []string // the files that a grader writes, and that are read back
}

// scorer is one kind of verdict. It is safe for concurrent use.
type scorer interface {
	// check finds what would keep a task from being scored, whatever the agent does.
	check(task *datasets.Task, footprint *Footprint) error
	score(ctx context.Context, episode *Episode) (trajectory.Score, error)
}

// kind is how to make a scorer, and the keys that it takes.
type kind struct {
	build func(Config) (scorer, error)
	keys  string
}

var kinds = map[string]kind{
	"exact":    {newExact, "target ignore_case"},
	"contains": {newContains, "target ignore_case"},
	"regex":    {newRegex, "pattern target ignore_case"},
	"number":   {newNumber, "target tolerance"},
	"math":     {newMath, "target"},
	"choice":   {newChoice, "target"},
	"f1":       {newF1, "target"},
	"json":     {newJSON, "schema target"},
	"expr":     {newExpression, "expr"},
	Judge:      {newJudge, "rubric target scale transcript"},
	Program:    {newProgram, "run dir timeout"},
	"http":     {newService, "url headers timeout"},
	"command":  {newCommand, "run files expect reward_file timeout"},
	"tests":    {newTests, "run timeout"},
	Harbor:     {newHarbor, "key timeout"},
}

// The kinds that whoever runs a job must know of.
const (
	Judge   = "judge"   // needs a model
	Program = "program" // runs in a folder of this machine
	Harbor  = "harbor"  // the default for Harbor tasks
)

// Set is a job's scorers.
type Set struct {
	members []member
	weights float64
}

type member struct {
	scorer
	name   string
	weight float64
}

// Kinds returns the built-in kinds of scorer.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

// New checks configs and returns their scorers. own, which may be nil, holds further kinds.
func New(configs []Config, own map[string]Func) (*Set, error) {
	s := &Set{}
	for i, config := range configs {
		if err := s.add(config, own); err != nil {
			return nil, fmt.Errorf("scorers.%d: %w", i, err)
		}
	}
	if len(configs) > 0 && s.weights == 0 {
		return nil, errors.New("scorers: every weight is 0: give at least one scorer more")
	}
	return s, nil
}

func (s *Set) add(config Config, own map[string]Func) (err error) {
	k, ok := kinds[config.Kind]
	if f := own[config.Kind]; f != nil {
		k = kind{func(Config) (scorer, error) { return f, nil }, "weight"}
	} else if !ok {
		return fmt.Errorf("there is no kind %q: %s", config.Kind, text.Suggest(config.Kind, slices.AppendSeq(Kinds(), maps.Keys(own))))
	}
	for field, value := range reflect.ValueOf(config).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if !value.IsZero() && !slices.Contains(strings.Fields("kind name weight "+k.keys), key) {
			return fmt.Errorf("the %s scorer does not take %s: its keys are %s", config.Kind, key, strings.ReplaceAll(k.keys, " ", ", "))
		}
	}
	m := member{name: config.Label(), weight: *cmp.Or(config.Weight, new(1.0))}
	switch {
	case !(m.weight >= 0) || math.IsInf(m.weight, 0):
		return errors.New("weight must be 0 or more")
	case config.Timeout < 0:
		return errors.New("timeout must be more than 0")
	case slices.ContainsFunc(s.members, func(other member) bool { return other.name == m.name }):
		return fmt.Errorf("two scorers are called %q: give each a name", m.name)
	}
	if m.scorer, err = k.build(config); err != nil {
		return err
	}
	s.members, s.weights = append(s.members, m), s.weights+m.weight
	return nil
}

// NeedsSandbox reports whether any scorer looks into the sandbox.
func (s *Set) NeedsSandbox() bool {
	return slices.ContainsFunc(s.members, func(m member) bool { _, ok := m.scorer.(inSandbox); return ok })
}

// Check finds what would keep a task from being scored, before anything is spent on it.
func (s *Set) Check(task *datasets.Task) (*Footprint, error) {
	footprint := &Footprint{Files: map[string]string{}}
	for _, m := range s.members {
		if err := m.check(task, footprint); err != nil {
			return nil, fmt.Errorf("scorer %s: %w", m.name, err)
		}
	}
	return footprint, nil
}

// Score sets the record's scores, and its reward to their weighted mean. After an
// error it has set neither.
func (s *Set) Score(ctx context.Context, episode *Episode) error {
	scores, sum := map[string]trajectory.Score{}, 0.0
	for _, m := range s.members {
		score, err := m.score(ctx, episode)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		score.Reason = text.Valid(score.Reason)
		scores[m.name], sum = score, sum+score.Value*m.weight
	}
	if episode.Record.Scores = scores; len(scores) > 0 {
		episode.Record.Reward = new(sum / s.weights)
	}
	return nil
}

// scope returns the names that a scorer's templates see.
func scope(task *datasets.Task, output string) (*expr.Scope, error) {
	row, err := expr.NewScope(task.Row)
	if err != nil {
		return nil, err
	}
	if task.Target != nil {
		row = row.With("target", *task.Target)
	}
	return row.With("output", text.Valid(output)), nil
}

// template is one of a scorer's keys, which it names in its errors.
type template struct {
	*expr.Template
	key string
}

func parse(key, source string, as func(string) (*expr.Template, error)) (template, error) {
	t, err := as(source)
	if err != nil {
		return template{}, fmt.Errorf("%s: %w", key, err)
	}
	return template{t, key}, nil
}

func (t template) render(names *expr.Scope) (string, error) {
	rendered, err := t.Render(names)
	if err != nil {
		return "", fmt.Errorf("%s: %w", t.key, err)
	}
	return rendered, nil
}

func (t template) of(task *datasets.Task, output string) (string, error) {
	names, err := scope(task, output)
	if err != nil {
		return "", err
	}
	return t.render(names)
}

func verdict(right bool, format string, args ...any) trajectory.Score {
	score := trajectory.Score{Reason: fmt.Sprintf(format, args...)}
	if right {
		score.Value = 1
	}
	return score
}

// finite also refuses numbers whose sums would overflow.
func finite(value float64) bool { return math.Abs(value) <= 1e100 }
