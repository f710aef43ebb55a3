package rows

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/volley/volley/internal/testenv"
)

// collect returns the rows, one on each line, and their places.
func collect(t testing.TB, source Source) (rows string, places []string, err error) {
	t.Helper()
	var lines []string
	for row, failure := range Read(t.Context(), source) {
		if err != nil {
			t.Fatalf("more came after %v", err)
		}
		if err = failure; err == nil {
			testenv.Must(t, wellFormed(row))
			lines, places = append(lines, string(row.JSON)), append(places, row.Place)
		}
	}
	return strings.Join(lines, "\n"), places, err
}

func wellFormed(row Row) error {
	var compact bytes.Buffer
	if json.Compact(&compact, row.JSON) != nil || !bytes.Equal(compact.Bytes(), row.JSON) || row.JSON[0] != '{' || !utf8.Valid(row.JSON) {
		return errors.New("not a compact object: " + string(row.JSON))
	}
	return nil
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// example is a file, and its rows or else a part of its error.
type example struct {
	name, content, want string
	source              Source
}

func (e example) read(t *testing.T) (string, []string, error) {
	t.Helper()
	e.source.Path, e.source.Name = write(t, t.TempDir(), e.name, e.content), e.name
	return collect(t, e.source)
}

func wantRows(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		if got, _, err := e.read(t); got != e.want || err != nil {
			t.Errorf("%s %.200q: %v\n got %.500s\nwant %.500s", e.name, e.content, err, got, e.want)
		}
	}
}

func wantErrors(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		if _, _, err := e.read(t); err == nil || !strings.Contains(err.Error(), e.want) {
			t.Errorf("%s %.80q: got %v, want %q", e.name, e.content, err, e.want)
		}
	}
}

func gzipped(content string) string {
	var buf bytes.Buffer
	w, _ := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return buf.String()
}

func encoded(t *testing.T, e encoding.Encoding, s string) string {
	t.Helper()
	s, err := e.NewEncoder().String(s)
	testenv.Must(t, err)
	return s
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	const a, b = `{"id":"007","question":"café “x” €, <b>\n\"y\""}`, `{"id":"a2","question":"b"}`
	z, _ := zstd.NewWriter(nil)
	for name, clean := range map[string]string{
		"rows.jsonl": a + "\n" + b + "\n",
		"rows.json":  " [\n" + strings.ReplaceAll(a, `,"q`, ",\n  \"q") + ",\n" + b + "\n]\n",
		"rows.csv":   "id,question\n007,\"café “x” €, <b>\n\"\"y\"\"\"\na2,b\n",
		"rows.TSV":   "id\tquestion\n007\t\"café “x” €, <b>\n\"\"y\"\"\"\na2\tb\n",
		"rows.yaml":  "- id: 007\n  question: |-\n    café “x” €, <b>\n    \"y\"\n- {id: a2, question: b}\n",
	} {
		for _, content := range []string{
			clean,
			strings.TrimSuffix(clean, "\n"),
			"\n" + clean + "\n  \n\n",
			strings.ReplaceAll(clean, "\n", "\r\n"),
			strings.ReplaceAll(clean, "\n", "\r"),
			"\uFEFF" + clean,
			gzipped(clean[:20]) + gzipped(clean[20:]),
			string(z.EncodeAll([]byte("\uFEFF"+clean), nil)),
			encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), clean),
			encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
			encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean),
			encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), clean),
			encoded(t, charmap.Windows1252, clean),
		} {
			wantRows(t, []example{{name: name, content: content, want: a + "\n" + b}, {name: "stdin", content: content, want: a + "\n" + b}})
		}
	}
}

func TestFormatsAndOptions(t *testing.T) {
	wantRows(t, []example{
		{name: "a.jsonl", content: `{"id": 1234567890123456789012, "x": 1.50}`, want: `{"id":1234567890123456789012,"x":1.50}`},
		{name: "a.txt", content: "Hi, \"you\" \r\n\r\n  two\tthree", want: `{"prompt":"Hi, \"you\""}` + "\n" + `{"prompt":"  two\tthree"}`},
		{name: "a.txt.gz", content: gzipped("{x} is?"), want: `{"prompt":"{x} is?"}`},
		{name: "stdin", content: "a,b\n1,2\n", want: `{"a":"1","b":"2"}`},
		{name: "a.csv", content: "PAR1,b\n1,2\n", want: `{"PAR1":"1","b":"2"}`},
		{"a.csv", "prompt,b", `{"prompt":"prompt,b"}`, Source{Format: "lines"}},
		{"a.txt", "a:b,c\n1:2,3", `{"a":"1","b,c":"2,3"}`, Source{Delimiter: ":"}},
		{"a.csv", "a\tb,c\n1\t2,3", `{"a":"1","b,c":"2,3"}`, Source{Delimiter: "tab"}},
		{"a.csv", encoded(t, japanese.ShiftJIS, "prompt\n表ソ"), `{"prompt":"表ソ"}`, Source{Encoding: "cp932"}},
		{"a.jsonl", encoded(t, charmap.Windows1251, `{"a":"да"}`), `{"a":"да"}`, Source{Encoding: "windows-1251"}},
		{"a.txt", "\uFEFFда", `{"prompt":"да"}`, Source{Encoding: "windows-1251"}},
	})
	wantErrors(t, []example{
		{name: "stdin", content: "Hello, you\nBye, now\n", want: "stdin: its format cannot be told from its name or content: set dataset.format"},
		{name: "a.txt", content: "id\tprompt\n1\tx", want: "looks like a table"},
		{name: "a.txt", content: `{"prompt":"x"}`, want: "set dataset.format"},
		{name: "a.csv", content: "```csv\nprompt\nx\n```", want: "code fence"},
		{name: "a.csv", content: "<!DOCTYPE html>\n<html>", want: "web page"},
		{name: "a.xlsx", content: "\xd0\xcf\x11\xe0\xa1", want: "old .xls"},
		{name: "a.arrow", content: "ARROW1\x00\x00", want: "Arrow"},
		{name: "a.parquet", content: "version https://git-lfs.github.com/spec/v1\n", want: "git lfs pull"},
		{name: "a.parquet.gz", content: gzipped("PAR1\x15"), want: "unpack it first"},
		{name: "a.csv", content: "prompt\n", want: "a.csv has no rows"},
		{name: "a.yaml", content: "# nothing\n---\n", want: "has no rows"},
		{name: "stdin", want: "stdin has no rows"},
		{name: "a.csv", content: encoded(t, charmap.Windows1251, "prompt\nok\nПривет"), want: "a.csv:3: the row is neither UTF-8 nor Windows-1252"},
		{name: "a.csv", content: encoded(t, japanese.ShiftJIS, "prompt\nテスト"), want: "set dataset.encoding"},
		{"a.txt", "ok\n\x81 ", "a.txt:2: the row is not in the encoding", Source{Encoding: "shift_jis"}},
		{"a.txt", "caf\xe9", "not in the encoding", Source{Encoding: "utf-8"}},
		{"a.txt", "x", "dataset.encoding cannot be", Source{Encoding: "klingon"}},
		{"a.txt", "x", `did you mean "parquet"`, Source{Format: "parqet"}},
		{"a.csv", "x", "dataset.delimiter cannot be", Source{Delimiter: ";;"}},
		{"a.jsonl", "{}", "dataset.delimiter is for a CSV file", Source{Delimiter: ";"}},
		{"a.csv", "a\n1", "dataset.sheet is for", Source{Sheet: "x"}},
		{"a.csv", "a\n1", "dataset.split is for", Source{Split: "x"}},
		{"a.csv", "a\n1", "dataset.config is for", Source{Config: "x"}},
		{"a.csv", "a\n1", "dataset.revision is for", Source{Revision: "x"}},
		{"a", "PAR1\x15", "dataset.encoding is for", Source{Encoding: "gbk"}},
		{"a", "PAR1\x15", "dataset.format says otherwise", Source{Format: "csv"}},
	})
}

func TestBadJSONNamesThePlace(t *testing.T) {
	const good = `{"prompt":"a"}` + "\n"
	for content, want := range map[string]string{
		good + "5\n":                              "rows.jsonl:2: the row is 5, not a JSON object",
		good + "\r\n\r\nnull":                     "rows.jsonl:4: the row is null",
		good + `{"prompt": oops}` + "\n" + good:   "rows.jsonl:2: the row is not valid JSON",
		good + `{"prompt":"a"` + "\n" + good:      "rows.jsonl:2: the row is not valid JSON",
		good + `{"prompt":"a`:                     "rows.jsonl:2: the file ends in the middle",
		good + "}\n" + good:                       "rows.jsonl:2: the row is not valid JSON",
		good + "// note\n":                        "rows.jsonl:2: JSON cannot hold a comment",
		"[\n" + good + ",{\n\"a\": 1,\n\"b\" 2}]": "rows.jsonl:3: the row is not valid JSON (invalid character '2' after object key, on line 5)",
		"[" + good:                                "the file ends in the middle",
		"[" + good + ",":                          "the file ends in the middle",
		"[" + good + ",]":                         "a comma follows the last row",
		"[" + good + "]\n[]":                      "more follows the list",
		"prompt,answer\na,b":                      `rows.jsonl:1: the file starts with "prompt,answer`,
		"\n\n":                                    "has no rows",
		"[]":                                      "has no rows",
		"{\"a\":\"\xcf\xf0\xe8\xe2\xe5\xf2\"}":    "save the file as UTF-8",
	} {
		wantErrors(t, []example{{name: "rows.jsonl", content: content, want: want}})
	}
}

func TestLimits(t *testing.T) {
	huge := gzipped(strings.Repeat("a", MaxRow+sampleSize))
	wantErrors(t, []example{
		{name: "a.jsonl", content: gzipped("{}\n{\"a\":\"") + huge, want: "a.jsonl:2: the row is larger than 64 MiB"},
		{name: "a.csv", content: gzipped("prompt\n") + huge, want: "a.csv:2: the row is larger than 64 MiB"},
		{name: "a.txt", content: huge, want: "a.txt:1: the row is larger than 64 MiB"},
		{name: "a.yaml", content: gzipped("a: ") + huge, want: "larger than 64 MiB"},
		{name: "a.jsonl", content: `{"a":` + strings.Repeat("[", 20000), want: "more than 10000 levels deep"},
		{name: "a.csv", content: "a,b\n1,2\n" + strings.Repeat(",", maxColumns), want: "a.csv:3: the row has more than 16384 cells"},
		{name: "a.csv", content: "a,b\n1,2\n" + strings.Repeat(",\n", maxBlank+2), want: "are empty"},
		{name: "a.txt", content: strings.Repeat("\n", maxBlank+2), want: "are empty"},
	})
	for name, content := range map[string]string{"a.jsonl": "{}\n", "a.csv": "a,b\n1,2\n", "a.txt": "a\n", "a.yaml": "- a: b\n"} {
		whole := gzipped(content)
		wantErrors(t, []example{{name: name, content: whole[:len(whole)-4], want: "cut short"}})
	}
}

func TestPlaces(t *testing.T) {
	for _, e := range []example{
		{name: "a.csv", content: "sep=;\r\nMy title\r\n\r\nprompt;x\r\n\"a\r\nb\";1\r\n\r\nc;2", want: "a.csv:5 a.csv:8"},
		{name: "a.tsv", content: "prompt\tx\n\"a\t1\nb\t2\n\"c\t3", want: "a.tsv:2 a.tsv:3 a.tsv:4"},
		{name: "a.yaml", content: "# x\n- a: 1\n\n- a: 2\n---\na: 3", want: "a.yaml:2 a.yaml:4 a.yaml:6"},
		{name: "a.txt", content: "\na\r\rb", want: "a.txt:2 a.txt:4"},
	} {
		_, places, err := e.read(t)
		if diff := cmp.Diff(strings.Fields(e.want), places); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", e.name, err, diff)
		}
	}
}

func TestReadingStops(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "1.jsonl", "{}\n{}\n")
	write(t, dir, "2.jsonl", "broken")
	for _, err := range Read(t.Context(), Source{Path: dir}) {
		testenv.Must(t, err)
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range Read(ctx, Source{Path: dir}) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("got %v", errs)
	}
}

// fuzzText sees that a reader of text gives only well-formed rows, and no more of them than there are bytes.
func fuzzText(f *testing.F, read func(input, emit) error, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		n := 0
		_ = read(decode("f", bufio.NewReader(strings.NewReader(content)), nil), func(row Row) error {
			if n++; n > len(content) {
				t.Fatal("the rows do not end")
			}
			testenv.Must(t, wellFormed(row))
			return nil
		})
	})
}

func FuzzJSON(f *testing.F) { fuzzText(f, readJSON, "[{\"a\":1},\r\n{}]", "{}\n{\"a\":\"\xe9\"}\n{") }

func FuzzLines(f *testing.F) { fuzzText(f, readLines, "a\r\n\x00\"\rb", "\xff\xfea\x00") }
