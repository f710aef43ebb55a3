package trajectory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/jsontext"
)

const (
	// sourceKey holds the size of the shard that a Parquet file was made from.
	sourceKey     = "volley.shard_bytes"
	rowGroupBytes = 8 << 20
	writeBytes    = 64 << 10
)

// parquetRow is a record under one fixed schema. What has no fixed shape is JSON text.
type parquetRow struct {
	Version    int32            `parquet:"version"`
	ID         string           `parquet:"id"`
	TaskID     string           `parquet:"task_id"`
	TaskHash   string           `parquet:"task_hash"`
	Variant    string           `parquet:"variant,dict"`
	Group      *string          `parquet:"group"`
	Sample     int32            `parquet:"sample"`
	Attempt    int32            `parquet:"attempt"`
	Model      string           `parquet:"model,dict"`
	Scripted   bool             `parquet:"scripted"`
	Status     string           `parquet:"status,dict"`
	StopReason string           `parquet:"stop_reason,dict"`
	Scores     string           `parquet:"scores"`
	Reward     *float64         `parquet:"reward"`
	Usage      Usage            `parquet:"usage"`
	StartedAt  time.Time        `parquet:"started_at,timestamp(millisecond)"`
	Seconds    float64          `parquet:"seconds"`
	Counts     string           `parquet:"counts"`
	Output     string           `parquet:"output"`
	Messages   []parquetMessage `parquet:"messages,list"`
	Tools      string           `parquet:"tools,dict"`
	Toolsets   []string         `parquet:"toolsets,list"`
	Steps      string           `parquet:"steps"`
	Task       string           `parquet:"task"`
	Sandbox    *string          `parquet:"sandbox"`
	Patch      *string          `parquet:"patch"`
	Artifacts  *string          `parquet:"artifacts"`
	InnerCalls *string          `parquet:"inner_calls"`
	Learned    *string          `parquet:"learned"`
	Children   *string          `parquet:"children"`
	Drift      *string          `parquet:"drift"`
	Command    *string          `parquet:"command"`
}

type parquetMessage struct {
	Role       string        `parquet:"role"`
	Content    string        `parquet:"content"`
	Reasoning  *string       `parquet:"reasoning"`
	ToolCalls  []parquetCall `parquet:"tool_calls,list"`
	ToolCallID *string       `parquet:"tool_call_id"`
	Origin     *string       `parquet:"origin"`
	Native     *string       `parquet:"native"`
}

type parquetCall struct {
	ID       string `parquet:"id"`
	Type     string `parquet:"type"`
	Function struct {
		Name      string `parquet:"name"`
		Arguments string `parquet:"arguments"`
	} `parquet:"function"`
}

func newParquetRow(r *Record) parquetRow {
	row := parquetRow{
		Version: int32(r.Version), ID: r.ID, TaskID: r.TaskID, TaskHash: r.TaskHash, Variant: r.Variant, Group: optional(r.Group),
		Sample: int32(r.Sample), Attempt: int32(r.Attempt), Model: r.Model, Scripted: r.Scripted,
		Status: string(r.Status), StopReason: string(r.StopReason), Scores: jsontext.String(r.Scores),
		Reward: r.Reward, Usage: r.Usage, StartedAt: r.StartedAt, Seconds: r.Seconds, Counts: jsontext.String(r.Counts), Output: r.Output,
		Tools: jsontext.String(r.Tools), Steps: jsontext.String(r.Steps), Task: string(r.Task), Sandbox: optionalJSON(r.Sandbox),
		Toolsets: r.Toolsets, Patch: r.Patch, Learned: optionalJSON(r.Learned), Drift: optionalJSON(r.Drift), Command: optionalJSON(r.Command),
	}
	row.Artifacts, row.InnerCalls, row.Children = optionalList(r.Artifacts), optionalList(r.InnerCalls), optionalList(r.Children)
	for _, m := range r.Messages {
		message := parquetMessage{
			Role: string(m.Role), Content: m.Content, Reasoning: optional(m.Reasoning),
			ToolCallID: optional(m.ToolCallID), Origin: optional(string(m.Origin)), Native: optionalJSON(m.Native),
		}
		for _, c := range m.ToolCalls {
			call := parquetCall{ID: c.ID, Type: c.Type}
			call.Function.Name, call.Function.Arguments = c.Function.Name, c.Function.Arguments
			message.ToolCalls = append(message.ToolCalls, call)
		}
		row.Messages = append(row.Messages, message)
	}
	return row
}

// optional makes nulls by hand. The library's own tag gives some empty strings in a list, and some nulls.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func optionalList[T any](list []T) *string {
	if len(list) == 0 {
		return nil
	}
	return optionalJSON(&list)
}

func optionalJSON[T any](value *T) *string {
	if value == nil {
		return nil
	}
	return new(jsontext.String(value))
}

// WriteParquet gives each shard of finished episodes a Parquet file with the same
// rows, unless it has one. Call it after Flush.
func (w *Writer) WriteParquet() error {
	dir := filepath.Join(w.dir, parquetDir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	shards, err := listFiles(filepath.Join(w.dir, finishedDir), shardSuffix)
	if err != nil {
		return err
	}
	var wanted []string
	for _, shard := range shards {
		if err := w.convert(shard); err != nil {
			return err
		}
		wanted = append(wanted, w.parquetOf(shard))
	}
	existing, err := listFiles(dir, ".parquet")
	for _, path := range existing {
		if !slices.Contains(wanted, path) && parquetSource(path) != "" { // ours, and its shard has gone
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (w *Writer) parquetOf(shard string) string {
	return filepath.Join(w.dir, parquetDir, strings.TrimSuffix(filepath.Base(shard), shardSuffix)+".parquet")
}

// convert makes a shard's Parquet file, unless it is up to date.
func (w *Writer) convert(shard string) error {
	path := w.parquetOf(shard)
	info, err := os.Stat(shard)
	if err != nil || parquetSource(path) == fmt.Sprint(info.Size()) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(out io.Writer) error { return convertShard(out, shard, info.Size()) })
}

// parquetSource returns the file's sourceKey, or "" if it cannot be read.
func parquetSource(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	parsed, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return ""
	}
	source, _ := parsed.Lookup(sourceKey)
	return source
}

// parquetCodec trades a little size for speed, since a run waits for it at its end. It
// shares the shards' encoder, as the library's own starts by clearing 16 MiB.
type parquetCodec struct{ zstd.Codec }

func (*parquetCodec) Encode(dst, src []byte) ([]byte, error) {
	return fastEncoder().EncodeAll(src, dst[:0]), nil
}

func convertShard(out io.Writer, shard string, size int64) error {
	options := []parquet.WriterOption{parquet.Compression(new(parquetCodec)), parquet.KeyValueMetadata(sourceKey, fmt.Sprint(size))}
	// Bounds would copy whole transcripts into the footer.
	for _, column := range parquet.SchemaOf(parquetRow{}).Columns() {
		if slices.Contains([]string{"scores", "output", "messages", "tools", "steps", "task", "patch", "artifacts", "inner_calls", "learned", "children"}, column[0]) {
			options = append(options, parquet.SkipPageBounds(column...), parquet.SkipPageStatistics(column...))
		}
	}
	writer := parquet.NewGenericWriter[parquetRow](out, options...)
	var batch []parquetRow
	var inBatch, inGroup int // bytes
	write := func() error {
		_, err := writer.Write(batch)
		batch, inBatch, inGroup = batch[:0], 0, inGroup+inBatch
		if err != nil || inGroup < rowGroupBytes {
			return err
		}
		inGroup = 0
		return writer.Flush()
	}
	_, err := decodeShard(shard, false, nil, func(record *Record, size int) error {
		if batch, inBatch = append(batch, newParquetRow(record)), inBatch+size; inBatch < writeBytes {
			return nil
		}
		return write()
	})
	if err != nil {
		return err
	}
	return cmp.Or(write(), writer.Close())
}
