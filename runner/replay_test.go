package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

// replay fails the test if it calls the model.
func (f *fixture) replay(settings ...string) (*Replayed, error) {
	f.t.Helper()
	var overrides []Override
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		overrides = append(overrides, Override{Key: key, Value: value})
	}
	before := f.server.Requests()
	found, err := Replay(f.t.Context(), f.path("run"), Options{Out: f.path("replay")}, overrides...)
	if f.server.Requests() != before {
		f.t.Error("the replay called the model")
	}
	return found, err
}

func TestAReplayCatchesAnImageWithoutPython(t *testing.T) {
	f := newFixture(t, "scorers: [{kind: command, run: 'grep -qx 42 answer'}]\nmodel: {api_key_env: REPLAY_KEY}", numbered(2),
		play(fakeapi.Run("echo start"), fakeapi.Run("python3 -c 'print(6*7)' >answer"), fakeapi.Run("cat answer")))
	t.Setenv("REPLAY_KEY", "a-key")
	f.mustRun(inDocker(t)...)
	t.Setenv("REPLAY_KEY", "")
	if found, err := f.replay(); err != nil || len(found.Differences) > 0 || *found.Summary.Variants[0].Mean != 1 {
		t.Fatalf("got %+v, %v", found, err)
	}
	found, err := f.replay("sandbox.image=" + testenv.Busybox)
	if !errors.Is(err, ErrGate) || found.Changed != 2 {
		t.Fatalf("got %+v, %v", found, err)
	}
	if d := found.Differences[0]; *d.Was != 1 || *d.Now != 0 || !strings.Contains(d.Call, "python3 -c") || !strings.Contains(d.Drift.Now, "not found") {
		t.Errorf("got %+v, %+v", d, d.Drift)
	}
}

func TestAReplayGoesOnPastOtherOutputAndIsNeverStale(t *testing.T) {
	f := newFixture(t, "dataset: {files: {flag: '{{ flag }}'}}\nscorers: [{kind: command, run: 'grep -qx on copy'}]", `{"id":"t","prompt":"p","flag":"on"}`,
		play(fakeapi.Run("echo $$"), fakeapi.Run("cp flag copy")))
	f.mustRun("sweep.model.name=[a, b]")
	if found, err := f.replay(); err != nil || found.Drifted != 2 || found.Summary.Variants[1].Name != "model.name=b" {
		t.Fatalf("got %+v, %v", found, err)
	}
	f.write("rows.jsonl", `{"id":"t","prompt":"p","flag":"off"}`)
	if found, err := f.replay(); !errors.Is(err, ErrGate) || found.Changed != 2 {
		t.Errorf("into the same folder: %+v, %v", found, err)
	}
}

func TestAJudgeIsReplayedOnlyForTheSameInput(t *testing.T) {
	f := newFixture(t, "agent: {toolsets: []}\nattempts: 1\nscorers: [{kind: judge, model: {name: judge}}]", oneRow, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		return fakeapi.Say(map[string]string{"m": "done", "judge": `{"reason": "near", "grade": "P"}`}[r.Model])
	})
	f.mustRun()
	if found, err := f.replay(); err != nil || *found.Summary.Variants[0].Mean != 0.5 {
		t.Fatalf("got %+v, %v", found, err)
	}
	if found, err := f.replay("scorers.0.rubric=Be strict."); !errors.Is(err, ErrUnfinished) || !strings.Contains(err.Error(), "no recorded verdict") || found.Summary.Variants[0].Mean != nil {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestAReplayedOracleAnswersAnew(t *testing.T) {
	f := newFixture(t, "agent: {kind: oracle}\ndataset: {solution: echo $WORD}\nsandbox: {env: {WORD: done}}\nscorers: [{kind: exact}]", oneRow, echo)
	f.mustRun()
	if _, err := f.replay("sandbox.env.WORD=other"); !errors.Is(err, ErrGate) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsCarryOverAndANewScoringSavesAScorersOwn(t *testing.T) {
	f := newFixture(t, "agent: {toolsets: []}\nattempts: 1\nmax_errors: 2\nscorers: [{kind: program, run: 'grep -q p1 && exit 1; echo 1'}]", numbered(3),
		func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
			if r.Prompt() == "p2" {
				return fakeapi.Fail(400, `{"error":{"message":"no"}}`)
			}
			return echo(ctx, r)
		})
	f.mustRun("variants.only={}")
	if found, err := f.replay(); err != nil || found.Summary.Extent != (Extent{3, 1, 2}) {
		t.Errorf("got %+v, %v", found, err)
	}
	job, err := LoadScoring(f.path("run"), "", Override{Key: "scorers", Value: "[{kind: exact}]"})
	testenv.Must(t, err)
	s, err := Run(t.Context(), job, Options{Out: f.path("scored")})
	testenv.Must(t, err)
	if got := fmt.Sprintf("%v %v %s %v", s.Extent, s.StopReasons, s.Variants[0].Name, s.ErrorGroups["provider"].TaskID); got != "{3 2 1} map[answer:2] only t2" {
		t.Errorf("got %s", got)
	}
}

func (f *fixture) score(settings ...Override) (*Summary, error) {
	f.t.Helper()
	job, err := LoadScoring(f.path("run"), "", settings...)
	testenv.Must(f.t, err)
	return Run(f.t.Context(), job, Options{Out: f.path("scored")})
}

func TestAScoringFollowsARunThatGrowsButNotOneThatIsReplaced(t *testing.T) {
	var changed atomic.Bool
	f := newFixture(t, priced, numbered(2), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Model == "judge" {
			return fakeapi.Say(`{"reason": "same", "grade": "C"}`)
		} else if changed.Load() {
			return fakeapi.Say("wrong")
		}
		return echo(ctx, r)
	})
	// The judge is free, so only the first run's cost could reach the cap.
	judge := []Override{{Key: "scorers", Value: "[{kind: judge, model: {name: judge, prices: {input: 0, output: 0, cached_input: 0}}}]"}, {Key: "max_cost", Value: "1e-9"}}
	for _, samples := range []string{"samples=1", "samples=2"} {
		first := f.mustRun(samples)
		if s, err := f.score(judge...); err != nil || s.Extent != first.Extent || s.Latency.Max != first.Latency.Max {
			t.Fatalf("%s: got %+v, %v", samples, s, err)
		}
	}
	changed.Store(true)
	_, err := f.runUnder(t.Context(), Options{Fresh: true}, "samples=2")
	testenv.Must(t, err)
	if _, err := f.score(judge...); err == nil || !strings.Contains(err.Error(), "was made from an earlier") {
		t.Errorf("got %v", err)
	}
}

func TestWhatAReplayCouldNotTryDoesNotPass(t *testing.T) {
	f := newFixture(t, questions+"\nattempts: 1\nmax_errors: 5", numbered(2), echo)
	f.mustRun()
	if found, err := f.replay("scorers=[{kind: program, run: 'grep -q p1 && exit 1; echo 1'}]"); !errors.Is(err, ErrUnfinished) || found.Unfinished == "" {
		t.Errorf("with a new error: %v", err)
	}
	if _, err := f.replay("dataset.path=" + f.path("typo.jsonl")); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("with a wrong path: %v", err)
	}
	f.write("rows.jsonl", numbered(1)+"{broken")
	if _, err := f.replay(); err == nil || !strings.Contains(err.Error(), "rows.jsonl:2") {
		t.Errorf("with a broken row: %v", err)
	}
	testenv.Must(t, os.Remove(f.path("rows.jsonl")))
	if found, err := f.replay(); err != nil || found.Summary.Finished != 2 {
		t.Errorf("from the records alone: %v", err)
	}
}

func TestAHarborRunIsNotReplayedWithoutItsFolders(t *testing.T) {
	f := newFixture(t, "agent: {kind: oracle}", "", echo)
	f.harborTask("one", nil)
	f.mustRun(f.onHarbor()...)
	testenv.Must(t, os.Rename(f.path("tasks"), f.path("moved")))
	for _, settings := range [][]string{nil, {"scorers=[{kind: command, run: 'test -e /app/out'}]"}} {
		if _, err := f.replay(settings...); err == nil || !strings.Contains(err.Error(), `the Harbor task "one" is not in`) {
			t.Errorf("%v: got %v", settings, err)
		}
	}
	if found, err := f.replay("dataset.path=" + f.path("moved")); err != nil || *found.Summary.Variants[0].Mean != 1 {
		t.Errorf("got %+v, %v", found, err)
	}
}
