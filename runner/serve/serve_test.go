package serve

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/runner"
)

func TestEveryRouteIsDescribed(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	testenv.Must(t, err)
	served := (&server{}).handlers()
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			if served[method+" "+path] == nil {
				t.Errorf("%s %s is not served", method, path)
			}
			delete(served, method+" "+path)
		}
	}
	if len(served) > 0 {
		t.Errorf("not described: %v", served)
	}
}

func TestAGroup(t *testing.T) {
	var last atomic.Value
	f := prepare(t, questions, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if last.Store(string(r.Body)); r.Seed == 2 || r.Prompt() == "p2" {
			return fakeapi.Fail(400, `{"error":{"message":"no"}}`)
		}
		return alternating(ctx, r)
	}).start("attempts=1")
	g := f.group(`{"task_id":"t0","samples":3,"policy_version":7}`)
	if row := g.Rows[0]; g.brief() != "done [1 0 <nil>] [0.5 -0.5]" || *row.PolicyVersion != 7 || row.Group != g.ID || row.Episode != g.EpisodeIDs[0] || g.Episodes[2].Error == nil {
		t.Errorf("got %s, %+v", g.brief(), row)
	}
	inline := f.group(`{"task":{"prompt":"mine","target":"no"},"sampling":{"temperature":0,"seed":11},"drop_equal":true,"transcripts":false}`)
	if sent := last.Load().(string); inline.brief() != "done [1] []" || len(inline.Episodes[0].Messages) > 0 || !strings.Contains(sent, `"temperature":0,`) || !strings.Contains(sent, "mine") {
		t.Errorf("got %s for %s", inline.brief(), sent)
	}
	if bad := ask[result](f, http.StatusBadGateway, "POST /v1/groups", `{"task_id":"t2"}`); !strings.Contains(bad.Error.Message, "provider") {
		t.Errorf("got %+v", bad)
	}
	if _, page := f.try("GET /v1/tasks?offset=2", ""); string(page) != `{"total":3,"tasks":[{"id":"t2","messages":[{"role":"user","content":"p2"}]}]}`+"\n" {
		t.Errorf("got %s", page)
	}
	if _, page := f.try("GET /metrics", ""); !strings.Contains(string(page), `volley_groups_total{status="done"} 2`) || !strings.Contains(string(page), `volley_episodes_total{status="error"} 2`) {
		t.Errorf("got %s", page)
	}
	if s := f.stop(); s.Extent != (runner.Extent{Planned: 5, Finished: 3, Errors: 2}) {
		t.Errorf("the run folder has %+v", s.Extent)
	}
}

func TestGuards(t *testing.T) {
	open, locked := prepare(t, "agent: {toolsets: [terminal]}\nsandbox: {kind: local}", alternating).start(), prepare(t, questions, alternating)
	locked.options.Token = "0123456789abcdef"
	locked.start()
	const post, fine = "POST /v1/groups", `{"task_id":"t0"}`
	for _, c := range []struct {
		f           *fixture
		route, body string
		headers     []string
		want        int
	}{
		{open, post, fine, []string{"Host", "rebound.example"}, 403},
		{open, post, fine, []string{"Origin", "http://site.example"}, 403},
		{open, post, fine, []string{"Origin", "null"}, 403},
		{open, post, fine, []string{"Host", "localhost:1"}, 200},
		{open, post, `{"task_id":"` + strings.Repeat("x", maxBody) + `"}`, nil, 413},
		{open, post, `{"task":{"prompt":"run this"}}`, nil, 403},
		{open, "GET /ws", "", nil, 403},
		{open, post, `{"task_id":"t0","sampling":{"base_url":"http://other"}}`, nil, 400},
		{open, post, `{"task_id":"t0","scorers":[{"kind":"program"}]}`, nil, 400},
		{open, post, `{"task_id":"t0","samples":0}`, nil, 400},
		{open, post, `{"task_id":"t0","samples":1000000}`, nil, 400},
		{open, post, `{"task_id":"t9"}`, nil, 404},
		{open, post, `{`, nil, 400},
		{locked, post, fine, nil, 401},
		{locked, "GET /metrics", "", []string{"Authorization", "Bearer 0123456789abcdeg"}, 401},
		{locked, post, `{"task":"/etc/passwd"}`, []string{"Authorization", "Bearer 0123456789abcdef"}, 400},
		{locked, post, fine, []string{"Authorization", "Bearer 0123456789abcdef", "Host", "trainer.internal"}, 200},
		{locked, "GET /health", "", nil, 200},
	} {
		if status, data := c.f.try(c.route, c.body, c.headers...); status != c.want {
			t.Errorf("%s %.60s %v: got %d, %.200s", c.route, c.body, c.headers, status, data)
		}
	}
	if n := open.model.Requests() + locked.model.Requests(); n != 2 {
		t.Errorf("%d calls of the model", n)
	}
}

func TestAKeyBuysAGroupOnceEvenAcrossARestart(t *testing.T) {
	var broken atomic.Bool
	broken.Store(true)
	f := prepare(t, questions, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Seed == 1 && broken.Load() {
			return fakeapi.Fail(400, `{"error":{"message":"no"}}`)
		}
		return alternating(ctx, r)
	}).start("attempts=1")
	const body = `{"task_id":"t0","samples":3}`
	first := f.group(body, "Idempotency-Key", "k")
	if again := f.group(body, "Idempotency-Key", "k"); again.ID != first.ID || f.model.Requests() != 3 {
		t.Errorf("%d requests", f.model.Requests())
	}
	ask[any](f, http.StatusUnprocessableEntity, "POST /v1/groups", `{"task_id":"t1"}`, "Idempotency-Key", "k")
	f.stop()
	broken.Store(false)
	if again := f.start().group(body, "Idempotency-Key", "k"); again.ID != first.ID || *again.Rewards[1] != 0 || f.model.Requests() != 4 {
		t.Errorf("got %s after %d requests", again.brief(), f.model.Requests())
	}
	if s := f.stop(); s.Extent != (runner.Extent{Planned: 3, Finished: 3}) {
		t.Errorf("the run folder has %+v", s.Extent)
	}
	job, err := runner.LoadJob(filepath.Join(f.dir, "run", "job.yaml"))
	testenv.Must(t, err)
	if _, err := runner.Run(t.Context(), job, runner.Options{Out: filepath.Join(f.dir, "run")}); err == nil || !strings.Contains(err.Error(), "cannot share") {
		t.Errorf("got %v", err)
	}
}

func TestResultsStreamFromAnyPoint(t *testing.T) {
	f := prepare(t, questions, alternating).start()
	first := f.poll(f.submit("t0", 2).ID)
	f.group(`{"task_id":"t1"}`)
	for after, want := range map[int64][]string{0: {"t0", "t2"}, first.Seq: {"t2"}} {
		response, err := f.request(t.Context(), fmt.Sprint("GET /v1/results?after=", after), "")
		testenv.Must(t, err)
		f.submit("t2", 2)
		lines := json.NewDecoder(bufio.NewReader(response.Body))
		for _, task := range want {
			var got result
			if err := lines.Decode(&got); err != nil || got.TaskID != task || got.brief() != "done [1 0] [0.5 -0.5]" {
				t.Errorf("after %d: got %s %s, %v", after, got.TaskID, got.brief(), err)
			}
		}
		testenv.Must(t, response.Body.Close())
	}
}

func TestSteering(t *testing.T) {
	release, answer := held(func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		return fakeapi.Say(strings.TrimPrefix(r.Last(), "say "))
	})
	f := prepare(t, questions, answer).start()
	g := f.submit("t0", 1)
	testenv.Eventually(t, "the first call", func() bool { return f.model.Requests() == 1 })
	route := "POST /v1/episodes/" + g.EpisodeIDs[0] + "/messages"
	ask[any](f, http.StatusAccepted, route, `{"content":"say yes"}`)
	close(release)
	if g = f.poll(g.ID); g.brief() != "done [1] [0]" || len(g.Episodes[0].Messages) != 4 || g.Episodes[0].Messages[2].Origin == "" {
		t.Errorf("got %s, %+v", g.brief(), g.Episodes[0].Messages)
	}
	ask[any](f, http.StatusNotFound, route, `{"content":"too late"}`)
}

func TestAPauseDrainsCallsAndEachStepHasItsVersion(t *testing.T) {
	release, answer := held(func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		return []fakeapi.Reply{fakeapi.Run("true"), fakeapi.Say("yes")}[r.Turn()]
	})
	f := prepare(t, "scorers: [{kind: exact}]\nsandbox: {kind: local}", answer).start()
	f.try("POST /v1/resume", `{"policy_version":3}`)
	g := f.submit("t0", 1)
	testenv.Eventually(t, "the first call", func() bool { return f.model.Requests() == 1 })
	var paused sync.WaitGroup
	var drained atomic.Bool
	paused.Go(func() { f.try("POST /v1/pause", ""); drained.Store(true) })
	if f.until("the pause", func(s status) bool { return s.Paused }); drained.Load() {
		t.Error("the pause was answered with a call under way")
	}
	close(release)
	paused.Wait()
	if waiting := ask[result](f, http.StatusOK, "GET /v1/groups/"+g.ID+"?wait=1", ""); waiting.Status != running || f.model.Requests() != 1 {
		t.Errorf("while paused: %s, %d requests", waiting.Status, f.model.Requests())
	}
	f.try("POST /v1/resume", `{"policy_version":4}`)
	g = f.poll(g.ID)
	if steps := g.Episodes[0].Steps; *steps[0].PolicyVersion != 3 || *steps[1].PolicyVersion != 4 || *g.PolicyVersion != 3 {
		t.Errorf("got %+v", steps)
	}
}

func TestContinuousModeIsBoundedAndDropsWhatIsStale(t *testing.T) {
	f := prepare(t, questions+"samples: 2", alternating)
	f.options.Continuous, f.options.MaxStaleness = 4, 1
	f.start()
	take := func(version int64, bought int) {
		t.Helper()
		f.until("a full queue", func(s status) bool { return s.Fresh == 4 })
		if f.model.Requests() != bought {
			t.Errorf("%d requests, want %d", f.model.Requests(), bought)
		}
		for _, g := range ask[struct{ Groups []result }](f, http.StatusOK, "POST /v1/batch", `{"groups":2}`).Groups[:2] {
			if *g.PolicyVersion != version || g.brief() != "done [1 0] [0.5 -0.5]" {
				t.Errorf("got %s of version %d, want %d", g.brief(), *g.PolicyVersion, version)
			}
		}
		f.until("a full queue", func(s status) bool { return s.Fresh == 4 })
	}
	take(0, 8)
	f.try("POST /v1/resume", `{"policy_version":1}`)
	take(0, 12)
	f.try("POST /v1/resume", `{"policy_version":3}`)
	take(3, 24)
}

func TestTenTimesTheCapacity(t *testing.T) {
	release, answer := held(alternating)
	f := prepare(t, questions+"concurrency: 4", answer)
	f.options.Queue = 12
	f.start()
	var clients sync.WaitGroup
	var served, refused atomic.Int32
	for range 80 {
		clients.Go(func() {
			switch status, data := f.try("POST /v1/groups", `{"task_id":"t0","samples":2}`); {
			case status == http.StatusTooManyRequests:
				refused.Add(1)
			case status == http.StatusOK && strings.Contains(string(data), `"rewards":[1,0]`):
				served.Add(1)
			}
		})
	}
	testenv.Eventually(t, "the refusals", func() bool { return refused.Load() == 72 })
	f.until("full places", func(s status) bool { return s.Running == 4 && s.Queued == 12 })
	close(release)
	if clients.Wait(); served.Load() != 8 || f.model.Requests() != 16 {
		t.Errorf("%d served, with %d requests", served.Load(), f.model.Requests())
	}
}

func TestAnOutageEndsWithTheOutage(t *testing.T) {
	var down atomic.Bool
	f := prepare(t, questions, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if down.Load() {
			return fakeapi.Fail(503, "restarting")
		}
		return alternating(ctx, r)
	}).start("model.outage_timeout=20ms", "attempts=1")
	down.Store(true)
	ask[result](f, http.StatusBadGateway, "POST /v1/groups", `{"task_id":"t0","samples":8}`)
	down.Store(false)
	testenv.Eventually(t, "a group", func() bool {
		status, _ := f.try("POST /v1/groups", `{"task_id":"t0"}`)
		return status == http.StatusOK
	})
}

func TestSandboxesAreWarmNeverReusedAndFreed(t *testing.T) {
	t.Setenv("DOCKER_HOST", testenv.Docker(t))
	f := prepare(t, "sandbox: {kind: docker, image: '"+testenv.Busybox+"', env: {SERVED: '"+t.TempDir()+"'}}\nscorers: [{kind: exact}]",
		func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
			switch {
			case r.Prompt() == "p1":
				return fakeapi.Run("sleep 600")
			case r.Turn() == 0:
				return fakeapi.Run("ls used; touch used")
			}
			return fakeapi.Say(map[bool]string{true: "yes"}[strings.Contains(r.Last(), "No such file")])
		})
	f.options.Warm = 2
	f.start()
	containers := func() (ids []string) {
		all, _ := exec.CommandContext(t.Context(), "docker", "ps", "-q", "--filter", "ancestor="+testenv.Busybox).Output()
		job, _, _ := runner.StoredJobs(filepath.Join(f.dir, "run"))
		for id := range strings.FieldsSeq(string(all)) {
			if said, _ := exec.CommandContext(t.Context(), "docker", "inspect", "-f", "{{.Config.Env}}", id).Output(); strings.Contains(string(said), job[""].Sandbox.Env["SERVED"]) {
				ids = append(ids, id)
			}
		}
		return ids
	}
	onlyWarm := func(what string) {
		t.Helper()
		f.until(what, func(s status) bool { return s.Running == 0 && s.Warm == 2 && len(containers()) == 2 })
	}
	ahead := containers()
	for range 2 {
		if g := f.group(`{"task_id":"t0","samples":3}`); g.brief() != "done [1 1 1] [0 0 0]" {
			t.Errorf("got %s", g.brief())
		}
	}
	if onlyWarm("new sandboxes"); len(ahead) != 2 || slices.ContainsFunc(containers(), func(id string) bool { return slices.Contains(ahead, id) }) {
		t.Errorf("of %v, some were not used", ahead)
	}
	ask[any](f, http.StatusBadRequest, "POST /v1/groups", `{"task":{"prompt":"p","target":"x","docker_image":"`+testenv.Debian+`"}}`)

	sleeping := func(n int) { testenv.Eventually(t, "the calls", func() bool { return f.model.Requests() == n }) }
	g := f.submit("t1", 3)
	sleeping(15)
	if g = ask[result](f, http.StatusOK, "DELETE /v1/groups/"+g.ID, ""); g.brief() != "cancelled [<nil> <nil> <nil>] []" || g.Episodes[0].Error.Source != "cancelled" {
		t.Errorf("got %s", g.brief())
	}
	onlyWarm("a cancelled group's sandboxes to go")
	ctx, drop := context.WithCancel(t.Context())
	go f.request(ctx, "POST /v1/groups", `{"task_id":"t1","samples":3}`) //nolint:errcheck // it is dropped
	sleeping(18)
	drop()
	onlyWarm("a dropped group's sandboxes to go")
	if f.stop(); len(containers()) > 0 {
		t.Error("containers are left")
	}
}
