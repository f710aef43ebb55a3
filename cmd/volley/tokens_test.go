package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/rollout"
	rowfile "github.com/volley/volley/internal/rows"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/runner/export"
	"github.com/volley/volley/trajectory"
)

// tokenRun has two tasks of five samples. In "mixed", sample 0 is right and sample 4 is in error. All of "easy" is right.
func tokenRun(t *testing.T, outs ...string) *user {
	u, server := newUser(t), fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		switch {
		case r.Turn() == 0 && r.Seed == 1:
			return fakeapi.Call("Terminal", `{"command":"echo hi"}`) // which goes back corrected, and so breaks the prefix
		case r.Turn() == 0:
			return fakeapi.Run("echo hi")
		case r.Prompt() == "easy" || r.Seed == 0:
			return fakeapi.Say("yes")
		case r.Seed == 4:
			return fakeapi.Fail(400, `{"error":"no"}`)
		}
		return fakeapi.Say("no")
	})
	u.write("rows.jsonl", `{"id":"mixed","prompt":"mixed","target":"yes"}`+"\n"+`{"id":"easy","prompt":"easy","target":"yes"}`)
	u.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, model: {name: m, base_url: %q, tokens: true, seed: 0}, agent: {toolsets: [terminal]},
		sandbox: {kind: local}, scorers: [{kind: exact}], samples: 5, attempts: 1, max_errors: 1}`, server.URL))
	for _, out := range outs {
		u.ok("run", "job.yaml", "--out", out)
	}
	return u
}

func (u *user) tokenRows(name string) (all []rollout.Row) {
	for line, err := range rowfile.Read(u.t.Context(), rowfile.Source{Path: u.path(name)}) {
		testenv.Must(u.t, err)
		var row rollout.Row
		testenv.Must(u.t, json.Unmarshal(line.JSON, &row))
		all = append(all, row)
	}
	return all
}

func TestExportTokens(t *testing.T) {
	u := tokenRun(t, "a", "b")
	exported := func(args ...string) (map[string]float64, string) {
		p, advantages := u.ok(append([]string{"export", "a", "--format", "tokens", "--out", "out.jsonl"}, args...)...), map[string]float64{}
		for _, row := range u.tokenRows("out.jsonl") {
			advantages[fmt.Sprint(row.TaskID, row.Sample)] = row.Advantage
		}
		return advantages, p.stderr.String()
	}
	for _, c := range []struct {
		args []string
		want map[string]float64
		said string
	}{
		{[]string{"--drop-equal"}, map[string]float64{"mixed0": 0.75, "mixed1": -0.25, "mixed2": -0.25, "mixed3": -0.25}, "equal 5"},
		{[]string{"--where", "sample == 0"}, map[string]float64{"mixed0": 0.75, "easy0": 0}, "where 7"},
		{[]string{"--best", "1", "--normalise", "--drop-equal"}, map[string]float64{"mixed0": 1.5}, "not_best 7"},
	} {
		got, said := exported(c.args...)
		if wantIn(t, said, c.said, "error 1"); fmt.Sprintf("%.9v", got) != fmt.Sprintf("%.9v", c.want) {
			t.Errorf("%v: %v", c.args, got)
		}
	}

	_, said := exported()
	wantIn(t, said, "11 rows from 9 of 10 episodes", "2 of the 9 turns that follow another (22.2%)", "2, with equal rewards in 1")
	var manifest export.Manifest
	testenv.Must(t, json.Unmarshal([]byte(u.read("out.manifest.json")), &manifest))
	if m := manifest.Tokens; m.Breaks != 2 || m.Turns != 18 || m.BreakRate != 2.0/9 {
		t.Errorf("%+v", m)
	}
	for _, name := range []string{"out.parquet", "out.jsonl.gz", "out.jsonl.zst"} {
		if u.ok("export", "a", "--format", "tokens", "--out", name); !reflect.DeepEqual(u.tokenRows(name), u.tokenRows("out.jsonl")) {
			t.Errorf("%s has other rows", name)
		}
	}

	exported("b")
	groups := map[string]bool{}
	for _, row := range u.tokenRows("out.jsonl") {
		groups[row.Group] = true
	}
	if len(groups) != 4 {
		t.Errorf("two runs of two tasks have the groups %v", groups)
	}
}

func TestTokenRowsLoadInDatasets(t *testing.T) {
	python := os.Getenv("VOLLEY_TEST_PYTHON")
	if python == "" {
		testenv.Skip(t, "a Python with datasets in VOLLEY_TEST_PYTHON")
	}
	u := tokenRun(t, "a")
	for _, out := range []string{"out.jsonl", "out.parquet", "card/train.jsonl"} { // with whole rewards and advantages only
		u.ok("export", "a", "--format", "tokens", "--where", `task_id == "easy"`, "--out", out, fmt.Sprint("--card=", strings.HasPrefix(out, "card")))
	}
	got := output(t, python, "-I", "-c", `
import os, sys
os.chdir(sys.argv[1])
os.environ.update(HF_HOME="home", HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")
from datasets import load_dataset
for source, files in ("json", "out.jsonl"), ("parquet", "out.parquet"), ("card", None):
    rows = load_dataset(source, data_files=files, split="train")
    row = rows[0]
    print(len(rows), row["input_ids"][1], row["loss_mask"][0], row["logprobs"][0], row["reward"], row["advantage"], row["policy_version"])`, u.dir)
	if strings.Count(got, "6 116 0 0.0 1.0 0.0 None") != 3 {
		t.Error(got)
	}
}

func TestWhatTokensRefuse(t *testing.T) {
	u := tokenRun(t, "a")
	u.ok("run", "job.yaml", "--out", "bare", "--set", "model.tokens=false")
	for command, want := range map[string]string{
		"export a --format tokens --system drop":     "--system cannot apply",
		"export a --format tokens --reasoning drop":  "--reasoning cannot apply",
		"export a --format tokens --redact":          "--redact cannot apply",
		"export a --format tokens --metadata":        "--metadata adds nothing",
		"compress a --format tokens --max-tokens 99": "compress cannot apply",
		"export a --normalise":                       "only --format tokens",
		"export a --format token":                    "tokens",
		"export bare --format tokens --drop-equal":   "model.tokens=true",
		"show bare easy --tokens":                    "model.tokens=true",
		"show a --tokens":                            "name a task",
	} {
		wantIn(t, u.start(strings.Fields(command)...).wantExit(t, 2).stderr.String(), want)
	}
}

func TestShowTokens(t *testing.T) {
	u := tokenRun(t, "a")
	wantIn(t, u.ok("show", "a", "mixed", "--tokens").stdout.String(),
		"[masked] user\n", "[loss, 32 tokens] call terminal\n", "[masked] result\n", "[loss, 4 tokens] assistant\n    yes\n",
		"2 turns in 1 row, with 0 breaks", "2 turns in 2 rows, with 1 break\n", "[masked] call terminal\n", "it has no reward, so it gives no row")

	u.write("hello.jsonl", `{"task_id":"t","reward":1,"messages":[{"role":"user","content":"Hello"},{"role":"assistant","content":" world"}]}`)
	u.ok("import", "hello.jsonl", "--out", "hello")
	record := u.records("hello")[0]
	record.Steps = []trajectory.Step{{Role: trajectory.StepAgent, Message: 1, Tokens: &trajectory.Tokens{PromptIDs: []int32{9906}, SampledIDs: []int32{1917, 0}, Logprobs: []float64{-1, -1}}}}
	u.write("ids.jsonl", jsontext.String(record))
	u.ok("import", "ids.jsonl", "--out", "ids")
	wantIn(t, u.ok("show", "ids", "t", "--tokens", "--tokenizer", "cl100k").stdout.String(),
		"row 0: 3 tokens, 2 with loss\n\n[masked, 1 token]\n    Hello\n\n[loss, 2 tokens]\n     world!\n")
}
