package stats

import (
	"math"
	"slices"
)

// Pair is the rewards of one task on two sides. Neither is empty.
type Pair struct {
	Base, New []float64
	Cluster   string // as for a [Task]
}

// Change returns the new mean less the base's, or 0 where they differ only by rounding.
func (p Pair) Change() float64 {
	if d := average(p.New) - average(p.Base); math.Abs(d) > 1e-9 {
		return d
	}
	return 0
}

// Difference is how far one side's mean lies above another's, on the same tasks.
type Difference struct {
	Estimate
	// Detectable is the drop that would be called one four times in five; NaN with the interval.
	Detectable float64
	// Worse and Better count the tasks that changed. P is the exact two-sided chance of so
	// uneven a split of them between equal sides: the sign test, which for one sample is McNemar's.
	Worse, Better int
	P             float64
}

// Paired estimates the change over at least one task.
//
// The interval is Student's. It takes the error to be no less than if one task had changed
// by the largest step seen, or else a few tasks that change alike would seem certain.
// For rewards from 0 to 1 it stops at -1 and 1.
func Paired(pairs []Pair) Difference {
	var d Difference
	changes, step := make([]float64, len(pairs)), 0.0
	for i, pair := range pairs {
		if changes[i] = pair.Change(); changes[i] < 0 {
			d.Worse++
		} else if changes[i] > 0 {
			d.Better++
		}
		step = max(step, math.Abs(changes[i]))
	}
	d.Estimate, d.P, d.Detectable = estimate(changes, func(i int) string { return pairs[i].Cluster }), signTest(d.Worse, d.Better), math.NaN()
	if d.Clusters < 2 {
		return d
	}
	if step == 0 {
		step = 1
	}
	n := float64(d.Clusters)
	t, spread := student975(n-1), max(d.StdErr, step/n)
	d.Low, d.High = d.Mean-t*spread, d.Mean+t*spread
	if !slices.ContainsFunc(pairs, func(p Pair) bool { return !withinUnit(p.Base) || !withinUnit(p.New) }) {
		d.Low, d.High = max(d.Low, -1), min(d.High, 1)
	}
	// A drop that falls on whole tasks brings a variance of its own, even to a suite that had none.
	k := (t + z80) * (t + z80)
	d.Detectable = max((t+z80)*spread, step*k/(n+k))
	return d
}

func signTest(a, b int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	n, tail := a+b, 0.0
	for k := range min(a, b) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(1, 2*tail)
}

// Verdict is what a comparison shows.
type Verdict string

// The verdicts.
const (
	Worse        Verdict = "worse"
	Better       Verdict = "better"
	Inconclusive Verdict = "inconclusive"
)

// Verdict is Worse or Better if the whole interval lies beyond the tolerance on that side.
func (d Difference) Verdict(tolerance float64) Verdict {
	switch {
	case d.High < -tolerance:
		return Worse
	case d.Low > tolerance:
		return Better
	}
	return Inconclusive
}
