package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley/volley/internal/testenv"
)

// An input that is too large stands for vast bytes, and the process may have an eighth of that.
const vast, memoryCap = 8 << 30, 1 << 30

func TestLimitsRefuseUnderAMemoryCap(t *testing.T) {
	const (
		run      = "run --sandbox local --set agent.kind=noop "
		dataset  = run + "--dataset "
		compress = "compress imported --max-tokens 100 --strategy cut "
		largeRow = "the row is larger than 64 MiB"
		episode  = `{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]`
	)
	common := newUser(t)
	common.write("one.jsonl", episode+"}")
	common.ok("import", "one.jsonl", "--out", "imported")

	for _, c := range []struct {
		name, command, file string
		content             input
		want                string
	}{
		{"a JSON row", dataset + "a.jsonl.zst", "a.jsonl.zst", zstdBomb(`{"prompt":"`, "a"), largeRow},
		{"a JSON row under gzip", dataset + "a.json.gz", "a.json.gz", gzipBomb(`[{"prompt":"a"},`, " "), largeRow},
		{"JSON's depth", dataset + "a.jsonl", "a.jsonl", zstdBomb(`{"prompt":`, "["), "more than 10000 levels"},
		{"a line", dataset + "a.txt", "a.txt", sparse("one\n"), largeRow},
		{"empty lines", dataset + "a.txt", "a.txt", zstdBomb("one", "\n"), "more than 1048576 rows in a row are empty"},
		{"a CSV cell", dataset + "a.csv", "a.csv", zstdBomb("prompt,b\n1,2\n\"", strings.Repeat("a", 1023)+"\n"), largeRow},
		{"CSV columns", dataset + "a.csv", "a.csv", zstdBomb("prompt,b\n1,2\n", strings.Repeat(",", 1<<20-1)+"\n"), "more than 16384 cells"},
		{"empty CSV rows", dataset + "a.csv", "a.csv", zstdBomb("prompt,b\n1,2\n", ",\n"), "more than 1048576 rows in a row are empty"},
		{"a zstd window", dataset + "a.jsonl", "a.jsonl", literal("\x28\xb5\x2f\xfd\x00\xb0\x11\x00\x00{}"), "a zstd window above 2 GiB"},

		{"a YAML document", dataset + "a.yaml", "a.yaml", zstdBomb("", "- {prompt: a, answer: [1, 2, 3]}\n"), "the YAML document is larger than 64 MiB"},
		{"YAML's aliases", dataset + "a.yaml", "a.yaml", literal(aliases("x", 10)), "more than 1000000 values"},
		{"YAML's aliases of long text", dataset + "a.yaml", "a.yaml", literal(aliases(strings.Repeat("x", 1<<20), 4)), largeRow},
		{"YAML's depth", dataset + "a.yaml", "a.yaml", literal("prompt: &a [*a]"), "more than 200 levels"},

		{"a sheet", dataset + "a.xlsx", "a.xlsx", workbook("sheet.xml", "", filler(), 4097), "the limit is 4096 MiB"},
		{"shared text", dataset + "a.xlsx", "a.xlsx", workbook("strings.xml", "", filler(), 513), "the limit is 512 MiB"},
		{"a zip bomb", dataset + "a.xlsx", "a.xlsx", workbook("sheet.xml", "", " ", 4000), "200 times its packed size"},
		{"a sheet's row", dataset + "a.xlsx", "a.xlsx", workbook("sheet.xml", "<row><c><v>", filler(), 2048), largeRow},
		{"a sheet's depth", dataset + "a.xlsx", "a.xlsx", workbook("sheet.xml", "<row>", "<c> ", 60), "200 levels"},
		{"a sheet's elements", dataset + "a.xlsx", "a.xlsx", workbook("sheet.xml", "<row>", "<c/>", 60), "1000000 elements"},

		{"a Parquet page", dataset + "a.parquet", "a.parquet", page(func(h *format.PageHeader) { h.UncompressedPageSize = 1<<31 - 1 }), "larger than 1 GiB"},
		{"a Parquet page's values", dataset + "a.parquet", "a.parquet", page(func(h *format.PageHeader) { h.DataPageHeaderV2.V.NumValues = 1<<31 - 1 }), "67108864 values"},
		{"a Parquet row", dataset + "a.parquet", "a.parquet", repeatedInParquet, largeRow},
		{"Parquet's depth", dataset + "a.parquet", "a.parquet", deepParquet, "more than 200 levels"},

		{"a Harbor task's settings", dataset + "task", "task/task.toml", sparse(""), "task.toml is larger than 16 MiB"},
		{"a Harbor task's instruction", dataset + "task", "task/instruction.md", sparse(""), "instruction.md is larger than 16 MiB"},

		{"an expression's values", dataset + "rows.jsonl --set dataset.prompt={{1..8000000000}}", "", nil, "more than 1000000 values"},
		{"an expression's text", dataset + "rows.jsonl --set dataset.prompt={{repeat(repeat(prompt,100000),100000)}}", "", nil, "more than 1000000 values"},
		{"an expression's terms", run + "job.yaml", "job.yaml", literal("dataset: {path: rows.jsonl, where: '[" + strings.Repeat("1,", 1<<20) + "]'}"), "exceeds maximum allowed nodes"},
		{"an expression's depth", run + "job.yaml", "job.yaml", literal("dataset: {path: rows.jsonl, where: '" + strings.Repeat("(", 2<<20) + "'}"), "nesting depth"},

		{"a job file", run + "job.yaml", "job.yaml", sparse("name: a\n"), "of up to 16 MiB"},
		{"a job without end", run + "/dev/zero", "", nil, "larger than 16 MiB"},
		{"a job's aliases of long text", run + "job.yaml", "job.yaml", literal(aliases(strings.Repeat("x", 1<<20), 4)), "64 MB"},
		{"a job's aliases", run + "job.yaml", "job.yaml", literal(aliases("x", 10)), "once its aliases are expanded"},
		{"a sweep", run + "job.yaml", "job.yaml", literal(fmt.Sprintf("sweep: {agent.max_turns: [%s], model.max_tokens: [%[1]s], concurrency: [%[1]s]}", numbered(900, "%d,"))), "1000 variants"},
		{"a baseline", "compare base.json imported", "base.json", sparse("{"), "larger than 1 GiB"},

		{"an imported row", "import a.json", "a.json", zstdBomb(`{"messages":[`, `{"role":"user"},`), largeRow},
		{"an imported list of messages", "import a.json", "a.json", zstdBomb("", `{"role":"user","content":"`+strings.Repeat("a", 1<<16)+`"}`), "one episode of more than 64 MiB"},
		{"imported variants", "import a.json", "a.json", literal(numbered(1001, episode+`,"variant":"v%d"}`)), "at most 1000"},

		{"a tokenizer", compress + "--tokenizer model.safetensors", "model.safetensors", sparse(""), "larger than 128 MiB"},
		{"a tokenizer's settings", compress + "--tokenizer model", "model/tokenizer_config.json", sparse(""), "larger than 16 MiB"},
		{"a chat template", compress + "--chat-template chat.jinja", "chat.jinja", sparse(""), "larger than 16 MiB"},
		{"a system template", "export imported --format hermes --system-template /dev/zero", "", nil, "larger than 1 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := newUser(t)
			u.write("rows.jsonl", `{"prompt":"a"}`)
			u.write("task/task.toml", "")
			testenv.Must(t, os.Symlink(common.path("imported"), u.path("imported")))
			if c.content != nil {
				u.write(c.file, "")
				file, err := os.Create(u.path(c.file))
				testenv.Must(t, err)
				testenv.Must(t, c.content(file))
				testenv.Must(t, file.Close())
			}
			// The Go runtime also exits with 2 when memory runs out, so the message is what counts.
			wantIn(t, u.capped(strings.Fields(c.command)...).wantExit(t, exitBadInput).stderr.String(), "volley: ", c.want)
		})
	}
}

// capped starts volley with no more data than memoryCap, except under the race detector, which maps far more.
func (u *user) capped(args ...string) *process {
	u.t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return u.start(args...)
	}
	self, err := os.Executable()
	testenv.Must(u.t, err)
	script := fmt.Sprintf(`ulimit -d %d && exec "$0" "$@"`, memoryCap>>10)
	p := &process{Cmd: exec.CommandContext(u.t.Context(), "/bin/sh", append([]string{"-c", script, self}, args...)...)}
	p.Dir, p.Stdout, p.Stderr = u.dir, &p.stdout, &p.stderr
	p.Env = append(os.Environ(), asMain+"=1", "GOMAXPROCS=2") // the stacks of threads count as data
	testenv.Must(u.t, p.Start())
	return p
}

// input fills a file.
type input func(*os.File) error

func literal(content string) input {
	return func(file *os.File) error {
		_, err := file.WriteString(content)
		return err
	}
}

// sparse is start, and then zeros that take no room on the disk.
func sparse(start string) input {
	return func(file *os.File) error { return errors.Join(literal(start)(file), file.Truncate(vast)) }
}

const chunkSize = 1 << 20

func chunkOf(unit string) []byte { return bytes.Repeat([]byte(unit), chunkSize/len(unit)) }

// bomb is start, and then unit over and over. Packed pieces may follow one another, so it packs one only.
func bomb(pack func([]byte) []byte, start, unit string, chunks int) []byte {
	return append(pack([]byte(start)), bytes.Repeat(pack(chunkOf(unit)), chunks)...)
}

func zstdBomb(start, unit string) input {
	return func(file *os.File) error {
		_, err := file.Write(bomb(func(data []byte) []byte { return zstd.EncodeTo(nil, data) }, start, unit, vast/chunkSize))
		return err
	}
}

func gzipBomb(start, unit string) input {
	return func(file *os.File) error {
		_, err := file.Write(bomb(func(data []byte) []byte {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(data)
			_ = w.Close()
			return packed.Bytes()
		}, start, unit, vast/chunkSize))
		return err
	}
}

// filler is a chunk that packs to more than a two-hundredth of itself.
func filler() string {
	chunk, random := chunkOf(" "), rand.New(rand.NewPCG(1, 2))
	for i := range 10_000 {
		chunk[i] = byte('a' + random.IntN(26))
	}
	return string(chunk)
}

// workbook has one part that is start, and then that many MiB of unit.
func workbook(large, start, unit string, chunks int) input {
	deflate := func(data []byte) []byte {
		var packed bytes.Buffer
		w, _ := flate.NewWriter(&packed, flate.DefaultCompression)
		_, _ = w.Write(data)
		_ = w.Flush()
		return packed.Bytes()
	}
	return func(file *os.File) error {
		archive := zip.NewWriter(file)
		for name, content := range map[string]string{
			"workbook.xml":            `<workbook><sheets><sheet name="S" id="a"/></sheets></workbook>`,
			"_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Target="sheet.xml"/><Relationship Type="x/sharedStrings" Target="strings.xml"/></Relationships>`,
			"strings.xml":             "<sst/>",
			"sheet.xml":               "<worksheet/>",
		} {
			packed, size := deflate([]byte(content)), len(content)
			if name == large {
				packed, size = bomb(deflate, start, unit, chunks), len(start)+chunks*chunkSize
			}
			packed = append(packed, 3, 0) // the last block
			w, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/" + name, Method: zip.Deflate, CompressedSize64: uint64(len(packed)), UncompressedSize64: uint64(size)})
			if err == nil {
				_, err = w.Write(packed)
			}
			if err != nil {
				return err
			}
		}
		return archive.Close()
	}
}

// page is a Parquet file whose first page claims what edit says.
func page(edit func(*format.PageHeader)) input {
	return func(file *os.File) error {
		if err := parquet.Write(file, []struct{ Prompt string }{{strings.Repeat("a", 100)}}, parquet.DataPageVersion(2)); err != nil {
			return err
		}
		const first = int64(len("PAR1"))
		var header format.PageHeader
		protocol := new(thrift.CompactProtocol)
		if err := thrift.NewDecoder(protocol.NewReader(io.NewSectionReader(file, first, 1<<10))).Decode(&header); err != nil {
			return err
		}
		header.CompressedPageSize -= 10 // room for a longer header
		edit(&header)
		data, err := thrift.Marshal(protocol, &header)
		if err == nil {
			_, err = file.WriteAt(data, first)
		}
		return err
	}
}

// repeatedInParquet is a row of 2 GiB, which its dictionary holds in 64 KiB.
func repeatedInParquet(file *os.File) error {
	type row struct {
		Texts []string `parquet:"texts,dict"`
	}
	return parquet.Write(file, []row{{slices.Repeat([]string{strings.Repeat("a", 1<<16)}, 1<<15)}})
}

func deepParquet(file *os.File) error {
	node := parquet.String()
	for range 220 {
		node = parquet.Group{"a": node}
	}
	return parquet.NewWriter(file, parquet.NewSchema("row", node)).Close()
}

// aliases is YAML in which each level has ten of the one before.
func aliases(value string, levels int) string {
	yaml := "a0: &a0 " + value + "\n"
	for i := range levels {
		yaml += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return yaml
}

func numbered(n int, pattern string) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, pattern, i+1)
	}
	return all.String()
}
