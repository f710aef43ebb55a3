package runner

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/scoring"
)

const positive, notNegative = "must be more than 0", "must be 0 or more"

// checker keeps the first rule that was broken, as an error that starts with its key.
type checker struct{ err error }

func (c *checker) need(ok bool, key, rule string) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("%s %s", key, rule)
	}
}

func (c *checker) oneOf(key, value string, choices ...string) {
	c.need(slices.Contains(choices, value), key, fmt.Sprintf("cannot be %q: %s", value, text.Suggest(value, choices)))
}

// validate checks the values of a job's keys. The dataset, the scorers and the
// models are checked by what uses them.
func (j *Job) validate(own *Extensions) error {
	var c checker
	need, oneOf := c.need, c.oneOf
	m, a, s := &j.Model, &j.Agent, &j.Sandbox

	need(j.ScoredFrom == "" || j.ReplayOf == "", "replay_of", "and scored_from are both set: keep one")
	need(j.Dataset.Limit >= 0, "dataset.limit", notNegative)
	need(j.Dataset.Offset >= 0, "dataset.offset", notNegative)
	need(!strings.ContainsAny(j.Name, "/\x00") && strings.Trim(j.Name, ".") != "", "name", "must be usable as a folder's name: choose the place with --out")
	need(j.Samples > 0 && j.Samples <= 100_000, "samples", "must be from 1 to 100000")
	need(j.Attempts > 0, "attempts", positive)
	need(j.Concurrency > 0 && j.Concurrency <= 100_000, "concurrency", "must be from 1 to 100000")
	need(j.MaxCost >= 0, "max_cost", notNegative)
	need(j.MaxErrors >= 0, "max_errors", notNegative)
	need(math.Abs(j.PassThreshold) <= math.MaxFloat64, "pass_threshold", "must be a finite number")

	oneOf("agent.kind", a.Kind, agentKinds()...)
	j.validateCommand(&c)
	for i, name := range a.Toolsets {
		oneOf(fmt.Sprint("agent.toolsets.", i), name, and(Toolsets(), own.Toolsets)...)
	}
	need(a.MaxTurns > 0, "agent.max_turns", positive)
	need(a.Timeout == nil || *a.Timeout > 0, "agent.timeout", positive)
	need(a.CommandTimeout > 0, "agent.command_timeout", positive)
	need(a.TokenLimit >= 0, "agent.token_limit", notNegative)
	need(a.CostLimit >= 0, "agent.cost_limit", notNegative)
	need(a.MaxRepeats == 0 || a.MaxRepeats >= 3, "agent.max_repeats", "must be at least 3, or 0 for no limit")
	need(a.Nudges >= 0, "agent.nudges", notNegative)
	need(a.Continuations >= 0, "agent.continuations", notNegative)
	need(a.MaxToolOutput >= 256 && a.MaxToolOutput <= 4<<20, "agent.max_tool_output", "must be from 256 bytes to 4MiB")

	need(m.Name == "" || m.Script == "", "model.script", "and model.name are both set: keep one")
	need(!m.Tokens || m.Script == "", "model.tokens", "needs a server, as scripted replies have no ids: set it to false, or name a model in place of model.script")

	oneOf("sandbox.kind", s.Kind, and(sandboxKinds(), own.Backends)...)
	need(s.Kind != sandboxCommand || s.Command != nil, "sandbox.kind", "is command, so sandbox.command.shell must say how to reach a shell, as in `ssh -T HOST sh`")
	need(s.Kind != sandboxAuto || s.Command == nil, "sandbox.command", "is used only by name: set sandbox.kind to command")
	need(s.Memory == nil || *s.Memory == 0 || *s.Memory >= 6<<20, "sandbox.memory", "must be at least 6MiB, or 0 for no limit: give it a unit, as in 512MiB")
	need(s.CPUs == nil || *s.CPUs == 0 || *s.CPUs >= 0.01 && *s.CPUs < 1e4, "sandbox.cpus", "must be at least 0.01, or 0 for no limit")
	need(s.Processes == 0 || s.Processes >= 16, "sandbox.processes", "must be at least 16, or 0 for no limit")
	need(s.Workdir == "" || path.IsAbs(s.Workdir), "sandbox.workdir", "must be an absolute path")
	need(s.SetupTimeout > 0, "sandbox.setup_timeout", positive)
	oneOf("sandbox.grading", s.Grading, gradings()...)
	need(s.MaxArtifacts >= 0, "sandbox.max_artifacts", notNegative)
	for i, name := range s.Artifacts {
		need(strings.Trim(name, "/") != "" && !strings.ContainsAny(name, "*?\x00"), fmt.Sprint("sandbox.artifacts.", i), "must name a file or a folder, with no wildcard")
	}
	for i, scorer := range j.Scorers {
		need(scorer.Model == nil || scorer.Kind == scoring.Judge, fmt.Sprintf("scorers.%d.model", i), "is only for a judge")
	}
	for name := range s.Env {
		need(name != "" && !strings.ContainsAny(name, "= \x00"), "sandbox.env."+name, "is not the name of a variable")
	}
	return j.locate(c.err)
}

// locate puts a file's line or a flag before an error that starts with a job key.
func (j *Job) locate(err error) error {
	if err == nil || j.source == nil {
		return err
	}
	key, _, _ := strings.Cut(err.Error(), " ")
	if place := j.source.Place(strings.TrimSuffix(key, ":")); place != "" {
		return fmt.Errorf("%s: %w", place, err)
	}
	return err
}
