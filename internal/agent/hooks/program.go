package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/hostprogram"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const before, after = "before", "after"

// Program describes a hook that runs a command on this machine. docs/agent.md has its input and output.
type Program struct {
	Run     string        `yaml:"run"`
	Dir     string        `yaml:"dir,omitempty"`
	When    string        `yaml:"when,omitempty"`       // before or after; both if empty
	Tools   []string      `yaml:"tools,omitempty,flow"` // all if empty
	Timeout time.Duration `yaml:"timeout,omitempty"`    // 30 s if zero
}

// FromProgram returns a hook for any number of episodes, unless it would fail at every call.
func FromProgram(p Program) (agent.Hook, error) {
	if p.When != "" && p.When != before && p.When != after || p.Timeout < 0 {
		return nil, errors.New("when must be before or after, and timeout more than 0")
	}
	return program(p), hostprogram.Check(p.Run, p.Dir)
}

type program Program

type ruling struct {
	Refuse string  `json:"refuse"`
	Result *string `json:"result"`
}

func (p program) Before(ctx context.Context, call trajectory.FunctionCall) (string, error) {
	r, err := p.ask(ctx, before, call, nil)
	return r.Refuse, err
}

func (p program) After(ctx context.Context, call trajectory.FunctionCall, result string) (string, error) {
	r, err := p.ask(ctx, after, call, &result)
	if r.Refuse != "" {
		return agent.Problem("the call ran, and its result is withheld: %s", r.Refuse), err
	}
	return *cmp.Or(r.Result, &result), err
}

func (p program) ask(ctx context.Context, event string, call trajectory.FunctionCall, result *string) (r ruling, err error) {
	if cmp.Or(p.When, event) != event || len(p.Tools) > 0 && !slices.Contains(p.Tools, call.Name) {
		return r, nil
	}
	record := agent.CallerOf(ctx).Record()
	input, err := jsontext.Line(struct {
		Event     string          `json:"event"`
		Tool      string          `json:"tool"`
		Arguments json.RawMessage `json:"arguments"`
		Result    *string         `json:"result,omitempty"`
		TaskID    string          `json:"task_id"`
		Episode   string          `json:"episode"`
	}{event, call.Name, json.RawMessage(call.Arguments), result, record.TaskID, record.ID})
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.Timeout, 30*time.Second))
	defer cancel()
	output, err := hostprogram.Run(ctx, p.Run, p.Dir, input, 16<<20)
	if err != nil || strings.TrimSpace(output) == "" {
		return r, err
	}
	// A misspelt refusal must not pass for consent.
	decoder := json.NewDecoder(strings.NewReader(output))
	if decoder.DisallowUnknownFields(); decoder.Decode(&r) != nil || decoder.More() {
		return r, fmt.Errorf(`%s must print nothing, {"refuse": "..."} or {"result": "..."}, not %q`, p.Run, text.Line(output, 100))
	}
	return r, nil
}
