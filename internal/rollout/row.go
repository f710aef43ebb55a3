package rollout

import (
	"fmt"
	"slices"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/pyjson"
	"github.com/volley/volley/trajectory"
)

// Row is a run of turns, each of which was given all of the one before. Its three lists have one length.
type Row struct {
	InputIDs  []int32   `json:"input_ids" parquet:"input_ids,list"`
	LossMask  []int8    `json:"loss_mask" parquet:"loss_mask,list"` // 1 for an id that was sampled in this row, else 0
	Logprobs  []float64 `json:"logprobs"  parquet:"logprobs,list"`  // 0 where the mask is
	Reward    float64   `json:"reward"    parquet:"reward"`
	Advantage float64   `json:"advantage" parquet:"advantage"`

	Episode string `json:"episode" parquet:"episode"`
	TaskID  string `json:"task_id" parquet:"task_id"`
	Group   string `json:"group"   parquet:"group"`
	Sample  int    `json:"sample"  parquet:"sample"`
	Part    int    `json:"part"    parquet:"part"` // the row's number within its episode, from 0
	// PolicyVersion is the oldest that its turns name.
	PolicyVersion *int64 `json:"policy_version" parquet:"policy_version"`
}

// MarshalJSON writes 1 as 1.0 where it is a float, or a loader would take the column for integers.
func (r Row) MarshalJSON() ([]byte, error) {
	type fields Row
	logprobs := make([]pyjson.Float, len(r.Logprobs))
	for i, logprob := range r.Logprobs {
		logprobs[i] = pyjson.Float(logprob)
	}
	return jsontext.Marshal(struct {
		fields
		Logprobs  []pyjson.Float `json:"logprobs"`
		Reward    pyjson.Float   `json:"reward"`
		Advantage pyjson.Float   `json:"advantage"`
	}{fields(r), logprobs, pyjson.Float(r.Reward), pyjson.Float(r.Advantage)})
}

// Rows returns the rows of one member of the baseline's group. Each token that it sampled carries loss in exactly one.
func (b Baseline) Rows(r *trajectory.Record) ([]Row, Stats, error) {
	if !Counts(&r.Outcome) {
		return nil, Stats{}, nil
	}
	var rows []Row
	var stats Stats
	for _, agent := range r.Family() { // the policy sampled a subagent's turns too
		own, counted, err := join(agent)
		if err != nil {
			return nil, Stats{}, fmt.Errorf("task %q, sample %d: %w", r.TaskID, r.Sample, err)
		}
		rows, stats = append(rows, own...), stats.Add(counted)
	}
	stats.Scored = 1
	rows = slices.DeleteFunc(rows, func(row Row) bool { return !slices.Contains(row.LossMask, 1) })
	for i := range rows {
		row := &rows[i]
		row.Reward, row.Advantage = *r.Reward, b.advantage(*r.Reward)
		row.Episode, row.TaskID, row.Group, row.Sample, row.Part = r.ID, r.TaskID, GroupOf(&r.Outcome), r.Sample, i
	}
	return rows, stats, nil
}

// join adds each turn to the last row if it was given all of that row, and else begins a new one.
func join(r *trajectory.Record) (rows []Row, stats Stats, err error) {
	var row Row
	for i, step := range r.Steps {
		t := step.Tokens
		switch {
		case step.Role != trajectory.StepAgent:
			continue
		case t == nil:
			return nil, stats, ErrNoTokens
		case !t.Follows(len(row.InputIDs)):
			return nil, stats, fmt.Errorf("the tokens of step %d are damaged", i+1)
		case t.SharedPrefix < len(row.InputIDs):
			before := row
			rows, row = append(rows, before), Row{}
			row.give(before.InputIDs[:t.SharedPrefix])
			stats.Breaks++
		}
		row.give(t.PromptIDs)
		row.sample(t, step.PolicyVersion)
		stats.Turns, stats.Sampled = stats.Turns+1, stats.Sampled+len(t.SampledIDs)
	}
	// An episode may end before its first reply. One that has replies and no steps had no model.
	if stats.Turns == 0 && slices.ContainsFunc(r.Messages, func(m trajectory.Message) bool { return m.Role == trajectory.RoleAssistant && m.Origin == "" }) {
		return nil, stats, ErrNoTokens
	}
	stats.Scored, stats.FollowUps = 1, max(stats.Turns-1, 0)
	return append(rows, row), stats, nil
}

func (r *Row) give(ids []int32) {
	r.InputIDs = append(r.InputIDs, ids...)
	r.LossMask = append(r.LossMask, make([]int8, len(ids))...)
	r.Logprobs = append(r.Logprobs, make([]float64, len(ids))...)
}

func (r *Row) sample(t *trajectory.Tokens, version *int64) {
	r.InputIDs = append(r.InputIDs, t.SampledIDs...)
	r.LossMask = append(r.LossMask, slices.Repeat([]int8{1}, len(t.SampledIDs))...)
	r.Logprobs = append(r.Logprobs, t.Logprobs...)
	if version != nil && (r.PolicyVersion == nil || *version < *r.PolicyVersion) {
		r.PolicyVersion = version
	}
}
