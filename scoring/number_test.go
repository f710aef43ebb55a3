package scoring

import (
	"strings"
	"testing"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func reward(t *testing.T, output, target string, configs ...Config) float64 {
	t.Helper()
	set, err := New(configs, nil)
	testenv.Must(t, err)
	record := &trajectory.Record{Output: output}
	testenv.Must(t, set.Score(t.Context(), &Episode{Task: &datasets.Task{Row: []byte(`{"alt":"7"}`), Target: &target}, Record: record}))
	return *record.Reward
}

func TestNumber(t *testing.T) {
	for _, c := range []struct {
		output, target string
		want           float64
	}{
		{"125", "25", 0}, {"8", "-8", 0}, {"It is (36)!", "36", 1}, {"", "0", 0}, {"none", "0", 0},
		{"First 3, then $1,234.50.", "1234.5", 1}, {"1,2,3", "3", 1}, {"12,3456", "3456", 1}, {`\$1{,}000`, "1000", 1},
		{"-$8", "-8", 1}, {"€-8", "-8", 1}, {"−8", "-8", 1}, {"10-8", "8", 1}, {"x = -8", "-8", 1}, {"so--8", "8", 1},
		{"18.", "18", 1}, {"18.00", "18", 1}, {".5", "0.5", 1}, {"so...5", "5", 1}, {"1e3", "1000", 1}, {"007", "7", 1}, {"010/2", "5", 1},
		{"3/4", "4", 0}, {"3/4", "0.75", 1}, {`\boxed{\frac{3}{4}}`, "0.75", 1}, {"36 m^2", "36", 1}, {"50%", "50", 1},
		{"9007199254740993", "9007199254740992", 0},
		{"#### 42\nAsk me question 2.", "6 * 7 = 42\n#### 42", 1}, {"#### 1. Add\nIt is 42", "42", 1}, {"#### 41\n#### 42", "41", 0},
		{strings.Repeat("9", 1_000_000), "9", 0},
	} {
		if got := reward(t, c.output, c.target, Config{Kind: "number"}); got != c.want {
			t.Errorf("%.40q against %q: got %v", c.output, c.target, got)
		}
	}
	if reward(t, "3.14", "3.15", Config{Kind: "number", Tolerance: 0.01}) != 1 || reward(t, "3.13", "3.15", Config{Kind: "number", Tolerance: 0.01}) != 0 {
		t.Error("the tolerance is not 0.01, inclusive")
	}
}

func TestExactAndWeights(t *testing.T) {
	exact, anyCase := Config{Kind: "exact"}, Config{Kind: "exact", Name: "any", IgnoreCase: true, Weight: new(3.0)}
	for _, c := range []struct {
		output string
		want   float64
	}{{" Paris\r\n", 1}, {"paris", 0.75}, {"Paris.", 0}} {
		if got := reward(t, c.output, "Paris", exact, anyCase); got != c.want {
			t.Errorf("%q: got %v, want %v", c.output, got, c.want)
		}
	}
	if reward(t, "7", "8", Config{Kind: "exact", Target: "{{ alt }}"}) != 1 {
		t.Error("the scorer's own target was not used")
	}
}

func FuzzLastNumber(f *testing.F) {
	f.Add(`#### -$1,000.5e3/7 \frac{1}{0}`)
	f.Fuzz(func(t *testing.T, s string) {
		if value, _ := lastNumber(s + "\n#### 42"); value == nil || value.RatString() != "42" {
			t.Errorf("the marked number became %v", value)
		}
		if value, _ := lastNumber(s); value != nil && !strings.ContainsAny(s, "0123456789") {
			t.Errorf("found %v", value)
		}
	})
}
