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
	Concurrency   int              `yaml:"concurrency"`

	source *strictyaml.Document // for saying where a bad value was given
}

// ModelConfig is the model section of a job.
type ModelConfig struct {
	Name      string `yaml:"name,omitempty"`
	BaseURL   string `yaml:"base_url,omitempty"`
	APIKeyEnv string `yaml:"api_key_env,omitempty"`
	API       string `yaml:"api,omitempty"`

	Script       string `yaml:"script,omitempty"`
	ScriptDigest string `yaml:"script_digest,omitempty"` // filled in by a run

	Temperature *float64        `yaml:"temperature,omitempty"`
	TopP        *float64        `yaml:"top_p,omitempty"`
	MaxTokens   int             `yaml:"max_tokens,omitempty"`
	Seed        *int64          `yaml:"seed,omitempty"`
	ExtraBody   map[string]JSON `yaml:"extra_body,omitempty"`

	Tries       int           `yaml:"tries"`
	Backoff     time.Duration `yaml:"backoff"`
	IdleTimeout time.Duration `yaml:"idle_timeout"`
	Timeout     time.Duration `yaml:"timeout"`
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
		Model: ModelConfig{Tries: 6, Backoff: time.Second, IdleTimeout: 10 * time.Minute, Timeout: time.Hour},
		Agent: AgentConfig{
			Kind: agentLoop, Toolsets: []string{"terminal", "file"}, MaxTurns: 30,
			Timeout: 30 * time.Minute, CommandTimeout: 3 * time.Minute, MaxToolOutput: 32 << 10,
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
