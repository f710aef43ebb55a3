package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/scoring"
	"github.com/volley/volley/trajectory"
)

// scriptedJob returns a job of one task, in a folder that the caller removes. Its replies are
// scripted, so that the examples need no model. A real job sets Model.Name and Model.BaseURL.
func scriptedJob(replies string) (job *runner.Job, dir string) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	job = runner.NewJob()
	job.Dataset.Path, job.Model.Script = filepath.Join(dir, "tasks.jsonl"), filepath.Join(dir, "replies.yaml")
	check(os.WriteFile(job.Dataset.Path, []byte(`{"id": "sum", "prompt": "What is 19 + 23?", "answer": 42}`), 0o600))
	check(os.WriteFile(job.Model.Script, []byte("sum: "+replies), 0o600))
	return job, dir
}

// onlyRecord reads a run back.
func onlyRecord(dir string) (record *trajectory.Record) {
	run, err := trajectory.Open(dir)
	check(err)
	for record, err = range run.Records() {
		check(err)
	}
	return record
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A job is built in code, or read by [runner.LoadJob]. A second call with the same folder resumes it.
func ExampleRun() {
	job, dir := scriptedJob(`[{content: It is 42.}]`)
	defer os.RemoveAll(dir)
	job.Agent.Toolsets, job.Samples = nil, 3
	job.Scorers = []runner.ScorerConfig{{Config: scoring.Config{Kind: "number"}}}

	summary, err := runner.Run(context.Background(), job, runner.Options{Out: filepath.Join(dir, "run")})
	check(err)
	fmt.Println(summary.Finished, "episodes, mean", *summary.Variants[0].Mean)
	// Output: 3 episodes, mean 1
}

// A scorer of your own counts towards the reward beside the built-in ones.
func ExampleExtensions_scorer() {
	brevity := func(_ context.Context, episode *scoring.Episode) (trajectory.Score, error) {
		words := len(strings.Fields(episode.Record.Output))
		return trajectory.Score{Value: 1 / float64(max(words, 1)), Reason: fmt.Sprint(words, " words")}, nil
	}
	job, dir := scriptedJob(`[{content: The sum is 42.}]`)
	defer os.RemoveAll(dir)
	job.Agent.Toolsets = nil
	job.Scorers = []runner.ScorerConfig{{Config: scoring.Config{Kind: "number"}}, {Config: scoring.Config{Kind: "brevity"}}}

	options := runner.Options{Out: filepath.Join(dir, "run"), Own: runner.Extensions{Scorers: map[string]scoring.Func{"brevity": brevity}}}
	_, err := runner.Run(context.Background(), job, options)
	check(err)
	record := onlyRecord(options.Out)
	fmt.Println(record.Scores["brevity"].Reason, "and a reward of", *record.Reward)
	// Output: 4 words and a reward of 0.625
}

// A tool is a function with a JSON Schema of its arguments.
func ExampleExtensions_tool() {
	type terms struct{ A, B int }
	add := tools.Func("add", "Add two whole numbers.",
		`{"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a", "b"]}`,
		func(_ context.Context, t terms) (int, error) { return t.A + t.B, nil })
	arithmetic := runner.Toolset{Tools: func(tools.Workspace) []agent.Tool { return []agent.Tool{add} }}

	job, dir := scriptedJob(`[{tool_calls: [{name: add, arguments: {a: 19, b: 23}}]}, {content: Done.}]`)
	defer os.RemoveAll(dir)
	job.Agent.Toolsets = []string{"arithmetic"}

	options := runner.Options{Out: filepath.Join(dir, "run"), Own: runner.Extensions{Toolsets: map[string]runner.Toolset{"arithmetic": arithmetic}}}
	_, err := runner.Run(context.Background(), job, options)
	check(err)
	fmt.Println("the model was told", onlyRecord(options.Out).Messages[2].Content)
	// Output: the model was told 42
}

// branded is a backend that lays a variable over another's sandboxes. One written from nothing
// has only to start a sandbox, open a stream to a shell in it, and remove it; package envtest tests that.
type branded struct{ env.Backend }

func (b branded) Start(ctx context.Context, spec env.Spec) (env.Instance, error) {
	spec.Env = append(spec.Env, "SITE=lab-3")
	return b.Backend.Start(ctx, spec)
}

// A backend of your own is chosen by sandbox.kind.
func ExampleExtensions_backend() {
	job, dir := scriptedJob(`[{tool_calls: [{name: terminal, arguments: {command: echo $SITE}}]}, {content: Done.}]`)
	defer os.RemoveAll(dir)
	job.Sandbox.Kind = "lab"

	options := runner.Options{Out: filepath.Join(dir, "run"), Own: runner.Extensions{Backends: map[string]env.Backend{"lab": branded{local.Backend{}}}}}
	_, err := runner.Run(context.Background(), job, options)
	check(err)
	record := onlyRecord(options.Out)
	fmt.Println(record.Sandbox.Kind, record.Messages[2].Content)
	// Output: lab {"output":"lab-3\n","exit_code":0}
}
