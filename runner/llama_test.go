package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func post(t *testing.T, url string, body []byte) (status int, reply []byte) {
	response, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		t.Error(err)
		return http.StatusBadGateway, nil
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body)
	return response.StatusCode, reply
}

// proxy stands before llama-server, and notes the ids that go by in each completion.
func (w *witness) proxy(t *testing.T, base string) string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, reply := post(t, strings.TrimSuffix(base, "/v1")+r.URL.Path, body)
		var seen struct {
			Prompt, Tokens []int32
			Candidates     int                         `json:"n_probs"`
			Reported       []struct{ Logprob float64 } `json:"completion_probabilities"`
		}
		_, _ = json.Unmarshal(reply, &seen), json.Unmarshal(body, &seen) // the reply's own prompt is text
		if r.URL.Path == "/completion" && status == http.StatusOK && seen.Candidates == 1 {
			c := call{prompt: seen.Prompt, sampled: seen.Tokens}
			for _, reported := range seen.Reported {
				if len(seen.Reported) == len(seen.Tokens) {
					c.logprobs = append(c.logprobs, reported.Logprob)
				}
			}
			w.add(c)
		}
		out.WriteHeader(status)
		_, _ = out.Write(reply)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// TestLlamaServerTokens uses a model with random weights. A grammar keeps its calls well formed, and it draws the rest.
func TestLlamaServerTokens(t *testing.T) {
	base := testenv.LlamaServer(t, 2048)
	calls := func(colon string) string {
		return `root ::= "<tool_call>\n{\"name\": \"terminal\", \"arguments\": {\"command\"` + colon + `\"echo " [a-z]{1,12} "é"? "\"}}\n</tool_call>" | [a-c] [a-z]{0,9}`
	}
	for name, c := range map[string]struct {
		grammar  string
		settings []string
		broken   bool
	}{
		"calls as the template spells them": {calls(": "), []string{"agent.wrap_up=false"}, false},
		"calls in another spelling":         {calls(":"), nil, true},
		"a window that overflows":           {strings.Split(calls(": "), " | ")[0], []string{"agent.max_turns=12", "agent.wrap_up=false", "samples=1"}, true},
		// Its calls could be anything, so it gets no tool.
		"no grammar": {"", []string{"agent.toolsets=[]", "agent.continuations=3", "model.max_tokens=6"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var w witness
			f := newFixture(t, `{model: {provider: llama.cpp, tokens: true, seed: 1, max_tokens: 100, extra_body: {grammar: `+jsontext.String(c.grammar)+`}},
				agent: {toolsets: [terminal], max_repeats: 0, max_turns: 6}, scorers: [{kind: exact}], samples: 6, concurrency: 1}`, oneRow, echo)
			settings := []string{"model.name=tiny", "model.base_url=" + w.proxy(t, base), "agent.summary_model={name: m, base_url: '" + f.server.URL + "'}"}
			f.mustRun(append(settings, c.settings...)...)
			finished, failed := f.records()
			stats, ran := w.wantTrained(t, finished...), 0
			for _, r := range finished {
				for _, m := range r.Messages {
					ran += strings.Count(m.Content, `"exit_code":0`)
				}
			}
			t.Logf("%+v; %d commands ran", stats, ran)
			if len(failed) > 0 || stats.FollowUps == 0 || c.grammar != "" && ran < 6 || c.broken != (stats.Breaks > 0) {
				t.Errorf("want commands, follow-ups, breaks %v, and no failed attempt; %d failed", c.broken, len(failed))
			}
		})
	}
}

func TestLlamaServerLogprobsThatItLeavesOut(t *testing.T) {
	base := testenv.LlamaServer(t, 512)
	for name, c := range map[string]struct {
		sampled, content string
		sampling         model.Sampling
		finish           model.Finish
	}{
		"within characters": {"é早x\u65d7", "é早x\u65d7", model.Sampling{}, model.FinishStop}, // whose bytes repeat
		"a cut character":   {"x日", "x\ufffd", model.Sampling{MaxTokens: 2}, model.FinishLength},
		"a stop word":       {"abaabc", "aba", model.Sampling{Stop: []string{"abc"}}, model.FinishStop},
		"a control token":   {"<think>a</think>b<|im_start|>", "b<|im_start|>", model.Sampling{}, model.FinishStop},
	} {
		config := NewJob().Model
		config.Name, config.Provider, config.BaseURL, config.Tokens = "tiny", "llama.cpp", base, true
		config.ExtraBody = map[string]JSON{"grammar": JSON(jsontext.String(`root ::= "` + c.sampled + `"`))}
		m, release, err := Connect(config)
		testenv.Must(t, err)
		reply, err := m.Generate(t.Context(), model.Request{Messages: []trajectory.Message{{Role: "user", Content: "Go."}}, Sampling: c.sampling})
		release()
		if err != nil || reply.Message.Content != c.content || reply.Finish != c.finish {
			t.Fatalf("%s: %+v, %v", name, reply, err)
		}
		for i, id := range reply.Tokens.SampledIDs {
			var next struct {
				Reported []struct {
					Top []struct {
						ID      int32
						Logprob float64
					} `json:"top_logprobs"`
				} `json:"completion_probabilities"`
			}
			_, data := post(t, strings.TrimSuffix(base, "/v1")+"/completion", []byte(`{"n_predict":1,"n_probs":300,"temperature":0,"cache_prompt":false,"prompt":`+
				jsontext.String(slices.Concat(reply.Tokens.PromptIDs, reply.Tokens.SampledIDs[:i]))+"}"))
			testenv.Must(t, json.Unmarshal(data, &next))
			want := math.Inf(1)
			for _, candidate := range next.Reported[0].Top {
				if candidate.ID == id {
					want = candidate.Logprob
				}
			}
			if got := reply.Tokens.Logprobs[i]; math.Abs(got-want) > 1e-3 {
				t.Errorf("%s: token %d has the logprob %v, and evaluated afresh %v", name, i, got, want)
			}
		}
	}
}

func TestLlamaServerInDoctorAndPreview(t *testing.T) {
	base := testenv.LlamaServer(t, 512)
	f := newFixture(t, withTokens+"agent: {toolsets: []}", oneRow, echo)
	for want, settings := range map[string][]string{
		"came with its ids":      {"model.base_url=" + base, "model.provider=llama.cpp"},
		"--provider llama.cpp":   {"model.base_url=" + base},
		"has no /apply-template": {"model.provider=llama.cpp"},
		"ids and logprob":        {},
	} {
		job, err := f.job(settings...)
		testenv.Must(t, err)
		var got string
		_ = Doctor(t.Context(), job, func(finding Finding) {
			if finding.Subject == "tokens" {
				got = fmt.Sprint(finding.Detail, finding.Problem)
			}
		})
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	job, err := f.job("model.base_url="+base, "model.provider=llama.cpp")
	testenv.Must(t, err)
	plans, err := Preview(t.Context(), job, Options{Out: f.path("run")})
	testenv.Must(t, err)
	if _, reply := post(t, plans[0].URL, plans[0].Request); !strings.HasSuffix(string(reply), `p<|im_end|>\n<|im_start|>assistant\n"}`) {
		t.Errorf("%s answers %s", plans[0].URL, reply)
	}
}
