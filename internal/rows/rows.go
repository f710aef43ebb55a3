// Package rows turns files into rows, which are JSON objects, one at a time.
package rows

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// MaxRow is the size of the largest row, in bytes after decompression.
const MaxRow = 64 << 20

const (
	maxDepth  = 200       // of YAML, XML and Parquet; encoding/json has its own limit
	maxValues = 1_000_000 // in a row of YAML or XML, where a value costs far more than its bytes
)

var (
	errRowTooLarge = fmt.Errorf("the row is larger than %d MiB, which is the limit: put large inputs in the image", MaxRow>>20)
	errTooDeep     = fmt.Errorf("the row is nested more than %d levels deep, which is the limit: flatten it", maxDepth)
	errStopped     = errors.New("the caller wants no more rows")
)

// Source names the files of a dataset, and settles what they leave open.
type Source struct {
	Path      string // a file, a glob (** too), a folder of shards, or hf://owner/name
	Name      string // if set, what messages call a single file
	Format    string // optional: jsonl, json, csv, tsv, xlsx, parquet, yaml, lines
	Delimiter string // optional, for csv
	Encoding  string // optional, such as shift_jis or windows-1251
	Sheet     string // optional, for xlsx

	Config, Split, Revision string // for hf://; Split also picks from a folder or a glob

	Log func(line string) // may be nil; for downloads
}

// Row is one record of a dataset.
type Row struct {
	JSON  json.RawMessage // a compact object, with its keys in the file's order
	Place string          // file:line, or like "file, row 7"
}

// Read yields the rows in order, and opens a file only when it reaches it.
// It ends after its first error, which names the place.
func Read(ctx context.Context, source Source) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		empty := true
		err := read(ctx, source, func(row Row) error {
			switch empty = false; {
			case ctx.Err() != nil:
				return ctx.Err()
			case len(row.JSON) > MaxRow:
				return at(row.Place, errRowTooLarge)
			case !yield(row, nil):
				return errStopped
			}
			return nil
		})
		switch {
		case errors.Is(err, errStopped):
		case err != nil:
			yield(Row{}, cmp.Or(ctx.Err(), err))
		case empty:
			yield(Row{}, fmt.Errorf(`%s has no rows: write one on each line, under a header or like {"prompt": "..."}`, cmp.Or(source.Name, source.Path)))
		}
	}
}

// emit hands a row on. A reader stops at an error from it, and returns that as it is.
type emit func(Row) error

func read(ctx context.Context, source Source, emit emit) error {
	opts, err := parseOptions(source)
	if err != nil {
		return err
	}
	if strings.HasPrefix(source.Path, hubScheme) {
		return readHub(ctx, source, opts, emit)
	}
	files, err := findFiles(source)
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := f.read(ctx, opts, emit); err != nil {
			return err
		}
	}
	return nil
}

func at(place string, err error) error { return fmt.Errorf("%s: %w", place, err) }

func misplaced(key, use, name string) error {
	return fmt.Errorf("dataset.%s is for %s, which %s is not: remove it", key, use, name)
}

// appendString appends valid UTF-8 as a JSON string, with no more escapes than JSON needs.
func appendString[T string | []byte](out []byte, s T) []byte {
	out = append(out, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out, start = append(out, s[start:i]...), i+1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			out = append(out, '\\', `"\nrt`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(append(out, s[start:]...), '"')
}

// closeWith ends a list or object in which each member was followed by a comma.
func closeWith(out []byte, bracket byte) []byte {
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	return append(out, bracket)
}
