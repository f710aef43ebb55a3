package part

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"os"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/trajectory"
)

// AwayFile says that other machines have some of a run folder's episodes. It belongs to whoever sent them.
const AwayFile = "cluster.json"

// Dispatch is a run whose episodes are for other machines.
type Dispatch interface {
	Brief() (*Brief, error)
	// Left returns how many episodes have not finished.
	Left() int
	// Orders yields those episodes, with the variants in turn.
	Orders(ctx context.Context) iter.Seq2[Order, error]
	// Earlier yields the records of the episodes that have finished.
	Earlier() iter.Seq2[*trajectory.Record, error]
	Close()
}

// Brief is what another machine needs to know of a run, besides its Orders. It holds no key.
type Brief struct {
	Job     string             `json:"job"`               // as job.yaml has it
	Plan    json.RawMessage    `json:"plan"`              // as plan.json has it
	Footing map[string]Footing `json:"footing"`           // by variant
	Serving bool               `json:"serving,omitempty"` // it is a service's, which outlasts a model that is away
	Limits
}

// Limits is what holds for a whole run, whichever machines have its episodes.
type Limits struct {
	MaxErrors int     `json:"max_errors"`
	MaxCost   float64 `json:"max_cost,omitempty"`
	CostUSD   float64 `json:"cost_usd,omitempty"` // what it had cost when it was sent
	Notify    bool    `json:"notify,omitempty"`   // its job has a webhook
}

// Footing is what the pass over one variant's dataset found.
type Footing struct {
	Sandbox       bool   `json:"sandbox"`
	JobNamesImage bool   `json:"job_names_image"`
	DefaultImage  bool   `json:"default_image"`
	Outside       string `json:"outside,omitempty"`
	Script        []byte `json:"script"`
}

// Order asks another machine for one episode.
type Order struct {
	ID      string         `json:"id"`
	Variant string         `json:"variant"`
	Task    *datasets.Task `json:"task"`
	Sample  int            `json:"sample"`
	// Attempts and Replies are what earlier tries have left.
	Attempts int               `json:"attempts,omitempty"`
	Replies  []json.RawMessage `json:"replies,omitempty"`

	// As for a [Rollout]:
	Group         string         `json:"group,omitempty"`
	Sampling      model.Sampling `json:"sampling,omitzero"`
	PolicyVersion *int64         `json:"policy_version,omitempty"`
}

// Crew runs the Orders of another machine's run, with this machine's sandboxes and keys. It is safe for concurrent use.
type Crew interface {
	// Run attempts an episode until it has a score or no attempt is left. It tells hear each line that the episode
	// adds to the journal, and keep each record. If ctx ends or the run halts, the episode stays unfinished.
	Run(ctx context.Context, order Order, hear func(json.RawMessage), keep func(*trajectory.Record) error) (*Halt, error)
	// OpenArtifact opens a file of a record that is being given to keep.
	OpenArtifact(artifact trajectory.Artifact) (*os.File, error)
	// Close removes what the crew has left in its engine. No Run may be under way.
	Close()
}

// Trust is what a machine lets a job do that came from another.
type Trust struct {
	// Endpoints may be sent this machine's keys: each URL, and all below it. A provider's own key may always go to that provider.
	Endpoints []string
	// Host lets a job run programs on this machine, and read its files and variables.
	Host bool
}

// Halt is why no more of a run's episodes should start, on any machine.
type Halt struct {
	Cause error
	// BadJob means a wrong key or model, as against a limit that was met or a server that has gone.
	BadJob bool
}

// Intake brings what was done elsewhere into a run folder. Whatever it is given twice, it keeps once.
type Intake[S any] interface {
	// Take adds a record, unless its episode has finished or that attempt is known. open gives the content of each of its artifacts.
	Take(record *trajectory.Record, open func(trajectory.Artifact) (io.ReadCloser, error)) error
	// TakeReplies adds the journal of an episode, unless that has finished.
	TakeReplies(episode string, lines []json.RawMessage) error
	// Conclude makes what was taken durable, and writes Parquet and the summary.
	Conclude() (*S, error)
	// Notify posts a summary to the job's webhook, with why the run stopped if it did so early.
	Notify(ctx context.Context, trust Trust, summary *S, stopped error) error
	Close()
}
