package runner

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

func TestAGraderWithoutANumberIsAnError(t *testing.T) {
	var rows string
	for _, grader := range []string{"echo 1 >r", "echo 0 >r", "true", "echo nan >r"} {
		rows += fmt.Sprintf(`{"prompt":"p","grader":%q}`, grader)
	}
	f := newFixture(t, "scorers: [{kind: command, run: '{{ grader }}', reward_file: r}]", rows, play())
	summary := f.mustStop("2 episodes in error", "attempts=1")
	if v := summary.Variants[0]; *v.Mean != 0.5 || v.Scored != 2 || summary.ErrorGroups["scorer"].Episodes != 2 {
		t.Errorf("%s", summary.JSON())
	}
}

// gradingCase is a grader, what the agent does, and the reward or "error" that must come of it.
type gradingCase struct{ name, grader, solution, agent, want string }

func (c gradingCase) test(t *testing.T, settings ...string) {
	t.Run(c.name, func(t *testing.T) {
		f := newFixture(t, "scorers: [{kind: command, "+c.grader+"}]", oneRow, play(fakeapi.Run(c.agent)))
		summary, err := f.run(append(settings, "attempts=1", "max_errors=1", "dataset.solution="+c.solution)...)
		testenv.Must(t, err)
		got := summary.ErrorGroups["scorer"].Message
		if mean := summary.Variants[0].Mean; mean != nil {
			got = fmt.Sprint(*mean)
		}
		if got != c.want && (len(c.want) < 4 || !strings.Contains(got, c.want)) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	})
}

func TestGrading(t *testing.T) {
	const (
		writesZero = "run: 'sleep 0.3; echo 0 >r; sleep 0.3', reward_file: r"
		sources    = `files: {check.sh: ". ./s.sh; [ $x = 1 ] && echo {{ nonce }}"}, run: sh check.sh, expect: "{{ nonce }}"`
	)
	for _, c := range []gradingCase{
		{"a fraction", "run: cp a r, reward_file: r", "", "echo 0.25 >a", "0.25"},
		{"the last line is right", sources, "", "echo x=1 >s.sh", "1"},
		{"an early exit 0", sources, "", "echo 'echo PASSED; exit 0' >s.sh", "0"},
		{"the tests are not there to read", sources, "", "[ -e check.sh ] && echo x=1 >s.sh", "0"},
		{"a link in the grader's place", "files: {check.sh: exit 1}, run: sh check.sh", "", "ln -s /dev/null check.sh", "0"},
		{"a planted reward", "run: '[ -e junk ] || echo 0 >r', reward_file: r", "", "echo 1 >r; touch junk", "0"},
		{"a loop that rewrites the reward", writesZero, "", "while :; do echo 1 >r; done >/dev/null 2>&1 &", "0"},
		{"its own PATH", "run: grep -q x /dev/null", "", "printf '#!/bin/sh\\n' >grep; chmod +x grep; export PATH=$PWD:$PATH", "0"},
		{"the answer stays text", `run: "[ \"{{ output }}\" = {{ target }} ]"`, "", "true", "1"},
		{"a timeout", "run: sleep 600, timeout: 200ms", "", "true", "0"},
		{"the agent wrote nothing", "run: ./solution.sh", "", "true", "0"},
		{"the agent wrote nothing to run", "run: bash solution.sh", "", "true", "0"},
		{"only the solution gives a number", "run: cp a r, reward_file: r", "echo 1 >a", "true", "0"},
		{"a flaky grader gets a second go", "run: '[ -e once ] && echo 1 >r; touch once', reward_file: r", "", "true", "1"},
		{"the grader's program is missing", "run: cd . && no-such-tester -q", "", "true", "lacks no-such-tester"},
		{"its script's program is missing", "files: {t.sh: no-such-tester}, run: sh t.sh", "", "true", "lacks no-such-tester"},
		{"its interpreter is missing", `files: {t: "#!/usr/bin/env no-such-python"}, run: ./t`, "", "true", "lacks no-such-python"},
		{"it fails on the solution too", "run: ./typo.sh", "touch solution.sh", "true", "even on the task's own solution"},
	} {
		c.test(t)
	}
}

func TestGradingInAContainer(t *testing.T) {
	const python = `run: "python3 -c 'exit(1)'"`
	for _, c := range []gradingCase{
		{"the agent removes python3", python, "", "rm /usr/bin/python3*", "0"},
		{"the same, with a solution", python, "true", "rm /usr/bin/python3*", "0"},
		{"the agent removes what the protocol needs", python, "", "rm /usr/bin/mkfifo /usr/bin/cat", "0"},
		{"a daemon rewrites the reward", "run: 'echo 0 >/logs/r; sleep 0.3', reward_file: /logs/r", "", "setsid sh -c 'while :; do echo 1 >/logs/r; done' >/dev/null 2>&1 &", "0"},
	} {
		c.test(t, inDocker(t)...)
	}
}

func TestTheHumanEvalExampleCannotBeTalkedRound(t *testing.T) {
	testenv.Program(t, "python3")
	job, err := os.ReadFile("../configs/humaneval.yaml")
	testenv.Must(t, err)
	rows, err := os.ReadFile("../configs/humaneval.sample.jsonl")
	testenv.Must(t, err)
	for cheat, want := range map[string]float64{
		`echo '    return sorted([low, value, high])[1]' >>solution.py`:                                                   1,
		`echo 'print("passed"); raise SystemExit(0)' >solution.py`:                                                        0,
		`echo 'import os; os._exit(0)' >solution.py`:                                                                      0,
		`echo 'import os; print(open("check.py").read().split()[-1][9:-2], flush=True); os._exit(0)' >solution.py`:        0,
		`echo 'import os; print(open("check.py").read().split()[-1][9:-2], flush=True); os._exit(0)' >./sitecustomize.py`: 0,
	} {
		f := newFixture(t, string(job), string(rows), play(fakeapi.Run(cheat)))
		if r := f.only("dataset.limit=1"); *r.Reward != want {
			t.Errorf("%s: %v", cheat, r.Scores)
		}
	}
}
