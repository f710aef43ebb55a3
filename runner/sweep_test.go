package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

func expandFile(t *testing.T, source string, settings ...string) ([]namedJob, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"job.yaml": source})
	var overrides []Override
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		overrides = append(overrides, Override{Key: key, Value: value})
	}
	job, err := LoadJob(filepath.Join(dir, "job.yaml"), overrides...)
	if err != nil {
		return nil, err
	}
	jobs, err := job.expand()
	for _, job := range jobs {
		err = errors.Join(err, job.validate(&Extensions{}))
	}
	return jobs, err
}

func TestVariantsAndTheirNames(t *testing.T) {
	const base = "dataset: {path: a.jsonl}\nmodel: {name: m, temperature: 1, base_url: 'http://one/v1', api_key_env: ONE}\n"
	for _, c := range []struct {
		source string
		flags  []string
		show   func(*Job) any
		want   string
	}{
		{"variants: {terse: {agent.system: Be brief.}, plain: {}}\nsweep: {model.name: [007, b], agent.max_turns: [3]}", nil,
			func(j *Job) any { return j.Model.Name + j.Agent.System },
			"terse,agent.max_turns=3,model.name=007 007Be brief.|terse,agent.max_turns=3,model.name=b bBe brief.|plain,agent.max_turns=3,model.name=007 007|plain,agent.max_turns=3,model.name=b b"},
		{"sweep: {model: [{name: a}, {name: b, base_url: 'http://two/v1'}]}", nil, // a key stays with its server
			func(j *Job) any { return fmt.Sprint(*j.Model.Temperature, j.Model.APIKeyEnv) }, "model.name=a 1 [ONE]|model.base_url=http://two/v1,model.name=b 1 []"},
		{"sweep: {agent: {toolsets: [[], [terminal]]}}", nil, func(j *Job) any { return j.Agent.Toolsets }, `agent.toolsets=[] []|agent.toolsets=["terminal"] [terminal]`},
		{"sweep: {model.temperature: [null, 0]}", nil, func(j *Job) any { return j.Model.Temperature == nil }, "model.temperature=null true|model.temperature=0 false"},
		{"sweep: {model.name: [a, b], samples: [2]}", []string{"model.name=c"}, func(j *Job) any { return j.Model.Name }, "samples=2 c"},
		{"sweep: {model: [{name: a, seed: 1}, {name: b, seed: 1}, {name: b, seed: 2}]}", []string{"model.name=c"},
			func(j *Job) any { return j.Model.Name }, "model.seed=1 c|model.seed=2 c"},
		{"sweep: {model: [{name: a}, {name: b}]}", []string{"model.name=c"}, func(j *Job) any { return j.Model.Name }, " c"},
		{"variants: {x: {model: {base_url: 'http://two/v1', api_key_env: TWO}}, y: {model.api_key_env: Y}}", []string{"model.base_url=http://three/v1"},
			func(j *Job) any { return fmt.Sprint(j.Model.BaseURL, j.Model.APIKeyEnv) }, "x http://three/v1[]|y http://three/v1[Y]"},
		{"scorers: [{kind: exact}]\nvariants: {x: {scorers.0.kind: f1}}", []string{"scorers=[{kind: math}]"}, func(j *Job) any { return j.Scorers[0].Kind }, "x math"},
		{"scorers: [{kind: exact}]\nvariants: {x: {scorers: [{kind: f1}]}}", []string{"scorers.0.name=n"}, func(j *Job) any { return j.Scorers[0].Name }, "x n"},
		{"sweep: {model.name: [a]}", []string{"sweep.model.name=[b, c]"}, func(j *Job) any { return j.Model.Name }, "model.name=b b|model.name=c c"},
		{"variants: {v1.5: {}}", []string{"variants.v1.5.samples=3", "variants.new.samples=4"}, func(j *Job) any { return j.Samples }, "v1.5 3|new 4"},
		{"sweep: {dataset.path: [sub/b.jsonl]}", nil, func(j *Job) any { return filepath.IsAbs(j.Dataset.Path) }, "dataset.path=sub/b.jsonl true"},
		{"", []string{"sweep.dataset.path=[b.jsonl]"}, func(j *Job) any { return j.Dataset.Path }, "dataset.path=b.jsonl b.jsonl"},
		{"scorers: [{kind: exact}]\nsweep: {scorers.0.kind: [f1]}", []string{"model.extra_body.top_k=5"},
			func(j *Job) any { return j.Scorers[0].Kind + string(j.Model.ExtraBody["top_k"]) }, "scorers.0.kind=f1 f15"},
	} {
		jobs, err := expandFile(t, base+c.source, c.flags...)
		testenv.Must(t, err)
		var got []string
		for _, job := range jobs {
			got = append(got, fmt.Sprint(job.name, " ", c.show(job.Job)))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.source, strings.Join(got, "|"), c.want)
		}
	}
}

func TestAProvidersKeyGoesToNoVariantsServer(t *testing.T) {
	jobs, err := expandFile(t, "dataset: {path: a.jsonl}\nmodel: {name: m, provider: openrouter, api_key_env: MINE}\nvariants: {there: {}, here: {model.base_url: 'http://two/v1'}}")
	testenv.Must(t, err)
	if got := fmt.Sprint(jobs[0].Model.APIKeyEnv, jobs[1].Model.APIKeyEnv); got != "[MINE] []" {
		t.Errorf("got %s", got)
	}
}

func TestBadSweepsNameTheirLine(t *testing.T) {
	for source, want := range map[string]string{
		"sweep: {model.nmae: [a]}":                           `job.yaml:2: unknown key "model.nmae": did you mean "name"?`,
		"sweep: {model.name: a}":                             "job.yaml:2: sweep: model.name needs a list",
		"sweep: {model.name: [a, a]}":                        `job.yaml:2: sweep gives the variant "model.name=a" twice`,
		"sweep:\n  agent.max_turns:\n  - 1\n  - many":        "job.yaml:5: agent.max_turns must be a whole number",
		"sweep:\n  agent.max_turns:\n  - 1\n  - 0":           "job.yaml:5: agent.max_turns must be more than 0",
		"samples: 0\nsweep: {model.name: [a]}":               "job.yaml:2: samples must be",
		"sweep: {max_cost: [1]}":                             "job.yaml:2: max_cost is the same for the whole run",
		"variants: [a, b]":                                   "job.yaml:2: variants: write each variant's name",
		"variants: {a: {samples: 1}}\nsweep: {samples: [2]}": "job.yaml:3: samples is swept, and is also set",
		"shard: 4/4": "count from 0",
		"sweep: {a: &n [1,2,3,4,5,6], b: *n, c: *n, d: *n, e: *n}": "from 1 to 1000 variants",
	} {
		if _, err := expandFile(t, "dataset: {path: a.jsonl}\n"+source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestASweepIsInterleavedAndGrows(t *testing.T) {
	var mu sync.Mutex
	var order []string
	f := newFixture(t, questions, numbered(3), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		mu.Lock()
		defer mu.Unlock()
		if order = append(order, r.Model+r.Prompt()); r.Model == "b" {
			return fakeapi.Say("wrong")
		}
		return echo(ctx, r)
	})
	s := f.mustRun("sweep.model.name=[a, b]", "concurrency=1")
	if got := fmt.Sprint(order, *s.Variants[0].Mean, *s.Variants[1].Mean); got != "[ap0 bp0 ap1 bp1 ap2 bp2] 1 0" {
		t.Errorf("got %s", got)
	}
	order = nil
	s = f.mustRun("sweep.model.name=[c, a, b]", "concurrency=1")
	if got := fmt.Sprint(order, s.Finished, s.Variants[0].Name); got != "[cp0 cp1 cp2] 9model.name=c" {
		t.Errorf("got %s", got)
	}
	f.wantBilled(s)
	if sum := s.Variants[0].Usage.Add(s.Variants[1].Usage).Add(s.Variants[2].Usage); sum != s.Usage {
		t.Errorf("the variants took %+v, and the run %+v", sum, s.Usage)
	}

	order = nil
	stored, err := LoadJob(f.path("run/job.yaml"))
	testenv.Must(t, err)
	if s, err = Run(t.Context(), stored, Options{Out: f.path("run")}); err != nil || s.Finished != 9 || order != nil {
		t.Errorf("the stored job is another: %v, %v", err, order)
	}
	for want, settings := range map[string][]string{
		`the variant "model.name=c", which this job lacks`: {"sweep.model.name=[a, b]"},
		`agent.max_turns: was "30", now "2"`:               {"sweep.model.name=[a, b, c]", "agent.max_turns=2"},
	} {
		if _, err := f.run(settings...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASlowVariantStarvesNoOther(t *testing.T) {
	var fast, waiting, most atomic.Int32
	release := make(chan struct{})
	f := newFixture(t, questions, numbered(40), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Model == "slow" { // it answers nothing until the other is done
			waiting.Add(1)
			select {
			case <-release:
			case <-ctx.Done():
			}
		} else if fast.Add(1) == 36 {
			most.Store(waiting.Load())
			close(release)
		}
		return echo(ctx, r)
	})
	if s := f.mustRun("sweep.model.name=[slow, fast]", "concurrency=4"); s.Finished != 80 || most.Load() > 2 {
		t.Errorf("%d finished, and the slow one held %d of 4 places", s.Finished, most.Load())
	}
}

func TestOneVariantsBadModelStopsOnlyThatOne(t *testing.T) {
	f := newFixture(t, questions, numbered(30), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Model == "typo" {
			return fakeapi.Fail(404, `{"error":{"code":"model_not_found","message":"The model typo does not exist"}}`)
		}
		return echo(ctx, r)
	})
	s := f.mustStop("variant model.name=typo", "sweep.model.name=[typo, a]", "concurrency=4")
	if bad, good := s.Variants[0], s.Variants[1]; bad.Mean != nil || bad.Unscored != 30 || good.Scored != 30 {
		t.Errorf("%+v\n%+v", bad.Scores, good.Scores)
	}
	if s = f.mustRun("sweep.model.name=[b, a]"); s.Finished != 60 || s.Errors != 0 || len(s.Variants) != 2 {
		t.Errorf("after mending the name: %+v", s.Extent)
	}
	f.wantBilled(s)
}

func TestAVariantsRepliesAreNotGivenToAnotherModel(t *testing.T) {
	f := newFixture(t, "agent: {toolsets: []}\nscorers: [{kind: program, run: 'false'}]\nattempts: 1", oneRow, echo)
	f.mustStop("in error", "variants.x.model.name=a")
	if _, err := f.run("variants.x.model.name=b"); err == nil || !strings.Contains(err.Error(), `model.name: was "a", now "b"`) {
		t.Errorf("got %v", err)
	}
}

func TestShardsSplitTheTasksByTheirIDs(t *testing.T) {
	ids := func(rows string, settings ...string) (all []string) {
		f := newFixture(t, questions, rows, echo)
		if s := f.mustRun(settings...); s.Planned != s.Finished {
			t.Errorf("%+v", s.Extent)
		}
		finished, _ := f.records()
		for _, record := range finished {
			all = append(all, record.TaskID)
		}
		return all
	}
	var joined []string
	for i := range 3 {
		part := ids(numbered(60), fmt.Sprintf("shard=%d/3", i), "dataset.limit=30")
		if shuffled := ids(numbered(30), fmt.Sprintf("shard=%d/3", i), "dataset.shuffle=true"); len(part) < 3 || !slices.Equal(part, shuffled) {
			t.Errorf("shard %d is %v, and in another order %v", i, part, shuffled)
		}
		joined = append(joined, part...)
	}
	if slices.Sort(joined); !slices.Equal(joined, ids(numbered(30))) {
		t.Errorf("together: %v", joined)
	}
	if n := len(ids(oneRow, "shard=0/2")) + len(ids(oneRow, "shard=1/2")); n != 1 {
		t.Errorf("one task ran %d times", n)
	}
}

func TestAPreviewShowsTheVeryRequest(t *testing.T) {
	var sent atomic.Value
	f := newFixture(t, "agent: {system: Be brief.}\nmodel: {seed: 5, extra_body: {top_k: 3}}", oneRow, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		sent.CompareAndSwap(nil, string(r.Body))
		return fakeapi.Say("done")
	})
	preview := func(settings ...string) VariantPlan {
		job, err := f.job(settings...)
		testenv.Must(t, err)
		plans, err := Preview(t.Context(), job, Options{Out: f.path("run")})
		testenv.Must(t, err)
		return plans[0]
	}
	plan := preview("model.api_key_env=NOT_SET_ANYWHERE")
	if _, err := os.Stat(f.path("run")); err == nil || f.server.Requests() > 0 {
		t.Error("the preview wrote or sent something")
	}
	if f.mustRun(); string(plan.Request) != sent.Load() || plan.URL != f.server.URL+"/chat/completions" {
		t.Errorf("shown for %s:\n%s\nsent:\n%s", plan.URL, plan.Request, sent.Load())
	}
	if plan = preview("samples=2"); plan.Finished != 1 || !strings.Contains(string(plan.Request), `"seed":6`) {
		t.Errorf("the next is not the second sample: %d, %s", plan.Finished, plan.Request)
	}
}

func TestAPreviewOfOneVariantOfARunThatHasBegun(t *testing.T) {
	f := newFixture(t, questions, oneRow, echo)
	f.mustRun("sweep.model.name=[a]")
	job, err := f.job("sweep.model.name=[a, b]")
	testenv.Must(t, err)
	plans, err := Preview(t.Context(), job, Options{Out: f.path("run"), Variant: "b"})
	if err != nil || len(plans) != 1 || !strings.Contains(string(plans[0].Request), `"model":"b"`) {
		t.Errorf("got %+v, %v", plans, err)
	}
}
