package trajectory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/jsontext"
)

// The parts of a run folder.
const (
	finishedDir = "trajectories"
	errorsDir   = "errors"
	journalDir  = "journal"
	parquetDir  = "parquet"
	lockFile    = ".lock"
)

// Run reads a run folder, even one that is still being written.
type Run struct{ dir string }

// Open opens a run folder for reading.
func Open(dir string) (*Run, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no run folder %s: name the folder that `volley run` wrote, such as runs/NAME", dir)
	}
	if info, err := os.Stat(filepath.Join(dir, finishedDir)); errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a run folder, as it has no %s folder: name one such as runs/NAME", dir, finishedDir)
	}
	return &Run{dir}, nil
}

// Dir returns the folder's path.
func (r *Run) Dir() string { return r.dir }

// Records yields the one record of each finished episode, in the order that they
// finished. Like the other sequences of a Run, it ends after its first error.
func (r *Run) Records() iter.Seq2[*Record, error] { return scan[Record](r.dir, finishedDir) }

// Outcomes is Records without the transcripts, which it does not decode.
func (r *Run) Outcomes() iter.Seq2[*Outcome, error] { return scan[Outcome](r.dir, finishedDir) }

// Headings is Outcomes, with each task's row.
func (r *Run) Headings() iter.Seq2[*Heading, error] { return scan[Heading](r.dir, finishedDir) }

// Heading is an outcome, with the dataset's row.
type Heading struct {
	Outcome
	Task json.RawMessage
}

// Failures yields the record of each failed attempt. Its episode may have finished since.
func (r *Run) Failures() iter.Seq2[*Record, error] { return scan[Record](r.dir, errorsDir) }

// Latest yields the record of each finished episode, and then the last attempt of each
// that is in error. If variants are named, it yields only theirs.
func (r *Run) Latest(variants ...string) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		attempts := map[string]int{}
		for failure, err := range scan[Outcome](r.dir, errorsDir, variants...) {
			if err != nil {
				yield(nil, err)
				return
			}
			attempts[failure.ID] = failure.Attempt
		}
		for record, err := range scan[Record](r.dir, finishedDir, variants...) {
			if !yield(record, err) || err != nil {
				return
			}
			delete(attempts, record.ID)
		}
		for record, err := range scan[Record](r.dir, errorsDir, variants...) {
			if err != nil {
				yield(nil, err)
			} else if last, failed := attempts[record.ID]; failed && last == record.Attempt && !yield(record, nil) {
				return
			}
		}
	}
}

func (o *Outcome) version() int { return o.Version }

func (r *Record) decode(line []byte) error { return jsontext.Read(line, r) }

// decode reads only what comes before the output, if the line has its fields in the usual order.
func (o *Outcome) decode(line []byte) error {
	end := bytes.Index(line, []byte(`,"output":"`))
	if end > 0 && jsontext.Read(append(line[:end:end], '}'), o) == nil && o.Counts != nil && o.ID != "" {
		return nil
	}
	var whole Record
	err := whole.decode(line)
	*o = whole.Stored().Outcome
	o.Version = whole.Version
	return err
}

func (h *Heading) decode(line []byte) error {
	h.Task = json.RawMessage(gjson.GetBytes(line, "task").Raw)
	return h.Outcome.decode(line)
}

type versioned[T any] interface {
	*T
	version() int
	decode(line []byte) error
}

func scan[T any, P versioned[T]](run, part string, variants ...string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		paths, err := listFiles(filepath.Join(run, part), shardSuffix)
		for i := 0; err == nil && i < len(paths); i++ {
			_, err = decodeShard[T, P](paths[i], i == len(paths)-1, variants, func(value *T, _ int) error {
				if !yield(value, nil) {
					return errStop
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errStop) {
			yield(nil, err)
		}
	}
}

// decodeShard is scanShard for records. It also tells visit the size of each.
func decodeShard[T any, P versioned[T]](path string, last bool, variants []string, visit func(value *T, size int) error) (int64, error) {
	return scanShard(path, last, func(line []byte, offset int64) error {
		if variants != nil && !slices.Contains(variants, gjson.GetBytes(line, "variant").Str) {
			return nil
		}
		value, err := decodeLine[T, P](line, path, offset)
		if err != nil {
			return err
		}
		return visit(value, len(line))
	})
}

func decodeLine[T any, P versioned[T]](line []byte, path string, offset int64) (*T, error) {
	value := new(T)
	err := P(value).decode(line)
	if v := P(value).version(); v > Version {
		return nil, fmt.Errorf("%s is in format %d, and this volley reads up to %d: upgrade volley", path, v, Version)
	}
	if err != nil {
		return nil, &DamageError{path, offset, err}
	}
	return value, nil
}
