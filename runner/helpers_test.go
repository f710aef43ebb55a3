package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/namespace"
	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func TestMain(m *testing.M) {
	namespace.Main()
	testenv.Main(m)
}

// fixture is a folder with a job, its dataset and its run, and a server for it to call.
type fixture struct {
	t      *testing.T
	dir    string
	server *fakeapi.Server
	logs   []string
}

type answer = func(context.Context, fakeapi.Request) fakeapi.Reply

// echo answers with the prompt, which numbered's rows have as their target.
func echo(_ context.Context, r fakeapi.Request) fakeapi.Reply { return fakeapi.Say(r.Prompt()) }

// play gives these replies in turn, and then says "done".
func play(replies ...fakeapi.Reply) answer {
	return func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return fakeapi.Say("done")
	}
}

func numbered(n int) (rows string) {
	for i := range n {
		rows += fmt.Sprintf(`{"id":"t%d","prompt":"p%[1]d","target":"p%[1]d"}`+"\n", i)
	}
	return rows
}

const (
	oneRow    = `{"id":"t","prompt":"p","target":"done"}`
	questions = "agent: {toolsets: []}\nscorers: [{kind: exact}]"
)

func newFixture(t *testing.T, job, rows string, answer answer) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir(), server: fakeapi.Start(answer)}
	t.Cleanup(f.server.Close)
	f.write("job.yaml", job)
	f.write("rows.jsonl", rows)
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(name, content string) {
	f.t.Helper()
	testenv.WriteFiles(f.t, f.dir, map[string]string{name: content})
}

// job loads the job, under settings that are written as for --set.
func (f *fixture) job(settings ...string) (*Job, error) {
	var overrides []Override
	for _, setting := range append([]string{
		"dataset.path=" + f.path("rows.jsonl"), "model.name=m", "model.base_url=" + f.server.URL, "model.backoff=1ms", "sandbox.kind=local",
	}, settings...) {
		key, value, _ := strings.Cut(setting, "=")
		overrides = append(overrides, Override{Key: key, Value: value})
	}
	return LoadJob(f.path("job.yaml"), overrides...)
}

func (f *fixture) runUnder(ctx context.Context, options Options, settings ...string) (*Summary, error) {
	job, err := f.job(settings...)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	options.Out, options.Log = f.path("run"), func(line string) {
		mu.Lock()
		defer mu.Unlock()
		f.logs = append(f.logs, line)
	}
	return Run(ctx, job, options)
}

func (f *fixture) run(settings ...string) (*Summary, error) {
	return f.runUnder(f.t.Context(), Options{}, settings...)
}

func (f *fixture) mustRun(settings ...string) *Summary {
	f.t.Helper()
	summary, err := f.run(settings...)
	testenv.Must(f.t, err)
	return summary
}

func (f *fixture) mustStop(want string, settings ...string) *Summary {
	f.t.Helper()
	summary, err := f.run(settings...)
	if !errors.Is(err, ErrUnfinished) || !strings.Contains(err.Error(), want) {
		f.t.Fatalf("got %v, want an unfinished run and %q", err, want)
	}
	return summary
}

// records returns the finished episodes and the failed attempts, each by task id.
func (f *fixture) records() (finished, failed []*trajectory.Record) {
	f.t.Helper()
	run, err := trajectory.Open(f.path("run"))
	testenv.Must(f.t, err)
	for record, err := range run.Records() {
		testenv.Must(f.t, err)
		finished = append(finished, record)
	}
	for record, err := range run.Failures() {
		testenv.Must(f.t, err)
		failed = append(failed, record)
	}
	for _, list := range [][]*trajectory.Record{finished, failed} {
		slices.SortStableFunc(list, func(a, b *trajectory.Record) int { return strings.Compare(a.TaskID, b.TaskID) })
	}
	return finished, failed
}

// only runs a job of one episode, which must be scored at its first attempt.
func (f *fixture) only(settings ...string) *trajectory.Record {
	f.t.Helper()
	f.mustRun(settings...)
	finished, failed := f.records()
	if len(finished) != 1 || len(failed) > 0 {
		f.t.Fatalf("%d finished and %d failed", len(finished), len(failed))
	}
	return finished[0]
}

func (f *fixture) wantBilled(summary *Summary) {
	f.t.Helper()
	if input, output := f.server.Billed(); summary.Usage.InputTokens != input || summary.Usage.OutputTokens != output {
		f.t.Errorf("the summary has %+v, and the server billed %d and %d", summary.Usage, input, output)
	}
}

func ending(r *trajectory.Record) string {
	if r.Reward == nil {
		return fmt.Sprint(r.Status, " ", r.StopReason, " null")
	}
	return fmt.Sprint(r.Status, " ", r.StopReason, " ", *r.Reward)
}

func inDocker(t *testing.T) []string {
	t.Helper()
	t.Setenv("DOCKER_HOST", testenv.Docker(t))
	return []string{"sandbox.kind=docker", "sandbox.image=" + testenv.Debian}
}

func needNamespaces(t *testing.T) {
	t.Helper()
	sandbox, err := env.Start(t.Context(), namespace.Backend{}, env.Spec{})
	if err != nil {
		testenv.Skip(t, "user namespaces")
	}
	testenv.Must(t, sandbox.Close())
}
