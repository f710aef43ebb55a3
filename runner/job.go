// Package runner runs jobs. It is the only package that wires the others together:
// it plans a job's episodes, runs them in a pool, and resumes what was cut short.
package runner

import (
	"cmp"
	"time"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env/command"
	"github.com/volley/volley/internal/agent/hooks"
	"github.com/volley/volley/internal/agent/mcp"
	"github.com/volley/volley/internal/agent/web"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/scoring"
)

// Job is a job file. Start from [NewJob] or [LoadJob], which give the defaults.
// docs/job.md describes each key.
type Job struct {
	Name          string          `yaml:"name"`
	Dataset       datasets.Config `yaml:"dataset"`
	Model         ModelConfig     `yaml:"model"`
	Agent         AgentConfig     `yaml:"agent"`
	Sandbox       SandboxConfig   `yaml:"sandbox"`
	Scorers       []ScorerConfig  `yaml:"scorers"`
	PassThreshold float64         `yaml:"pass_threshold"`
	Samples       int             `yaml:"samples"`
	Attempts      int             `yaml:"attempts"`
	MaxErrors     int             `yaml:"max_errors"`
	MaxCost       float64         `yaml:"max_cost,omitempty"`
	Concurrency   int             `yaml:"concurrency"`
	Notify        string          `yaml:"notify,omitempty"` // a webhook's URL, or ${NAME}
	Shard         Shard           `yaml:"shard,omitempty"`
	Tasks         []string        `yaml:"tasks,omitempty,flow"` // the ids of the only tasks to run
	Variants      Variants        `yaml:"variants,omitempty"`
	Sweep         Sweep           `yaml:"sweep,omitempty"`

	// These say where the episodes come from, if not from the agent: see [LoadScoring], [Replay] and [Import].
	ScoredFrom   string   `yaml:"scored_from,omitempty"`
	ReplayOf     string   `yaml:"replay_of,omitempty"`
	ImportedFrom []string `yaml:"imported_from,omitempty"`

	source  *strictyaml.Document // for saying where a bad value was given
	dir     string               // of its file
	flagged []string             // the keys that overrides set
	flags   []Override           // those of them that beat its variants
}

// AgentConfig is the agent section of a job.
type AgentConfig struct {
	Kind           string         `yaml:"kind"`
	Run            string         `yaml:"run,omitempty"` // of a command agent
	System         string         `yaml:"system,omitempty"`
	Toolsets       []string       `yaml:"toolsets,flow"`
	MaxTurns       int            `yaml:"max_turns"`
	Timeout        *time.Duration `yaml:"timeout,omitempty"` // nil for the task's own
	CommandTimeout time.Duration  `yaml:"command_timeout"`
	MaxToolOutput  Size           `yaml:"max_tool_output"`

	// Distribution, if set, takes the place of Toolsets.
	Distribution     Distribution `yaml:"distribution,omitempty"`
	DistributionSeed int64        `yaml:"distribution_seed,omitempty"`

	TokenLimit    int64        `yaml:"token_limit,omitempty"`
	CostLimit     float64      `yaml:"cost_limit,omitempty"`
	MaxRepeats    int          `yaml:"max_repeats"`
	WrapUp        bool         `yaml:"wrap_up"`
	Nudges        int          `yaml:"nudges"`
	Continuations int          `yaml:"continuations"`
	FinishMarker  string       `yaml:"finish_marker,omitempty"`
	Compaction    bool         `yaml:"compaction"`
	SummaryModel  *ModelConfig `yaml:"summary_model,omitempty"`

	// docs/agent.md describes these.
	Delegation DelegationConfig `yaml:"delegation,omitempty"`
	User       *UserConfig      `yaml:"user,omitempty"`

	// docs/learning.md and docs/web.md describe these.
	Skills        SkillsConfig        `yaml:"skills,omitempty"`
	Memory        MemoryConfig        `yaml:"memory,omitempty"`
	SessionSearch SessionSearchConfig `yaml:"session_search,omitempty"`
	Web           WebConfig           `yaml:"web,omitempty"`

	// docs/tools.md describes these.
	CodeExecution   CodeExecutionConfig `yaml:"code_execution,omitempty"`
	Tools           []ToolConfig        `yaml:"tools,omitempty"`
	MCP             []MCPServer         `yaml:"mcp,omitempty"`
	MaxSchemaTokens *int                `yaml:"max_schema_tokens,omitempty"`

	// docs/working.md describes these.
	FlexiblePatch bool `yaml:"flexible_patch,omitempty"`
	AgentsMD      bool `yaml:"agents_md,omitempty"`
	MaxAgentsMD   Size `yaml:"max_agents_md,omitempty"` // 32 KiB if zero

	Deny    DenyRules     `yaml:"deny,omitempty"`
	Hooks   []HookProgram `yaml:"hooks,omitempty"`
	Redact  bool          `yaml:"redact,omitempty"`
	Secrets []string      `yaml:"secrets,omitempty,flow"` // variables
}

// These sections of [AgentConfig] have a field for each of their keys.
type (
	// WebConfig is agent.web; see docs/web.md.
	WebConfig = web.Config
	// MCPServer is an entry of agent.mcp; see docs/tools.md.
	MCPServer = mcp.Server
	// DenyRules is agent.deny; see docs/agent.md.
	DenyRules = hooks.Deny
	// HookProgram is an entry of agent.hooks; see docs/agent.md.
	HookProgram = hooks.Program
)

// SandboxConfig is the sandbox section of a job.
type SandboxConfig struct {
	Kind        string            `yaml:"kind"`
	Image       string            `yaml:"image,omitempty"`
	ImageDigest string            `yaml:"image_digest,omitempty"` // filled in by a run
	Workdir     string            `yaml:"workdir,omitempty"`
	Env         map[string]string `yaml:"env,omitempty"`
	PassEnv     []string          `yaml:"pass_env,omitempty,flow"`
	// Where one of these three is nil, it is the task's own, or else the default.
	Network *bool    `yaml:"network,omitempty"`
	Memory  *Size    `yaml:"memory,omitempty"`
	CPUs    *float64 `yaml:"cpus,omitempty"`

	Command *command.Config `yaml:"command,omitempty"` // for the kind of that name

	Processes    int64         `yaml:"processes"`
	Runtime      string        `yaml:"runtime,omitempty"`
	SetupTimeout time.Duration `yaml:"setup_timeout"`
	Grading      string        `yaml:"grading"`
	Artifacts    []string      `yaml:"artifacts,omitempty,flow"`
	MaxArtifacts Size          `yaml:"max_artifacts"`
}

// ScorerConfig is one entry of a job's scorers.
type ScorerConfig struct {
	scoring.Config `yaml:",inline"`
	Model          *ModelConfig `yaml:"model,omitempty"` // of a judge; nil for the job's own
}

// judge returns a judge's model with what it takes from the job's, and for any other scorer its Model as it is.
func (c *ScorerConfig) judge(main *ModelConfig) *ModelConfig {
	if c.Kind != scoring.Judge {
		return c.Model
	}
	return new(cmp.Or(c.Model, &ModelConfig{Name: main.Name, Prices: main.Prices}).under(main))
}

// The kinds of agent and of sandbox.
const (
	agentLoop    = "loop"
	agentOracle  = "oracle"
	agentNoop    = "noop"
	agentCommand = "command"

	sandboxAuto      = "auto"
	sandboxDocker    = "docker"
	sandboxNamespace = "namespace"
	sandboxCommand   = "command"
	sandboxLocal     = "local"
)

func agentKinds() []string { return []string{agentLoop, agentOracle, agentNoop, agentCommand} }

func sandboxKinds() []string {
	return []string{sandboxAuto, sandboxDocker, sandboxNamespace, sandboxCommand, sandboxLocal}
}

func gradings() []string { return []string{gradingApart, gradingFresh, gradingShared} }

// NewJob returns a job that has every default, and no dataset or model.
func NewJob() *Job {
	return &Job{
		Model: ModelConfig{Tries: 6, Backoff: time.Second, IdleTimeout: 10 * time.Minute, Timeout: time.Hour, OutageTimeout: 10 * time.Minute},
		Agent: AgentConfig{
			Kind: agentLoop, Toolsets: []string{"terminal", "file"}, MaxTurns: 30,
			CommandTimeout: 3 * time.Minute, MaxToolOutput: 32 << 10,
			MaxRepeats: 5, WrapUp: true, Nudges: 1, Continuations: 2, Compaction: true,
		},
		Sandbox:       SandboxConfig{Kind: sandboxAuto, Processes: 1024, SetupTimeout: 10 * time.Minute, Grading: gradingApart, MaxArtifacts: 64 << 20},
		PassThreshold: 1, Samples: 1, Attempts: 3, Concurrency: 32,
	}
}
