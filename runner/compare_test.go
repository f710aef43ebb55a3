package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/scoring/stats"
)

const priced = questions + "\nmodel: {prices: {input: 1, output: 2, cached_input: 1}}\nattempts: 1\n"

// failing returns a run in which the tasks numbered from first up to last are wrong.
func failing(t *testing.T, rows string, first, last int, settings ...string) *fixture {
	t.Helper()
	f := newFixture(t, priced, rows, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		var n int
		if _, _ = fmt.Sscanf(r.Prompt(), "p%d", &n); r.Prompt() == "refuse" {
			return fakeapi.Fail(400, `{"error":{"message":"no"}}`)
		} else if n >= first && n < last {
			return fakeapi.Say("wrong")
		}
		return echo(ctx, r)
	})
	_, _ = f.run(settings...)
	return f
}

func (f *fixture) baseline() string {
	f.t.Helper()
	s, err := Summarise(f.path("run"), SummaryOptions{Episodes: true})
	testenv.Must(f.t, err)
	data, err := s.Baseline()
	testenv.Must(f.t, err)
	f.write("baseline.json", string(data))
	return f.path("baseline.json")
}

func TestAComparisonOfRunsOrWithABaseline(t *testing.T) {
	base, next := failing(t, numbered(100), 0, 2), failing(t, numbered(100), 2, 10, "agent.system=Be brief.")
	for _, path := range []string{base.path("run"), base.baseline()} {
		c, err := Compare(path, next.path("run"), CompareOptions{})
		testenv.Must(t, err)
		got := fmt.Sprintf("%s %.2f %.4f %.3f %v %v %v", c.Verdict, *c.Delta, *c.StdErr, *c.P, c.Worse, c.Better, c.JobChanges[0])
		if want := `inconclusive -0.06 0.0312 0.109 [t2 t3 t4 t5 t6 t7 t8 t9] [t0 t1] agent.system: was not set, now "Be brief."`; got != want || !(*c.CostDelta > 0) {
			t.Errorf("got %s, and cost %v", got, *c.CostDelta)
		}
	}
	broken := failing(t, numbered(100), 0, 22)
	if c, err := Compare(base.baseline(), broken.path("run"), CompareOptions{Tolerance: 0.1}); !errors.Is(err, ErrGate) || c.Verdict != stats.Worse {
		t.Errorf("a drop of 20 points: %v", err)
	}
	if _, err := Compare(base.baseline(), broken.path("run"), CompareOptions{Tolerance: 0.15}); err != nil {
		t.Errorf("within the tolerance: %v", err)
	}
}

func TestABaselineIsTheSameWhateverTheOrder(t *testing.T) {
	f := failing(t, numbered(30), 3, 9, "samples=2")
	first, _ := os.ReadFile(f.baseline())
	_, err := f.runUnder(t.Context(), Options{Fresh: true}, "samples=2", "concurrency=1")
	testenv.Must(t, err)
	if second, _ := os.ReadFile(f.baseline()); string(first) != string(second) || strings.Contains(string(first), f.dir) {
		t.Errorf("%s\n%s", first, second)
	}
	f.write("saved.json", "\ufeff"+strings.ReplaceAll(string(first), "\n", "\r\n"))
	if c, err := Compare(f.path("saved.json"), f.path("run"), CompareOptions{}); err != nil || c.Paired != 30 || len(c.JobChanges) > 0 {
		t.Errorf("with a mark and CRLF: %v", err)
	}
	for content, want := range map[string]string{
		strings.Replace(string(first), "  \"variants", "<<<<<<< HEAD\n  \"variants", 1): "bad.json:4 is not valid JSON",
		strings.Replace(string(first), `"t1"`, `"t0"`, 1):                               `the task "t0" twice`,
		`{"version": 1, "variants": [{}]}`:                                              "is not a baseline",
		strings.Replace(string(first), "[1,1]", "[1,null]", 1):                          "[1,null] are not a list of numbers",
		`{"version": 1, "baseline": "b", "variants": [{}, {}]}`:                         `the variant "" twice`,
		`{"version": 9}`: "upgrade volley",
	} {
		f.write("bad.json", content)
		if _, err := Compare(f.path("bad.json"), f.path("run"), CompareOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatCannotBePairedIsLeftOutAndNeverGreen(t *testing.T) {
	const refused = `{"id":"r","prompt":"refuse","target":"x"}` + "\n"
	base := failing(t, numbered(4)+refused+`{"id":"old","prompt":"p9","target":"p9"}`, 0, 0, "max_errors=1")
	edited := strings.Replace(numbered(4), `"target":"p1"`, `"target":"other"`, 1)
	next := failing(t, edited+refused+`{"id":"new","prompt":"p9","target":"p9"}`, 0, 0, "max_errors=1")
	c, err := Compare(base.baseline(), next.path("run"), CompareOptions{})
	if got := fmt.Sprint(c.Paired, *c.Delta, c.OnlyBase, c.OnlyNew, c.Changed, c.Unscored, c.New.Unscored, err); got != "3 0 [old] [new] [t1] [r] 1 <nil>" {
		t.Errorf("got %s", got)
	}
	for why, other := range map[string]*fixture{
		"no scored task in common": failing(t, oneRow, 0, 0),
		"1 episode in error":       failing(t, numbered(4)+refused, 0, 4),
		"still to be run":          failing(t, numbered(4), 0, 0, "max_cost=1e-9", "concurrency=1"),
		"nothing to judge":         failing(t, numbered(4), 0, 0, "scorers=[]"),
	} {
		for _, sides := range [][2]*fixture{{base, other}, {other, base}} {
			if _, err := Compare(sides[0].path("run"), sides[1].path("run"), CompareOptions{}); !errors.Is(err, ErrUnfinished) || errors.Is(err, ErrGate) || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v, want %s", err, why)
			}
		}
		s, err := Summarise(other.path("run"), SummaryOptions{Episodes: true})
		testenv.Must(t, err)
		if _, err := s.Baseline(); why != "no scored task in common" && !(errors.Is(err, ErrUnfinished) && errors.Is(s.AtLeast(0), ErrUnfinished)) {
			t.Errorf("%s: it gave a baseline, or passed a threshold", why)
		}
	}
}

func TestAnUnfinishedComparisonIsNeitherWorseNorBetter(t *testing.T) {
	good, bad := failing(t, numbered(20), 0, 0).path("run"), failing(t, numbered(20)+`{"id":"r","prompt":"refuse","target":"x"}`, 0, 20).path("run")
	for _, sides := range [][2]string{{good, bad}, {bad, good}} {
		c, err := Compare(sides[0], sides[1], CompareOptions{})
		if got := string(c.JSON()); !errors.Is(err, ErrUnfinished) || math.Abs(*c.Delta) != 1 || !strings.Contains(got, `"verdict": "inconclusive"`) || !strings.Contains(got, `"unfinished": "`+bad) {
			t.Errorf("got %v, and %s", err, got)
		}
	}
}

func TestAHugeFileIsNoBaseline(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "huge.json")
	testenv.WriteFiles(t, dir, map[string]string{"huge.json": ""})
	testenv.Must(t, os.Truncate(path, maxBaseline+1)) // it takes no room
	if _, err := Compare(path, path, CompareOptions{}); err == nil || !strings.Contains(err.Error(), "larger than 1 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestChoosingVariants(t *testing.T) {
	three, two := failing(t, numbered(3), 0, 0, "sweep.model.name=[a, b, c]").path("run"), failing(t, numbered(3), 0, 0, "sweep.model.name=[a, b]").path("run")
	for _, c := range []struct{ base, next, baseVariant, newVariant, want string }{
		{two, two, "", "", "model.name=a model.name=b"},
		{two, two, "", "a", "model.name=b model.name=a"},
		{three, three, "c", "model.name=a", "model.name=c model.name=a"},
		{two, three, "b", "", "model.name=b model.name=b"},
		{three, three, "a", "", "name two variants"},
		{two, three, "", "", "name one with --base"},
		{three, three, "a", "d", `--new: "d" names no single variant`},
	} {
		got, err := Compare(c.base, c.next, CompareOptions{BaseVariant: c.baseVariant, NewVariant: c.newVariant})
		if err == nil && got.Base.Variant+" "+got.New.Variant != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestGroupsAndClusters(t *testing.T) {
	var rows string
	for i := range 6 {
		rows += fmt.Sprintf(`{"prompt":"p%d","target":"p%[1]d","Repo":%d,"output":"x","about":{"hard":%v}}`+"\n", i, 9+i/2, i > 2)
	}
	f := failing(t, rows, 3, 6)
	s, err := Summarise(f.path("run"), SummaryOptions{By: "repo", Cluster: "repo"})
	testenv.Must(t, err)
	v := s.Variants[0]
	if got := fmt.Sprintf("%.4f %d %s %v %s", *v.StdErr, v.Clusters, v.Groups[1].Value, *v.Groups[1].Mean, v.Groups[2].Value); got != "0.2887 3 10 0.5 11" {
		t.Errorf("got %s", got)
	}
	if s, err = Summarise(f.path("run"), SummaryOptions{By: "about.hard"}); err != nil || math.Abs(*s.Variants[0].StdErr-0.2236) > 1e-4 || *s.Variants[0].Groups[1].Mean != 0 {
		t.Errorf("by a nested column: %v", err)
	}
	if _, err := Summarise(f.path("run"), SummaryOptions{By: "rpeo"}); err == nil || !strings.Contains(err.Error(), `did you mean "Repo"`) {
		t.Errorf("got %v", err)
	}
	c, err := Compare(failing(t, rows, 0, 0).baseline(), f.path("run"), CompareOptions{Cluster: "repo"})
	if err != nil || c.Clusters != 3 || math.Abs(*c.StdErr-0.2887) > 1e-4 {
		t.Errorf("got %+v, %v", c, err)
	}
	if _, err := Compare(failing(t, rows, 0, 0).baseline(), f.path("run"), CompareOptions{Cluster: "output"}); !errors.Is(err, ErrUnfinished) {
		t.Errorf("in one cluster, which no drop could fail: %v", err)
	}
}

func FuzzBaseline(f *testing.F) {
	f.Add([]byte(`{"version":1,"baseline":"b","variants":[{"tasks":[{"id":"a","rewards":[1e308,1e308]},{"id":"b","rewards":[0]},{"id":"c"}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := parseBaseline(data); err == nil {
			var c Comparison
			if c.judge(c.pair(&b.Variants[0], &b.Variants[0], true), false); c.Verdict == stats.Worse || len(c.JSON()) < 10 {
				t.Errorf("against itself: %s", c.JSON())
			}
		}
	})
}

func TestAnErrorLeavesTheRunWithItsRow(t *testing.T) {
	f := failing(t, numbered(2)+`{"id":"r","prompt":"refuse","target":"x"}`, 0, 0)
	f.write("rows.jsonl", numbered(2))
	if s := f.mustRun(); s.Extent != (Extent{2, 2, 0}) || s.Variants[0].Unscored != 0 {
		t.Errorf("got %+v", s.Extent)
	}
	if found, err := f.replay(); err != nil || found.Summary.Extent != (Extent{2, 2, 0}) {
		t.Errorf("replayed: %+v, %v", found, err)
	}
	f.write("rows.jsonl", numbered(3))
	f.mustStop("max_cost", "max_errors=1", "max_cost=1e-9")
	if _, err := Compare(f.path("replay"), f.path("run"), CompareOptions{}); !errors.Is(err, ErrUnfinished) {
		t.Errorf("the old error stood in for an episode that was never run: %v", err)
	}
}
