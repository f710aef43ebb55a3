package rows

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func zipped(parts map[string]string) string {
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	for name, content := range parts {
		w, _ := archive.Create(name)
		_, _ = io.WriteString(w, content)
	}
	_ = archive.Close()
	return buf.String()
}

// book makes a workbook with sheets named S1, S2 and so on. One that starts with ! is hidden.
func book(settings string, sheets ...string) string {
	parts := map[string]string{
		"xl/sharedStrings.xml": `<sst><si><t>plain</t></si><si><r><t>a_x000D_` + "\n" + `</t></r><r><t>_x005F_x0041_</t></r><rPh><t>guide</t></rPh></si></sst>`,
		"xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/><numFmt numFmtId="165" formatCode="[Red]#,##0.0 &quot;days&quot;"/></numFmts><cellXfs>` +
			`<xf/><xf numFmtId="2"/><xf numFmtId="164"/><xf numFmtId="14"/><xf numFmtId="9"/><xf numFmtId="21"/><xf numFmtId="46"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
	}
	list, links := "", `<Relationship Id="a" Type="x/styles" Target="styles.xml"/><Relationship Id="b" Type="x/sharedStrings" Target="/xl/sharedStrings.xml"/>`
	for i, content := range sheets {
		state := "visible"
		if rest, hidden := strings.CutPrefix(content, "!"); hidden {
			state, content = "hidden", rest
		}
		list += fmt.Sprintf(`<sheet name="S%d" state=%q r:id="r%[1]d"/>`, i+1, state)
		links += fmt.Sprintf(`<Relationship Id="r%d" Type="x/worksheet" Target="worksheets/%[1]d.xml"/>`, i+1)
		parts[fmt.Sprintf("xl/worksheets/%d.xml", i+1)] = "<worksheet><sheetData>" + content + "</sheetData></worksheet>"
	}
	parts["xl/workbook.xml"] = `<workbook xmlns:r="r">` + settings + "<sheets>" + list + "</sheets></workbook>"
	parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" + links + "</Relationships>"
	return zipped(parts)
}

// textRows makes a row of each argument, with a cell for each part between commas.
func textRows(rows ...string) (xml string) {
	for _, row := range rows {
		xml += `<row><c t="inlineStr"><is><t>` + strings.ReplaceAll(row, ",", `</t></is></c><c t="inlineStr"><is><t>`) + "</t></is></c></row>"
	}
	return xml
}

func TestCells(t *testing.T) {
	one := func(settings, cell string) string { return book(settings, textRows("a")+"<row>"+cell+"</row>") }
	for cell, want := range map[string]string{
		`<c t="s"><v>0</v></c>`:                   "plain",
		`<c t="s"><v>1</v></c>`:                   `a\n_x0041_`,
		`<c><v>0.30000000000000004</v></c>`:       "0.3",
		`<c><v>1234567890123456789</v></c>`:       "1234567890123456789",
		`<c><v>1.23E+18</v></c>`:                  "1230000000000000000",
		`<c><v>-1E-7</v></c>`:                     "-0.0000001",
		`<c s="1"><v>1.5</v></c>`:                 "1.50",
		`<c s="1"><v>3.14159</v></c>`:             "3.14159",
		`<c s="2"><v>7</v></c>`:                   "007",
		`<c s="3"><v>45293</v></c>`:               "2024-01-02",
		`<c s="3"><v>45293.5</v></c>`:             "2024-01-02 12:00:00",
		`<c s="4"><v>0.07</v></c>`:                "7%",
		`<c s="5"><v>0.39583333333333331</v></c>`: "09:30:00",
		`<c s="6"><v>1.5</v></c>`:                 "36:00:00",
		`<c s="7"><v>1234</v></c>`:                "1234.0",
		`<c t="d"><v>2024-01-02T00:00:00</v></c>`: "2024-01-02",
		`<c t="b"><v>1</v></c>`:                   "TRUE",
		`<c><f>1-1</f><v>0</v></c>`:               "0",
		`<c t="str"><f>"x"</f><v>x</v></c>`:       "x",
	} {
		wantRows(t, []example{{name: "a.xlsx", content: one("", cell), want: `{"a":"` + want + `"}`}})
	}
	wantRows(t, []example{{name: "stdin", content: one(`<workbookPr date1904="1"/>`, `<c s="3"><v>43831</v></c>`), want: `{"a":"2024-01-02"}`}})
	wantErrors(t, []example{
		{name: "a.xlsx", content: one("", `<c r="A2" t="e"><v>#N/A</v></c>`), want: "a.xlsx, sheet S1, row 2: the cell A2 holds the error #N/A"},
		{name: "a.xlsx", content: one("", `<c><f>1+1</f><v/></c>`), want: "result was not saved"},
		{name: "a.xlsx", content: one(`<calcPr fullCalcOnLoad="1"/>`, `<c><f>1+1</f><v>0</v></c>`), want: "result was not saved"},
		{name: "a.xlsx", content: one("", `<c><v>1.23456789012345E+18</v></c>`), want: "lost its last digits"},
		{name: "a.xlsx", content: one("", `<c t="s"><v>2</v></c>`), want: "text that the workbook lacks"},
		{name: "a.xlsx", content: one("", `<c r="ZZZZ2"><v>1</v></c>`), want: "more than 16384 cells"},
		{name: "a.xlsx", content: one("", `<c><v>1</c>`), want: "damaged"},
		{name: "a.xlsx", content: one("", strings.Repeat("<c>", 300)), want: "too deep"},
	})
}

func TestSheets(t *testing.T) {
	data, other, notes := textRows("q,a", "x,1"), textRows("q,a", "y"), textRows("Read me", "It is a test")
	const want = `{"q":"x","a":"1"}`
	wantRows(t, []example{
		{name: "a.xlsx", content: book("", "", notes, data, "!"+other), want: want},
		{name: "a.xlsx", content: book("", textRows("My title", "")+data+`<mergeCell ref="A1:B2"/>`), want: want},
		{name: "a.xlsx", content: book("", textRows("", ",q,a")+`<row r="9"><c r="C9"><v>1</v></c></row>`), want: `{"q":"","a":"1"}`},
		{"a.xlsx", book("", data, "!"+other), `{"q":"y","a":""}`, Source{Sheet: "s2"}},
	})
	wantErrors(t, []example{
		{name: "a.xlsx", content: book("", data, other), want: "set dataset.sheet (choose from S1, S2)"},
		{name: "a.xlsx", content: book("", "", "!"+data), want: "hidden one (choose from S2)"},
		{name: "a.xlsx", content: book("", ""), want: "has no rows"},
		{"a.xlsx", book("", data), `no sheet "Tasks": for dataset.sheet, choose from S1`, Source{Sheet: "Tasks"}},
		{name: "a.xlsx", content: book("", data+textRows("y")+`<mergeCell ref="B2:B3"/>`), want: "B2:B3 are merged"},
		{name: "a.xlsx", content: book("", data+textRows("y,2,note")), want: `row 3: "note" is in column 3`},
		{name: "a.xlsx", content: book("", data)[:200], want: "cut short"},
		{name: "a.xlsx", content: book("", strings.Repeat(" ", MaxRow)), want: "200 times its packed size"},
		{name: "a.ods", content: zipped(map[string]string{"content.xml": ""}), want: "save it as .xlsx"},
		{name: "a.zip", content: zipped(map[string]string{"a.csv": ""}), want: "a zip archive"},
	})
}

func FuzzSheet(f *testing.F) {
	f.Add(textRows("q,a")+`<row r="3"><c r="A3" t="s"><v>1</v></c><c s="3"><f/><v>1.5</v></c></row><mergeCell ref="A1:B1"/>`, `0.00%;[h]"x"`)
	f.Fuzz(func(t *testing.T, content, code string) {
		_, _ = parseNumberFormat(code).show(content, false)
		r := strings.NewReader(book("", content))
		_ = readXLSX(io.NewSectionReader(r, 0, r.Size()), "f", "", func(row Row) error {
			testenv.Must(t, wellFormed(row))
			return nil
		})
	})
}

func FuzzNumberFormat(f *testing.F) {
	f.Add(`[Red]#,##0.00 "days";(0)`, "-1234.5")
	f.Add("000%", "7e-2")
	f.Add("[h]:mm", "1.5")
	f.Fuzz(func(t *testing.T, code, stored string) {
		format := parseNumberFormat(code)
		shown, err := format.show(stored, false)
		if err != nil || format.date || format.clock || format.elapsed {
			return
		}
		want, _ := strconv.ParseFloat(stored, 64)
		got, err := strconv.ParseFloat(strings.TrimSuffix(shown, "%"), 64)
		if format.percent {
			got /= 100
		}
		if err != nil || !(math.Abs(got-want) <= 1e-14*math.Abs(want)+1e-300) {
			t.Errorf("%s shows as %s", stored, shown)
		}
	})
}
