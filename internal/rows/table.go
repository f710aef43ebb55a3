package rows

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

const (
	maxColumns  = 1 << 14  // as in a worksheet
	indexColumn = "_index" // the name of a first column that has values and no name
)

var errTooWide = fmt.Errorf("the row has more than %d cells, which is the limit: remove the columns that are not needed", maxColumns)

// record is a row of a CSV file or a worksheet.
type record struct {
	cells []string
	line  int
	fault error // what is wrong with it, which matters only if it is not a title
}

func blank(cell string) bool { return columnName(cell) == "" }

// table makes rows of the records under a header.
type table struct {
	next   func() (record, error) // ends with io.EOF; the line is set with any other error
	place  func(line int) string
	sparse bool // whether a cell's place is certain, so that rows may differ in length

	ahead  []record // read, and not yet used
	err    error    // what comes after those
	header record
	titled bool     // whether text comes right before the header
	names  []string // "" for a column that is dropped
}

// advance reads one more record that is not blank, if there is one.
func (t *table) advance() {
	for n := 0; t.err == nil; n++ {
		r, err := t.next()
		switch {
		case errors.Is(err, io.EOF):
			t.err = io.EOF
		case err != nil:
			t.err = at(t.place(r.line), err)
		case n > maxBlank:
			t.err = at(t.place(r.line), errTooBlank)
		case r.fault != nil || slices.ContainsFunc(r.cells, func(cell string) bool { return !blank(cell) }):
			t.ahead = append(t.ahead, r)
			return
		}
	}
}

// start finds the header, and reports whether there is one.
func (t *table) start() bool {
	for size := 0; len(t.ahead) < sampleRows && size < MaxRow; {
		if t.advance(); t.err != nil {
			break
		}
		for _, cell := range t.ahead[len(t.ahead)-1].cells {
			size += len(cell)
		}
	}
	if len(t.ahead) == 0 {
		return false
	}
	i := findHeader(t.ahead)
	t.titled = i > 0 && !apart(t.ahead[i-1], t.ahead[i])
	t.header, t.ahead = t.ahead[i], t.ahead[i+1:]
	return true
}

// read comes after start.
func (t *table) read(emit emit) error {
	if err := t.nameColumns(); err != nil {
		return at(t.place(t.header.line), err)
	}
	for len(t.ahead) > 0 {
		r := t.ahead[0]
		if t.ahead = t.ahead[1:]; len(t.ahead) == 0 {
			t.advance()
		}
		if err := t.check(r, len(t.ahead) == 0); err != nil {
			return at(t.place(r.line), err)
		}
		object := []byte{'{'}
		for i, name := range t.names {
			if name != "" {
				object = append(appendString(append(appendString(object, name), ':'), r.cell(i)), ',')
			}
		}
		if err := emit(Row{closeWith(object, '}'), t.place(r.line)}); err != nil {
			return err
		}
	}
	if errors.Is(t.err, io.EOF) {
		return nil
	}
	return t.err
}

func (r record) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (t *table) nameColumns() error {
	if t.header.fault != nil {
		return t.header.fault
	}
	seen := map[string]bool{}
	for i, cell := range t.header.cells {
		name := columnName(cell)
		if name == "" && i == 0 && slices.ContainsFunc(t.ahead, func(r record) bool { return !blank(r.cell(0)) }) {
			name = indexColumn
		}
		if name != "" && seen[strings.ToLower(name)] {
			return fmt.Errorf("the header has two columns named %q: rename or remove one", text.Line(name, 60))
		}
		seen[strings.ToLower(name)], t.names = true, append(t.names, name)
	}
	// Some programs end each row with a delimiter, but not the header.
	if len(t.ahead) > 1 && !slices.ContainsFunc(t.ahead, func(r record) bool { return len(r.cells) != len(t.names)+1 || r.cell(len(t.names)) != "" }) {
		t.names = append(t.names, "")
	}
	return nil
}

var totals = text.Pattern(`^(?i)(grand )?totals?:?(\t[-+$€£%\d.,\s]+)+$`)

func (t *table) check(r record, last bool) error {
	lost := len(r.cells) < len(t.names) && slices.ContainsFunc(t.names[len(r.cells):], func(name string) bool { return name != "" })
	switch {
	case r.fault != nil:
		return r.fault
	case !t.sparse && len(r.cells) > len(t.names):
		return fmt.Errorf("the row has %d cells, and the header on line %d has %d: put quotes around a cell that holds the delimiter", len(r.cells), t.header.line, len(t.header.cells))
	case !t.sparse && lost:
		return fmt.Errorf("the row has %s, and the header on line %d has %d: add the missing ones, or put quotes around a cell that holds a line break",
			text.Count(len(r.cells), "cell"), t.header.line, len(t.header.cells))
	case slices.Equal(r.cells, t.header.cells) && (len(t.names) > 1 || r.usualNames() > 0):
		return errors.New("the row repeats the header: remove it")
	case last && totals().MatchString(strings.Join(r.filled(), "\t")):
		return errors.New("the last row holds totals, not a task: remove it")
	}
	for i, cell := range r.cells {
		if (i >= len(t.names) || t.names[i] == "") && !blank(cell) {
			return fmt.Errorf("%q is in column %d, which has no name in the header (row %d): name the column, or clear the cell", text.Line(cell, 40), i+1, t.header.line)
		}
	}
	return nil
}
