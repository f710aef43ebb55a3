package format

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/rows"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Imported is an episode from a file.
type Imported struct {
	// Record has no ID. It has no TaskID if the source has none, and no TaskHash if the
	// source says nothing of the task, as when an episode failed before it began.
	Record    *trajectory.Record
	Format    string // openai, sharegpt, hermes, atif, swe-agent, mini-swe-agent, tau-bench or volley
	Place     string // file:line, or like "file, row 7"
	HasSample bool   // Record.Sample is the source's own number
}

// Read yields the episodes of a file, which it recognises by its content. It holds
// one at a time, and ends after its first error, which names the place.
func Read(ctx context.Context, path string) iter.Seq2[Imported, error] {
	return func(yield func(Imported, error) bool) {
		for row, err := range episodeRows(ctx, path) {
			if err != nil {
				yield(Imported{}, err)
				return
			}
			imported, err := readRow(row.JSON)
			if err != nil {
				yield(Imported{}, fmt.Errorf("%s: %w", row.Place, err))
				return
			}
			if imported.Place = row.Place; imported.Record != nil && !yield(imported, nil) {
				return
			}
		}
	}
}

// readRow returns no record for a row that stands for no episode.
func readRow(row []byte) (Imported, error) {
	var o object
	if err := decode(row, &o); err != nil {
		return Imported{}, err
	}
	switch {
	case o.has("version", "task_hash", "messages", "steps"):
		return readRecord(row)
	case o.has("traj"):
		return readTauBench(row)
	case o.has("history") && !o.has("messages") && !o.has("conversations") && !o.has("instruction"):
		return readSWEAgent(row)
	case strings.HasPrefix(o.text("trajectory_format"), "mini-swe-agent"), o.has("messages") && objectOf(o["info"])["exit_status"] != nil:
		return readMini(row)
	case o.has("messages"):
		return readChat(o, o["messages"])
	case o.has("conversations"):
		return readChat(o, o["conversations"])
	case o.has("steps"), strings.HasPrefix(o.text("schema_version"), "ATIF"):
		return readATIF(row)
	case o.has("discarded", "prompt_index"): // Hermes' tombstone
		return Imported{}, nil
	}
	return Imported{}, fmt.Errorf("the row is no trajectory that volley knows (its keys are %s): give rows with messages, conversations, steps, history or traj",
		text.Line(strings.Join(slices.Sorted(maps.Keys(o)), ", "), 120))
}

// episodeRows yields a row for each episode. A file whose rows are messages is one episode.
func episodeRows(ctx context.Context, path string) iter.Seq2[rows.Row, error] {
	return func(yield func(rows.Row, error) bool) {
		source, err := sourceOf(path)
		if err != nil {
			yield(rows.Row{}, err)
			return
		}
		var messages []json.RawMessage
		first, size := true, 0
		for row, err := range rows.Read(ctx, source) {
			switch {
			case err != nil:
				yield(row, reworded(err))
				return
			case messages != nil, first && isMessage(objectOf(row.JSON)):
				if size += len(row.JSON); size > rows.MaxRow {
					yield(row, fmt.Errorf(`%s: its messages are one episode of more than %d MiB, which is the limit: write each episode as a row, like {"messages": [...]}`, path, rows.MaxRow>>20))
					return
				}
				messages = append(messages, row.JSON)
			case !yield(row, nil):
				return
			}
			first = false
		}
		if messages != nil {
			yield(rows.Row{JSON: []byte(`{"messages":` + jsontext.String(messages) + "}"), Place: path}, nil)
		}
	}
}

func isMessage(o object) bool {
	return (o.has("role") || o.has("from", "value")) && !o.has("messages") && !o.has("conversations")
}

// sourceOf settles the format, so that the file's name has no say in it.
func sourceOf(path string) (rows.Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return rows.Source{}, err
	}
	if !info.Mode().IsRegular() {
		return rows.Source{}, fmt.Errorf("%s is a folder, a pipe or a device: name files, as in DIR/*.json", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return rows.Source{}, err
	}
	defer file.Close()
	if magic, _ := io.ReadAll(io.LimitReader(file, 4)); string(magic) == "PAR1" {
		return rows.Source{Path: path, Format: "parquet"}, nil
	}
	return rows.Source{Path: path, Format: "json"}, nil
}

// reworded replaces the cures that speak of a job's dataset.
func reworded(err error) error {
	message := strings.NewReplacer(
		"set dataset.format to what it is", "give JSON, JSONL or Parquet",
		", and dataset.format says otherwise: remove it", ": give JSON, JSONL or Parquet",
		", or set dataset.encoding", "",
		"put large inputs in the image", "shorten or remove it",
		`under a header or like {"prompt": "..."}`, `like {"messages": [...]}`,
		`{"prompt": "..."}`, `{"messages": [...]}`,
	).Replace(err.Error())
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}
