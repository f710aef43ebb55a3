package datasets

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func load(t *testing.T, content string, config Config) (tasks []*Task, err error) {
	t.Helper()
	config.Path = filepath.Join(t.TempDir(), "rows.jsonl")
	testenv.Must(t, os.WriteFile(config.Path, []byte(content), 0o600))
	for task, err := range Tasks(config) {
		if err != nil {
			return tasks, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func gzipped(content string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return buf.String()
}

func TestEveryWayOfSavingGivesTheSameTasks(t *testing.T) {
	const a, b = `{"id":1234567890123456789012,"question":"café “x” €","answer":1.50}`, `{"id":"007","question":"b","answer":"c"}`
	const clean = a + "\n" + b + "\n"
	encode := func(e encoding.Encoding) string {
		s, err := e.NewEncoder().String(clean)
		testenv.Must(t, err)
		return s
	}
	z, _ := zstd.NewWriter(nil)
	want, err := load(t, clean, Config{})
	testenv.Must(t, err)
	if want[0].ID != "1234567890123456789012" || *want[0].Target != "1.50" || want[1].ID != "007" || want[0].Messages[0].Content != "café “x” €" {
		t.Fatalf("got %+v, %+v", want[0], want[1])
	}
	for name, content := range map[string]string{
		"no last newline": a + "\n" + b,
		"CRLF and blanks": "\r\n" + a + "\r\n\r\n  \r\n" + b + "\r\n",
		"CR":              a + "\r" + b,
		"BOM":             "\uFEFF" + clean,
		"list":            " [\n" + a + ",\n" + b + "\n]\n",
		"indented":        strings.ReplaceAll(clean, `,"`, ",\n  \""),
		"keys reordered":  a + `{"answer":"c","question":"\u0062","id":"007"}`,
		"gzip":            gzipped(a+"\n") + gzipped(b),
		"zstd":            string(z.EncodeAll([]byte("\uFEFF"+clean), nil)),
		"UTF-16":          encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 BE":       encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16, no BOM":  encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"Windows-1252":    encode(charmap.Windows1252),
	} {
		got, err := load(t, content, Config{})
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Task{}, "Place", "Row")); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadInputNamesThePlace(t *testing.T) {
	const good = `{"prompt":"a"}` + "\n"
	for _, c := range []struct {
		content string
		config  Config
		want    string
	}{
		{good + "5\n", Config{}, "rows.jsonl:2: the row is 5, not a JSON object"},
		{good + "\r\n\r\nnull", Config{}, "rows.jsonl:4: the row is null"},
		{good + `{"prompt": oops}` + "\n" + good, Config{}, "rows.jsonl:2: the row is not valid JSON"},
		{good + `{"prompt":"a"` + "\n" + good, Config{}, "rows.jsonl:2: the row is not valid JSON"},
		{good + `{"prompt":"a`, Config{}, "rows.jsonl:2: the file ends in the middle"},
		{good + "}\n" + good, Config{}, "rows.jsonl:2: the row is not valid JSON"},
		{"[\n" + good + ",{\n\"a\": 1,\n\"b\" 2}]", Config{}, "rows.jsonl:3: the row is not valid JSON (invalid character '2' after object key, on line 5)"},
		{"[" + good, Config{}, "the file ends in the middle"},
		{"[" + good + ",", Config{}, "the file ends in the middle"},
		{"[" + good + "]\n[]", Config{}, "more follows the list"},
		{"prompt,answer\na,b", Config{}, `rows.jsonl:1: the file starts with "prompt,answer`},
		{" \n", Config{}, "has no rows"},
		{"[]", Config{}, "has no rows"},
		{gzipped(strings.Repeat(good, 99))[:40], Config{}, "cut short"},
		{gzipped(good + `{"prompt":"` + strings.Repeat("a", maxRow)), Config{}, "rows.jsonl:2: the row is larger than 64 MiB"},
		{`{"prompt":` + strings.Repeat("[", 20000), Config{}, "exceeded max depth"},
		{"{\"prompt\":\"\xcf\xf0\xe8\xe2\xe5\xf2\"}", Config{}, "save the file as UTF-8"},
		{good + `{"text":"a"}`, Config{}, "rows.jsonl:2: the row has no prompt"},
		{`{"data":[{"prompt":"a"}]}`, Config{}, `if the rows are in "data"`},
		{`{"question":null}`, Config{}, "the row's question is null"},
		{`{"prompt":" "}`, Config{}, "the prompt is empty"},
		{`{"messages":[{"from":"human"}]}`, Config{}, `has the role ""`},
		{`{"messages":[{"role":"user","content":"q"},{"role":"assistant","content":"a"}]}`, Config{}, "ends with the assistant's"},
		{`{"id":1,"prompt":"a"}` + "\n" + `{"id":"1","prompt":"b"}`, Config{}, `rows.jsonl:2: the id "1" is also on line 1`},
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
		ID: "t1", Target: new("2"), Image: "img", Files: map[string]string{"1.py": "it's\n"}, Setup: "it's", Solution: `echo 'it'\''s'`,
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
	ids := func(content string) map[string]bool {
		tasks, err := load(t, content, Config{})
		testenv.Must(t, err)
		set := map[string]bool{}
		for _, task := range tasks {
			set[task.ID] = true
		}
		return set
	}
	if first, second := ids(a+a+a+b), ids(a+b+a+a); len(first) != 4 || !cmp.Equal(first, second) {
		t.Errorf("%v became %v", first, second)
	}
}

func FuzzJSONRows(f *testing.F) {
	f.Add("[{\"a\":1},\r\n{}]")
	f.Add("{}\n{\"a\":\"\xe9\"}\n{")
	f.Fuzz(func(t *testing.T, content string) {
		lines := 1 + strings.Count(content, "\n") + strings.Count(content, "\r")
		for rows := newJSONRows(strings.NewReader(content)); ; {
			r, err := rows.next()
			if r.line > lines {
				t.Fatalf("line %d of %d", r.line, lines)
			}
			if err != nil {
				return
			}
			if _, err := hashRow(r.json); err != nil {
				t.Fatal(fmt.Errorf("%q was passed as a row: %w", r.json, err))
			}
		}
	})
}
