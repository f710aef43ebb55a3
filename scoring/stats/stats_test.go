package stats

import (
	"math"
	"slices"
	"testing"
)

func alone(rewards ...[]float64) (tasks []Task) {
	for _, r := range rewards {
		tasks = append(tasks, Task{Rewards: r})
	}
	return tasks
}

func pairs(n int, base, next float64) []Pair {
	return slices.Repeat([]Pair{{Base: []float64{base}, New: []float64{next}}}, n)
}

func TestKnownValues(t *testing.T) {
	var clustered, naive []Task
	for i, reward := range []float64{1, 1, 1, 0, 0, 0} {
		clustered = append(clustered, Task{[]float64{reward}, string(rune('a' + i/2))})
		naive = append(naive, Task{Rewards: []float64{reward}})
	}
	allPass, open := Mean(slices.Repeat(alone([]float64{1}), 10)), Mean(alone([]float64{2}, []float64{4}, []float64{6}))
	paired := Paired(slices.Concat(pairs(8, 1, 0), pairs(2, 0, 1), pairs(90, 1, 1)))
	for name, c := range map[string][2]float64{
		"pass@2":                 {PassAt(10, 3, 2), 0.5333},
		"pass^2":                 {PassAll(10, 3, 2), 0.0667},
		"pass@8, which must hit": {PassAt(10, 3, 8), 1},
		"pass^4, which cannot":   {PassAll(10, 3, 4), 0},
		"mean over tasks":        {Mean(alone([]float64{1, 1, 1}, []float64{0})).Mean, 0.5},
		"error over tasks":       {Mean(alone([]float64{1, 1}, []float64{1, 0}, []float64{0, 0})).StdErr, 0.2887},
		"clustered error":        {Mean(clustered).StdErr, 0.2887},
		"the same, unclustered":  {Mean(naive).StdErr, 0.2236},
		"Wilson, 10 of 10":       {allPass.Low, 0.7225},
		"Wilson's top":           {allPass.High, 1},
		"Student's interval":     {open.High, 4 + 4.303*2/math.Sqrt(3)},
		"t at 9 degrees":         {math.Round(student975(9)*1000) / 1000, 2.262},
		"t at 100 degrees":       {student975(100), 1.9840},
		"paired change":          {paired.Mean, -0.06},
		"paired error":           {paired.StdErr, 0.0312},
		"McNemar":                {paired.P, 0.1094},
	} {
		if !(math.Abs(c[0]-c[1]) < 1e-4) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
	for _, one := range [][]Task{alone([]float64{1, 0}), clustered[2:4]} {
		if e := Mean(one); !math.IsNaN(e.StdErr) || !math.IsNaN(e.Low) {
			t.Errorf("one cluster has no error to speak of: %+v", e)
		}
	}
}

func TestVerdicts(t *testing.T) {
	twoRepositories := slices.Concat(pairs(50, 1, 0), pairs(50, 1, 1))
	for i := range twoRepositories {
		twoRepositories[i].Cluster = string(rune('a' + i/50))
	}
	for name, c := range map[string]struct {
		pairs     []Pair
		tolerance float64
		want      Verdict
	}{
		"no change":                   {pairs(100, 1, 1), 0, Inconclusive},
		"one task":                    {pairs(1, 1, 0), 0, Inconclusive},
		"two tasks that agree":        {pairs(2, 1, 0), 0, Inconclusive},
		"all of five fail":            {pairs(5, 1, 0), 0, Worse},
		"all of five pass":            {pairs(5, 0, 1), 0, Better},
		"a small, steady loss":        {pairs(30, 0.9, 0.89), 0, Worse},
		"the same, tolerated":         {pairs(30, 0.9, 0.89), 0.02, Inconclusive},
		"rounding":                    {pairs(30, 0.1+0.2, 0.3-1e-16), 0, Inconclusive},
		"a loss in one of 2 clusters": {twoRepositories, 0, Inconclusive},
	} {
		if got := Paired(c.pairs).Verdict(c.tolerance); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	if same := Paired(pairs(100, 1, 1)); !(same.Low < 0 && same.Detectable > 0.05) {
		t.Errorf("equal sides claim a certainty that 100 tasks cannot give: %+v", same)
	}
}

func TestAChangeOfUnitRewardsStaysWithinOne(t *testing.T) {
	pairs := func(top float64) []Pair {
		return []Pair{{Base: []float64{0}, New: []float64{top}}, {Base: []float64{0}, New: []float64{top}}, {Base: []float64{0}, New: []float64{0}}}
	}
	if unit, wider := Paired(pairs(1)), Paired(pairs(2)); unit.High != 1 || wider.High <= 2 {
		t.Errorf("the intervals end at %v and %v", unit.High, wider.High)
	}
}
