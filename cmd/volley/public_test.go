package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func TestHumanEval(t *testing.T) {
	data := testenv.Data(t, "humaneval/HumanEval.jsonl.gz")
	for _, kind := range []string{"docker", "namespace"} {
		for agent, want := range map[string]float64{"oracle": 1, "noop": 0} {
			t.Run(kind+" "+agent, func(t *testing.T) {
				u := newUser(t)
				u.ok("init", "humaneval")
				u.ok(append([]string{"run", "humaneval.yaml", "--dataset", data, "--agent", agent, "--concurrency", "8"}, u.sandbox(kind)...)...)
				records := u.records("runs/humaneval")
				for _, r := range records {
					if *r.Reward != want || r.Sandbox.Kind != kind {
						t.Errorf("%s in %s: %v", r.TaskID, r.Sandbox.Kind, r.Scores)
					}
				}
				if len(records) != 164 {
					t.Errorf("%d records", len(records))
				}
			})
		}
	}
}

// TestGSM8K plays back the four sets of solutions that OpenAI published with their labels.
func TestGSM8K(t *testing.T) {
	type solution struct {
		Correct bool   `json:"is_correct"`
		Text    string `json:"solution"`
	}
	published, err := os.ReadFile(testenv.Data(t, "gsm8k/example_model_solutions.jsonl"))
	testenv.Must(t, err)
	for model, want := range map[string]int{"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742} {
		solutions := map[string]solution{}
		for line := range strings.Lines(string(published)) {
			var row map[string]json.RawMessage
			var question string
			var s solution
			testenv.Must(t, json.Unmarshal([]byte(line), &row))
			testenv.Must(t, json.Unmarshal(row["question"], &question))
			testenv.Must(t, json.Unmarshal(row[model], &s))
			solutions[question] = s
		}
		server := serve(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
			return fakeapi.Say(solutions[r.Prompt()].Text)
		})
		u := newUser(t)
		u.ok("init", "gsm8k")
		u.ok("run", "gsm8k.yaml", "--dataset", testenv.Data(t, "gsm8k/test.jsonl"), "--model", model, "--base-url", server.URL)
		records, right := u.records("runs/gsm8k"), 0
		for _, r := range records {
			if right += int(*r.Reward); (*r.Reward == 1) != solutions[r.Messages[1].Content].Correct {
				t.Errorf("%s, against its published label: %v for %q", model, r.Scores, r.Output)
			}
		}
		if len(records) != 1319 || right != want {
			t.Errorf("%s: %d of %d, want %d", model, right, len(records), want)
		}
	}
}

// TestLlamaServer uses a model with random weights. Its calls are nonsense, but well-formed and really run.
func TestLlamaServer(t *testing.T) {
	base, u := testenv.LlamaServer(t, 8192), newUser(t)
	u.write("rows.jsonl", taskRows(1))
	u.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: [terminal], max_turns: 3}, samples: 8, concurrency: 2,
		model: {name: tiny, base_url: %q, seed: 1, max_tokens: 400, extra_body: {tool_choice: required}}}`, base))
	u.ok(append([]string{"run", "job.yaml"}, u.sandbox("docker")...)...)
	ran := 0
	for _, r := range u.records("runs/job") {
		for i, m := range r.Messages {
			if len(m.ToolCalls) == 0 {
				continue
			}
			if result := r.Messages[i+1]; result.Role != trajectory.RoleTool || result.ToolCallID != m.ToolCalls[0].ID {
				t.Errorf("%+v is followed by %+v", m, result)
			} else if strings.Contains(result.Content, `command not found\n","exit_code":127`) {
				t.Logf("%s gave %s", m.ToolCalls[0].Function.Arguments, result.Content)
				ran++
			}
		}
		if r.Usage.InputTokens == 0 || r.Steps[0].Model != "tiny" {
			t.Errorf("%+v, %+v", r.Usage, r.Steps)
		}
	}
	if ran < 3 {
		t.Errorf("bash answered only %d made-up commands", ran)
	}
}
