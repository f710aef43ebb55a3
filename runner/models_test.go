package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

// Resolving sends nothing, so these hosts are never contacted.
func TestAKeyGoesOnlyToItsOwnEndpoint(t *testing.T) {
	for _, c := range []struct{ job, variables, want string }{
		{"", "", "openai responses api.openai.com/v1 [OPENAI_API_KEY]"},
		{"provider: anthropic", "", "anthropic anthropic api.anthropic.com/v1 [ANTHROPIC_API_KEY]"},
		{"base_url: 'https://api.anthropic.com'", "", "anthropic anthropic api.anthropic.com/v1 [ANTHROPIC_API_KEY]"},
		{"base_url: 'https://openrouter.ai/api/v1/'", "", "openrouter chat openrouter.ai/api/v1 [OPENROUTER_API_KEY]"},
		{"base_url: 'https://api.deepseek.com/anthropic'", "", "deepseek anthropic api.deepseek.com/anthropic [DEEPSEEK_API_KEY]"},
		{"base_url: 'https://api.openai.com/v1/chat/completions'", "", "openai chat api.openai.com/v1 [OPENAI_API_KEY]"},
		{"provider: gemini", "", "gemini chat generativelanguage.googleapis.com/v1beta/openai [GEMINI_API_KEY]"},
		{"provider: ollama", "", "ollama chat localhost:11434/v1 [OLLAMA_API_KEY]"},
		{"provider: vllm, base_url: 'http://gpu.test/v1'", "", "vllm chat gpu.test/v1 [VLLM_API_KEY]"},
		{"base_url: 'http://localhost:8000/v1/responses'", "", " responses localhost:8000/v1 []"},
		{"base_url: 'https://api.openai.com.evil.test/v1'", "", " chat api.openai.com.evil.test/v1 []"},
		{"base_url: 'http://api.openai.com/v1'", "", " chat api.openai.com/v1 []"},
		{"provider: anthropic, base_url: 'https://proxy.test'", "", "anthropic anthropic proxy.test []"},
		{"", "https://proxy.test/v1", " chat proxy.test/v1 [OPENAI_API_KEY]"},
		{"base_url: 'https://other.test/v1'", "https://proxy.test/v1", " chat other.test/v1 []"},
		{"provider: deepseek, api_key_env: OPENAI_API_KEY", "", "would send OPENAI_API_KEY to deepseek"},
	} {
		t.Setenv("OPENAI_BASE_URL", c.variables)
		f := newFixture(t, "model: {"+c.job+"}", "", echo)
		job, err := LoadJob(f.path("job.yaml"))
		testenv.Must(t, err)
		m := &job.Model
		err = m.resolve()
		_, place, _ := strings.Cut(m.BaseURL, "://")
		if got := fmt.Sprint(m.Provider, " ", m.API, " ", place, " ", m.APIKeyEnv); got != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.job, got, err, c.want)
		}
	}

	f := newFixture(t, "model: {name: a, base_url: 'https://one.test', api_key_env: ONE, headers: {X-A: b}, prices: {input: 1}}", "", echo)
	job, err := LoadJob(f.path("job.yaml"), Override{Key: "model.base_url", Value: "https://two.test"}, Override{Key: "model.name", Value: "b"})
	if m := job.Model; err != nil || m.APIKeyEnv != nil || m.Headers != nil || m.Prices.Input != nil {
		t.Errorf("another server and model kept what was meant for the first: %+v, %v", m, err)
	}
}

func TestABadDayGivesTheSameScores(t *testing.T) {
	// Two turns, and a wrong answer for every task whose number ends in 7.
	answer := func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Turn() == 0 {
			return fakeapi.Call("absent", "{}")
		}
		return fakeapi.Say(strings.TrimSuffix(r.Prompt(), "7"))
	}
	half := func(then func(*http.Request)) fakeapi.Reply {
		return fakeapi.Reply{Raw: func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"wro"}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
			then(r)
		}}
	}
	faults := []fakeapi.Reply{
		fakeapi.Fail(429, `{"error":{"code":"rate_limit_exceeded"}}`), fakeapi.Fail(500, "oops"), fakeapi.Fail(503, "busy"), fakeapi.Fail(200, `{"error":{"code":502}}`),
		half(func(*http.Request) {}), half(func(*http.Request) { panic(http.ErrAbortHandler) }), half(func(r *http.Request) { <-r.Context().Done() }),
	}
	var mu sync.Mutex
	random, injected := rand.New(rand.NewPCG(7, 0)), 0
	clean := newFixture(t, questions, numbered(500), answer)
	stormy := newFixture(t, questions, numbered(500), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(5) == 0 {
			injected++
			return faults[random.IntN(len(faults))]
		}
		return answer(ctx, r)
	})
	clean.mustRun()
	summary := stormy.mustRun("model.tries=10", "model.idle_timeout=1s")
	want, _ := clean.records()
	got, _ := stormy.records()
	for i := range want {
		if got[i].TaskID != want[i].TaskID || got[i].Output != want[i].Output || ending(got[i]) != ending(want[i]) {
			t.Errorf("%s: %s, and on a good day %s", got[i].TaskID, ending(got[i]), ending(want[i]))
		}
	}
	if *summary.Variants[0].Mean != 0.9 || injected < 200 || summary.Retries < injected-10 {
		t.Errorf("%d faults, and %s", injected, summary.JSON())
	}
}

func TestSpentQuotaStopsTheRunWithNoZero(t *testing.T) {
	var credit atomic.Int32
	credit.Store(10)
	f := newFixture(t, questions, numbered(300), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if credit.Add(-1) < 0 {
			return fakeapi.Fail(429, `{"error":{"type":"insufficient_quota","message":"m"}}`)
		}
		return echo(ctx, r)
	})
	if summary := f.mustStop("add credit", "concurrency=4"); f.server.Requests() > 14 || summary.Finished > 10 || *summary.Variants[0].Mean != 1 {
		t.Errorf("%d requests, and %s", f.server.Requests(), summary.JSON())
	}
	credit.Store(290)
	f.wantBilled(f.mustRun())
}

func TestNoKeyIsWrittenAnywhere(t *testing.T) {
	secrets := []string{"sk-first/0123456789", "sk-second+0123456789", "header-0123456789"}
	t.Setenv("KEYS", secrets[0]+","+secrets[1])
	t.Setenv("GATE", secrets[2])
	var calls atomic.Int32
	f := newFixture(t, questions+"\nmodel: {api_key_env: KEYS, headers: {X-Gate-Token: 'is ${GATE}'}, tries: 1}\nattempts: 1", numbered(12),
		func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
			said := r.Header.Get("Authorization") + " " + r.Header.Get("X-Gate-Token")
			replies := []fakeapi.Reply{
				echo(ctx, r), fakeapi.Fail(400, said), fakeapi.Fail(200, `{"error":{"message":"m","metadata":{"raw":"`+strings.ReplaceAll(said, "/", `\/`)+`"}}}`),
				fakeapi.Fail(200, "data: "+said), fakeapi.Fail(302, "", "Location", "/?"+strings.ReplaceAll(said, " ", "&")), fakeapi.Fail(401, `{"error":"`+said+`"}`),
			}
			return replies[min(int(calls.Add(1)), len(replies))-1]
		})
	_, err := f.run("concurrency=1")
	written := fmt.Sprint(err, f.logs)
	unpack, _ := zstd.NewReader(nil)
	testenv.Must(t, filepath.WalkDir(f.path("run"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		written += string(data)
		// Parquet's pages are zstd frames too.
		for frame := range bytes.SplitSeq(data, []byte("\x28\xb5\x2f\xfd")) {
			_ = unpack.Reset(io.MultiReader(strings.NewReader("\x28\xb5\x2f\xfd"), bytes.NewReader(frame)))
			plain, _ := io.ReadAll(unpack)
			written += string(plain)
		}
		return err
	}))
	if strings.Contains(written, "0123456789") || strings.Count(written, "Bearer [key] is [key]") < 8 || !strings.Contains(written, "key 1 of 2 is dropped") {
		t.Errorf("%q", written)
	}
}

func TestAFallbackIsShownForWhatItIs(t *testing.T) {
	f := newFixture(t, questions+"\nmodel: {fallback: [{name: spare}]}", numbered(3), func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Model == "m" && r.Prompt() == "p1" {
			return fakeapi.Fail(500, "oops")
		}
		return echo(ctx, r)
	})
	summary := f.mustRun()
	finished, _ := f.records()
	if step := finished[1].Steps[0]; fmt.Sprint(summary.Answered, summary.FellBack) != "map[m:2 spare:1] 1" || !step.Fallback || step.Model != "spare" || finished[0].Steps[0].Fallback {
		t.Errorf("%+v, %s", step, summary.JSON())
	}
	f.mustRun("samples=2") // the stored job is the same job
}

func TestCostIsNeverGuessed(t *testing.T) {
	const prices = "model.prices={input: 2, output: 10, cached_input: 1}"
	for _, c := range []struct{ usage, setting, want string }{
		{``, "samples=1", "<nil>"},
		{``, prices, "0.003"},
		{`,"cost":0.5`, prices, "0.5"},
		{`,"prompt_tokens_details":{"cached_tokens":500}`, prices, "0.0025"},
		{`,"prompt_tokens_details":{"cached_tokens":500}`, "model.prices={input: 2, output: 10}", "<nil>"},
	} {
		body := `{"choices":[{"message":{"content":"done"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1000,"completion_tokens":100` + c.usage + `}}`
		summary, got := newFixture(t, questions, oneRow, play(fakeapi.Fail(200, body))).mustRun(c.setting), "<nil>"
		if cost := summary.Usage.CostUSD; cost != nil {
			got = fmt.Sprint(*cost)
		}
		if got != c.want || strings.Contains(c.usage, "500") != (*summary.CacheHitRate == 0.5) {
			t.Errorf("%s %s: cost %s, hit rate %v", c.usage, c.setting, got, *summary.CacheHitRate)
		}
	}
}

func TestMaxCostStopsARunThatCanBeResumed(t *testing.T) {
	const dollarAReply = "model.prices={input: 0, cached_input: 0, output: 1000000}"
	f := newFixture(t, questions+"\nconcurrency: 4", numbered(40), echo)
	summary := f.mustStop("max_cost is 10", "max_cost=10", dollarAReply)
	if cost := *summary.Usage.CostUSD; cost < 10 || cost > 13 || summary.Errors > 0 || summary.Finished != f.server.Requests() {
		t.Errorf("%d requests, and %s", f.server.Requests(), summary.JSON())
	}
	if f.mustStop("max_cost is 10", "max_cost=10", dollarAReply); summary.Finished != f.server.Requests() {
		t.Error("a resumed run forgot what it had spent")
	}
	if summary = f.mustRun("max_cost=40", dollarAReply); math.Round(*summary.Usage.CostUSD) != 40 || f.server.Requests() != 40 {
		t.Errorf("%s", summary.JSON())
	}
	blind := newFixture(t, questions+"\nconcurrency: 1", numbered(40), echo)
	if blind.mustStop("set model.prices", "max_cost=10"); blind.server.Requests() != 1 {
		t.Errorf("%d requests with no known cost", blind.server.Requests())
	}
}

func TestPrefillAndTextCalls(t *testing.T) {
	var bodies []string
	f := newFixture(t, wantsFile+"\nagent: {system: s}\nmodel: {tool_parser: hermes, prefill: [{role: user, content: q}, {role: assistant, content: a}]}", oneRow,
		func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
			bodies = append(bodies, string(r.Body))
			return play(fakeapi.Reply{}, fakeapi.Say(`<tool_call>{"name":"terminal",bad}</tool_call><tool_call>{"name":"terminal","arguments":{"command":"touch made"}}`))(ctx, r)
		})
	r := f.only()
	if ending(r) != "completed answer 1" || r.Messages[2].Origin != "prefill" || r.Messages[3].Content != "p" || !strings.Contains(r.Messages[5].Content, "not run") {
		t.Errorf("%s: %+v", ending(r), r.Messages)
	}
	// A cache needs each request to begin with the one before it, and the tools not to change by a byte.
	history, rest, _ := strings.Cut(bodies[0], `],"model"`)
	if !strings.HasPrefix(bodies[1], history) || !strings.HasSuffix(bodies[1], rest) {
		t.Errorf("%s\n%s", bodies[0], bodies[1])
	}
}
