package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

const (
	trialTasks, trialTurns, trialAtOnce = 9, 3, 3
	trialCalls                          = trialTasks * trialTurns
	trialProcesses, trialMemory         = "64", "67108864"
)

// suite is what the trials of the fault suite share.
type suite struct {
	engine *testenv.Engine
	random *rand.Rand
	clean  map[string]float64 // the rewards of a run with no fault
	takes  time.Duration      // that run, and then whatever makes kills land
}

// trial is one run folder, and the provider that it pays.
type trial struct {
	*user
	*suite
	busy    sleeper
	servers []*fakeapi.Server

	mu       sync.Mutex
	answered int
	finished map[string]time.Time // each task that was seen to have a record, and when that episode began
	holdAt   int                  // the call from which on the provider makes all wait,
	held     chan struct{}        // which closes this,
	release  chan struct{}        // until this is closed
	greedy   func(task int, limits string) (command string)
}

func (s *suite) newTrial(t *testing.T) *trial {
	r := &trial{user: newUser(t), suite: s, busy: newSleeper(), finished: map[string]time.Time{}}
	r.env = append(r.env, "DOCKER_HOST="+s.engine.Host)
	r.write("rows.jsonl", taskRows(0, 1, 2, 3, 4, 5, 6, 7, 8))
	r.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, model: {name: m, backoff: 50ms, outage_timeout: 1s}, concurrency: %d,
		sandbox: {kind: docker, image: %q, processes: %s, memory: %s, env: {MARK: %q}},
		scorers: [{kind: command, run: '[ "$(cat result)" = {{ prompt }} ]'}]}`, trialAtOnce, testenv.Busybox, trialProcesses, trialMemory, r.busy.seconds))
	r.startProvider()
	return r
}

func (r *trial) startProvider() { r.servers = append(r.servers, fakeModel(r.t, r.answer)) }

func (r *trial) provider() *fakeapi.Server { return r.servers[len(r.servers)-1] }

// answer gets each third task wrong, and has one leave a process behind, so that it is graded on a copy.
func (r *trial) answer(ctx context.Context, request fakeapi.Request) fakeapi.Reply {
	if !r.admit(ctx, "t"+request.Prompt()) {
		return fakeapi.Reply{}
	}
	task, _ := strconv.Atoi(request.Prompt())
	switch turn := request.Turn(); {
	case turn == 0:
		result := map[bool]int{true: -1, false: task}[task%3 == 0]
		return fakeapi.Run(fmt.Sprintf("echo %d >result; cd /sys/fs/cgroup; cat pids.max pids/pids.max memory.max memory/memory.limit_in_bytes 2>/dev/null; cd - >/dev/null", result))
	case turn > 1:
		return fakeapi.Say("done")
	case r.greedy != nil:
		return fakeapi.Run(r.greedy(task, request.Last()))
	case task == 4:
		return fakeapi.Run("sleep $MARK >/dev/null 2>&1 &")
	}
	return fakeapi.Run("seq 2000; cat result")
}

// admit counts a call, and reports whether its client is still there.
func (r *trial) admit(ctx context.Context, task string) bool {
	r.mu.Lock()
	if _, done := r.finished[task]; done {
		r.t.Errorf("%s had finished, and the model was asked about it again", task)
	}
	if release := r.release; release != nil && r.answered >= r.holdAt {
		if r.held != nil {
			close(r.held)
			r.held = nil
		}
		r.mu.Unlock()
		select {
		case <-release:
		case <-ctx.Done():
			return false
		}
		r.mu.Lock()
	}
	defer r.mu.Unlock()
	r.answered++
	return true
}

func (r *trial) run() *process {
	return r.start("run", "job.yaml", "--out", "disk/run", "--base-url", r.provider().URL)
}

// runUntil starts the run, and returns once it has had a random number of replies, from least to most.
// The provider gives no more until goOn is called.
func (r *trial) runUntil(least, most int) (_ *process, goOn func()) {
	r.t.Helper()
	held, release := make(chan struct{}), make(chan struct{})
	r.mu.Lock()
	r.holdAt, r.held, r.release = least+r.random.IntN(most-least+1), held, release
	r.mu.Unlock()
	p := r.run()
	select {
	case <-held:
	case <-time.After(3 * time.Minute):
		r.t.Fatalf("the run did not come to call %d", r.holdAt)
	}
	return p, sync.OnceFunc(func() { close(release) })
}

// look reads the folder. What had finished must be there still, once, and as it was.
func (r *trial) look() []*trajectory.Record {
	r.t.Helper()
	records, now := r.records("disk/run"), map[string]time.Time{}
	for _, record := range records {
		if _, twice := now[record.TaskID]; twice {
			r.t.Fatalf("%s has two records", record.TaskID)
		}
		now[record.TaskID] = record.StartedAt
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for task, began := range r.finished {
		if !now[task].Equal(began) {
			r.t.Fatalf("the record of %s was lost or replaced", task)
		}
	}
	r.finished = now
	return records
}

// settle resumes the run, and checks all that must hold after any fault. The fault may have
// cost as many replies as lost: those that had left the provider, and not yet reached the disk.
func (r *trial) settle(lost int) {
	r.t.Helper()
	r.look()
	r.run().wantExit(r.t, 0)
	var used, ofSteps, billed trajectory.Usage
	rewards, replies := map[string]float64{}, 0
	for _, record := range r.look() {
		rewards[record.TaskID], used, replies = *record.Reward, used.Add(record.Usage), replies+len(record.Steps)
		for _, step := range record.Steps {
			ofSteps = ofSteps.Add(step.Usage)
		}
	}
	if r.clean == nil {
		r.clean = rewards
	} else if !maps.Equal(rewards, r.clean) {
		r.t.Errorf("the rewards are %v, and with no fault %v", rewards, r.clean)
	}
	for _, server := range r.servers {
		input, output := server.Billed()
		billed = billed.Add(trajectory.Usage{InputTokens: input, OutputTokens: output})
	}
	s := r.summary("disk/run")
	if s.Usage != used || ofSteps != used || used.InputTokens > billed.InputTokens || lost == 0 && used != billed {
		r.t.Errorf("usage: %+v in the summary, %+v in the records, %+v in their steps and %+v billed", s.Usage, used, ofSteps, billed)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answered-replies > lost {
		r.t.Errorf("%d replies were bought, and %d used; at most %d could be lost", r.answered, replies, lost)
	}
	if stored := r.read("disk/run/summary.json"); stored != string(s.JSON()) || s.Finished != trialTasks {
		r.t.Errorf("summary.json is\n%s\nand the records give\n%s", stored, s.JSON())
	}
	if left := r.engine.Left(); len(left) > 0 || r.busy.count(r.t) > 0 {
		r.t.Fatalf("the engine has %v, and %d processes are left", left, r.busy.count(r.t))
	}
}
