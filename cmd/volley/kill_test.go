package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

// sleeper is a command that keeps a sandbox busy, and can be found from outside.
type sleeper struct{ seconds string }

func newSleeper() sleeper { return sleeper{fmt.Sprint("600.", 1e8+rand.N(900_000_000))} }

func (s sleeper) count(t *testing.T) (n int) {
	t.Helper()
	for line := range strings.Lines(output(t, "ps", "-A", "-o", "args=")) {
		if strings.TrimSpace(line) == "sleep "+s.seconds {
			n++
		}
	}
	return n
}

// containers counts those that were given the sleeper's mark, in any state.
func (s sleeper) containers(t *testing.T) (n int) {
	t.Helper()
	engine, err := client.NewClientWithOpts(client.WithHost(testenv.Docker(t)), client.WithAPIVersionNegotiation())
	testenv.Must(t, err)
	defer engine.Close()
	list, err := engine.ContainerList(t.Context(), container.ListOptions{All: true})
	testenv.Must(t, err)
	for _, c := range list {
		if info, err := engine.ContainerInspect(t.Context(), c.ID); err == nil && slices.Contains(info.Config.Env, "MARK="+s.seconds) {
			n++
		}
	}
	return n
}

func taskRows(ids ...int) (rows string) {
	for _, id := range ids {
		rows += fmt.Sprintf(`{"id":"t%d","prompt":"%[1]d"}`+"\n", id)
	}
	return rows
}

func TestSandboxesGoWithTheirRunAndNobodyElses(t *testing.T) {
	for _, kind := range []string{"docker", "namespace", "local"} {
		for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
			t.Run(fmt.Sprint(kind, " ", signal), func(t *testing.T) {
				u := newUser(t)
				flags, temp := u.sandbox(kind), t.TempDir()
				u.env = append(u.env, "TMPDIR="+temp)
				u.write("rows.jsonl", taskRows(1, 2, 3, 4))
				server := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Run("sleep $MARK") })
				start := func(s sleeper, out string, n int) *process {
					p := u.start(append([]string{
						"run", "--dataset", "rows.jsonl", "--model", "m", "--base-url", server.URL, "--limit", fmt.Sprint(n), "--out", out, "--set", "sandbox.env.MARK=" + s.seconds,
					}, flags...)...)
					testenv.Eventually(t, "the episodes sleep", func() bool { return s.count(t) == n })
					return p
				}
				mine, theirs := newSleeper(), newSleeper()
				p, neighbour := start(mine, "mine", 4), start(theirs, "theirs", 1)
				wantIn(t, u.start(p.Args[1:]...).wantExit(t, 2).stderr.String(), "in use by another volley")

				testenv.Must(t, p.Process.Signal(signal))
				p.wantExit(t, code)
				testenv.Eventually(t, "the sandboxes are gone", func() bool {
					folders, _ := os.ReadDir(temp)
					return mine.count(t) == 0 && len(folders) <= 1 && (kind != "docker" || mine.containers(t) == 0)
				})
				if s := u.summary("mine"); theirs.count(t) != 1 || s.Finished+s.Errors != 0 {
					t.Errorf("the neighbour has %d sleepers, and the run %d records and %d errors", theirs.count(t), s.Finished, s.Errors)
				}
				testenv.Must(t, neighbour.Process.Signal(syscall.SIGTERM))
				neighbour.wantExit(t, 130)
			})
		}
	}
}

func TestTheSecondInterruptDoesNotWait(t *testing.T) {
	u := newUser(t)
	u.write("rows.jsonl", taskRows(1))
	server := fakeModel(t, func(ctx context.Context, _ fakeapi.Request) fakeapi.Reply { <-ctx.Done(); return fakeapi.Reply{} })
	p := u.start("run", "--dataset", "rows.jsonl", "--model", "m", "--base-url", server.URL, "--set", "agent.toolsets=[]")
	testenv.Eventually(t, "the model is asked", func() bool { return server.Requests() == 1 })
	testenv.Must(t, p.Process.Signal(syscall.SIGINT))
	testenv.Must(t, p.Process.Signal(syscall.SIGTERM)) // two of one kind could merge
	if got := p.wantExit(t, 130).stderr.String(); strings.Contains(got, "the same command resumes") {
		t.Errorf("it stopped in its own time:\n%s", got)
	}
}

// TestKillAndResume kills a run when five of its ten episodes have finished, two wait
// for the model in mid-episode, and two are busy in their sandboxes.
func TestKillAndResume(t *testing.T) {
	ten := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	for _, kind := range []string{"docker", "namespace"} {
		for name, c := range map[string]struct {
			rows    []int
			samples int
		}{
			"the same command": {ten, 1},
			"reordered":        {[]int{9, 3, 7, 1, 5, 0, 8, 2, 6, 4}, 1},
			"extended":         {append([]int{11, 10}, ten...), 1},
			"more samples":     {ten, 2},
		} {
			t.Run(kind+", "+name, func(t *testing.T) {
				u, busy := newUser(t), newSleeper()
				var killed atomic.Bool
				var waiting atomic.Int32
				var answered sync.Map
				server := fakeModel(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
					if (r.Prompt() == "5" || r.Prompt() == "6") && r.Turn() == 2 && !killed.Load() {
						waiting.Add(1)
						<-ctx.Done()
						return fakeapi.Reply{}
					}
					call := fmt.Sprintf("task %s, sample %d, turn %d", r.Prompt(), r.Seed, r.Turn())
					if _, twice := answered.LoadOrStore(call, true); twice {
						t.Errorf("bought twice: %s", call)
					}
					return []fakeapi.Reply{
						fakeapi.Run("cd /tmp; echo " + r.Prompt() + " >>file; hostname; pwd; seq 20000"),
						fakeapi.Run("case " + r.Prompt() + " in 7|8) sleep $BUSY;; esac; cat file >/workspace/result"),
						fakeapi.Say("done"),
					}[r.Turn()]
				})
				u.write("rows.jsonl", taskRows(ten...))
				u.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, model: {name: m, seed: 0, base_url: %q}, concurrency: 4,
					sandbox: {env: {MARK: %q}, pass_env: [BUSY]}, scorers: [{kind: command, run: '[ "$(cat result)" = {{ prompt }} ]'}]}`, server.URL, busy.seconds))
				command := append([]string{"run", "job.yaml"}, u.sandbox(kind)...)
				u.env = append(u.env, "BUSY="+busy.seconds)
				p := u.start(command...)
				testenv.Eventually(t, "the run is half way", func() bool { return waiting.Load() == 2 && busy.count(t) == 2 && len(u.records("runs/job")) == 5 })
				testenv.Must(t, p.Process.Kill())
				p.wantExit(t, -1)
				killed.Store(true)
				testenv.Eventually(t, "the busy sandboxes are gone", func() bool { return busy.count(t) == 0 })

				shard := u.path(filepath.Join("runs", "job", "trajectories", "00001.jsonl.zst"))
				info, err := os.Stat(shard)
				testenv.Must(t, err)
				testenv.Must(t, os.Truncate(shard, info.Size()-20)) // as if the kill had torn the last record
				u.write("rows.jsonl", taskRows(c.rows...))
				u.env = append(u.env, "BUSY=0")
				u.ok(append(command, "--samples", fmt.Sprint(c.samples))...)

				episodes := map[string]bool{}
				for _, record := range u.records("runs/job") {
					episodes[record.ID] = true
				}
				s, want := u.summary("runs/job"), len(c.rows)*c.samples
				input, output := server.Billed()
				if len(episodes) != want || s.Finished != want || *s.Variants[0].Mean != 1 || s.Usage.InputTokens != input || s.Usage.OutputTokens != output {
					t.Errorf("%d episodes, want %d, for which %d and %d tokens were billed:\n%s", len(episodes), want, input, output, s.JSON())
				}
				if kind == "docker" && busy.containers(t) > 0 {
					t.Errorf("%d containers are left", busy.containers(t))
				}
			})
		}
	}
}
