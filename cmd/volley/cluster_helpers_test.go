package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

// atFullSize reports whether the tests of scale are to take the minutes that their real sizes need.
func atFullSize() bool { return os.Getenv("VOLLEY_TEST_FULL") != "" }

// site is a user with a queue and a store of their own.
type site struct {
	*user
	temporal *testenv.Temporal
	store    string
}

func newSite(t *testing.T, temporal *testenv.Temporal) *site {
	u := newUser(t)
	return &site{u, temporal, "file://" + u.path("store")}
}

func (s *site) queue() []string {
	return []string{"--temporal", s.temporal.Address, "--task-queue", s.t.Name()}
}

// with adds the flags that name the cluster.
func (s *site) with(args ...string) []string {
	return slices.Concat(args, s.queue(), []string{"--store", s.store})
}

// worker starts one that shares no folder and no key with the submitter, but for env.
func (s *site) worker(env []string, args ...string) *process {
	s.t.Helper()
	own := newUser(s.t)
	own.env = slices.Concat(s.env, env, []string{"TMPDIR=" + own.dir})
	p := own.start(s.with(append([]string{"worker"}, args...)...)...)
	s.t.Cleanup(func() {
		if _ = p.Wait(); s.t.Failed() {
			s.t.Logf("worker %d:\n%s", p.Process.Pid, &p.stderr)
		}
	})
	return p
}

// wantOnce checks that each of n episodes has one record, and passed.
func (s *site) wantOnce(run string, n int) {
	s.t.Helper()
	records, ids := s.records(run), map[string]bool{}
	for _, record := range records {
		if ids[record.ID] = true; record.Reward == nil || *record.Reward != 1 {
			s.t.Errorf("%s did not pass: %+v", record.TaskID, record.Messages)
		}
	}
	if len(records) != n || len(ids) != n {
		s.t.Errorf("%d records of %d episodes, want %d", len(records), len(ids), n)
	}
}

func manyRows(n int) string {
	var rows []byte
	for i := range n {
		rows = fmt.Appendf(rows, `{"id":"t%d","prompt":"%[1]d","target":"done"}`+"\n", i)
	}
	return string(rows)
}

// till is a model that makes three calls and is then done. Until it is opened, it holds each episode's last but one.
type till struct {
	*fakeapi.Server
	open func()

	mu          sync.Mutex
	sold        map[string]bool
	held, twice int
	waiting     atomic.Int32
}

func newTill(t *testing.T) *till {
	opened := make(chan struct{})
	m := &till{sold: map[string]bool{}, open: sync.OnceFunc(func() { close(opened) })}
	m.Server = fakeModel(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Turn() == 2 {
			m.waiting.Add(1)
			defer m.waiting.Add(-1)
			m.count(func() { m.held++ })
			select {
			case <-opened:
			case <-ctx.Done():
				return fakeapi.Reply{}
			}
		}
		m.count(func() {
			if call := fmt.Sprint(r.Prompt(), " ", r.Turn()); m.sold[call] {
				m.twice++
			} else {
				m.sold[call] = true
			}
		})
		if r.Turn() < 3 {
			return fakeapi.Run(fmt.Sprint("echo ", r.Turn(), " >>turns; cat turns"))
		} else if !strings.Contains(r.Last(), `"0\n1\n2\n"`) {
			return fakeapi.Say("the sandbox lost its file: " + r.Last())
		}
		return fakeapi.Say("done")
	})
	t.Cleanup(m.open)
	return m
}

func (m *till) count(change func()) (held, twice int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if change != nil {
		change()
	}
	return m.held, m.twice
}

func (m *till) awaitHeld(t *testing.T, n int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(n, " episodes are half way"), func() bool { held, _ := m.count(nil); return held >= n })
}

func (m *till) awaitHangUps(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "the held calls are cut off", func() bool { return m.waiting.Load() == 0 })
}

// stored returns the content of the store's files that match a pattern, unpacked.
func (s *site) stored(pattern string) (all []byte) {
	s.t.Helper()
	paths, _ := filepath.Glob(s.path("store/" + pattern))
	decoder, err := zstd.NewReader(nil)
	testenv.Must(s.t, err)
	defer decoder.Close()
	for _, path := range paths {
		data, _ := os.ReadFile(path) // a part may have just gone
		all, err = decoder.DecodeAll(data, all)
		testenv.Must(s.t, err)
	}
	return all
}

// history is that of one run of a workflow.
type history struct {
	kind          string
	events, bytes int
	payloads      []byte
}

// histories returns those of all the workflows on the site's queue, once they have ended.
func (s *site) histories() (all []history) {
	s.t.Helper()
	ctx := s.t.Context()
	c, err := client.DialContext(ctx, client.Options{HostPort: s.temporal.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	testenv.Must(s.t, err)
	defer c.Close()
	var list *workflowservice.ListWorkflowExecutionsResponse
	testenv.Eventually(s.t, "Temporal lists them as ended", func() bool {
		list, err = c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("TaskQueue = %q", s.t.Name())})
		testenv.Must(s.t, err)
		return len(list.Executions) > 1 && !slices.ContainsFunc(list.Executions, func(w *workflow.WorkflowExecutionInfo) bool { return w.CloseTime == nil })
	})
	for _, w := range list.Executions {
		h := history{kind: w.Type.Name, events: int(w.HistoryLength), bytes: int(w.HistorySizeBytes)}
		for events := c.GetWorkflowHistory(ctx, w.Execution.WorkflowId, w.Execution.RunId, false, 0); events.HasNext(); {
			event, err := events.Next()
			testenv.Must(s.t, err)
			data, err := event.Marshal()
			testenv.Must(s.t, err)
			h.payloads = append(h.payloads, data...)
		}
		all = append(all, h)
	}
	return all
}
