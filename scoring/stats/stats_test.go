package stats

import (
	"math"
	"slices"
	"testing"
)

func TestKnownValues(t *testing.T) {
	pairs, allPass := Mean([][]float64{{1, 1}, {1, 0}, {0, 0}}), Mean(slices.Repeat([][]float64{{1}}, 10))
	open := Mean([][]float64{{2}, {4}, {6}})
	for name, c := range map[string][2]float64{
		"pass@2":                 {PassAt(10, 3, 2), 0.5333},
		"pass^2":                 {PassAll(10, 3, 2), 0.0667},
		"pass@8, which must hit": {PassAt(10, 3, 8), 1},
		"pass^4, which cannot":   {PassAll(10, 3, 4), 0},
		"mean over tasks":        {Mean([][]float64{{1, 1, 1}, {0}}).Mean, 0.5},
		"error over tasks":       {pairs.StdErr, 0.2887},
		"Wilson, 10 of 10":       {allPass.Low, 0.7225},
		"Wilson's top":           {allPass.High, 1},
		"Student's interval":     {open.High, 4 + 4.303*2/math.Sqrt(3)},
		"t at 9 degrees":         {math.Round(student975(9)*1000) / 1000, 2.262},
		"t at 100 degrees":       {student975(100), 1.9840},
	} {
		if !(math.Abs(c[0]-c[1]) < 1e-4) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
	if one := Mean([][]float64{{1, 0}}); !math.IsNaN(one.StdErr) || !math.IsNaN(one.Low) {
		t.Errorf("one task has no error to speak of: %+v", one)
	}
}
