package rollout

import (
	"math"
	"slices"
)

// tolerance keeps rounding from passing for a difference of rewards, which normalising would blow up.
const tolerance = 1e-9

// A Baseline is what a group's rewards are measured against. With one, a large group can be turned
// into rows an episode at a time. The zero value gives every episode the advantage 0.
type Baseline struct{ mean, scale float64 }

// NewBaseline takes the rewards of all the members that count. With normalise, advantages are
// divided by their sample standard deviation.
func NewBaseline(rewards []float64, normalise bool) Baseline {
	if len(rewards) == 0 || slices.Max(rewards)-slices.Min(rewards) <= tolerance {
		return Baseline{}
	}
	rewards = slices.Sorted(slices.Values(rewards)) // so that the order of finishing changes no digit
	n, sum, spread := float64(len(rewards)), 0.0, 0.0
	for _, reward := range rewards {
		sum += reward
	}
	if !normalise {
		return Baseline{sum / n, 1}
	}
	for _, reward := range rewards {
		spread = math.Hypot(spread, reward-sum/n)
	}
	return Baseline{sum / n, spread / math.Sqrt(n-1)}
}

// Equal reports whether no two rewards differ, as in a group of one.
func (b Baseline) Equal() bool { return b.scale == 0 }

func (b Baseline) advantage(reward float64) float64 {
	if b.Equal() {
		return 0
	}
	return (reward - b.mean) / b.scale
}
