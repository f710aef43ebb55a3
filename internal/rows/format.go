package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/volley/volley/internal/text"
)

// kind is a format, or "" where it is not known.
type kind string

const (
	kindJSON    kind = "json"
	kindCSV     kind = "csv"
	kindTSV     kind = "tsv"
	kindXLSX    kind = "xlsx"
	kindParquet kind = "parquet"
	kindYAML    kind = "yaml"
	kindLines   kind = "lines"
)

var (
	formats = map[string]kind{
		"jsonl": kindJSON, "json": kindJSON, "csv": kindCSV, "tsv": kindTSV,
		"xlsx": kindXLSX, "parquet": kindParquet, "yaml": kindYAML, "lines": kindLines,
	}
	extensions = map[string]kind{
		".jsonl": kindJSON, ".ndjson": kindJSON, ".json": kindJSON, ".csv": kindCSV, ".tsv": kindTSV, ".tab": kindTSV,
		".xlsx": kindXLSX, ".xlsm": kindXLSX, ".parquet": kindParquet, ".pq": kindParquet,
		".yaml": kindYAML, ".yml": kindYAML, ".txt": kindLines,
	}
)

// options is what a Source says of each file, checked.
type options struct {
	kind      kind
	delimiter string
	encoding  encoding.Encoding
	sheet     string
}

func parseOptions(s Source) (o options, err error) {
	o = options{kind: formats[strings.ToLower(s.Format)], delimiter: s.Delimiter, sheet: s.Sheet}
	if s.Format != "" && o.kind == "" {
		return o, fmt.Errorf("dataset.format cannot be %q: %s", s.Format, text.Suggest(s.Format, slices.Sorted(maps.Keys(formats))))
	}
	if o.delimiter == `\t` || o.delimiter == "tab" {
		o.delimiter = "\t"
	}
	if utf8.RuneCountInString(o.delimiter) > 1 || strings.ContainsAny(o.delimiter, "\"\r\n") {
		return o, fmt.Errorf(`dataset.delimiter cannot be %q: give one character, such as ";", or tab`, s.Delimiter)
	}
	if s.Encoding != "" {
		o.encoding, err = findEncoding(s.Encoding)
	}
	return o, err
}

// check refuses an option that means nothing for a file of this kind.
func (o options) check(k kind, name string) error {
	switch {
	case o.kind != "" && o.kind != k:
		return fmt.Errorf("%s is in the format %s, and dataset.format says otherwise: remove it", name, k)
	case o.delimiter != "" && k != kindCSV && k != kindTSV:
		return misplaced("delimiter", "a CSV file", name)
	case o.sheet != "" && k != kindXLSX:
		return misplaced("sheet", "an xlsx file", name)
	case o.encoding != nil && (k == kindXLSX || k == kindParquet):
		return misplaced("encoding", "a text file", name)
	}
	return nil
}

// kindByName looks under the extension of a compressor.
func kindByName(path string) kind {
	path = strings.ToLower(path)
	for _, packed := range []string{".gz", ".gzip", ".zst", ".zstd"} {
		path = strings.TrimSuffix(path, packed)
	}
	return extensions[filepath.Ext(path)]
}

// kindByMagic knows the binary formats, and the files that are often taken for a dataset.
func kindByMagic(start []byte) (kind, error) {
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case has("PAR1") && bytes.ContainsAny(start, "\x00\x15"): // PAR1 alone may be a column's name
		return kindParquet, nil
	case has("PK\x03\x04"):
		return kindXLSX, nil
	case has("PARE") && bytes.ContainsAny(start, "\x00\x15"):
		return "", errors.New("it is an encrypted Parquet file: save it without encryption")
	case has("\xd0\xcf\x11\xe0"):
		return "", errors.New("it is an old .xls workbook, or one with a password: save it as .xlsx without a password, or as CSV")
	case has("ARROW1\x00"), has("\xff\xff\xff\xff"):
		return "", errors.New("it is an Arrow file: save it as Parquet, as Dataset.to_parquet does")
	case has("version https://git-lfs"):
		return "", errors.New("it is a Git LFS pointer, not the data: run git lfs pull")
	case has("\xfd7zXZ"), has("7z\xbc\xaf"), has("\x04\x22\x4d\x18"), has("BZh") && bytes.Contains(start, []byte("1AY&SY")):
		return "", errors.New("it is compressed with neither gzip nor zstd: unpack it first")
	case len(start) > 262 && string(start[257:262]) == "ustar" && start[256] == 0:
		return "", errors.New("it is a tar archive: unpack it, and name the file or folder inside")
	}
	return "", nil
}

var (
	jsonStart = text.Pattern(`^\s*(\{\s*["}]|\[\s*[{\]])`)
	yamlStart = text.Pattern(`^(\s*#.*\n)*\s*(---\s|%YAML|-\s+(\{|["']?[\w.-]+["']?:\s))`)
	htmlStart = text.Pattern(`^(?i)\s*<(!doctype html|html)`)
)

// kindOfText settles the format of text from its start, and from what its name says.
func kindOfText(named kind, start []byte, o options) (kind, error) {
	switch {
	case o.kind == kindLines:
		return kindLines, nil
	case htmlStart().Match(start):
		return "", errors.New("it is a web page: download the raw file")
	case named != kindLines && bytes.HasPrefix(start, []byte("```")):
		return "", errors.New("it starts with a Markdown code fence: remove the ``` lines around the data")
	case o.kind != "":
		return o.kind, nil
	case named != "" && named != kindLines:
		return named, nil
	case o.delimiter != "":
		return kindCSV, nil
	}
	table, _ := guessLayout(start, kindCSV, "")
	first, _, _ := bytes.Cut(start, []byte("\n"))
	switch {
	case named == kindLines && (table.usual && table.plain || jsonStart().Match(first) && json.Valid(first)):
		return "", errors.New("it is named like plain text, but looks like a table or JSONL: set dataset.format to csv, tsv, jsonl or lines")
	case named == kindLines, len(bytes.TrimSpace(start)) == 0:
		return kindLines, nil
	case jsonStart().Match(start):
		return kindJSON, nil
	case yamlStart().Match(start):
		return kindYAML, nil
	case table.usual || table.plain && table.even && table.width > 1:
		return kindCSV, nil
	}
	return "", errors.New("its format cannot be told from its name or content: set dataset.format to jsonl, csv, tsv, yaml or lines")
}
