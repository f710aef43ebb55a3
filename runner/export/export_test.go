package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/rows"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/internal/tokens"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
	"github.com/volley/volley/trajectory/format"
)

func TestMain(m *testing.M) {
	testenv.Main(m)
}

// made is an episode for a test's run. Each output is that of one call before the answer.
type made struct {
	task, prompt, answer string
	reward               float64
	outputs              []string
}

func runOf(t *testing.T, episodes ...made) string {
	t.Helper()
	var lines string
	for _, e := range episodes {
		messages := []trajectory.Message{{Role: "system", Content: "Be good."}, {Role: "user", Content: e.prompt}}
		for i, output := range e.outputs {
			call := trajectory.NewToolCall(fmt.Sprint("c", i), "terminal", fmt.Sprintf(`{"command":"step %d"}`, i))
			messages = append(messages, trajectory.Message{Role: "assistant", ToolCalls: []trajectory.ToolCall{call}}, trajectory.Message{Role: "tool", ToolCallID: call.ID, Content: output})
		}
		messages = append(messages, trajectory.Message{Role: "assistant", Reasoning: "Hm.", Content: e.answer})
		lines += fmt.Sprintf(`{"task_id":%q,"reward":%v,"messages":%s}`+"\n", e.task, e.reward, jsontext.String(messages))
	}
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"in.jsonl": lines})
	return imported(t, filepath.Join(dir, "in.jsonl"))
}

func imported(t *testing.T, file string) string {
	t.Helper()
	dir, _, err := runner.Import(t.Context(), []string{file}, runner.Options{Out: filepath.Join(t.TempDir(), "run")})
	testenv.Must(t, err)
	return dir
}

type row struct {
	Messages []struct {
		trajectory.Message
		Reasoning string `json:"reasoning_content"`
		Weight    int
	}
	Chosen, Rejected []struct{ Content string }
	Label            bool
	Metadata         format.Metadata
}

func (r row) messages() (all []trajectory.Message) {
	for _, m := range r.Messages {
		m.Message.Reasoning = m.Reasoning
		all = append(all, m.Message)
	}
	return all
}

func (r row) answer() string { return r.Messages[len(r.Messages)-1].Content }

func read[T any](t *testing.T, path string) (all []T) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil
	}
	for line, err := range rows.Read(t.Context(), rows.Source{Path: path}) {
		var one T
		testenv.Must(t, errors.Join(err, json.Unmarshal(line.JSON, &one)))
		all = append(all, one)
	}
	return all
}

type result struct {
	*Manifest
	rows    []row
	dropped []receipt
	err     error
}

// export also checks that the counts add up, and agree with the files.
func export(t *testing.T, options Options, runs ...string) (r result) {
	t.Helper()
	options.Out, options.Metadata = cmp.Or(options.Out, filepath.Join(t.TempDir(), "out.jsonl")), true
	if r.Manifest, r.err = Export(t.Context(), runs, options); r.Manifest == nil || options.DryRun {
		return r
	}
	stem := strings.TrimSuffix(options.Out, ".jsonl")
	r.rows, r.dropped = read[row](t, options.Out), read[receipt](t, stem+".dropped.jsonl")
	c, byReason := read[Manifest](t, stem+".manifest.json")[0].Counts, map[Reason]int{}
	for _, line := range r.dropped {
		byReason[line.Reason]++
	}
	if c.Episodes != c.Kept+c.Dropped || c.Dropped != len(r.dropped) || !maps.Equal(byReason, c.DroppedBy) || c.Rows-c.ValidationRows != len(r.rows) {
		t.Errorf("%+v, with %d rows and %v dropped", c, len(r.rows), byReason)
	}
	return r
}

func (r result) answers() (all []string) {
	for _, row := range r.rows {
		all = append(all, row.answer())
	}
	return all
}

// prose returns words that differ with the seed.
func prose(seed, n int) (text string) {
	for i := range n {
		text += fmt.Sprintf("word%d ", (seed*7919+i*i*31+i)%100003)
	}
	return text
}

func TestSelection(t *testing.T) {
	long := prose(1, 200)
	run := runOf(t, made{"a", "one", "wrong", 0, nil}, made{"a", "one", "right at length", 1, nil}, made{"a", "one", "right", 1, nil}, made{"a", "one", "right", 1, nil},
		made{"b", long, "first", 1, nil}, made{"c", long + "please", "first", 0.5, nil}, made{"c", long + "please", "second", 0.5, nil},
		made{"d", "Read the file.", "leaked", 1, []string{`{"output":` + jsontext.String(strings.ReplaceAll(prose(2, 40), " ", "\n")) + "}"}})
	benchmark := filepath.Join(t.TempDir(), "bench.csv")
	testenv.Must(t, os.WriteFile(benchmark, []byte("Question\nunrelated\n"+prose(2, 40)), 0o600))
	for _, c := range []struct {
		Options
		want string
	}{
		{Options{Where: `reward == 1 && task_id != "a"`}, "[first leaked] map[where:6]"},
		{Options{Best: 1}, "[right first first leaked] map[not_best:4]"},
		{Options{Dedup: "exact"}, "[wrong right at length right first first second leaked] map[duplicate:1]"},
		{Options{Dedup: "near"}, "[wrong right at length right first second leaked] map[duplicate:2]"},
		{Options{Dedup: "exact", Best: 2, Where: `task_id == "a"`}, "[right at length right] map[duplicate:1 not_best:1 where:4]"},
		{Options{Exclude: []string{benchmark}, Where: "reward == 1"}, "[right at length right right first] map[overlap:1 where:3]"},
	} {
		r := export(t, c.Options, run)
		testenv.Must(t, r.err)
		if got := fmt.Sprint(r.answers(), r.Counts.DroppedBy); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	for where, want := range map[string]string{"rewrad > 0": `did you mean "reward"?`, "reward": "not true or false", "reward >": "unexpected token"} {
		if err := export(t, Options{Where: where}, run).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", where, err)
		}
	}
}

func TestPairsAndLabels(t *testing.T) {
	first := runOf(t, made{"a", "p", "poor", 0.25, nil}, made{"a", "p", "best", 1, nil}, made{"a", "p", "middle", 0.5, nil}, made{"b", "q", "x", 1, nil}, made{"b", "q", "y", 1, nil})
	second := runOf(t, made{"a", "p", "worst", 0, nil}, made{"a", "p", "good", 0.75, nil}, made{"a", "another prompt", "z", 0, nil})
	for best, want := range []string{"[best>worst good>poor] map[unpaired:4]", "[best>worst] map[not_best:2 unpaired:4]"} {
		r, got := export(t, Options{Format: "dpo", Best: best}, first, second), []string(nil)
		for _, row := range r.rows {
			got = append(got, row.Chosen[0].Content+">"+row.Rejected[0].Content)
		}
		if fmt.Sprint(got, r.Counts.DroppedBy) != want || r.Sources[1].Episodes != 3 {
			t.Errorf("got %v, %+v, %v", got, r.Counts, r.err)
		}
	}
	if r := export(t, Options{Format: "kto"}, first); r.rows[0].Label || !r.rows[1].Label || r.rows[2].Label {
		t.Errorf("got %+v", r.rows)
	}
}

func TestSystemReasoningAndSecrets(t *testing.T) {
	t.Setenv("OWN_SECRET", "correct horse battery")
	key := "ghp_" + strings.Repeat("x1", 18)
	run := runOf(t, made{"a", "Log in with correct horse battery.", "ok", 1, []string{`{"output":"a\n` + key + `"}`}})
	plain := export(t, Options{}, run)
	if m := plain.rows[0].messages(); !strings.Contains(m[3].Content, key) || plain.Counts.WithSecrets != 1 || m[0].Content != "Be good." || m[4].Reasoning != "Hm." {
		t.Errorf("got %+v", m)
	}
	m := export(t, Options{System: "Be brief.", Reasoning: "inline", RedactEnv: []string{"OWN_SECRET"}}, run).rows[0].messages()
	if got := fmt.Sprintf("%s|%s|%s|%q", m[0].Content, m[1].Content, m[3].Content, m[4].Content); !strings.HasPrefix(got, `Be brief.|Log in with [REDACTED].|{"output":"a\n[REDACTED]"}|"<think>\nHm.`) {
		t.Errorf("got %s", got)
	}
	if m = export(t, Options{System: "drop", Reasoning: "drop"}, run).rows[0].messages(); m[0].Role != "user" || m[3].Reasoning+m[3].Content != "ok" {
		t.Errorf("got %+v", m)
	}
}

func manyTasks(t *testing.T, n int) string {
	var episodes []made
	for i := range 3 * n {
		episodes = append(episodes, made{fmt.Sprint("t", i/3), fmt.Sprint("p", i/3), fmt.Sprint(i), float64(i % 2), nil})
	}
	return runOf(t, episodes...)
}

func TestTheSplitIsByTaskAndSeeded(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out.jsonl")
	held := func(run string, seed int64) (tasks []string) {
		r := export(t, Options{Out: out, Validation: 0.2, Seed: seed}, run)
		for _, one := range read[row](t, strings.Replace(out, ".jsonl", ".validation.jsonl", 1)) {
			if tasks = append(tasks, one.Metadata.TaskID); slices.ContainsFunc(r.rows, func(other row) bool { return other.Metadata.TaskID == one.Metadata.TaskID }) {
				t.Errorf("%s is on both sides", one.Metadata.TaskID)
			}
		}
		return tasks
	}
	large := manyTasks(t, 200)
	few, many := held(manyTasks(t, 50), 1), held(large, 1)
	if len(many) < 3*25 || len(many) > 3*55 || !slices.Equal(few, many[:len(few)]) || slices.Equal(many, held(large, 2)) {
		t.Errorf("of 50 tasks %v, and of 200 %v", few, many)
	}
	export(t, Options{Out: out}, large)
	if left, _ := os.ReadDir(filepath.Dir(out)); len(left) != 2 {
		t.Errorf("an earlier export's files are still there: %v", left)
	}
}

func TestDatasetsLoadsTheFolderByItsCard(t *testing.T) {
	python := os.Getenv("VOLLEY_TEST_PYTHON")
	if python == "" {
		testenv.Skip(t, "Python with datasets, in VOLLEY_TEST_PYTHON")
	}
	run, args, want := manyTasks(t, 20), []string{"testdata/load_folders.py"}, ""
	for _, c := range [][2]string{{"openai", "a [1].jsonl"}, {"trl", "a.parquet"}, {"dpo", "a.jsonl.gz"}, {"llamafactory", "a.jsonl"}, {"atif", "a.jsonl"}} {
		dir := t.TempDir()
		for range 2 {
			m, err := Export(t.Context(), []string{run}, Options{Format: c[0], Out: filepath.Join(dir, c[1]), Card: true, Validation: 0.3, Metadata: true, Where: "sample < 2"})
			testenv.Must(t, err)
			args, want = append(args, dir), want+fmt.Sprintln(m.Counts.Rows-m.Counts.ValidationRows, m.Counts.ValidationRows)
		}
	}
	cmd := exec.CommandContext(t.Context(), python, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "HF_DATASETS_DISABLE_PROGRESS_BARS=1", "HF_HOME="+t.TempDir()), os.Stderr
	if got, err := cmd.Output(); err != nil || string(got) != want {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
	mine := t.TempDir()
	testenv.WriteFiles(t, mine, map[string]string{"README.md": "mine"})
	if _, err := Export(t.Context(), []string{run}, Options{Out: filepath.Join(mine, "a.jsonl"), Card: true}); err == nil {
		t.Error("a README of the user's was replaced")
	}
}

func serve(t *testing.T, answer func(context.Context, fakeapi.Request) fakeapi.Reply) *fakeapi.Server {
	server := fakeapi.Start(answer)
	t.Cleanup(server.Close)
	return server
}

func rambling(context.Context, fakeapi.Request) fakeapi.Reply {
	return fakeapi.Say(strings.Repeat("It looked things up. ", 400))
}

func longRun(t *testing.T, n int) string {
	episodes := []made{{"short", "p", "done", 1, nil}, {"huge", prose(1, 2000), "done", 1, nil}}
	for i := range n {
		e := made{fmt.Sprint("long", i), "p", "done", 1, nil}
		for k := range 20 {
			e.outputs = append(e.outputs, prose(i*100+k, 40))
		}
		episodes = append(episodes, e)
	}
	return runOf(t, episodes...)
}

func wantWithin(t *testing.T, r result, budget int) {
	t.Helper()
	tokenizer, err := tokens.Load(t.Context(), "", tokens.Options{})
	testenv.Must(t, errors.Join(err, r.err))
	for _, row := range r.rows {
		if n, err := tokenizer.Count(row.messages(), nil); n > budget || errors.Join(err, compress.Verify(row.messages())) != nil {
			t.Errorf("%s: %d tokens, %v", row.Metadata.TaskID, n, compress.Verify(row.messages()))
		}
	}
}

func TestSummariesAreForeseenAndBoughtOnce(t *testing.T) {
	run, server := longRun(t, 30), serve(t, rambling)
	options := Options{Compress: &Compression{MaxTokens: 1000, Model: "s", BaseURL: server.URL}, DryRun: true}
	if dry := export(t, options, run); dry.Compression.Summaries.Bought != 30 || dry.Counts.Rows != 31 || dry.Compression.Over != 31 || server.Requests() != 0 {
		t.Errorf("foreseen: %+v, %+v", dry.Compression, dry.Counts)
	}
	options.DryRun = false
	first := export(t, options, run)
	wantWithin(t, first, 1000)
	input, _ := server.Billed()
	if s := first.Compression.Summaries; s.Bought != 30 || s.Usage.InputTokens != input || first.dropped[0].Reason != DroppedTooLong || first.rows[30].Metadata.TaskID != "long29" {
		t.Errorf("%+v, %+v", s, first.dropped)
	}
	if again := export(t, options, run); jsontext.String(again.rows) != jsontext.String(first.rows) || server.Requests() != 30 {
		t.Errorf("a second time gave other rows, or took %d requests in all", server.Requests())
	}
	if options.DryRun = true; export(t, options, run).Compression.Summaries.Bought != 0 {
		t.Error("a dry run does not know the cache")
	}
}

func TestARowWithoutItsSummaryIsSetAside(t *testing.T) {
	run := longRun(t, 1)
	for want, reply := range map[string]fakeapi.Reply{
		"HTTP 500":     fakeapi.Fail(500, "no", "X-Should-Retry", "false"),
		"not answered": {Raw: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
	} {
		server := serve(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return reply })
		r := export(t, Options{Compress: &Compression{MaxTokens: 1000, Model: "s", BaseURL: server.URL, Timeout: time.Second}}, run)
		if len(r.rows) != 1 || r.dropped[1].Reason != DroppedNoSummary || !strings.Contains(r.dropped[1].Detail, want) || !errors.Is(r.err, runner.ErrUnfinished) {
			t.Errorf("%d rows, %+v, %v", len(r.rows), r.dropped, r.err)
		}
	}
}

func TestASplitTrainsEachTurnOnce(t *testing.T) {
	r, trained := export(t, Options{Compress: &Compression{MaxTokens: 1000, Strategy: "split"}, Where: `task_id == "long0"`}, longRun(t, 1)), 0
	wantWithin(t, r, 1000)
	for _, row := range r.rows {
		for _, m := range row.Messages {
			trained += m.Weight
		}
	}
	if trained != 21 || len(r.rows) < 3 || r.Counts.Kept != 1 || r.rows[2].Metadata.Part != 2 {
		t.Errorf("%d turns trained in %d rows", trained, len(r.rows))
	}
}

func TestTauBenchFitsWithEveryUserMessage(t *testing.T) {
	run := imported(t, testenv.Data(t, "trajectories/tau-bench/gpt-4o-airline.json"))
	plain, fitted := export(t, Options{}, run), export(t, Options{Compress: &Compression{MaxTokens: 4000, Model: "s", BaseURL: serve(t, rambling).URL}}, run)
	if wantWithin(t, fitted, 4000); len(fitted.rows) != 200 {
		t.Fatalf("%+v", fitted.dropped)
	}
	for i, row := range plain.rows {
		for _, m := range row.messages() {
			if m.Role == "user" && !slices.ContainsFunc(fitted.rows[i].messages(), func(kept trajectory.Message) bool { return kept.Content == m.Content }) {
				t.Errorf("row %d lost %q", i, m.Content)
			}
		}
	}
}

func TestACompactedEpisodeGivesTheContextsThatTheModelSaw(t *testing.T) {
	var mu sync.Mutex
	saw := map[string]string{} // by the command that was the reply
	brief := func(messages []trajectory.Message) (text string) {
		for _, m := range messages {
			text += fmt.Sprint(m.Role, m.Content, m.ToolCalls)
		}
		return text
	}
	server := serve(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		mu.Lock()
		defer mu.Unlock()
		if len(r.Tools) == 0 {
			return fakeapi.Say("It counted.")
		}
		reply := fakeapi.Run(fmt.Sprintf("seq %d %d", 1000*len(saw), 1000*len(saw)+300))
		saw[reply.Calls[0].Arguments] = brief(r.Messages)
		return reply
	})
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"rows.jsonl": `{"prompt":"Count."}`, "job.yaml": "dataset: {path: rows.jsonl}\nsandbox: {kind: local}\n" +
		"agent: {toolsets: [terminal], max_turns: 30, wrap_up: false}\nmodel: {name: m, context_window: 3000, base_url: '" + server.URL + "'}"})
	job, err := runner.LoadJob(filepath.Join(dir, "job.yaml"))
	testenv.Must(t, err)
	_, err = runner.Run(t.Context(), job, runner.Options{Out: filepath.Join(dir, "run")})
	testenv.Must(t, err)

	r := export(t, Options{}, filepath.Join(dir, "run"))
	if all := jsontext.String(r.rows); len(r.rows) < 3 || !strings.Contains(all, "It counted.") || !strings.Contains(all, "bytes cut") {
		t.Fatalf("%d rows: %v, %+v", len(r.rows), r.err, r.dropped)
	}
	for _, row := range r.rows {
		for i, m := range row.Messages {
			if m.Weight == 0 {
				continue
			}
			if command := m.ToolCalls[0].Function.Arguments; saw[command] != brief(row.messages()[:i]) {
				t.Errorf("%s is trained twice, or after another history than the model had", command)
			}
			delete(saw, m.ToolCalls[0].Function.Arguments)
		}
	}
	if len(saw) > 0 || export(t, Options{Format: "trl", DryRun: true}, filepath.Join(dir, "run")).Counts.Repeating != 1 {
		t.Errorf("%d replies are in no row, or there is no warning for a format that cannot mask", len(saw))
	}
}
