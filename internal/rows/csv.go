package rows

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
)

var (
	errUnclosed = errors.New(`a quote opens a cell and does not close it: close it, and write "" for a quote inside quotes`)
	errTwoWays  = errors.New(`a quote opens a cell that would take in the rows below: put the cell in quotes and write "" for its own, or save the table as CSV`)
)

// dialect is how cells are written.
type dialect struct {
	delimiter string // "" for one column
	padded    bool   // a space follows each delimiter
}

func readCSV(in input, k kind, delimiter string, emit emit) error {
	start, _ := in.Peek(sampleSize)
	layout, err := guessLayout(start, k, delimiter)
	if err != nil {
		return at(in.name, err)
	}
	t := newCSVTable(in, layout.dialect)
	t.start()
	return t.read(emit)
}

func newCSVTable(in input, d dialect) *table {
	s := &splitter{dialect: d, lines: lineReader{in: in}}
	return &table{next: s.next, place: in.place}
}

// splitter reads records. encoding/csv either refuses a quote in the middle of a cell, or
// lets a stray one swallow the rows below, and it has no limit on a row's size.
type splitter struct {
	dialect
	lines lineReader
}

func (s *splitter) next() (record, error) {
	rest, err := s.lines.next()
	r := record{line: s.lines.number}
	if err != nil || r.line == 1 && sepLine().MatchString(rest) {
		return r, err
	}
	for size, more := 0, true; more; {
		if s.padded && len(r.cells) > 0 {
			rest = strings.TrimPrefix(rest, " ")
		}
		cell, after, quoted := "", "", strings.HasPrefix(rest, `"`)
		if quoted {
			cell, after, err = s.quoted(rest, len(r.cells))
			if errors.Is(err, errUnclosed) {
				// Tabs and single columns are mostly written with no quoting, so there the quote is text.
				if quoted = false; s.delimiter != "\t" && (s.delimiter != "" || strings.Count(rest, `"`)%2 == 1) {
					r.fault = cmp.Or(r.fault, err)
				}
			} else if err != nil {
				return r, err
			}
		}
		if quoted {
			_, rest, more = s.cut(after)
		} else {
			cell, rest, more = s.cut(rest)
		}
		if size += len(cell); size > MaxRow {
			return r, errRowTooLarge
		}
		if r.cells = append(r.cells, cell); len(r.cells) > maxColumns {
			return r, errTooWide
		}
	}
	return r, nil
}

func (s *splitter) cut(text string) (cell, rest string, more bool) {
	if s.delimiter == "" {
		return text, "", false
	}
	return strings.Cut(text, s.delimiter)
}

// quoted reads the cell that opens text, in the given column, and returns what follows it.
// With errUnclosed it has used up no line.
func (s *splitter) quoted(text string, column int) (cell, after string, err error) {
	var content strings.Builder
	var taken []string
	for rest := text[1:]; content.Len() <= MaxRow && len(taken) <= maxBlank; {
		var part string
		var found bool
		part, rest, found = strings.Cut(rest, `"`)
		content.WriteString(part)
		if !found {
			if rest, err = s.lines.next(); errors.Is(err, io.EOF) {
				s.lines.number--
				s.lines.unread(taken)
				return "", "", errUnclosed
			} else if err != nil {
				return "", "", err
			}
			taken = append(taken, rest)
			content.WriteByte('\n')
			continue
		}
		if strings.HasPrefix(rest, `"`) {
			rest = rest[1:]
			content.WriteByte('"')
			continue
		}
		if stray, _, _ := s.cut(rest); strings.Trim(stray, " ") != "" {
			s.lines.unread(taken)
			return "", "", errUnclosed
		}
		if s.delimiter == "\t" && len(taken) > 0 && areRows(taken, column+strings.Count(text, "\t")) {
			return "", "", errTwoWays
		}
		return content.String(), rest, nil
	}
	return "", "", fmt.Errorf("%w, or close the quote that opens a cell", errRowTooLarge)
}

// areRows reports whether the later lines of a quoted cell each have as many tabs as its first.
func areRows(lines []string, tabs int) bool {
	for _, line := range lines {
		if line != "" && strings.Count(line, "\t") != tabs {
			return false
		}
	}
	return tabs > 0
}
