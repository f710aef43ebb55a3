package rows

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

// A workbook is a zip of XML parts. A sheet is streamed, and the other parts are held in memory.
const (
	maxSheet   = 4 << 30
	maxStrings = 512 << 20
	maxRatio   = 200 // of a part that is larger than a row
)

// workbook is an xlsx file. The libraries for it pass over broken XML in silence,
// and while streaming do not tell an error cell or an empty formula from text.
type workbook struct {
	name    string
	parts   map[string]*zip.File
	sheets  []sheetEntry
	strings []string
	formats []numberFormat // by style
	in1904  bool           // whether days count from 1904
	stale   bool           // whether the writer asks for all formulas to be worked out
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	Link  string `xml:"id,attr"`
	part  string
}

func readXLSX(r *io.SectionReader, name, sheetName string, emit emit) error {
	book, err := openWorkbook(r, name)
	if err != nil {
		return at(name, err)
	}
	entry, err := book.pick(sheetName)
	if err != nil || entry == nil {
		return err
	}
	s, err := book.openSheet(*entry)
	if err != nil {
		return err
	}
	defer s.part.Close()
	s.table.start()
	if err := s.table.read(emit); err != nil {
		return err
	}
	if s.mergedRow > s.table.header.line {
		return fmt.Errorf("%s: the cells %s are merged, so only the first of those rows has the value: unmerge them, and fill each in", s.table.place(s.mergedRow), s.merged)
	}
	return nil
}

// pick returns the named sheet, or else the only visible one with data, or nil if all are empty.
func (b *workbook) pick(name string) (*sheetEntry, error) {
	if name != "" {
		i := slices.IndexFunc(b.sheets, func(s sheetEntry) bool { return strings.EqualFold(columnName(s.Name), columnName(name)) })
		if i < 0 {
			return nil, fmt.Errorf("%s has no sheet %q: for dataset.sheet, %s", b.name, name, sheetChoices(b.sheets))
		}
		return &b.sheets[i], nil
	}
	var tables, notes, hidden []sheetEntry
	for _, entry := range b.sheets {
		if entry.State != "" && entry.State != "visible" {
			hidden = append(hidden, entry)
			continue
		}
		s, err := b.openSheet(entry)
		if err != nil {
			return nil, err
		}
		t := s.table
		found := t.start()
		_ = s.part.Close()
		switch {
		case t.err != nil && !errors.Is(t.err, io.EOF):
			return nil, t.err
		case !found || len(t.ahead) == 0:
		case t.header.usualNames() > 0 || len(t.header.filled()) > 1:
			tables = append(tables, entry)
		default:
			notes = append(notes, entry)
		}
	}
	if len(tables) == 0 {
		tables = notes
	}
	switch {
	case len(tables) == 1:
		return &tables[0], nil
	case len(tables) > 1:
		return nil, fmt.Errorf("%s has data on several sheets: set dataset.sheet (%s)", b.name, sheetChoices(tables))
	case len(hidden) > 0:
		return nil, fmt.Errorf("%s has no rows on a visible sheet: set dataset.sheet to read a hidden one (%s)", b.name, sheetChoices(hidden))
	}
	return nil, nil
}

func sheetChoices(sheets []sheetEntry) string {
	return choices(groupBy(sheets, func(s sheetEntry) string { return s.Name }))
}

func openWorkbook(r *io.SectionReader, name string) (*workbook, error) {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		return nil, damagedWorkbook(err)
	}
	b := &workbook{name: name, parts: map[string]*zip.File{}}
	for _, f := range archive.File {
		b.parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	switch {
	case b.parts["xl/workbook.xml"] != nil:
		return b, b.load()
	case b.parts["content.xml"] != nil, b.parts["xl/workbook.bin"] != nil:
		return nil, errors.New("it is an .ods or .xlsb spreadsheet: save it as .xlsx or CSV")
	}
	return nil, errors.New("it is a zip archive, not a workbook: unpack it, and name the file or folder inside")
}

func (b *workbook) load() error {
	var book struct {
		Sheets   []sheetEntry `xml:"sheets>sheet"`
		Settings struct {
			In1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
	}
	var links struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := cmp.Or(b.unmarshal("xl/workbook.xml", &book), b.unmarshal("xl/_rels/workbook.xml.rels", &links)); err != nil {
		return err
	}
	b.in1904, b.stale = book.Settings.In1904, book.Calculation.OnLoad
	targets := map[string]string{} // by id, and by kind
	for _, link := range links.All {
		part, absolute := strings.CutPrefix(link.Target, "/")
		if !absolute {
			part = path.Join("xl", part)
		}
		targets[link.ID], targets["/"+path.Base(link.Type)] = part, part
	}
	for _, entry := range book.Sheets {
		entry.part = targets[entry.Link]
		b.sheets = append(b.sheets, entry)
	}
	return cmp.Or(b.loadFormats(targets["/styles"]), b.loadStrings(targets["/sharedStrings"]))
}

func (b *workbook) loadFormats(name string) error {
	if name == "" {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Custom []format `xml:"numFmts>numFmt"`
		Cells  []format `xml:"cellXfs>xf"`
	}
	err := b.unmarshal(name, &styles)
	parsed := map[int]numberFormat{}
	for _, f := range styles.Custom {
		parsed[f.ID] = parseNumberFormat(text.Head(f.Code, 255)) // as long as Excel allows
	}
	for _, style := range styles.Cells {
		if _, ok := parsed[style.ID]; !ok {
			parsed[style.ID] = parseNumberFormat(builtinFormat(style.ID))
		}
		b.formats = append(b.formats, parsed[style.ID])
	}
	return err
}

func (b *workbook) loadStrings(name string) error {
	if name == "" {
		return nil
	}
	p, err := b.open(name, maxStrings)
	if err != nil {
		return err
	}
	defer p.Close()
	for {
		var item richText
		start, err := p.seek("si")
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := p.decoder.DecodeElement(&item, &start); err != nil {
			return damagedWorkbook(err)
		}
		b.strings = append(b.strings, item.text())
	}
}

func (b *workbook) unmarshal(name string, v any) error {
	p, err := b.open(name, MaxRow)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.decoder.Decode(v); err != nil {
		return damagedWorkbook(err)
	}
	return nil
}

// part is an XML file of the zip, in which no element that is sought may be larger than a row.
type part struct {
	io.ReadCloser
	raw, decoder   *xml.Decoder // the second reads the first through Token
	size, elements int          // read since the last such element began
	depth          int
}

// open can trust the sizes, because archive/zip stops where they are exceeded.
func (b *workbook) open(name string, limit uint64) (*part, error) {
	f := b.parts[strings.ToLower(name)]
	if f == nil {
		return nil, damagedWorkbook(fmt.Errorf("it lacks the part %q", name))
	}
	if size := f.UncompressedSize64; size > min(limit, max(MaxRow, maxRatio*f.CompressedSize64)) {
		return nil, fmt.Errorf("its part %q unpacks to %d MiB, and the limit is %d MiB and %d times its packed size: save the table as CSV", name, size>>20, limit>>20, maxRatio)
	}
	content, err := f.Open()
	if err != nil {
		return nil, damagedWorkbook(err)
	}
	p := &part{ReadCloser: content}
	p.raw, p.decoder = xml.NewDecoder(p), xml.NewTokenDecoder(p)
	return p, nil
}

func (p *part) Read(buffer []byte) (int, error) {
	if p.size > MaxRow {
		return 0, errRowTooLarge
	}
	n, err := p.ReadCloser.Read(buffer)
	p.size += n
	return n, err
}

// Token implements [xml.TokenReader].
func (p *part) Token() (xml.Token, error) {
	token, err := p.raw.RawToken()
	switch token.(type) {
	case xml.StartElement:
		p.depth, p.elements = p.depth+1, p.elements+1
	case xml.EndElement:
		p.depth--
	}
	if p.depth > maxDepth || p.elements > maxValues {
		return nil, fmt.Errorf("its XML is too deep or too long: the limits are %d levels, and %d elements in a row", maxDepth, maxValues)
	}
	return token, err
}

// seek returns the next element with one of the names, or io.EOF.
func (p *part) seek(names ...string) (xml.StartElement, error) {
	for {
		token, err := p.decoder.Token()
		if errors.Is(err, io.EOF) {
			return xml.StartElement{}, io.EOF
		} else if err != nil {
			return xml.StartElement{}, damagedWorkbook(err)
		}
		if start, ok := token.(xml.StartElement); ok && slices.Contains(names, start.Name.Local) {
			p.size, p.elements = 0, 0
			return start, nil
		}
	}
}

func damagedWorkbook(err error) error {
	if errors.Is(err, errRowTooLarge) {
		return errRowTooLarge
	}
	return fmt.Errorf("the workbook is damaged or cut short (%s): save it again as .xlsx", text.Line(err.Error(), 200))
}
