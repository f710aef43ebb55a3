package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestImportedTauBenchGivesItsPublishedFigures(t *testing.T) {
	u := newUser(t)
	u.ok("import", testenv.Data(t, "trajectories/tau-bench/gpt-4o-airline.json"), "--out", "tau")
	v := u.summary("tau").Variants[0]
	got := fmt.Sprintf("%d %d %.3f %.3f %.3f %.3f", v.Tasks, v.Scored, v.PassAll[1], v.PassAll[2], v.PassAll[3], v.PassAll[4])
	if got != "50 200 0.420 0.273 0.220 0.200" {
		t.Errorf("got %s", got)
	}
}

func TestEveryCommandWorksOnAnImportedRun(t *testing.T) {
	row := func(prompt, answer string, reward int) string {
		return fmt.Sprintf(`{"messages":[{"role":"user","content":%q},{"role":"assistant","content":%q}],"reward":%d}`+"\n", prompt, answer, reward)
	}
	u := newUser(t)
	u.write("a.txt", row("2+2", "4", 1)+row("2+2", "five", 0)+row("3+3", "6", 1))
	wantIn(t, u.ok("import", "a.txt").stdout.String(), "0.750", "over 2 tasks")
	wantIn(t, u.start("import", "a.txt").wantExit(t, exitBadInput).stderr.String(), "--fresh")
	u.ok("import", "a.txt", "--fresh")
	u.ok("show", "runs/a", u.records("runs/a")[0].TaskID)
	if rows := u.ok("export", "runs/a", "--where", "{{ reward == 1 }}").stdout.String(); strings.Count(rows, "\n") != 2 {
		t.Errorf("exported %s", rows)
	}
	rule := "scorers=[{kind: expr, expr: 'len(output) == 1'}]"
	if first := u.ok("score", "runs/a", "--set", rule).stderr.String(); strings.Contains(first, "--fresh") {
		t.Errorf("a first scoring says %s", first)
	}
	wantIn(t, u.ok("score", "runs/a", "--set", rule).stderr.String(), "if a grader's program or server has changed since, give --fresh")
	wantIn(t, u.ok("compare", "runs/a", "runs/a-scored").stdout.String(), "2 the same")
	wantIn(t, u.start("replay", "runs/a").wantExit(t, exitBadInput).stderr.String(), "no scorers")
	wantIn(t, u.ok("replay", "runs/a", "--set", rule, "--sandbox", "local").stdout.String(), "0 changed")

	u.write("bad.jsonl", row("1", "1", 1)+"{\n")
	wantIn(t, u.start("import", "a.txt", "bad.jsonl", "--out", "runs/a", "--fresh").wantExit(t, exitBadInput).stderr.String(), "bad.jsonl:2")
	if entries, _ := os.ReadDir(u.path("runs")); len(entries) != 4 || u.summary("runs/a").Finished != 3 {
		t.Errorf("a failed import left %v", entries)
	}
}
