package rows

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/volley/volley/internal/text"
)

// sheet reads the records of a worksheet.
type sheet struct {
	book      *workbook
	part      *part
	table     *table
	row       int
	merged    string // the lowest range that is merged across rows; known at the end
	mergedRow int
}

type sheetCell struct {
	Ref     string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   uint      `xml:"s,attr"`
	Formula *struct{} `xml:"f"`
	Value   *string   `xml:"v"`
	Inline  richText  `xml:"is"`
}

func (b *workbook) openSheet(entry sheetEntry) (*sheet, error) {
	p, err := b.open(entry.part, maxSheet)
	if err != nil {
		return nil, at(b.name, err)
	}
	s, name := &sheet{book: b, part: p}, text.Line(entry.Name, 60)
	s.table = &table{next: s.next, sparse: true, place: func(row int) string { return fmt.Sprintf("%s, sheet %s, row %d", b.name, name, row) }}
	return s, nil
}

func (s *sheet) next() (record, error) {
	var element struct {
		Row   int         `xml:"r,attr"`
		Cells []sheetCell `xml:"c"`
		Range string      `xml:"ref,attr"`
	}
	r := record{line: s.row + 1}
	start, err := s.part.seek("row", "mergeCell")
	if err != nil {
		return r, err
	}
	if err := s.part.decoder.DecodeElement(&element, &start); err != nil {
		return r, damagedWorkbook(err)
	}
	if first, last, ok := strings.Cut(element.Range, ":"); ok {
		_, top := parseRef(first)
		if _, bottom := parseRef(last); bottom > top && top > s.mergedRow {
			s.merged, s.mergedRow = text.Line(element.Range, 30), top
		}
		return r, nil
	}
	s.row = cmp.Or(element.Row, r.line)
	r.line = s.row
	column, size := 0, 0
	for _, c := range element.Cells {
		given, _ := parseRef(c.Ref)
		column = cmp.Or(given, column+1)
		value, err := s.book.value(c)
		if err != nil && r.fault == nil {
			r.fault = fmt.Errorf("the cell %s %w", cmp.Or(text.Line(c.Ref, 12), "in column "+strconv.Itoa(column)), err)
		}
		switch size += len(value); {
		case column > maxColumns:
			return r, errTooWide
		case size > MaxRow:
			return r, errRowTooLarge
		case value != "":
			r.cells = append(r.cells, make([]string, max(0, column-len(r.cells)))...)
			r.cells[column-1] = value
		}
	}
	return r, nil
}

// parseRef reads a name like B7. Both numbers count from 1, and are 0 where they are missing.
func parseRef(ref string) (column, row int) {
	for ; ref != "" && ref[0] >= 'A' && ref[0] <= 'Z' && column <= maxColumns; ref = ref[1:] {
		column = column*26 + int(ref[0]-'A') + 1
	}
	row, _ = strconv.Atoi(ref)
	return column, row
}

// value returns a cell's text. Its errors go on from the name of the cell.
func (b *workbook) value(c sheetCell) (string, error) {
	v := *cmp.Or(c.Value, new(""))
	switch {
	case c.Type == "inlineStr":
		return c.Inline.text(), nil
	case c.Formula != nil && (c.Value == nil || v == "" && c.Type != "str" || v == "0" && b.stale): // some writers put 0 for every result
		return "", errors.New("has a formula whose result was not saved: open the workbook in a spreadsheet program, and save it")
	case c.Type == "e":
		return "", fmt.Errorf("holds the error %s: mend or clear it", text.Line(v, 20))
	case c.Type == "str", v == "":
		return unescape(v), nil
	case c.Type == "d":
		return strings.TrimSuffix(strings.Replace(strings.TrimSuffix(v, "Z"), "T", " ", 1), " 00:00:00"), nil
	case c.Type == "b" && (v == "1" || v == "true"):
		return "TRUE", nil
	case c.Type == "b":
		return "FALSE", nil
	case c.Type == "s":
		i, err := strconv.Atoi(strings.TrimSpace(v))
		if err != nil || i < 0 || i >= len(b.strings) {
			return "", errors.New("points to text that the workbook lacks: save it again as .xlsx")
		}
		return b.strings[i], nil
	}
	var format numberFormat
	if c.Style < uint(len(b.formats)) {
		format = b.formats[c.Style]
	}
	return format.show(strings.TrimSpace(v), b.in1904)
}

// richText leaves out the phonetic guides that may come with a text.
type richText struct {
	Plain string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

func (r richText) text() string { return unescape(r.Plain + strings.Join(r.Runs, "")) }

var escapes = text.Pattern(`(_x[0-9A-Fa-f]{4}_)+`)

// unescape reads the _x000D_ that stands for a character that XML cannot hold, and normalises line ends.
func unescape(s string) string {
	if strings.Contains(s, "_x") {
		s = escapes().ReplaceAllStringFunc(s, func(run string) string {
			var units []uint16
			for ; run != ""; run = run[len("_x0000_"):] {
				unit, _ := strconv.ParseUint(run[2:6], 16, 16)
				units = append(units, uint16(unit))
			}
			return string(utf16.Decode(units))
		})
	}
	return strings.ReplaceAll(s, "\r\n", "\n")
}
