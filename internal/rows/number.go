package rows

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/volley/volley/internal/text"
)

// numberFormat is as much of a cell's format as gives back what was typed. It adds
// zeros, but never rounds, and leaves out decoration such as currency signs.
type numberFormat struct {
	date, clock, elapsed, percent bool
	digits, decimals              int // the least, before and after the point
}

func builtinFormat(id int) string {
	switch {
	case id == 2, id == 4, id == 7, id == 8, id == 39, id == 40, id == 43, id == 44:
		return "0.00"
	case id == 9:
		return "0%"
	case id == 10:
		return "0.00%"
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return "h:mm"
	case id == 46:
		return "[h]:mm"
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return "yyyy-mm-dd"
	}
	return ""
}

var (
	elapsedCode = text.Pattern(`\[(h+|m+|s+)\]`)
	decoration  = text.Pattern(`"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm`)
)

func parseNumberFormat(code string) numberFormat {
	code = strings.ToLower(code)
	f := numberFormat{elapsed: elapsedCode().MatchString(code)}
	code, _, _ = strings.Cut(decoration().ReplaceAllString(code, ""), ";")
	f.clock = strings.ContainsAny(code, "hs")
	f.date = strings.ContainsAny(code, "yd") || !f.clock && strings.Contains(code, "m")
	f.percent = strings.Contains(code, "%")
	if !strings.ContainsAny(code, "e/") { // an exponent's or a fraction's zeros are not padding
		whole, fraction, _ := strings.Cut(code, ".")
		f.digits, f.decimals = strings.Count(whole, "0"), strings.Count(fraction, "0")
	}
	return f
}

// show writes a stored number as text. Its errors go on from the name of the cell.
func (f numberFormat) show(stored string, in1904 bool) (string, error) {
	x, err := strconv.ParseFloat(stored, 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return "", fmt.Errorf("holds %q for a number: type it again", text.Line(stored, 40))
	}
	const lastDay = 2958465 // 9999-12-31
	if (f.date || f.clock || f.elapsed) && x >= 0 && x < lastDay+1 {
		return f.showTime(x, in1904), nil
	}
	suffix := ""
	if f.percent {
		x, suffix = x*100, "%"
	}
	digits := strings.TrimPrefix(stored, "-")
	if f.percent || strings.Trim(digits, "0123456789") != "" {
		// A spreadsheet keeps 15 digits, and what follows them is noise.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(math.Abs(x), 'e', 14, 64), 64)
		digits = strconv.FormatFloat(rounded, 'f', -1, 64)
		if rounded >= 1e15 && len(strings.TrimRight(digits, "0")) > 12 {
			return "", fmt.Errorf("holds %s, which as a number has lost its last digits: format the column as text, and type it again", text.Line(stored, 40))
		}
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	digits = strings.Repeat("0", max(0, f.digits-len(whole))) + whole
	if fraction += strings.Repeat("0", max(0, f.decimals-len(fraction))); fraction != "" {
		digits += "." + fraction
	}
	if x < 0 {
		digits = "-" + digits
	}
	return digits + suffix, nil
}

// showTime writes days in ISO order, because how a date looks depends on the reader's country.
func (f numberFormat) showTime(days float64, in1904 bool) string {
	ms := int64(math.Round(days * 24 * 60 * 60 * 1000))
	if f.elapsed {
		return fmt.Sprintf("%d:%s", ms/3_600_000, time.UnixMilli(ms).UTC().Format("04:05.999"))
	}
	zero := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if in1904 {
		zero = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // Excel counts a 29 February 1900
		zero = zero.AddDate(0, 0, 1)
	}
	moment := time.UnixMilli(zero.UnixMilli() + ms).UTC()
	if !f.date && days < 1 {
		return moment.Format("15:04:05.999")
	}
	return strings.TrimSuffix(moment.Format("2006-01-02 15:04:05.999"), " 00:00:00")
}
