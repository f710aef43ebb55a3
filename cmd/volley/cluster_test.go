package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	temporal := testenv.StartTemporal(t)
	for name, test := range map[string]func(*testing.T, *site){
		"three workers score as one machine does": clusterScoresAsOneMachine,
		"task folders travel":                     clusterShipsFolders,
		"keys stay with workers":                  clusterKeepsKeys,
		"the host is refused":                     clusterRefusesItsHost,
		"limits hold for all workers":             clusterLimits,
		"a schedule":                              clusterSchedule,
		"a service":                               clusterServes,
		"a long transcript":                       clusterTakesALongTranscript,
		"mutual TLS and an API key":               clusterSpeaksTLS,
		"bad flags":                               clusterRefusesBadFlags,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSite(t, temporal)) })
	}
}

func clusterScoresAsOneMachine(t *testing.T, s *site) {
	flags := s.sandbox("docker")
	store, keys := testenv.S3(t)
	s.store, s.env = store, append(s.env, keys...)
	var workers sync.Map
	all := make(chan struct{})
	model := fakeModel(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if workers.Store(r.Header.Get("Authorization"), true); r.Turn() > 0 {
			return fakeapi.Say("done")
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return fakeapi.Run(fmt.Sprintf("echo $((%s + %d)) >n", r.Prompt(), r.Seed))
	})
	s.write("rows.jsonl", manyRows(6))
	s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, samples: 2, model: {name: m, seed: 0, base_url: %q, api_key_env: LAB_KEY}, sandbox: {artifacts: [n]},
		scorers: [{kind: command, run: '[ $(($(cat n) %% 3)) = 0 ]'}]}`, model.URL))
	for i := range 3 {
		s.worker([]string{fmt.Sprint("LAB_KEY=key-of-worker-", i)}, "--concurrency", "2", "--allow-endpoint", model.URL)
	}
	submitter := &user{t: t, dir: s.dir, env: keys} // with no engine, and no key for the model
	p := submitter.start(s.with(append([]string{"run", "job.yaml"}, flags...)...)...)
	testenv.Eventually(t, "each worker has an episode", func() bool {
		n := 0
		workers.Range(func(_, _ any) bool { n++; return true })
		return n == 3
	})
	close(all)
	p.wantExit(t, 0)

	s.env = append(s.env, "LAB_KEY=key-of-the-user")
	s.ok(append([]string{"run", "job.yaml", "--out", "local"}, flags...)...)
	scores := func(run string) string {
		_, tasks, _ := strings.Cut(s.ok("report", run, "--format", "baseline").stdout.String(), `"t0"`)
		return tasks
	}
	there, here := s.summary("runs/job"), s.summary("local")
	if scores("runs/job") != scores("local") || scores("local") == "" || *there.Variants[0].Mean != *here.Variants[0].Mean || there.Usage.InputTokens != here.Usage.InputTokens {
		t.Errorf("on the cluster:\n%s\non one machine:\n%s", there.JSON(), here.JSON())
	}
	for _, record := range s.records("runs/job") {
		if got := s.read("runs/job/" + record.Artifacts[0].File); got != fmt.Sprintln(int(record.TaskID[1]-'0')+record.Sample) {
			t.Errorf("%s, sample %d, has the artifact %q", record.TaskID, record.Sample, got)
		}
	}
	requests := model.Requests()
	if s.ok(append([]string{"run", "job.yaml"}, flags...)...); model.Requests() != requests {
		t.Error("one machine did not take the cluster's folder as finished")
	}
}

func clusterShipsFolders(t *testing.T, s *site) {
	s.sandbox("docker")
	s.ok("init", "harbor")
	s.ok(s.with("run", "harbor.yaml", "--set", "agent.kind=oracle", "--detach")...)
	testenv.Must(t, os.RemoveAll(s.path("harbor")))
	s.worker(nil)
	s.ok(s.with("run", "harbor.yaml", "--set", "agent.kind=oracle")...)
	s.wantOnce("runs/harbor", 3)
}

func clusterKeepsKeys(t *testing.T, s *site) {
	const key, token = "sk-only-the-worker-has-this", "a-header-of-the-workers"
	var heard sync.Map
	listen := func(name string) *fakeapi.Server {
		return fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
			heard.Store(name, fmt.Sprint(r.Header))
			return fakeapi.Say("done, in words that only a transcript has")
		})
	}
	ours, theirs := listen("ours"), listen("theirs")
	s.worker([]string{"OPENAI_API_KEY=" + key, "TEAM=" + token}, "--allow-endpoint", ours.URL)
	s.env = []string{"OPENAI_API_KEY=sk-only-the-submitter-has-this"}
	s.write("rows.jsonl", manyRows(2))
	s.write("job.yaml", `{dataset: {path: rows.jsonl}, agent: {toolsets: []}, model: {name: m, api_key_env: OPENAI_API_KEY, headers: {X-Team: "${TEAM}"}}}`)
	s.ok(s.with("run", "job.yaml", "--base-url", ours.URL, "--out", "ours")...)
	s.ok(s.with("run", "job.yaml", "--base-url", theirs.URL, "--out", "theirs")...)
	headers, _ := heard.Load("ours")
	wantIn(t, headers.(string), "Bearer "+key, token)
	if headers, _ := heard.Load("theirs"); strings.Contains(headers.(string), "sk-only") || strings.Contains(headers.(string), token) {
		t.Errorf("an endpoint that the worker does not allow got %s", headers)
	}

	var history []byte
	for _, h := range s.histories() {
		history = append(history, h.payloads...)
	}
	store := append(s.stored("*/*.zst"), append(s.stored("*/*/*.zst"), s.stored("*/*/*/*.zst")...)...)
	wantIn(t, string(history), `"batches":2`)
	wantIn(t, string(store), "only a transcript has", "OPENAI_API_KEY")
	for _, secret := range []string{"sk-only", token} {
		if bytes.Contains(history, []byte(secret)) || bytes.Contains(store, []byte(secret)) {
			t.Errorf("%s is in the history or the store", secret)
		}
	}
	if bytes.Contains(history, []byte("only a transcript has")) {
		t.Error("a transcript is in the history")
	}
}

func clusterRefusesItsHost(t *testing.T, s *site) {
	model := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Say("done") })
	s.worker(nil)
	s.write("rows.jsonl", manyRows(1))
	s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, model: {name: m, base_url: %q}, agent: {toolsets: []}, scorers: [{kind: program, run: touch ran}]}`, model.URL))
	wantIn(t, s.start(s.with("run", "job.yaml")...).wantExit(t, 2).stderr.String(), "scorers.0", "start workers with --allow-host")
	if _, err := os.Stat(s.path("ran")); err == nil || model.Requests() > 0 {
		t.Error("a job that was refused has run")
	}

	// As a later volley would submit it:
	id := strings.TrimSpace(s.ok(s.with("run", "job.yaml", "--out", "later", "--detach")...).stdout.String())
	s.write("later/cluster.json", `{"protocol": 99, "id": "later", "work": "later", "batches": 1, "legs": 1}`)
	s.write("store/later/brief.zst", s.read("store/"+id+"/brief.zst"))
	wantIn(t, s.start(s.with("run", "job.yaml", "--out", "later")...).wantExit(t, 2).stderr.String(), "protocol 99", "one version of volley")
}

func clusterLimits(t *testing.T, s *site) {
	model := fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		switch r.Model {
		case "quota":
			return fakeapi.Fail(429, `{"error": {"code": "insufficient_quota", "message": "no credit"}}`)
		case "errors":
			return fakeapi.Fail(400, `{"error": {"message": "not like that"}}`)
		}
		return fakeapi.Say("done")
	})
	for range 2 {
		s.worker(nil, "--concurrency", "2")
	}
	const episodes = 300
	s.write("rows.jsonl", manyRows(episodes))
	s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: []}, attempts: 1, scorers: [{kind: exact}],
		model: {base_url: %q, prices: {input: 0, cached_input: 0, output: 1000000}}}`, model.URL))
	for name, want := range map[string]string{"cost": "max_cost is 20", "quota": "no credit", "errors": "in a row ended in error"} {
		before := model.Requests()
		wantIn(t, s.start(s.with("run", "job.yaml", "--model", name, "--out", name, "--set", "max_cost=20")...).wantExit(t, 3).stderr.String(), want)
		calls := model.Requests() - before
		if t.Logf("%s: stopped after %d calls, at $%v", name, calls, *cmp.Or(s.summary(name).Usage.CostUSD, new(0.0))); calls > episodes/2 {
			t.Errorf("%s: %d calls were made", name, calls)
		}
	}
	before := model.Requests()
	left := episodes - s.summary("cost").Finished
	s.ok(s.with("run", "job.yaml", "--model", "cost", "--out", "cost", "--batch", "50")...)
	if s.wantOnce("cost", episodes); model.Requests()-before > left {
		t.Errorf("%d calls for the %d episodes that were left", model.Requests()-before, left)
	}
}

// webhook returns a URL, and what is posted to it.
func webhook(t *testing.T) (string, <-chan string) {
	posts := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/hooks/secret-path", posts
}

func clusterSchedule(t *testing.T, s *site) {
	model := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Say("done") })
	hook, posts := webhook(t)
	s.worker([]string{"HOOK=" + hook}, "--allow-endpoint", hook)
	s.write("rows.jsonl", manyRows(3))
	s.write("nightly.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: []}, model: {name: m, base_url: %q}, scorers: [{kind: exact}], notify: "${HOOK}"}`, model.URL))
	wantIn(t, s.start(s.with("run", "nightly.yaml", "--schedule", "at night")...).wantExit(t, 2).stderr.String(), `--schedule "at night"`)
	s.ok(s.with("run", "nightly.yaml", "--schedule", "0 3 1 1 *")...)
	id := strings.TrimSpace(s.ok(s.with("run", "nightly.yaml", "--schedule", "@every 3s")...).stdout.String())
	testenv.Eventually(t, "it has fired twice", func() bool { return len(posts) >= 2 })
	s.ok(append([]string{"cancel", id}, s.queue()...)...)
	wantIn(t, s.start(append([]string{"cancel", id}, s.queue()...)...).wantExit(t, 2).stderr.String(), "is not running")

	wantIn(t, <-posts, "3 of 3 episodes finished", "1.000")
	firings := strings.Fields(s.ok("collect", "--store", s.store).stdout.String())
	for i, out := range []string{"first", "second"} {
		s.ok("collect", firings[i], "--store", s.store, "--out", out)
		s.wantOnce(out, 3)
	}
	if s.records("first")[0].StartedAt.Equal(s.records("second")[0].StartedAt) || model.Requests() < 6 {
		t.Error("the second firing did not run again")
	}
	wantIn(t, s.start("collect", firings[1], "--store", s.store, "--out", "first").wantExit(t, 2).stderr.String(), "holds another run")
}

func clusterServes(t *testing.T, s *site) {
	model := fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		return fakeapi.Say([]string{"done", "no"}[r.Seed%2])
	})
	s.worker(nil)
	s.write("rows.jsonl", manyRows(2))
	s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: []}, model: {name: m, base_url: %q, tokens: true}, scorers: [{kind: exact}]}`, model.URL))
	address := "127.0.0.1:" + testenv.FreePort(t)
	service := s.start(s.with("serve", "job.yaml", "--listen", address)...)
	var group struct {
		Rewards []float64
		Rows    []struct {
			Advantage     float64
			PolicyVersion int `json:"policy_version"`
		}
	}
	testenv.Eventually(t, "the service answers", func() bool {
		response, err := http.Post("http://"+address+"/v1/groups", "application/json", strings.NewReader(`{"task_id": "t1", "samples": 2, "sampling": {"seed": 0}, "policy_version": 7}`))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		testenv.Must(t, json.NewDecoder(response.Body).Decode(&group))
		return true
	})
	if got := fmt.Sprint(group); got != "{[1 0] [{0.5 7} {-0.5 7}]}" {
		t.Errorf("got %s", got)
	}
	testenv.Must(t, service.Process.Signal(syscall.SIGTERM))
	service.wantExit(t, 130)
	if len(s.records("runs/job-serve")) != 2 || strings.Count(string(s.stored("*/work/*/*.zst")), `"record":`) != 2 {
		t.Error("the episodes are not both in the run folder and the workers' store")
	}
}

func clusterTakesALongTranscript(t *testing.T, s *site) {
	size := 5 << 20 // more than any message to Temporal may be
	if atFullSize() {
		size = 20 << 20
	}
	var words strings.Builder
	for i := 0; words.Len() < size; i++ {
		fmt.Fprintf(&words, "%x ", i*2654435761)
	}
	model := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply {
		return fakeapi.Reply{Content: "done", Reasoning: words.String()}
	})
	s.worker(nil)
	s.write("rows.jsonl", manyRows(1))
	s.ok(s.with("run", "--dataset", "rows.jsonl", "--model", "m", "--base-url", model.URL, "--scorer", "exact", "--set", "agent.toolsets=[]", "--out", "long")...)
	if messages := s.records("long")[0].Messages; strings.TrimSpace(messages[len(messages)-1].Reasoning) != strings.TrimSpace(words.String()) {
		t.Error("the transcript did not come back whole")
	}
}

// clusterSpeaksTLS puts a gate before Temporal, as a hosted one has.
func clusterSpeaksTLS(t *testing.T, s *site) {
	var plain http.Protocols
	plain.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.temporal.Address})
	proxy.Transport = &http.Transport{Protocols: &plain}
	gate := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer for-temporal" {
			http.Error(w, "no key", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	gate.EnableHTTP2, gate.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	gate.StartTLS()
	defer gate.Close()
	key, err := x509.MarshalPKCS8PrivateKey(gate.TLS.Certificates[0].PrivateKey)
	testenv.Must(t, err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gate.Certificate().Raw})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.write("rows.jsonl", manyRows(1))
	command := []string{
		"run", "--dataset", "rows.jsonl", "--model", "m", "--base-url", testenv.DeadURL(), "--detach", "--store", s.store, "--task-queue", t.Name(),
		"--temporal", gate.Listener.Addr().String(), "--tls-ca", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem",
	}
	wantIn(t, s.start(command...).wantExit(t, 2).stderr.String(), "401")
	s.env = []string{"TEMPORAL_API_KEY=for-temporal"}
	id := strings.TrimSpace(s.ok(command...).stdout.String())
	testenv.Must(t, s.temporal.Command("workflow", "describe", "--workflow-id", id).Run())
}

func clusterRefusesBadFlags(t *testing.T, s *site) {
	s.ok("init", "quickstart")
	for want, args := range map[string][]string{
		"--store is missing":        {"run", "quickstart.yaml", "--temporal", s.temporal.Address},
		"--temporal is missing":     {"run", "quickstart.yaml", "--detach"},
		"with three slashes":        {"worker", "--temporal", s.temporal.Address, "--store", "file://store"},
		"with --temporal-namespace": s.with("worker", "--temporal-namespace", "mars"),
		"does not answer":           s.with("worker", "--tls"),
		"no certificate in PEM":     s.with("worker", "--tls-ca", "quickstart.yaml"),
		"is not a URL":              s.with("worker", "--allow-endpoint", "gpu-1"),
		"--batch must be from":      s.with("run", "quickstart.yaml", "--batch", "10001"),
		"does not have the run":     {"collect", "nothing", "--store", s.store},
	} {
		wantIn(t, s.start(args...).wantExit(t, 2).stderr.String(), want)
	}
	if _, err := os.Stat(s.path("runs")); err == nil {
		t.Error("a command that was refused has made a run folder")
	}
}

func TestClusterAtScale(t *testing.T) {
	// The small run has two legs, on a server that asks for short histories.
	episodes, batch, places, limits := 520, "2", "4", []string{"--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=30"}
	if atFullSize() {
		episodes, batch, places, limits = 100_000, "0", "200", nil
	}
	s := newSite(t, testenv.StartTemporal(t, limits...))
	s.write("rows.jsonl", manyRows(episodes))
	model := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Say("done") })
	// Under a cap each batch reports its cost, which makes for the longest histories.
	s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: []}, scorers: [{kind: exact}], max_cost: 1000,
		model: {name: m, base_url: %q, prices: {input: 1, cached_input: 1, output: 1}}}`, model.URL))
	for range 2 {
		s.worker(nil, "--concurrency", places)
	}
	s.ok(s.with("run", "job.yaml", "--batch", batch)...)
	s.wantOnce("runs/job", episodes)
	var all, largest history
	kinds := map[string]int{}
	for _, h := range s.histories() {
		kinds[h.kind]++
		all.events, all.bytes, largest.events, largest.bytes = all.events+h.events, all.bytes+h.bytes, max(largest.events, h.events), max(largest.bytes, h.bytes)
	}
	t.Logf("%d events and %d bytes in all; at most %d and %d in one history", all.events, all.bytes, largest.events, largest.bytes)
	if largest.events > 10_240 || largest.bytes > 10<<20 { // where Temporal begins to warn
		t.Error("a history is too large")
	}
	if t.Logf("histories: %v", kinds); kinds["volley.run"] < 2 || model.Requests() != episodes {
		t.Errorf("the run did not continue as new, or its %d calls were not one for each episode", model.Requests())
	}
}
