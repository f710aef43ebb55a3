package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/scoring"
	"github.com/volley/volley/trajectory"
)

// Replayed is what a replay found.
type Replayed struct {
	Dir     string   `json:"dir"` // the new run
	Summary *Summary `json:"summary"`
	Changed int      `json:"changed"` // episodes with another reward
	Drifted int      `json:"drifted"` // episodes with another tool result
	// Differences has the episodes of either kind, the changed ones first.
	Differences []Difference `json:"differences"`
	// Unfinished, if set, says why the counts do not cover the whole run.
	Unfinished string `json:"unfinished,omitempty"`

	lost int // episodes that had finished, and are now in error
}

// Difference is an episode that came out differently in a replay.
type Difference struct {
	ID      string            `json:"id"`
	TaskID  string            `json:"task_id"`
	Variant string            `json:"variant"`
	Sample  int               `json:"sample"`
	Changed bool              `json:"changed"`
	Was     *float64          `json:"was"`
	Now     *float64          `json:"now"`
	Reason  string            `json:"reason,omitempty"` // of the new scores, if they changed
	Call    string            `json:"call,omitempty"`   // whose result was the first to differ
	Drift   *trajectory.Drift `json:"drift"`
}

// JSON returns the findings as text.
func (r *Replayed) JSON() []byte { return indented(r) }

// Replay plays a run's recorded replies against new sandboxes, under overrides, and scores them
// into a new run. It calls no model and needs no key. If a reward changed, it returns [ErrGate].
func Replay(ctx context.Context, run string, options Options, overrides ...Override) (*Replayed, error) {
	job, err := goOver(run, func(old namedJob, dir string) (*Job, error) {
		under := old.alone()
		under.Sandbox.ImageDigest = "" // the image as it is now is what a replay tests
		job, err := under.with(asFlags(overrides))
		if err != nil {
			return nil, err
		}
		if len(old.ImportedFrom) > 0 && len(job.Scorers) == 0 {
			return nil, fmt.Errorf("%s was imported, so it has no scorers to give a reward again: name some with --scorer or --set", run)
		}
		job.Agent.Toolsets, job.Agent.Distribution = old.Agent.Toolsets, old.Agent.Distribution // or a call would only seem to run
		job.Name, job.Model, job.Agent.Kind, job.ScoredFrom, job.ReplayOf = old.Name+"-replay", old.Model, old.Agent.Kind, "", dir
		return job, nil
	})
	if err != nil {
		return nil, err
	}
	found := &Replayed{Dir: options.Dir(job), Differences: []Difference{}}
	// To resume a replay that had ended would report the sandboxes as they were then.
	if s, err := Summarise(found.Dir, SummaryOptions{}); err == nil && s.Variants[0].job.ReplayOf != "" && s.Finished+s.Errors >= s.Planned {
		options.Fresh = true
	}
	if found.Summary, err = Run(ctx, job, options); found.Summary == nil || ctx.Err() != nil {
		return nil, err
	}
	if err := found.compare(run); err != nil {
		return nil, err
	}
	if err == nil {
		err = found.Summary.judgeable()
	}
	if err == nil && found.lost > 0 { // max_errors forgives the first run's errors, not a reward that went unchecked
		err = unfinished(fmt.Errorf("%s that had finished could not be replayed", text.Count(found.lost, "episode")))
	}
	if err != nil {
		found.Unfinished = err.Error()
	} else if found.Changed > 0 {
		err = gate("the reward changed in %d of %s", found.Changed, text.Count(found.Summary.Finished, "episode"))
	}
	return found, err
}

func (r *Replayed) compare(run string) error {
	before, errBefore := trajectory.Open(run)
	after, err := trajectory.Open(r.Dir)
	if err = errors.Join(errBefore, err); err != nil {
		return err
	}
	rewards := map[digest]*float64{}
	for old, err := range before.Outcomes() {
		if err != nil {
			return err
		}
		rewards[digestOf(old.ID)] = old.Reward
	}
	for record, err := range after.Latest() {
		if err != nil {
			return err
		}
		was, finished := rewards[digestOf(record.ID)]
		if finished && record.Error != nil {
			r.lost++
		}
		d := Difference{
			ID: record.ID, TaskID: record.TaskID, Variant: record.Variant, Sample: record.Sample,
			Was: was, Now: record.Reward, Drift: record.Drift,
		}
		if d.Changed = record.Error == nil && !sameReward(d.Was, d.Now); d.Changed {
			r.Changed, d.Reason = r.Changed+1, reasonOf(&record.Outcome)
		}
		if d.Drift != nil {
			r.Drifted, d.Call = r.Drifted+1, callOf(record.Messages[:d.Drift.Message+1])
		}
		if d.Changed || d.Drift != nil {
			r.Differences = append(r.Differences, d)
		}
	}
	slices.SortFunc(r.Differences, func(a, b Difference) int {
		rank := func(d Difference) string { return when(!d.Changed, "later") }
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Variant, b.Variant), byValue(a.TaskID, b.TaskID), a.Sample-b.Sample)
	})
	return nil
}

func sameReward(a, b *float64) bool { return a == b || a != nil && b != nil && math.Abs(*a-*b) <= 1e-9 }

// callOf returns the call that the last message is the result of.
func callOf(messages []trajectory.Message) string {
	for _, m := range slices.Backward(messages) {
		for _, call := range m.ToolCalls {
			if call.ID == messages[len(messages)-1].ToolCallID {
				return text.Line(call.Function.Name+" "+call.Function.Arguments, 300)
			}
		}
	}
	return ""
}

// recordedJudge gives the verdict that a judge gave for the same request, and never makes one up.
func recordedJudge(old *trajectory.Record, scorer string) model.Model {
	return model.Func(func(_ context.Context, request model.Request) (model.Reply, error) {
		for _, step := range old.Steps {
			if step.Role == trajectory.StepJudge && step.Scorer == scorer && step.Request == scoring.RequestHash(request.Messages) {
				return model.Reply{
					Message: trajectory.Message{Role: trajectory.RoleAssistant, Content: step.Reply}, Model: step.Model,
					Finish: model.Finish(step.FinishReason), Usage: step.Usage, Seconds: step.Seconds, Replayed: true,
				}, nil
			}
		}
		return model.Reply{}, errors.New("the judge's input is not what it was, so it has no recorded verdict: `volley score` buys a new one")
	})
}
