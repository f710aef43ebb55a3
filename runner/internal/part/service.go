package part

import (
	"context"
	"encoding/json"
	"io"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/trajectory"
)

// Service runs a job's episodes as they are asked for, into one run folder. It is safe for concurrent use.
type Service[J, S any] interface {
	Catalogue

	// Job returns the job as it was resolved, which the caller must not change.
	Job() *J
	// HasModel reports whether a rollout can do without a model of its own.
	HasModel() bool
	// Loops reports whether the agent is volley's own loop on this machine, which alone takes a rollout's User or Model.
	Loops() bool
	// OnHost reports whether commands run on this machine with no isolation.
	OnHost() bool

	// Roll runs an episode unless it has finished before, and returns its record once that is durable. If the episode
	// fails or ctx ends, the record has the status error. An error means that the run folder could not be written.
	Roll(ctx context.Context, rollout Rollout) (*trajectory.Record, error)
	// EpisodeID returns the id of a rollout's record.
	EpisodeID(taskID, group string, sample int) string
	// Record returns an episode's latest record, or nil if it has none.
	Record(id string) (*trajectory.Record, error)

	// Pause lets no further call of a model start, and returns once those under way have ended. No agent's clock runs meanwhile.
	Pause(ctx context.Context) error
	// Resume lets calls start again. If version is set, it goes on the steps from now on.
	Resume(version *int64)
	Status() Status

	// Close removes the warm sandboxes, and completes the run folder. No Roll may be under way.
	Close() (*S, error)
}

// Catalogue is a dataset's tasks, in any order.
type Catalogue interface {
	// Tasks returns how many there are.
	Tasks() int
	// TaskAt returns the task at a place in the dataset, counting from 0.
	TaskAt(i int) (*datasets.Task, error)
	// Task returns the task with that id, or nil.
	Task(id string) (*datasets.Task, error)
	// Inline makes a task of a row, as if it were the dataset's. It may name only an image that the job or the dataset does.
	Inline(row json.RawMessage) (*datasets.Task, error)
}

// Rollout asks a Service for one episode.
type Rollout struct {
	Task   *datasets.Task
	Group  string
	Sample int

	Sampling model.Sampling
	// PolicyVersion goes on each step, unless Resume has named a later one.
	PolicyVersion *int64
	// User, if set, gives each attempt one to listen to.
	User func() agent.User
	// Model, if set, answers in place of the job's. The episode then has one attempt, and is not compacted.
	Model model.Model
}

// Status is how a Service stands.
type Status struct {
	Finished int
	Mean     float64 // of the rewards
	Tokens   int64
	CostUSD  float64

	Paused        bool
	PolicyVersion *int64
	Warm          int   // sandboxes that are ready
	Halted        error // why it may spend no more
}

// Remote runs a Service's episodes on other machines. Run must be safe for concurrent use.
type Remote interface {
	Begin(ctx context.Context, brief *Brief) error
	// Run returns what the episode has left, even with an error.
	Run(ctx context.Context, order Order) (Returned, error)
}

// Returned is what another machine made of an Order.
type Returned struct {
	Records []*trajectory.Record // one for each attempt
	Replies []json.RawMessage    // its journal, unless it has finished
	Open    func(*trajectory.Record, trajectory.Artifact) (io.ReadCloser, error)
}
