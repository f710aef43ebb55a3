package runner

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

const withTokens = "model: {tokens: true}\nscorers: [{kind: exact}]\n"

// call is what a server was given, and what it sampled.
type call struct {
	prompt, sampled []int32
	logprobs        []float64
}

// witness notes the calls that a fake answers with ids.
type witness struct {
	mu    sync.Mutex
	calls []call
}

func (w *witness) watch(next answer) answer {
	return func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		reply := next(ctx, r)
		if r.ReturnTokenIDs && reply.Raw == nil {
			c := call{prompt: r.PromptIDs(), sampled: reply.SampledIDs()}
			for _, id := range c.sampled {
				c.logprobs = append(c.logprobs, fakeapi.Logprob(id))
			}
			w.add(c)
		}
		return reply
	}
}

func (w *witness) add(c call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, c)
}

// wantTrained checks that each run of ones in the records' rows is the next call's reply, after exactly its prompt.
func (w *witness) wantTrained(t *testing.T, records ...*trajectory.Record) rollout.Stats {
	t.Helper()
	rows, stats, err := rollout.Rows(records, rollout.Options{})
	testenv.Must(t, err)
	var trained []call
	for _, row := range rows {
		for i, mask := range row.LossMask {
			if mask == 1 && row.LossMask[i-1] == 0 {
				trained = append(trained, call{prompt: row.InputIDs[:i]})
			}
			if mask == 1 {
				c := &trained[len(trained)-1]
				c.sampled, c.logprobs = append(c.sampled, row.InputIDs[i]), append(c.logprobs, row.Logprobs[i])
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(trained) != len(w.calls) {
		t.Fatalf("%d replies are trained on, of %d", len(trained), len(w.calls))
	}
	for i, want := range w.calls {
		if got := trained[i]; !slices.Equal(got.prompt, want.prompt) || !slices.Equal(got.sampled, want.sampled) || want.logprobs != nil && !slices.Equal(got.logprobs, want.logprobs) {
			t.Fatalf("call %d:\ngot  %v\nwant %v", i, got, want)
		}
	}
	return stats
}

func TestTokensOfEveryKindOfTurn(t *testing.T) {
	thought := fakeapi.Run("echo hi")
	thought.Reasoning = "Look first."
	for name, c := range map[string]struct {
		agent   string
		replies []fakeapi.Reply
		turns   int
		breaks  int
	}{
		"calls":           {"{}", []fakeapi.Reply{thought, fakeapi.Run("echo é")}, 3, 0},
		"a continuation":  {"{continuations: 1}", []fakeapi.Reply{{Content: "half", Finish: "length"}}, 2, 0},
		"a nudge":         {"{nudges: 1}", []fakeapi.Reply{fakeapi.Say("")}, 2, 0},
		"a wrap-up":       {"{max_turns: 1, wrap_up: true}", []fakeapi.Reply{thought}, 2, 1},
		"a repaired name": {"{}", []fakeapi.Reply{fakeapi.Call("Terminal", `{"command":"true"}`)}, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var w witness
			f := newFixture(t, withTokens+"agent: "+c.agent, oneRow, w.watch(play(c.replies...)))
			if stats := w.wantTrained(t, f.only()); stats.Turns != c.turns || stats.Breaks != c.breaks {
				t.Errorf("%+v", stats)
			}
		})
	}
}

func TestSummariesAndJudgesHaveNoTokens(t *testing.T) {
	var w witness
	var turns atomic.Int32
	f := newFixture(t, "model: {tokens: true, context_window: 1500}\nagent: {toolsets: [terminal]}\nscorers: [{kind: judge, rubric: It is done.}]", oneRow,
		w.watch(func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
			switch {
			case len(r.Tools) == 0:
				return fakeapi.Say(`{"reason": "It ran.", "score": 1}`)
			case turns.Add(1) > 12:
				return fakeapi.Say("done")
			}
			return fakeapi.Run("true " + strings.Repeat("x", 200))
		}))
	r, roles := f.only(), map[string]int{}
	for _, step := range r.Steps {
		if roles[step.Role]++; (step.Tokens != nil) != (step.Role == trajectory.StepAgent) {
			t.Errorf("%+v", step)
		}
	}
	if stats := w.wantTrained(t, r); roles["summary"] == 0 || roles["judge"] != 1 || stats.Breaks != roles["summary"] {
		t.Errorf("%v, %+v", roles, stats)
	}
}

func TestAResumedEpisodeHasEachIDOnce(t *testing.T) {
	const turns = 20
	var w witness
	var spent atomic.Bool
	f := newFixture(t, withTokens, oneRow, w.watch(func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		switch {
		case r.Turn() < turns:
			return fakeapi.Run("seq 100")
		case !spent.Swap(true):
			return fakeapi.Fail(http.StatusPaymentRequired, `{"error":"pay"}`)
		}
		return fakeapi.Say("done")
	}))
	f.mustStop("out of quota")
	files, _ := filepath.Glob(f.path("run/journal/*"))
	journal, err := os.ReadFile(files[0])
	testenv.Must(t, err)
	f.mustRun()
	finished, _ := f.records()
	w.wantTrained(t, finished...)
	stored, last := 0, w.calls[turns]
	for _, step := range finished[0].Steps {
		stored += len(step.Tokens.PromptIDs) + len(step.Tokens.SampledIDs)
	}
	whole := len(last.prompt) + len(last.sampled)
	t.Logf("%d ids are stored for %d, the journal had %d bytes, and there were %d calls", stored, whole, len(journal), f.server.Requests())
	if stored != whole || len(journal) > 8*whole || f.server.Requests() != turns+2 {
		t.Error("want each id stored once, and each reply bought once")
	}
}

func TestAServerWithoutIDsIsRefusedAtOnce(t *testing.T) {
	for _, reply := range []fakeapi.Reply{
		fakeapi.Fail(200, `{"choices":[{"message":{"content":"p0"},"finish_reason":"stop"}],"usage":{"prompt_tokens":2,"completion_tokens":1}}`),
		fakeapi.Fail(400, `{"error":{"message":"Unrecognized request argument supplied: return_token_ids"}}`),
	} {
		f := newFixture(t, withTokens+"concurrency: 1", numbered(5), play(reply))
		_, err := f.run()
		if finished, _ := f.records(); err == nil || errors.Is(err, ErrUnfinished) || !strings.Contains(err.Error(), "--provider llama.cpp") || f.server.Requests() != 1 || len(finished) > 0 {
			t.Errorf("%v, after %d calls", err, f.server.Requests())
		}
	}
}

func TestIDsThatDoNotAddUpAreAnError(t *testing.T) {
	f := newFixture(t, withTokens+"attempts: 1", oneRow, play(fakeapi.Fail(200, `{"prompt_token_ids":[1,2],"usage":{"prompt_tokens":2,"completion_tokens":2},
		"choices":[{"message":{"content":"done"},"finish_reason":"stop","token_ids":[3],"logprobs":{"content":[{"logprob":-1}]}}]}`)))
	summary, err := f.run()
	finished, failed := f.records()
	if !errors.Is(err, ErrUnfinished) || len(finished) > 0 || failed[0].Error.Source != sourceProvider || !strings.Contains(failed[0].Error.Message, "2 out, but gave") || summary.Usage.OutputTokens != 2 {
		t.Errorf("%v, %+v", err, failed[0].Error)
	}
}

func TestTokensThatCannotBeHadAreRefusedBeforeAnyCall(t *testing.T) {
	t.Setenv("OPENROUTER_API_KEY", "k")
	for want, settings := range map[string][]string{
		"the API responses does not give":   {"model.api=responses"},
		"the API anthropic does not give":   {"model.api=anthropic"},
		"ollama does not give":              {"model.provider=ollama"},
		"scripted replies have no ids":      {"model.name=", "model.script=replies.yaml"},
		"model.fallback.0.name must be m":   {"model.fallback=[{name: other}]"},
		"summary_model.tokens is only for":  {"agent.summary_model={name: s, tokens: true}"},
		"model.fallback.0.tokens needs tok": {"model.fallback=[{name: m, api: responses}]"},
	} {
		f := newFixture(t, withTokens, oneRow, echo)
		if _, err := f.run(settings...); err == nil || !strings.Contains(err.Error(), want) || f.server.Requests() > 0 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	config := NewJob().Model
	config.Name, config.Provider, config.Tokens = "m", "openrouter", true
	if _, _, err := Connect(config); err == nil || !strings.Contains(err.Error(), "openrouter does not give") { // it sends nothing
		t.Error(err)
	}
}

func TestAFallbackOfTheSameModelGivesTokens(t *testing.T) {
	var w witness
	f := newFixture(t, withTokens, oneRow, w.watch(play()))
	r := f.only("model.base_url="+testenv.DeadURL(), "model.fallback=[{name: m, base_url: '"+f.server.URL+"'}]")
	if stats := w.wantTrained(t, r); stats.Turns != 1 || !r.Steps[0].Fallback {
		t.Errorf("%+v", r.Steps)
	}
}

func TestTheProviderMayBeCorrectedUntilAnEpisodeHasFinished(t *testing.T) {
	withoutIDs := fakeapi.Fail(200, `{"choices":[{"message":{"content":"p0"},"finish_reason":"stop"}],"usage":{"prompt_tokens":2,"completion_tokens":1}}`)
	var mended atomic.Bool
	f := newFixture(t, withTokens, numbered(1), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if mended.Load() {
			return echo(ctx, r)
		}
		return withoutIDs
	})
	if _, err := f.run(); err == nil {
		t.Fatal("a reply without ids was taken")
	}
	mended.Store(true)
	f.mustRun("model.provider=vllm")
	if _, err := f.run("model.provider=sglang"); err == nil || !strings.Contains(err.Error(), "model.provider") {
		t.Errorf("after an episode had finished: %v", err)
	}
}
