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
	"time"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Config is one entry of a job's scorers. Its texts are templates over the row,
// which also see output, target and nonce.
type Config struct {
	Kind   string   `yaml:"kind"`
	Name   string   `yaml:"name,omitempty"`   // the kind, if empty
	Weight *float64 `yaml:"weight,omitempty"` // 1 if nil

	Target     string  `yaml:"target,omitempty"` // in place of the task's
	IgnoreCase bool    `yaml:"ignore_case,omitempty"`
	Tolerance  float64 `yaml:"tolerance,omitempty"`

	Run        string         `yaml:"run,omitempty"`
	Files      datasets.Files `yaml:"files,omitempty"`
	Expect     string         `yaml:"expect,omitempty"`
	RewardFile string         `yaml:"reward_file,omitempty"`
	Timeout    time.Duration  `yaml:"timeout,omitempty"`
}

// Episode is what a scorer may look at, once the agent has stopped.
type Episode struct {
	Task   *datasets.Task
	Record *trajectory.Record
	// Sandbox returns the sandbox that the agent worked in.
	Sandbox func(context.Context) (*env.Sandbox, error)
	// Untouched starts another, as it was before the agent came. The caller closes it.
	Untouched func(context.Context) (*env.Sandbox, error)
}

// scorer is one kind of verdict. It is safe for concurrent use.
type scorer interface {
	// check finds what would keep a task from being scored, whatever the agent does.
	// It returns the paths in the sandbox that scoring will write.
	check(task *datasets.Task) (paths []string, err error)
	score(ctx context.Context, episode *Episode) (trajectory.Score, error)
}

// kind is how to make a scorer, and the keys that it takes.
type kind struct {
	build   func(Config) (scorer, error)
	keys    []string
	sandbox bool
}

var kinds = map[string]kind{
	"exact":   {build: newExact, keys: []string{"target", "ignore_case"}},
	"number":  {build: newNumber, keys: []string{"target", "tolerance"}},
	"command": {build: newCommand, keys: []string{"run", "files", "expect", "reward_file", "timeout"}, sandbox: true},
}

// Set is a job's scorers.
type Set struct {
	members []member
	weights float64
	sandbox bool
}

type member struct {
	scorer
	name   string
	weight float64
}

// New checks configs and returns their scorers.
func New(configs []Config) (*Set, error) {
	s := &Set{}
	for i, config := range configs {
		if err := s.add(config); err != nil {
			return nil, fmt.Errorf("scorers.%d: %w", i, err)
		}
	}
	if len(configs) > 0 && s.weights == 0 {
		return nil, errors.New("scorers: every weight is 0: give at least one scorer more")
	}
	return s, nil
}

func (s *Set) add(config Config) (err error) {
	k, ok := kinds[config.Kind]
	if !ok {
		return fmt.Errorf("there is no kind %q: %s", config.Kind, text.Suggest(config.Kind, slices.Sorted(maps.Keys(kinds))))
	}
	for field, value := range reflect.ValueOf(config).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if !value.IsZero() && !slices.Contains(append([]string{"kind", "name", "weight"}, k.keys...), key) {
			return fmt.Errorf("the %s scorer does not take %s: its keys are %s", config.Kind, key, strings.Join(k.keys, ", "))
		}
	}
	m := member{name: cmp.Or(config.Name, config.Kind), weight: *cmp.Or(config.Weight, new(1.0))}
	if !(m.weight >= 0) || math.IsInf(m.weight, 0) {
		return errors.New("weight must be 0 or more")
	}
	if slices.ContainsFunc(s.members, func(other member) bool { return other.name == m.name }) {
		return fmt.Errorf("two scorers are called %q: give each a name", m.name)
	}
	if m.scorer, err = k.build(config); err != nil {
		return err
	}
	s.members, s.weights, s.sandbox = append(s.members, m), s.weights+m.weight, s.sandbox || k.sandbox
	return nil
}

// NeedsSandbox reports whether any scorer looks into the sandbox.
func (s *Set) NeedsSandbox() bool { return s.sandbox }

// Check finds what would keep a task from being scored, before anything is spent
// on it. It returns the paths in the sandbox that scoring will write.
func (s *Set) Check(task *datasets.Task) (paths []string, err error) {
	for _, m := range s.members {
		more, err := m.check(task)
		if err != nil {
			return nil, fmt.Errorf("scorer %s: %w", m.name, err)
		}
		paths = append(paths, more...)
	}
	return paths, nil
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

func verdict(right bool, format string, args ...any) trajectory.Score {
	score := trajectory.Score{Reason: fmt.Sprintf(format, args...)}
	if right {
		score.Value = 1
	}
	return score
}
