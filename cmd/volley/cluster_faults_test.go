package main

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

// Each fault comes when four of ten episodes are half way on one worker.
func TestClusterFaults(t *testing.T) {
	t.Parallel()
	type scene struct {
		*site
		model             *till
		worker, submitter *process
	}
	again := func(s *scene) { s.submitter = s.start(s.submitter.Args[1:]...) }
	another := func(s *scene) *process { return s.site.worker(nil, "--concurrency", "4", "--allow-host") }
	shared := testenv.StartTemporal(t)
	for name, c := range map[string]struct {
		twice int // at most
		fault func(*testing.T, *scene)
	}{
		"a killed worker": {0, func(t *testing.T, s *scene) {
			testenv.Must(t, s.worker.Process.Kill())
			s.worker.wantExit(t, -1)
			s.model.awaitHangUps(t)
			another(s)
		}},
		"a frozen worker": {8, func(t *testing.T, s *scene) { // the calls that it had made, and those that it makes before it hears
			testenv.Must(t, s.worker.Process.Signal(syscall.SIGSTOP))
			s.site.worker(nil, "--concurrency", "10", "--allow-host")
			s.model.awaitHeld(t, 14)
			s.model.open()
			testenv.Must(t, s.worker.Process.Signal(syscall.SIGCONT))
		}},
		"a drained worker": {0, func(t *testing.T, s *scene) {
			testenv.Must(t, s.worker.Process.Signal(syscall.SIGTERM))
			s.model.open()
			s.worker.wantExit(t, 0)
			testenv.Eventually(t, "its episodes are in", func() bool { return len(s.records("runs/job")) >= 4 })
			another(s)
		}},
		"a killed submitter": {0, func(t *testing.T, s *scene) {
			testenv.Must(t, s.submitter.Process.Kill())
			s.submitter.wantExit(t, -1)
			wantIn(t, s.start("run", "job.yaml").wantExit(t, 2).stderr.String(), "has episodes out on a cluster")
			s.model.open()
			s.model.awaitHeld(t, 10) // with nobody attached
			again(s)
		}},
		"a killed Temporal": {4, func(t *testing.T, s *scene) { // a try that outlasts the heartbeat's limit may be made again
			s.temporal.Kill()
			s.model.open()
			testenv.Eventually(t, "the episodes under way are in", func() bool { return len(s.records("runs/job")) == 4 })
			s.temporal.Start()
		}},
		"a cancelled run": {0, func(t *testing.T, s *scene) {
			s.ok(append([]string{"cancel", "runs/job"}, s.queue()...)...)
			wantIn(t, s.submitter.wantExit(t, 3).stderr.String(), "the run was cancelled")
			s.model.awaitHangUps(t)
			s.model.open()
			s.submitter = s.start("run", "job.yaml") // one machine can finish what the cluster began
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &scene{site: newSite(t, shared), model: newTill(t)}
			if strings.Contains(name, "Temporal") {
				s.temporal = testenv.StartTemporal(t)
			}
			s.write("rows.jsonl", manyRows(10))
			s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, model: {name: m, base_url: %q}, sandbox: {kind: local}, scorers: [{kind: exact}]}`, s.model.URL))
			s.worker, s.submitter = another(s), s.start(s.with("run", "job.yaml")...)
			s.model.awaitHeld(t, 4)
			testenv.Eventually(t, "their replies are in the store", func() bool { return bytes.Count(s.stored("*/work/*/*.zst"), []byte(`"tool_calls":[`)) >= 8 })
			c.fault(t, s)
			s.model.open()
			s.submitter.wantExit(t, 0)
			s.wantOnce("runs/job", 10)
			if _, twice := s.model.count(nil); twice > c.twice {
				t.Errorf("%d replies were bought twice, want at most %d", twice, c.twice)
			} else {
				t.Logf("%d of 40 replies were bought twice", twice)
			}
		})
	}
}
