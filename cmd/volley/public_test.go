package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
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
		server := fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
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

// TestLlamaServer uses a model with random weights. Its calls are nonsense, but well-formed and
// really run. The window is so small that each episode meets the server's own overflow error.
func TestLlamaServer(t *testing.T) {
	base := testenv.LlamaServer(t, 2048)
	for api, forceCall := range map[string]string{"chat": "required", "responses": "required", "anthropic": "{type: any}"} {
		t.Run(api, func(t *testing.T) {
			u := newUser(t)
			u.write("rows.jsonl", taskRows(1))
			u.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: [terminal], max_turns: 12, max_repeats: 0}, samples: 6, concurrency: 1,
				model: {name: tiny, api: %s, base_url: %q, seed: 1, max_tokens: 200, backoff: 10ms, tries: 2, extra_body: {tool_choice: %s}}, max_errors: 3}`, api, base, forceCall))
			u.ok(append([]string{"run", "job.yaml"}, u.sandbox("docker")...)...)
			ran, summarised := 0, 0
			for _, r := range u.records("runs/job") {
				for i, m := range r.Messages {
					if len(m.ToolCalls) > 0 && r.Messages[i+1].ToolCallID != m.ToolCalls[0].ID {
						t.Errorf("%+v is followed by %+v", m, r.Messages[i+1])
					}
					if strings.Contains(m.Content, `command not found\n","exit_code":127`) {
						ran++
					}
				}
				// A summary counts if the agent then went on.
				if i := slices.IndexFunc(r.Steps, func(s trajectory.Step) bool { return s.Role == "summary" }); i >= 0 && i < len(r.Steps)-1 {
					summarised++
				}
				if r.Usage.InputTokens == 0 || r.Steps[0].Model != "tiny" {
					t.Errorf("%+v, %+v", r.Usage, r.Steps)
				}
			}
			s := u.summary("runs/job")
			if t.Logf("%d made-up commands ran; %d episodes were summarised; %v, %v", ran, summarised, s.StopReasons, s.ErrorGroups); ran == 0 || summarised == 0 {
				t.Error("want some of each")
			}
		})
	}
}
