package runner

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/agent/hooks"
	"github.com/volley/volley/internal/agent/web"
	"github.com/volley/volley/internal/redact"
	"github.com/volley/volley/trajectory"
)

func prepareDeny(_ context.Context, v *variant) (equipper, error) {
	rules, err := hooks.Compile(v.job.Agent.Deny)
	if err != nil {
		return nil, fmt.Errorf("agent.deny.%w", err)
	}
	return func(_ context.Context, w *workspace, k *kit) error {
		k.hooks = append(k.hooks, rules.In(w.get))
		return nil
	}, nil
}

func preparePrograms(_ context.Context, v *variant) (equipper, error) {
	var all []agent.Hook
	for i, program := range v.job.Agent.Hooks {
		hook, err := hooks.FromProgram(program)
		if err != nil {
			return nil, fmt.Errorf("agent.hooks.%d: %w", i, err)
		}
		all = append(all, hook)
	}
	return func(_ context.Context, _ *workspace, k *kit) error {
		k.hooks = append(k.hooks, all...)
		return nil
	}, nil
}

func prepareMasking(_ context.Context, v *variant) (equipper, error) {
	return func(_ context.Context, _ *workspace, k *kit) error {
		k.hooks = append(k.hooks, hooks.Rewrite(v.mask))
		return nil
	}, nil
}

// prepareRedactor serves every kind of agent, as a grader's output may hold a secret too.
func (v *variant) prepareRedactor() error {
	config := &v.job.Agent
	if !config.Redact && len(config.Secrets) == 0 {
		return nil
	}
	var values []string
	for _, name := range config.Secrets {
		if values = append(values, os.Getenv(name)); len(strings.TrimSpace(os.Getenv(name))) < redact.MinLength && v.acts() && !v.away {
			return v.job.locate(fmt.Errorf("agent.secrets must name variables that hold at least %d characters, as a shorter value would turn up by chance: export each, and give its name", redact.MinLength))
		}
	}
	for _, name := range v.job.Model.APIKeyEnv {
		values = append(values, splitCommas(os.Getenv(name))...)
	}
	v.redactor = redact.New(append(values, os.Getenv(web.KeyVariable(config.Web)))...)
	return nil
}

func (v *variant) mask(s string) string {
	if v.redactor != nil {
		s, _ = v.redactor.Text(s)
	}
	return s
}

// maskOutcome covers what comes from the sandbox by other ways than a tool.
func (v *variant) maskOutcome(record *trajectory.Record) {
	for name, score := range record.Scores {
		score.Reason = v.mask(score.Reason)
		record.Scores[name] = score
	}
	if record.Error != nil {
		record.Error.Message = v.mask(record.Error.Message)
	}
	if record.Patch != nil {
		record.Patch = new(v.mask(*record.Patch))
	}
}
