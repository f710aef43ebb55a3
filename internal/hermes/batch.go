package hermes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/agent/web"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory/format"
)

// Batch is a run of Hermes' batch_runner. docs/hermes.md describes the flag behind each field.
type Batch struct {
	Agent
	DatasetFile, RunName  string
	BatchSize, MaxSamples int
	Distribution          string
	Resume                bool
	KeepAll               bool // turns off Hermes' filters

	MaxTokens                 int
	SystemPrompt, PrefillFile string
	ReasoningEffort           string
	ReasoningDisabled         bool
	Routing                   Routing
}

// Routing is OpenRouter's choice of providers.
type Routing struct {
	Only   []string `json:"only,omitempty"`
	Ignore []string `json:"ignore,omitempty"`
	Order  []string `json:"order,omitempty"`
	Sort   string   `json:"sort,omitempty"`
}

// batchRun is one invocation of a Batch.
type batchRun struct {
	Batch
	dir     string
	work    workFolder
	format  format.Hermes
	started time.Time
	prompts *prompts
	plan    plan
	tools   map[string]bool // that every row lists
}

// Run runs the prompts that data/RunName has no row for. Once it has written Hermes'
// files it returns a report, even with an error. options must have Log and Progress.
func (b Batch) Run(ctx context.Context, options runner.Options) (*Report, error) {
	r := &batchRun{Batch: b, dir: filepath.Join("data", b.RunName), started: time.Now()}
	r.work = workFolder(filepath.Join(r.dir, "volley"))
	job, err := b.job()
	if err != nil {
		return nil, err
	}
	if r.format, err = b.format(); err != nil {
		return nil, err
	}
	if r.prompts, err = newPrompts(); err != nil {
		return nil, err
	}
	defer r.prompts.Close()
	if err := r.prompts.read(b.DatasetFile, b.MaxSamples, parseRow); err != nil {
		return nil, err
	}
	inherited, err := r.inherit()
	if err != nil {
		return nil, err
	}
	if err := r.mayAdopt(inherited); err != nil {
		return nil, err
	}
	lock, err := occupy(string(r.work))
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if r.plan, err = r.work.plan(r.prompts, inherited, func(index int) int { return index / b.BatchSize }); err != nil {
		return nil, err
	}
	if len(inherited) > 0 {
		options.Log(fmt.Sprintf("keeping %s that Hermes finished; %d to run", text.Count(len(inherited), "prompt"), len(r.plan.pending)))
	}
	if len(r.plan.pending) == 0 && !r.work.begun() {
		return r.publish()
	}
	return r.work.run(ctx, job, options, r.publish)
}

// mayAdopt refuses a folder of Hermes' that the user may not mean to add to, or that would lose rows.
func (r *batchRun) mayAdopt(inherited []mark) error {
	merged, err := os.Stat(filepath.Join(r.dir, mergedFile))
	switch {
	case r.work.begun():
	case len(inherited) > 0 && !r.Resume:
		return fmt.Errorf("%s has rows that Hermes wrote: carry it on with --resume, or choose another --run_name", r.dir)
	case len(inherited) == 0 && err == nil && merged.Size() > 0:
		return fmt.Errorf("%s has a %s but not the shards that it is made from: restore them, or choose another --run_name", r.dir, mergedFile)
	}
	return nil
}

// inherit returns the prompts that Hermes finished. It also settles the tools that each new
// row lists: volley's and those of Hermes' rows, so that a loader finds the same keys in both.
func (r *batchRun) inherit() (done []mark, _ error) {
	own, err := tools.New(tools.Workspace{}, tools.Toolsets()...)
	if err != nil {
		return nil, err
	}
	r.tools = map[string]bool{}
	if os.Getenv(searchVariable) != "" {
		r.tools["web_search"], r.tools["web_extract"] = true, true
	}
	for _, tool := range own {
		r.tools[tool.Spec().Function.Name] = true
	}
	for l, err := range r.foreignLines() {
		if err != nil {
			return nil, err
		}
		if l.row == nil || l.row.Failed {
			continue
		}
		done = append(done, l.row.mark())
		for name, use := range l.row.ToolStats {
			if use.Count == 0 { // a name that the model made up has a count
				r.tools[name] = true
			}
		}
	}
	return done, nil
}

func (b Batch) job() (*runner.Job, error) {
	switch {
	case b.DatasetFile == "" || b.RunName == "" || b.BatchSize == 0:
		return nil, errors.New("give --dataset_file, --run_name and a --batch_size of 1 or more")
	case !filepath.IsLocal(b.RunName):
		return nil, errors.New("--run_name must be the name of a folder within data")
	case b.MaxSamples < 0 || b.MaxTokens < 0:
		return nil, errors.New("--max_samples and --max_tokens cannot be negative")
	}
	if err := cmp.Or(positive("--batch_size", b.BatchSize), positive("--max_turns", b.MaxTurns), positive("--num_workers", b.Workers)); err != nil {
		return nil, err
	}
	job, err := b.Agent.job()
	if err != nil {
		return nil, err
	}
	named := runner.Distributions()
	if job.Agent.Distribution = named[b.Distribution]; job.Agent.Distribution == nil {
		return nil, fmt.Errorf("there is no distribution %q: %s", b.Distribution, text.Suggest(b.Distribution, slices.Sorted(maps.Keys(named))))
	}
	if address := os.Getenv(searchVariable); address != "" {
		job.Agent.Web = web.Config{Service: web.SearXNG, URL: address}
	}
	job.Agent.System, job.Model.MaxTokens, job.Model.ReasoningEffort = b.SystemPrompt, b.MaxTokens, b.effort(job.Model.BaseURL)
	if routing := jsontext.String(b.Routing); routing != "{}" {
		job.Model.ExtraBody = map[string]runner.JSON{"provider": runner.JSON(routing)}
	}
	job.Model.Prefill, err = readPrefill(b.PrefillFile)
	return job, err
}

// effort gives Hermes' default only to OpenRouter: elsewhere a model that does not reason may refuse it.
func (b Batch) effort(baseURL string) string {
	switch effort := strings.ToLower(b.ReasoningEffort); {
	case b.ReasoningDisabled:
		return "none"
	case effort == "ultra":
		return "max"
	case effort == "" && strings.HasPrefix(baseURL, strings.TrimSuffix(openRouter, "api/v1")):
		return "medium"
	default:
		return effort
	}
}

func readPrefill(file string) (messages []runner.Prefill, _ error) {
	if file == "" {
		return nil, nil
	}
	data, err := os.ReadFile(file)
	if err == nil && json.Unmarshal([]byte(text.Decode(data)), &messages) != nil {
		err = fmt.Errorf(`%s is not a list of messages: write it like [{"role": "user", "content": "..."}]`, file)
	}
	return messages, err
}
