package datasets

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func load(t *testing.T, content string, config Config) (tasks []*Task, err error) {
	t.Helper()
	config.Path = filepath.Join(t.TempDir(), "rows.jsonl")
	testenv.Must(t, os.WriteFile(config.Path, []byte(content), 0o600))
	for task, err := range Tasks(t.Context(), config) {
		if err != nil {
			return tasks, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func TestBadInputNamesThePlace(t *testing.T) {
	const good = `{"prompt":"a"}` + "\n"
	for _, c := range []struct {
		content string
		config  Config
		want    string
	}{
		{good + "5\n", Config{}, "rows.jsonl:2: the row is 5, not a JSON object"},
		{good, Config{Where: "prompt == 'b'"}, "dataset.where is true of no task"},
		{good, Config{Where: "promt == 'b'"}, "rows.jsonl:1: dataset.where"},
		{good, Config{Offset: 1}, "only 1 task"},
		{good + `{"text":"a"}`, Config{}, "rows.jsonl:2: the row has no prompt"},
		{`{"data":[{"prompt":"a"}]}`, Config{}, `if the rows are in "data"`},
		{`{"question":null}`, Config{}, "the row's question is null"},
		{`{"prompt":" "}`, Config{}, "the prompt is empty"},
		{`{"messages":[{"from":"human"}]}`, Config{}, `has the role ""`},
		{`{"messages":[{"role":"user","content":"q"},{"role":"assistant","content":"a"}]}`, Config{}, "ends with the assistant's"},
		{`{"id":1,"prompt":"a"}` + "\n" + `{"id":"1","prompt":"b"}`, Config{}, `rows.jsonl:2: the id "1" is also that of task 1`},
		{good, Config{Prompt: "{{ promt }}"}, `rows.jsonl:1: dataset.prompt: in ` + "`promt`" + `: there is no "promt": did you mean "prompt"?`},
		{good, Config{Target: "prompt"}, `write "{{ prompt }}"`},
		{good, Config{Setup: "echo {{ prompt"}, "dataset.setup"},
		{good, Config{Files: Files{From: "{{ prompt }}"}}, "an object of names and texts"},
		{good, Config{Files: Files{Named: map[string]string{"..": ""}}}, "not the name of a file"},
	} {
		if _, err := load(t, c.content, c.config); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %q", c.content, err, c.want)
		}
	}
}

func TestMapping(t *testing.T) {
	tasks, err := load(t, `{"n":1,"Docker_Image ":"img","code":"it's","chat":[{"role":"user","content":"q"},{"role":"assistant","content":"a"},{"role":"user","content":"r"}]}
		not read, because of the limit`, Config{
		Limit: 1, ID: "t{{ n }}", Prompt: "{{ chat }}", Target: "{{ n * 2 }}", Setup: "{{ code }}", Solution: "echo {{ code }}",
		Files: Files{Named: map[string]string{"{{ n }}.py": "{{ code }}\n"}},
	})
	testenv.Must(t, err)
	want := []*Task{{
		ID: "t1", Target: new("2"), Sandbox: Needs{Image: "img"}, Files: map[string]string{"1.py": "it's\n"}, Setup: "it's", Solution: `echo 'it'\''s'`,
		Messages: []trajectory.Message{
			{Role: "user", Content: "q"}, {Role: "assistant", Content: "a", Origin: "prefill"}, {Role: "user", Content: "r"},
		},
	}}
	if diff := cmp.Diff(want, tasks, cmpopts.IgnoreFields(Task{}, "Place", "Row", "Hash")); diff != "" {
		t.Error(diff)
	}
}

func TestRowsWithoutIDsKeepTheirsWhenReordered(t *testing.T) {
	const a, b = `{"prompt":"a"}`, `{"prompt":"b"}`
	sorted := func(content string) []string { return slices.Sorted(slices.Values(ids(t, content, Config{}))) }
	if first, second := sorted(a+a+a+b), sorted(a+b+a+a); len(slices.Compact(first)) != 4 || !cmp.Equal(first, second) {
		t.Errorf("%v became %v", first, second)
	}
}

func ids(t *testing.T, content string, config Config) (ids []string) {
	t.Helper()
	tasks, err := load(t, content, config)
	testenv.Must(t, err)
	for _, task := range tasks {
		ids = append(ids, task.ID)
	}
	return ids
}

func TestTablesGiveTheSameTasksHoweverTheyAreSaved(t *testing.T) {
	config := Config{Format: "csv", Setup: "echo {{ level }}"}
	want, err := load(t, "question,answer,level\ncafé?,1.50,007\n", config)
	testenv.Must(t, err)
	got, err := load(t, "\uFEFFsep=;\r\nOur questions\r\n\r\n Question ;ANSWER;Level\r\n;;\r\ncafé?;1.50;007\r\n", config)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Task{}, "Place", "Row")); diff != "" || err != nil || *got[0].Target != "1.50" || got[0].Setup != "echo '007'" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestSelection(t *testing.T) {
	table := "id,level,prompt\nbroken,0,\n"
	for i := range 40 {
		table += fmt.Sprintf("t%d,%d,p\n", i, 1+i%4)
	}
	pick := func(table string, config Config) string {
		config.Format = "csv"
		return strings.Join(ids(t, table, config), " ")
	}
	if got := pick(table, Config{Where: "level == 2 || level in [4]", Offset: 1, Limit: 3}); got != "t3 t5 t7" {
		t.Error(got)
	}
	seeded := Config{Where: "level > 0", Shuffle: Shuffle{true, 7}}
	first := pick(table, seeded)
	if sorted := strings.Fields(first); first == pick(table, Config{Where: "level > 0"}) || len(slices.Compact(slices.Sorted(slices.Values(sorted)))) != 40 {
		t.Errorf("not a shuffle: %s", first)
	}
	if more := pick(table+"new,1,p\n", seeded); strings.Join(slices.DeleteFunc(strings.Fields(more), func(id string) bool { return id == "new" }), " ") != first {
		t.Errorf("a new row moved the others: %s", more)
	}
	seeded.Offset, seeded.Limit = 5, 4
	if got := pick(table, seeded); got != strings.Join(strings.Fields(first)[5:9], " ") {
		t.Errorf("%s is not a part of %s", got, first)
	}
	if other := pick(table, Config{Where: "level > 0", Shuffle: Shuffle{true, 8}}); other == first {
		t.Error("the seed does not count")
	}
}

func TestChoices(t *testing.T) {
	for _, c := range []struct{ columns, targetIs, want string }{
		{`"choices":["x","y","z"],"answer":1`, "", "B"},
		{`"choices":["4","0","1"],"answer":1`, "", "B"},
		{`"choices":["x","y","z"],"answer":"z"`, "", "C"},
		{`"choices":["x","y","z"],"answer":"(a)"`, "", "A"},
		{`"choices":["B","A","C"],"answer":"A"`, "", "A"},
		{`"choices":[12,15,18],"answer":15`, "", "B"},
		{`"choices":"['it\\'s', \"y\"]","answer":"it's"`, "", "A"},
		{`"choices":{"text":["x","y"],"label":["1","2"]},"answerKey":"2"`, "", "B"},
		{`"options":{"A":"x","B":"y"},"answer":"y"`, "", "B"},
		{`"a":"x","b":"y","c":"","answer":"B"`, "", "B"},
		{`"choices":["x","y","z"],"answer":3`, "position", "C"},
		{`"choices":["x","y","z"],"answer":3`, "", "target_is: position"},
		{`"choices":[1,2,3],"answer":2`, "", "could mean choice C or B"},
		{`"choices":[1,2,3],"answer":2`, "text", "B"},
		{`"choices":["x"],"answer":"x"`, "", "2 to 26"},
	} {
		tasks, err := load(t, `{"question":"q",`+c.columns+"}", Config{TargetIs: c.targetIs})
		if err != nil && (len(c.want) == 1 || !strings.Contains(err.Error(), c.want)) ||
			err == nil && (*tasks[0].Target != c.want || !strings.HasPrefix(tasks[0].Messages[0].Content, "q\n\nA. ")) {
			t.Errorf("%s: got %+v, %v, want %s", c.columns, tasks, err, c.want)
		}
	}
	tasks, err := load(t, `{"question":"q","a":2,"b":1,"answer":1}{"question":"q","options":["-v","-q"],"answer":"no"}`, Config{})
	if err != nil || *tasks[0].Target != "1" || tasks[0].Messages[0].Content+tasks[1].Messages[0].Content != "qq" {
		t.Errorf("other columns were taken for choices: %+v, %v", tasks, err)
	}
}

func TestMessagesInACell(t *testing.T) {
	tasks, err := load(t, `messages,id`+"\n"+`"[ {""role"": ""user"", ""content"": [{""type"": ""text"", ""text"": ""hi""}]} ]",1`, Config{Format: "csv"})
	if err != nil || tasks[0].Messages[0].Content != "hi" {
		t.Errorf("%+v, %v", tasks, err)
	}
}

func TestPublishedSWEBenchRows(t *testing.T) {
	for name, want := range map[string]int{"swebench/swe-bench-lite-test.json": 5, "parquet/swebench_lite_dev.parquet": 23} {
		n := 0
		for task, err := range Tasks(t.Context(), Config{Path: testenv.Data(t, name)}) {
			testenv.Must(t, err)
			var row struct {
				Statement string `json:"problem_statement"`
			}
			testenv.Must(t, json.Unmarshal(task.Row, &row))
			owner, rest, _ := strings.Cut(strings.ToLower(task.ID), "__")
			if n++; task.Sandbox.Image != "swebench/sweb.eval.x86_64."+owner+"_1776_"+rest+":latest" || task.Sandbox.Workdir != "/testbed" ||
				len(task.Messages) != 1 || task.Messages[0].Content != row.Statement || task.Solution == "" {
				t.Errorf("%s: %+v", task.ID, task.Sandbox)
			}
		}
		if n != want {
			t.Errorf("%s has %d tasks", name, n)
		}
	}
}

func TestARowNamesItsWorkdir(t *testing.T) {
	config := Config{Workdir: `{{ cwd ?? "" }}`}
	tasks, err := load(t, `{"prompt":"a","cwd":"/app/"}`+"\n"+`{"prompt":"b"}`, config)
	if err != nil || tasks[0].Sandbox.Workdir != "/app" || tasks[1].Sandbox.Workdir != "" {
		t.Errorf("got %+v, %v", tasks, err)
	}
	if _, err := load(t, `{"prompt":"a","cwd":"app"}`, config); err == nil || !strings.Contains(err.Error(), "absolute") {
		t.Errorf("a relative path gave %v", err)
	}
}

func FuzzRow(f *testing.F) {
	f.Add(`{"question":"q","choices":{"text":["x","y"],"label":["1","2"]},"answerKey":"2"}`)
	f.Add(`{"Prompt":"q","A":"x","B":"y","answer":"(b)"}`)
	f.Add(`{"messages":[{"role":"developer","content":[{"text":"s"}]},{"role":"user","content":"u"}],"options":"['x' 'y']","target":1}`)
	f.Add(`{"instance_id":"a__b-1","problem_statement":"p","base_commit":"0","patch":"'"}`)
	f.Fuzz(func(t *testing.T, row string) {
		task, err := Inline(Config{}, []byte(row))
		if err != nil {
			return
		}
		if last := task.Messages[len(task.Messages)-1]; task.ID == "" || last.Role != "user" && last.Role != "tool" {
			t.Errorf("got %+v", task)
		}
		if task.Choices != nil && task.Target != nil && strings.TrimSpace(*task.Target) != "" && (len(*task.Target) != 1 || int((*task.Target)[0]-'A') >= len(task.Choices)) {
			t.Errorf("the target %q is none of %q", *task.Target, task.Choices)
		}
	})
}
