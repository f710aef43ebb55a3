// Package runner runs jobs. It is the only package that wires the others together:
// it plans a job's episodes, runs them in a pool, and resumes what was cut short.
package runner

import (
	"fmt"
	"time"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/scoring"
)

// Job is a job file. Start from [NewJob] or [LoadJob], which give the defaults.
// docs/job.md describes each key.
type Job struct {
	Name          string           `yaml:"name"`
	Dataset       datasets.Config  `yaml:"dataset"`
	Model         ModelConfig      `yaml:"model"`
	Agent         AgentConfig      `yaml:"agent"`
	Sandbox       SandboxConfig    `yaml:"sandbox"`
	Scorers       []scoring.Config `yaml:"scorers"`
	PassThreshold float64          `yaml:"pass_threshold"`
	Samples       int              `yaml:"samples"`
	Attempts      int              `yaml:"attempts"`
	MaxErrors     int              `yaml:"max_errors"`
	MaxCost       float64          `yaml:"max_cost,omitempty"`
	Concurrency   int              `yaml:"concurrency"`

	source *strictyaml.Document // for saying where a bad value was given
}

// AgentConfig is the agent section of a job.
type AgentConfig struct {
	Kind           string        `yaml:"kind"`
	System         string        `yaml:"system,omitempty"`
	Toolsets       []string      `yaml:"toolsets,flow"`
	MaxTurns       int           `yaml:"max_turns"`
	Timeout        time.Duration `yaml:"timeout"`
	CommandTimeout time.Duration `yaml:"command_timeout"`
	MaxToolOutput  Size          `yaml:"max_tool_output"`

	TokenLimit    int64        `yaml:"token_limit,omitempty"`
	CostLimit     float64      `yaml:"cost_limit,omitempty"`
	MaxRepeats    int          `yaml:"max_repeats"`
	WrapUp        bool         `yaml:"wrap_up"`
	Nudges        int          `yaml:"nudges"`
	Continuations int          `yaml:"continuations"`
	Compaction    bool         `yaml:"compaction"`
	SummaryModel  *ModelConfig `yaml:"summary_model,omitempty"`
}

// SandboxConfig is the sandbox section of a job.
type SandboxConfig struct {
	Kind         string            `yaml:"kind"`
	Image        string            `yaml:"image,omitempty"`
	ImageDigest  string            `yaml:"image_digest,omitempty"` // filled in by a run
	Workdir      string            `yaml:"workdir,omitempty"`
	Env          map[string]string `yaml:"env,omitempty"`
	PassEnv      []string          `yaml:"pass_env,omitempty,flow"`
	Network      bool              `yaml:"network"`
	Memory       Size              `yaml:"memory"`
	CPUs         float64           `yaml:"cpus"`
	Processes    int64             `yaml:"processes"`
	Runtime      string            `yaml:"runtime,omitempty"`
	SetupTimeout time.Duration     `yaml:"setup_timeout"`
}

// The kinds of agent and of sandbox.
const (
	agentLoop   = "loop"
	agentOracle = "oracle"
	agentNoop   = "noop"

	sandboxAuto      = "auto"
	sandboxDocker    = "docker"
	sandboxNamespace = "namespace"
	sandboxLocal     = "local"
)

const defaultImage = "python:3.12-slim"

// NewJob returns a job that has every default, and no dataset or model.
func NewJob() *Job {
	return &Job{
		Model: ModelConfig{Tries: 6, Backoff: time.Second, IdleTimeout: 10 * time.Minute, Timeout: time.Hour, OutageTimeout: 10 * time.Minute},
		Agent: AgentConfig{
			Kind: agentLoop, Toolsets: []string{"terminal", "file"}, MaxTurns: 30,
			Timeout: 30 * time.Minute, CommandTimeout: 3 * time.Minute, MaxToolOutput: 32 << 10,
			MaxRepeats: 5, WrapUp: true, Nudges: 1, Continuations: 2, Compaction: true,
		},
		Sandbox:       SandboxConfig{Kind: sandboxAuto, Memory: 2 << 30, CPUs: 2, Processes: 1024, SetupTimeout: 10 * time.Minute},
		PassThreshold: 1, Samples: 1, Attempts: 3, Concurrency: 32,
	}
}

// Size is a number of bytes, written like 512MiB. Every unit is a power of 1024.
type Size int64

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	n, err := units.RAMInBytes(node.Value)
	if err != nil {
		return fmt.Errorf("%q is not a size such as 512MiB or 2GiB", node.Value)
	}
	*s = Size(n)
	return nil
}

// MarshalYAML implements [yaml.Marshaler].
func (s Size) MarshalYAML() (any, error) {
	short := units.BytesSize(float64(s))
	if n, err := units.RAMInBytes(short); err == nil && n == int64(s) {
		return short, nil
	}
	return int64(s), nil
}

// JSON is the text of a JSON value, which a job file gives as YAML. Empty means null.
type JSON string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (j *JSON) UnmarshalYAML(node *yaml.Node) error {
	raw, err := strictyaml.JSON(node)
	*j = JSON(raw)
	return err
}

// MarshalYAML implements [yaml.Marshaler].
func (j JSON) MarshalYAML() (any, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(j), &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	return document.Content[0], nil
}
