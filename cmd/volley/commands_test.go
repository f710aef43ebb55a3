package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/internal/ui"
)

func sayDone(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Say("done") }

func TestQuickstart(t *testing.T) {
	u := newUser(t)
	wantIn(t, u.ok("init").stdout.String(), "quickstart", "gsm8k", "humaneval")
	u.ok("init", "quickstart")
	run := u.ok("run", "quickstart.yaml")
	wantIn(t, run.stdout.String(), "the replies were scripted", "8 of 8 finished, 0 in error", "score      0.750")
	if stored := u.read("runs/quickstart/summary.json"); stored != u.ok("report", "runs/quickstart", "--format", "json").stdout.String() {
		t.Errorf("report does not print summary.json:\n%s", stored)
	}
	wantIn(t, u.ok("show", "runs/quickstart", "largest-order").stdout.String(), "call terminal", "largest.txt holds 9")

	// Every command that it suggests works as it is printed.
	server := fakeModel(t, sayDone)
	for line := range strings.Lines(run.stderr.String()) {
		if command, ok := strings.CutPrefix(line, "  volley "); ok {
			args := strings.Fields(strings.NewReplacer("URL", server.URL, "'reward >= 1'", "reward>=1").Replace(command))
			if args[0] == "run" {
				args = append(args, "--sandbox", "local") // this machine may have no other
			}
			u.ok(args...)
		}
	}
	if asked := u.summary("runs/quickstart-real"); strings.Count(u.read("train.jsonl"), "\n") != 6 || asked.Scripted || *asked.Variants[0].Mean != 0 {
		t.Errorf("the export has %d rows, and the real run is %+v", strings.Count(u.read("train.jsonl"), "\n"), asked)
	}

	u.write("quickstart.yaml", "edited")
	if u.start("init", "quickstart").wantExit(t, 2); u.read("quickstart.yaml") != "edited" {
		t.Error("init replaced a file")
	}
}

func TestQuickstartNeedsOnlyAPOSIXShell(t *testing.T) {
	u := newUser(t)
	u.ok("init", "quickstart")
	wantIn(t, u.ok(append(append([]string{"run", "quickstart.yaml"}, u.sandbox("docker")...), "--image", testenv.Busybox)...).stdout.String(), "score      0.750")
}

func TestExamplesPassWithTheOracleAndFailWithNoop(t *testing.T) {
	testenv.Program(t, "python3")
	for _, name := range []string{"quickstart", "gsm8k", "humaneval"} {
		u := newUser(t)
		u.ok("init", name)
		for agent, want := range map[string]string{"oracle": "score      1.000", "noop": "score      0.000"} {
			wantIn(t, u.ok("run", name+".yaml", "--agent", agent, "--sandbox", "local", "--out", agent).stdout.String(), want)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	u := newUser(t)
	for _, cmd := range newRoot(ui.NewConsole(os.Stderr)).Commands() {
		wantIn(t, u.ok(cmd.Name(), "--help").stdout.String(), "Examples:\n  volley "+cmd.Name())
	}
	wantIn(t, u.ok("--version").stdout.String(), "volley version ")
}

func TestBadInputGivesOneMessageAndItsExitCode(t *testing.T) {
	u := newUser(t)
	u.write("rows.jsonl", `{"prompt":"a"}`+"\n")
	u.write("broken.jsonl", `{"prompt":"a"}`+"\n{oops\n")
	u.write("typo.yaml", "dataset: {path: rows.jsonl}\nconcurency: 4\n")
	server := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Fail(401, `{"error":"no key"}`) })
	ask := "run --set agent.toolsets=[] --model m --dataset "
	for _, c := range []struct {
		command string
		code    int
		want    string
	}{
		{"run absent.yaml", 2, "the job file absent.yaml does not exist"},
		{ask + "row.jsonl", 2, "the dataset row.jsonl does not exist: did you mean rows.jsonl?"},
		{"run typo.yaml", 2, `typo.yaml:2: unknown key "concurency": did you mean "concurrency"?`},
		{ask + "broken.jsonl", 2, "broken.jsonl:2: the row is not valid JSON"},
		{ask + "rows.jsonl --set dataset.prompt={{text}}", 2, `rows.jsonl:1: dataset.prompt: in ` + "`text`" + `: there is no "text"`},
		{ask + "rows.jsonl --api-key-env MY_KEY --base-url " + server.URL, 2, "MY_KEY is not set"},
		{ask + "rows.jsonl --base-url " + server.URL, 2, "no key was sent"},
		{ask + "rows.jsonl --base-url " + testenv.DeadURL(), 3, "check that the server is running"},
		{ask + "rows.jsonl --base-url " + strings.TrimSuffix(server.URL, "/v1"), 3, "usually ends in /v1"},
		{"run rows.jsonl", 2, "give it with --dataset"},
		{"run", 2, "give --dataset FILE"},
		{"run --samples many", 2, `--samples: samples must be a whole number, not "many"`},
		{"run --sampels 2", 2, "unknown flag: --sampels"},
		{"report", 2, "the usage is: volley report RUN"},
		{"report runs/absent", 2, "there is no run folder"},
		{"export . --format csv", 2, "choose from atif, axolotl"},
		{"init quikstart", 2, `did you mean "quickstart"?`},
	} {
		p := u.start(strings.Fields(c.command)...).wantExit(t, c.code)
		if got := p.stderr.String(); !strings.HasPrefix(got, "volley: ") || strings.Count(got, "\n") > 3 || !strings.Contains(got, c.want) || p.stdout.Len() > 0 {
			t.Errorf("%s: want one message with %q, got:\n%s%s", c.command, c.want, &p.stdout, got)
		}
	}
}

func TestAMissingImageIsFoundFirst(t *testing.T) {
	u, server := newUser(t), fakeModel(t, sayDone)
	u.sandbox("docker")
	u.write("rows.jsonl", `{"prompt":"a","docker_image":"`+testenv.Busybox+`"}{"prompt":"b","docker_image":"127.0.0.1:1/absent:1"}`)
	p := u.start("run", "--dataset", "rows.jsonl", "--model", "m", "--base-url", server.URL).wantExit(t, 2)
	if wantIn(t, p.stderr.String(), `does not have the image "127.0.0.1:1/absent:1"`); server.Requests() > 0 {
		t.Error("the model was called")
	}
}

func TestDoctor(t *testing.T) {
	u, server := newUser(t), fakeModel(t, sayDone)
	wantIn(t, u.ok("doctor").stdout.String(), "NO  engine      no Docker engine answers", "NO  key")
	u.ok("init", "humaneval")
	job := []string{"doctor", "humaneval.yaml", "--sandbox", "local", "--model", "fake", "--base-url"}
	wantIn(t, u.ok(append(job, server.URL)...).stdout.String(), "ok  dataset     3 tasks", "serves fake", "ok  sandbox     local")
	wantIn(t, u.start(append(job, testenv.DeadURL())...).wantExit(t, 3).stdout.String(), "NO  endpoint", "ok  sandbox")
	if _, err := os.Stat(u.path("runs")); err == nil || server.Requests() > 0 {
		t.Error("the doctor wrote or spent something")
	}
}

func TestShowKeepsEscapeSequencesAsText(t *testing.T) {
	u := newUser(t)
	server := fakeModel(t, func(context.Context, fakeapi.Request) fakeapi.Reply { return fakeapi.Say("\x1b[2J\r\u202ehi") })
	u.write("rows.jsonl", `{"id":"\u001b]0;x\u0007","prompt":"\u009b31m"}`)
	u.ok("run", "--dataset", "rows.jsonl", "--model", "m", "--base-url", server.URL, "--set", "agent.toolsets=[]")
	shown := u.ok("show", "runs/rows").stdout.String() + u.ok("show", "runs/rows", u.records("runs/rows")[0].ID[:8]).stdout.String()
	if wantIn(t, shown, `\x1b[2J\r\u202ehi`); strings.ContainsAny(shown, "\x1b\r\a\u009b\u202e") {
		t.Errorf("%q", shown)
	}
}

func TestOutputsAreWholeOrAbsent(t *testing.T) {
	u := newUser(t)
	u.ok("init", "quickstart")
	u.ok("run", "quickstart.yaml", "--sandbox", "local")
	u.write("train.jsonl", "precious")
	u.start("export", "runs/quickstart", "--where", "task.absent > 1", "--out", "train.jsonl").wantExit(t, 2)
	u.start("export", "runs/quickstart", "--out", "runs/quickstart/trajectories/00001.jsonl.zst").wantExit(t, 2)
	if u.read("train.jsonl") != "precious" || len(u.records("runs/quickstart")) != 8 {
		t.Error("a failed export replaced a file")
	}

	wantIn(t, u.ok("compress", "runs/quickstart", "--max-tokens", "50", "--out", "train.jsonl").stderr.String(), "0 rows from 0 of 8 episodes", "too_long 8")
	wantIn(t, u.read("train.dropped.jsonl"), `"task_id":"count-lines"`, "cannot be made to fit")
	u.ok("compress", "runs/quickstart", "--max-tokens", "5000", "--format", "sharegpt", "--out", "train.jsonl")
	if _, err := os.Stat(u.path("train.dropped.jsonl")); err == nil || u.read("train.jsonl") != u.ok("export", "runs/quickstart", "--format", "sharegpt").stdout.String() {
		t.Error("rows that fit were changed, or the old reasons were left")
	}
}

func TestDuckDBAndZstdReadTheSameRows(t *testing.T) {
	testenv.Program(t, "duckdb")
	u := newUser(t)
	u.ok("init", "quickstart")
	u.ok("run", "quickstart.yaml", "--sandbox", "local", "--limit", "3")
	u.ok("run", "quickstart.yaml", "--sandbox", "local", "--samples", "2")
	shards, _ := filepath.Glob(u.path("runs/quickstart/trajectories/*.jsonl.zst"))
	query := `select to_json(r)::varchar from (select * replace (scores::json as scores, counts::json as counts, tools::json as tools, steps::json as steps,
		task::json as task, sandbox::json as sandbox, strftime(started_at::timestamp, '%xT%X') as started_at) from '` + u.path("runs/quickstart/parquet/*.parquet") + `') r`
	fromJSONL, fromParquet := rows(t, output(t, "zstd", append([]string{"-dc"}, shards...)...)), rows(t, output(t, "duckdb", "-list", "-noheader", "-cmd", "set timezone='UTC'", "-c", query))
	if diff := cmp.Diff(fromJSONL, fromParquet); diff != "" || len(shards) != 2 || len(fromJSONL) != 16 {
		t.Errorf("%d rows in %d shards\n%s", len(fromJSONL), len(shards), diff)
	}
}

// rows decodes JSON lines by id. It drops nulls and empty lists, which Parquet has in place of absent fields.
func rows(t *testing.T, lines string) map[string]any {
	t.Helper()
	var prune func(any)
	prune = func(value any) {
		list, _ := value.([]any)
		for _, item := range list {
			prune(item)
		}
		object, _ := value.(map[string]any)
		for key, item := range object {
			if prune(item); item == nil || cmp.Equal(item, []any{}) {
				delete(object, key)
			}
		}
	}
	byID := map[string]any{}
	for _, line := range slices.Collect(strings.Lines(lines)) {
		var row map[string]any
		testenv.Must(t, json.Unmarshal([]byte(line), &row))
		prune(row)
		row["started_at"] = row["started_at"].(string)[:len("2006-01-02T15:04:05")]
		byID[row["id"].(string)] = row
	}
	return byID
}
