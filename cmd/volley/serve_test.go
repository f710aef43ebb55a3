package main

import (
	"context"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

func TestServeRefusesStrangersBeforeItBinds(t *testing.T) {
	u := newUser(t)
	u.ok("init", "rl")
	u.env = []string{"VOLLEY_TOKEN="}
	// No port has that number, so nothing is ever bound, and a guard that came second would give another error.
	wantIn(t, u.start("serve", "rl.yaml", "--listen", "0.0.0.0:99999").wantExit(t, 2).stderr.String(), "needs a token")
	u.env = []string{"VOLLEY_TOKEN=short"}
	wantIn(t, u.start("serve", "rl.yaml", "--listen", "127.0.0.1:0").wantExit(t, 2).stderr.String(), "at least 16")
}

func TestATrainerOutlastsAKilledServiceWhoseFolderIsARun(t *testing.T) {
	var stuck atomic.Bool
	stuck.Store(true)
	model := fakeModel(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Turn() == 0 {
			return fakeapi.Run("echo " + []string{"3", "4"}[r.Seed%2] + " >answer.txt")
		}
		if stuck.Load() {
			<-ctx.Done()
		}
		return fakeapi.Say("Done.")
	})
	u := newUser(t)
	u.ok("init", "rl")
	free, err := url.Parse(testenv.DeadURL())
	testenv.Must(t, err)
	args := []string{"serve", "rl.yaml", "--listen", free.Host, "--base-url", model.URL, "--sandbox", "local", "--warm", "2"}
	trainer := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), "-c", `
import sys, volley_client
client = volley_client.Client(sys.argv[1])
for _ in range(2):
    print(client.group("count-errors", samples=2, sampling={"seed": 0})["rewards"])`, "http://"+free.Host)
	var said strings.Builder
	trainer.Dir, trainer.Stdout, trainer.Stderr = u.dir, &said, t.Output()
	testenv.Must(t, trainer.Start())

	service := u.start(args...)
	testenv.Eventually(t, "the second turns", func() bool { return model.Requests() == 4 })
	testenv.Must(t, service.Process.Kill())
	_ = service.Wait()
	stuck.Store(false)
	service = u.start(args...)
	if err := trainer.Wait(); err != nil || said.String() != "[1, 0]\n[1, 0]\n" || model.Requests() != 4+2+4 {
		t.Errorf("got %q after %d requests, %v", &said, model.Requests(), err)
	}
	testenv.Must(t, service.Process.Signal(syscall.SIGTERM))
	service.wantExit(t, 130)

	const run = "runs/rl-serve"
	if s := u.summary(run); s.Finished != 4 || s.Errors != 0 || *s.Variants[0].Mean != 0.5 {
		t.Errorf("%s", s.JSON())
	}
	u.ok("export", run, "--format", "tokens", "--out", "rows.jsonl")
	if rows := u.read("rows.jsonl"); strings.Count(rows, `"advantage":0.5`) != 2 || strings.Count(rows, `"advantage":-0.5`) != 2 {
		t.Errorf("got %s", rows)
	}
	for _, again := range []string{"replay", "score"} {
		if u.ok(again, run, "--out", again); u.summary(again).Finished != 4 || *u.summary(again).Variants[0].Mean != 0.5 {
			t.Errorf("%s: %v", again, u.summary(again))
		}
	}
}
