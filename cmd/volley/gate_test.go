package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

// knowing answers with the prompt, unless the model is called bad.
func knowing(_ context.Context, r fakeapi.Request) fakeapi.Reply {
	if r.Model == "bad" {
		return fakeapi.Say("<img src=x> \x1b[2J ]]> no")
	}
	return fakeapi.Say(r.Prompt())
}

func (u *user) quiz(url string, ids ...string) {
	var rows string
	for _, id := range ids {
		rows += `{"id":` + jsontext.String(id) + `,"prompt":"p","target":"p"}` + "\n"
	}
	u.write("rows.jsonl", rows)
	u.write("quiz.yaml", "dataset: {path: rows.jsonl}\nagent: {toolsets: []}\nscorers: [{kind: exact}]\nmodel: {name: good, base_url: '"+url+"'}")
}

func TestHostileIDsStayTextInEveryFormat(t *testing.T) {
	ids := []string{`=HYPERLINK("x")`, "+1+1", "@team", "<script>alert(1)</script>", "a|b\\|c", "[x](javascript:1) ![](y)", "**b** _i_ `c` ~~s~~ $m$", "http://example.com www.example.com a@example.com", `]]>&amp;"'`}
	u := newUser(t)
	u.quiz(fakeModel(t, knowing).URL, ids...)
	u.ok("run", "quiz.yaml", "--set", "sweep.model.name=[good, bad]")
	for _, c := range []struct {
		args            []string
		exit, idColumn  int
		cases, failures int
	}{{[]string{"report", "runs/quiz"}, 0, 1, 18, 9}, {[]string{"compare", "runs/quiz"}, 1, 0, 10, 10}} {
		write := func(format string) string {
			u.start(append(c.args, "--format", format, "--out", "out")...).wantExit(t, c.exit)
			return u.path("out")
		}
		write("csv")
		rows, err := csv.NewReader(strings.NewReader(u.read("out"))).ReadAll()
		testenv.Must(t, err)
		for _, row := range rows[1:] {
			if id := row[c.idColumn]; strings.ContainsAny(id[:1], "=+-@") || !slices.Contains(ids, strings.TrimPrefix(id, "'")) {
				t.Errorf("%s, csv: %q", c.args[0], id)
			}
		}

		page := output(t, "cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough", write("markdown"))
		for _, tag := range regexp.MustCompile(`<(\w+)`).FindAllStringSubmatch(page, -1) {
			if !slices.Contains(strings.Fields("h2 h3 ul li strong table thead tbody tr th td"), tag[1]) {
				t.Errorf("%s, markdown: a <%s> in\n%s", c.args[0], tag[1], page)
			}
		}
		for _, id := range ids {
			wantIn(t, strings.ReplaceAll(html.UnescapeString(page), "\u2060", ""), "<td>"+id+"</td>")
		}

		if exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", "import junitparser").Run() != nil {
			testenv.Skip(t, "Debian's python3-junitparser")
		}
		var read struct {
			Names    []string
			Failures int
		}
		testenv.Must(t, json.Unmarshal([]byte(output(t, "/usr/bin/python3", absolute(t, "testdata/read_junit.py"), write("junit"))), &read))
		if len(read.Names) != c.cases || read.Failures != c.failures || slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(read.Names, id) }) {
			t.Errorf("%s, junit: %+v", c.args[0], read)
		}
	}
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	full, err := filepath.Abs(path)
	testenv.Must(t, err)
	return full
}

// gate runs the action's script, and returns the job summary.
func (u *user) gate(code int, inputs ...string) string {
	u.t.Helper()
	self, err := os.Executable()
	testenv.Must(u.t, err)
	u.write("summary.md", "")
	u.write("outputs", "")
	p := &process{Cmd: exec.CommandContext(u.t.Context(), testenv.Program(u.t, "bash"), absolute(u.t, "../../.github/actions/gate/gate.sh"))}
	p.Dir, p.Stdout, p.Stderr = u.dir, &p.stdout, &p.stderr
	p.Env = slices.Concat(os.Environ(), []string{asMain + "=1", "GATE_VOLLEY=" + self, "GITHUB_STEP_SUMMARY=summary.md", "GITHUB_OUTPUT=outputs"}, inputs)
	testenv.Must(u.t, p.Start())
	p.wantExit(u.t, code)
	wantIn(u.t, u.read("outputs"), fmt.Sprint("exit-code=", code))
	return u.read("summary.md")
}

func TestTheGateAction(t *testing.T) {
	u := newUser(t)
	u.quiz(fakeModel(t, knowing).URL, strings.Split("abcdefgh", "")...)
	job, base := "GATE_JOB=quiz.yaml", "GATE_BASELINE=baseline.json"
	wantIn(t, u.gate(2, job, base), "The baseline does not exist")
	u.gate(0, job, "GATE_FAIL_UNDER=1")
	u.write("baseline.json", u.read("runs/gate/baseline.json"))
	wantIn(t, u.gate(0, job, base), "Comparison: inconclusive", "8 of 8 finished")
	wantIn(t, u.gate(1, job, base, "GATE_SET=model.name=bad\nagent.system=$(touch ran) a b\n"), "Comparison: worse", "(touch ran) a b")
	wantIn(t, u.read("runs/gate/junit.xml"), `failures="8"`)
	u.gate(1, job, "GATE_FAIL_UNDER=0.5", "GATE_SET=model.name=bad")
	wantIn(t, u.gate(3, job, base, "GATE_SET=model.name=bad\nscorers=[{kind: program, run: 'false'}]\nattempts=1"), "no verdict")
	wantIn(t, u.gate(2, job, base, "GATE_SET=sampels=2"), "did not run the job")
}

func TestTheExampleWorkflowsGatePasses(t *testing.T) {
	summary := newUser(t).gate(0, "GATE_JOB="+absolute(t, "../../configs/quickstart.yaml"), "GATE_BASELINE="+absolute(t, "../../.github/quickstart-baseline.json"))
	wantIn(t, summary, "0 worse, 0 better, 8 the same")
}

func TestAReportOfARunThatIsStillGoing(t *testing.T) {
	release := make(chan struct{})
	u := newUser(t)
	u.quiz(fakeModel(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Model == "slow" {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return knowing(ctx, r)
	}).URL, "a", "b")
	running := u.start("run", "quiz.yaml", "--set", "sweep.model.name=[good, slow]")
	testenv.Eventually(t, "the quick variant", func() bool { return len(u.records("runs/quiz")) == 2 })
	wantIn(t, u.ok("report", "runs/quiz").stdout.String(), "2 of 4 finished, 0 in error, 2 to go")
	u.start("report", "runs/quiz", "--fail-under", "0").wantExit(t, exitUnfinished)
	u.start("report", "runs/quiz", "--format", "baseline").wantExit(t, exitUnfinished)
	u.start("compare", "runs/quiz").wantExit(t, exitUnfinished)
	close(release)
	running.wantExit(t, 0)
	u.ok("report", "runs/quiz", "--fail-under", "1")
	u.ok("compare", "runs/quiz")
}

func TestDebuggingOneTask(t *testing.T) {
	for _, kind := range []string{"docker", "namespace", "local"} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			u.write("rows.jsonl", `{"id":"a","prompt":"p"}`+"\n"+`{"id":"b","prompt":"p"}`)
			u.write("job.yaml", "dataset: {path: rows.jsonl, limit: 1, solution: 'echo {{ id }} >left; ln -s /etc link'}\nagent: {kind: oracle}\nsamples: 3")
			run := append([]string{"run", "job.yaml", "--keep-sandbox"}, u.sandbox(kind)...)
			u.start(run...).wantExit(t, exitBadInput)
			wantIn(t, u.start(append(run, "--task", "c")...).wantExit(t, exitBadInput).stderr.String(), `names "c"`)
			said := u.ok(append(run, "--task", "b")...).stderr.String()
			records := u.records("runs/job-debug")
			if len(records) != 1 {
				t.Fatalf("%d records", len(records))
			}
			if kind != "docker" {
				wantIn(t, u.read("runs/job-debug/sandboxes/"+records[0].ID+"-1/left"), "b")
				return
			}
			t.Setenv("DOCKER_HOST", testenv.Docker(t))
			name := regexp.MustCompile(`volley-kept-\w+`).FindString(said)
			u.ok(append([]string{"run", "job.yaml", "--task", "a"}, u.sandbox(kind)...)...) // its sweep must spare the copy
			wantIn(t, output(t, "docker", "exec", name, "cat", "left"), "b")
			output(t, "docker", "rm", "-fv", name)
			output(t, "docker", "rmi", name)
		})
	}
}

func TestOneTaskIsRunOnceWhateverAVariantSays(t *testing.T) {
	u := newUser(t)
	u.quiz(fakeModel(t, knowing).URL, "a", "b")
	u.write("quiz.yaml", u.read("quiz.yaml")+"\nvariants: {many: {samples: 3}}")
	wantIn(t, u.ok("run", "quiz.yaml", "--task", "a", "--dry-run").stdout.String(), "1 planned")
}
