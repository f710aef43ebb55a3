package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/volley/volley/internal/testenv"
)

// TestFaults is the fault suite. Each fault strikes a run on an engine of the suite's own, and
// [trial.settle] then resumes and checks it. `make faults` runs the full form.
func TestFaults(t *testing.T) {
	kills, rounds := 8, 1
	if os.Getenv("VOLLEY_TEST_FULL") != "" {
		kills, rounds = 200, 3
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("VOLLEY_TEST_SEED"), "1"), 10, 64)
	testenv.Must(t, err)
	t.Logf("VOLLEY_TEST_SEED=%d", seed)
	s := &suite{engine: testenv.StartEngine(t), random: rand.New(rand.NewPCG(seed, 0))}
	start := time.Now()
	s.newTrial(t).settle(0)
	if s.takes = time.Since(start); len(s.clean) != trialTasks || s.clean["t3"] != 0 || s.clean["t4"] != 1 {
		t.Fatalf("with no fault the rewards are %v", s.clean)
	}

	t.Run("kills", func(t *testing.T) {
		runs, twice := 0, 0
		for left := kills; left > 0; runs++ {
			r := s.newTrial(t)
			landed := r.killAtRandom(left)
			r.settle(landed * trialAtOnce)
			left, twice = left-landed, twice+r.answered-trialCalls
		}
		t.Logf("%d kills in %d runs; %d of %d replies were bought twice", kills, runs, twice, runs*trialCalls)
	})
	for _, fault := range []struct {
		name   string
		strike func(*trial)
	}{
		{"a full disk", (*trial).fillTheDisk},
		{"the engine restarts", func(r *trial) { r.restartTheEngine(syscall.SIGTERM) }},
		{"the engine crashes", func(r *trial) { r.restartTheEngine(syscall.SIGKILL) }},
		{"the provider goes", (*trial).loseTheProvider},
		{"a torn shard", (*trial).tearAShard},
		{"a corrupt shard", (*trial).corruptAShard},
		{"two writers", (*trial).startTwoWriters},
		{"a greedy agent", (*trial).exhaustTheLimits},
	} {
		for range rounds {
			t.Run(fault.name, func(t *testing.T) { fault.strike(s.newTrial(t)) })
		}
	}
}

// killAtRandom starts and kills the run until it ends first, or has been killed that often. It returns the kills.
func (r *trial) killAtRandom(most int) (landed int) {
	for ; landed < most; landed++ {
		p := r.run()
		killer := time.AfterFunc(time.Duration(r.random.Int64N(int64(r.takes*2/3))), func() { _ = p.Process.Kill() })
		_ = p.Wait()
		if killer.Stop(); p.ProcessState.Exited() {
			p.wantExit(r.t, 0)
			r.takes -= r.takes / 10
			break
		}
		r.takes += r.takes / 50 // with the line above, about five kills a run, however busy the machine becomes
		r.look()
	}
	return landed
}

func (r *trial) fillTheDisk() {
	testenv.Must(r.t, os.Mkdir(r.path("disk"), 0o750))
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", r.path("disk")).Run() != nil {
		testenv.Skip(r.t, "the right to mount a tmpfs")
	}
	defer func() { testenv.Must(r.t, exec.Command("umount", "--lazy", r.path("disk")).Run()) }()
	p, goOn := r.runUntil(1, trialCalls/2)
	if err := os.WriteFile(r.path("disk/filler"), make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		r.t.Fatalf("filling the disk: %v", err)
	}
	goOn()
	wantIn(r.t, p.wantExit(r.t, 3).stderr.String(), "no space left on device", "the same command resumes")
	r.run().wantExit(r.t, 3)
	testenv.Must(r.t, os.Remove(r.path("disk/filler")))
	r.settle(2 * trialAtOnce)
}

func (r *trial) restartTheEngine(signal syscall.Signal) {
	p, goOn := r.runUntil(trialAtOnce, trialCalls-trialAtOnce*trialTurns)
	time.AfterFunc(time.Duration(r.random.Int64N(int64(200*time.Millisecond))), goOn)
	r.engine.Stop(signal)
	r.engine.Start()
	if _ = p.Wait(); p.ProcessState.ExitCode() != 0 { // its attempts may or may not outlast the restart
		p.wantExit(r.t, 3)
	}
	r.settle(0)
}

func (r *trial) loseTheProvider() {
	p, goOn := r.runUntil(1, trialCalls-1)
	r.provider().Close()
	goOn()
	p.wantExit(r.t, 3)
	r.run().wantExit(r.t, 3)
	r.startProvider()
	r.settle(trialAtOnce)
}

// killLate returns the path and content of the shard of a run that was killed with some episodes finished.
func (r *trial) killLate() (string, []byte) {
	p, goOn := r.runUntil(trialCalls-2*trialTurns, trialCalls-1)
	testenv.Eventually(r.t, "two episodes have finished", func() bool { return len(r.records("disk/run")) >= 2 })
	testenv.Must(r.t, p.Process.Kill())
	p.wantExit(r.t, -1)
	goOn()
	const shard = "disk/run/trajectories/00001.jsonl.zst"
	return shard, []byte(r.read(shard))
}

// tearAShard leaves what a loss of power can: part of the last record, and then zeros. Its replies are in the journal.
func (r *trial) tearAShard() {
	shard, data := r.killLate()
	r.write(shard, string(data[:len(data)-1-r.random.IntN(500)])+strings.Repeat("\x00", r.random.IntN(2)*r.random.IntN(4096)))
	r.settle(trialAtOnce)
}

func (r *trial) corruptAShard() {
	shard, data := r.killLate()
	r.look()
	damaged := []byte(string(data))
	damaged[16+r.random.IntN(500)] ^= 0xff
	r.write(shard, string(damaged))
	wantIn(r.t, r.run().wantExit(r.t, 2).stderr.String(), "00001.jsonl.zst is damaged", "restore it from a copy")
	if r.read(shard) != string(damaged) {
		r.t.Fatal("the damaged shard was changed")
	}
	r.write(shard, string(data))
	r.settle(trialAtOnce)
}

// startTwoWriters starts both at once, and the provider answers neither until one has given way.
func (r *trial) startTwoWriters() {
	release, ended := make(chan struct{}), make(chan *process, 2)
	r.mu.Lock()
	r.release = release
	r.mu.Unlock()
	for _, p := range []*process{r.run(), r.run()} {
		go func() { _ = p.Wait(); ended <- p }()
	}
	wantIn(r.t, (<-ended).wantExit(r.t, 2).stderr.String(), "in use by another volley")
	close(release)
	(<-ended).wantExit(r.t, 0)
	r.settle(0)
}

// exhaustTheLimits has agents do their task, and then fork or allocate without bound. Only
// one that has read both limits back from inside its container is told to.
func (r *trial) exhaustTheLimits() {
	first := r.random.IntN(trialTasks - 1)
	r.mu.Lock()
	r.greedy = func(task int, limits string) string {
		if !strings.Contains(limits, `"`+trialProcesses+`\n`+trialMemory+`\n"`) {
			r.t.Errorf("the limits are %s", limits)
			return "true"
		}
		return map[int]string{
			0: "while :; do sleep $MARK & done",
			1: `awk 'BEGIN { for (s = "x"; ; ) s = s s }'`,
		}[task-first] + "\n:"
	}
	r.mu.Unlock()
	r.settle(0)
	for task, sign := range []string{"can't fork", "Killed"} {
		wantIn(r.t, r.ok("show", "disk/run", "t"+strconv.Itoa(task+first)).stdout.String(), sign)
	}
}
