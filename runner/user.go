package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/agent/users"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/trajectory"
)

// UserConfig describes a simulated user: either its Turns, or Instructions for a model. Both are templates over the row.
type UserConfig struct {
	Turns        Turns        `yaml:"turns,omitempty"`
	Instructions string       `yaml:"instructions,omitempty"`
	Model        *ModelConfig `yaml:"model,omitempty"`     // nil for the job's own
	MaxTurns     int          `yaml:"max_turns,omitempty"` // of the model; 10 if zero
}

// Turns is a list of templates. One that gives a list stands for all its items, and YAML may give just that one.
type Turns []string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (t *Turns) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*t = Turns{node.Value}
		return nil
	}
	return node.Decode((*[]string)(t))
}

// of returns the user of one task, without its model.
func (c *UserConfig) of(task *datasets.Task) (*users.Simulated, error) {
	s := &users.Simulated{MaxTurns: cmp.Or(c.MaxTurns, 10)}
	row, err := expr.NewScope(task.Row)
	fill := func(key, source string) (value json.RawMessage) {
		var template *expr.Template
		if err == nil {
			if template, err = expr.Parse(source); err == nil {
				value, err = template.JSON(row)
			}
			if err != nil {
				err = fmt.Errorf("agent.user.%s: %w", key, err)
			}
		}
		return value
	}
	for _, source := range c.Turns {
		value := fill("turns", source)
		items, isList := expr.List(value)
		if !isList || !strings.HasPrefix(source, "{{") {
			items = []string{expr.Text(value)}
		}
		s.Turns = append(s.Turns, slices.DeleteFunc(items, func(turn string) bool { return strings.TrimSpace(turn) == "" })...)
	}
	s.Instructions = expr.Text(fill("instructions", c.Instructions))
	return s, err
}

func prepareUser(_ context.Context, v *variant) (equipper, error) {
	config := new(*v.job.Agent.User)
	v.job.Agent.User = config
	switch {
	case (config.Instructions == "") == (len(config.Turns) == 0) || config.Model != nil && config.Instructions == "" || config.MaxTurns < 0:
		return nil, errors.New("agent.user needs either turns, or instructions for a model")
	case config.Instructions != "" && config.Model == nil && v.job.Model.Name == "":
		return nil, errors.New("agent.user.model.name is missing: a user with instructions needs a model")
	}
	v.taskChecks = append(v.taskChecks, func(task *datasets.Task) error {
		_, err := config.of(task)
		return err
	})
	return func(_ context.Context, w *workspace, k *kit) error {
		user, err := w.user(k)
		k.users = append(k.users, user)
		return err
	}, nil
}

func (v *variant) prepareUserModel() error {
	config := v.job.Agent.User
	if config == nil || config.Instructions == "" || !v.acts() || v.job.Agent.Kind != agentLoop {
		return nil
	}
	config.Model = new(cmp.Or(config.Model, &ModelConfig{Name: v.job.Model.Name, Prices: v.job.Model.Prices}).under(&v.job.Model))
	speaker, err := v.models.build(config.Model, "agent.user.model", false)
	v.userModel = model.Insist(v.haltOnFatal(speaker), "message", func(content string) bool { return strings.TrimSpace(content) != "" })
	return v.job.locate(err)
}

// user returns the attempt's one simulated user, who says nothing if the job has none.
func (w *workspace) user(k *kit) (_ *users.Simulated, err error) {
	if w.simulated == nil {
		if w.simulated, err = cmp.Or(w.job.Agent.User, &UserConfig{}).of(w.task); w.userModel != nil && w.journal != nil {
			w.simulated.Model = w.journaled(w.userModel, k.record, trajectory.StepUser)
		}
	}
	return w.simulated, err
}

func prepareClarify(context.Context, *variant) (equipper, error) {
	return func(_ context.Context, w *workspace, k *kit) error {
		user, err := w.user(k)
		k.add(user.Clarify())
		k.parentOnly = append(k.parentOnly, "clarify")
		return err
	}, nil
}
