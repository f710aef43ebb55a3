// Package rollout turns episodes that have their tokens into rows for reinforcement learning.
// No text is encoded again: each id is one that the server was given, or sampled.
package rollout

import (
	"errors"

	"github.com/volley/volley/trajectory"
)

// ErrNoTokens is wrapped by the error for an episode whose replies were recorded without their ids.
var ErrNoTokens = errors.New("it has no token ids")

// Options say how rewards become advantages.
type Options struct {
	Normalise bool `json:"normalise"`  // divide by the group's standard deviation
	DropEqual bool `json:"drop_equal"` // a group whose rewards are all equal gives no row
}

// Stats count what the scored members of a group hold, whether or not their rows were dropped.
type Stats struct {
	Scored    int  `json:"scored"`
	Turns     int  `json:"turns"`
	FollowUps int  `json:"follow_ups"` // turns that came after another in their episode
	Breaks    int  `json:"breaks"`     // follow-ups whose prompt did not start with all of the turn before
	Sampled   int  `json:"sampled_tokens"`
	Equal     bool `json:"equal,omitempty"` // no two rewards differ, so there is nothing to learn
}

// Add returns the sum of the counts.
func (s Stats) Add(t Stats) Stats {
	return Stats{Scored: s.Scored + t.Scored, Turns: s.Turns + t.Turns, FollowUps: s.FollowUps + t.FollowUps, Breaks: s.Breaks + t.Breaks, Sampled: s.Sampled + t.Sampled}
}

// BreakRate returns the share of follow-ups that began a new row.
func (s Stats) BreakRate() float64 { return float64(s.Breaks) / float64(max(s.FollowUps, 1)) }

// Counts reports whether an episode has a part in its group. One that is in error or unscored has none.
func Counts(o *trajectory.Outcome) bool {
	return o.Error == nil && o.Status != trajectory.StatusError && o.Reward != nil
}

// GroupOf names an episode's group: the one that it was asked for in, or else one for its task and variant.
func GroupOf(o *trajectory.Outcome) string {
	if o.Group != "" {
		return o.Group
	}
	return trajectory.EpisodeID(o.TaskID, o.Variant, -1)
}

// Rows returns the rows of one group, in the order of its members. Those that do not count give no row,
// and move no advantage. The error wraps [ErrNoTokens] if one that counts has a reply without tokens.
func Rows(group []*trajectory.Record, options Options) (rows []Row, stats Stats, err error) {
	var rewards []float64
	for _, r := range group {
		if Counts(&r.Outcome) {
			rewards = append(rewards, *r.Reward)
		}
	}
	baseline := NewBaseline(rewards, options.Normalise)
	for _, r := range group {
		own, counted, err := baseline.Rows(r)
		if err != nil {
			return nil, Stats{}, err
		}
		rows, stats = append(rows, own...), stats.Add(counted)
	}
	if stats.Equal = baseline.Equal(); stats.Equal && options.DropEqual {
		rows = nil
	}
	return rows, stats, nil
}

// Loss returns, by the index of each message that carries loss, how many tokens of it do. All of such a
// message does: its reasoning, its content and its calls. No other message does, nor any of an episode that does not count.
func Loss(r *trajectory.Record) map[int]int {
	sampled := map[int]int{}
	for _, step := range r.Steps {
		if Counts(&r.Outcome) && step.Role == trajectory.StepAgent && step.Tokens != nil && len(step.Tokens.SampledIDs) > 0 {
			sampled[step.Message] = len(step.Tokens.SampledIDs)
		}
	}
	return sampled
}
