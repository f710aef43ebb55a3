package rows

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

var (
	sepLine   = text.Pattern(`^(?i)"?sep=([^"\r\n])"?[,;\t]*(\r|\n|$)`) // tells Excel the delimiter
	plainName = text.Pattern(`^[\pL_][\pL\pN_.-]*$`)
)

// layout is what the start of a text looks like in one dialect.
type layout struct {
	dialect
	line   int  // of the header
	width  int  // cells in the header
	usual  bool // the header names a prompt
	plain  bool // each name is one word, with no space before it
	even   bool // there are rows under the header, all as wide as it
	titled bool // text comes right before the header
	spaced bool // each cell but the first starts with a space
}

// guessLayout finds the delimiter that makes the best table of a text's start.
func guessLayout(start []byte, k kind, delimiter string) (layout, error) {
	if len(start) == sampleSize {
		start = start[:bytes.LastIndexAny(start, "\r\n")+1]
	}
	candidates := []string{",", ";", "\t", "|"}
	if hint := sepLine().FindSubmatch(start); delimiter != "" {
		candidates = []string{delimiter}
	} else if hint != nil {
		candidates = []string{string(hint[1])}
	}
	var layouts []layout
	for _, candidate := range candidates {
		l := tryDialect(start, dialect{delimiter: candidate})
		if l.spaced && candidate != "\t" {
			l.padded, l.even = true, tryDialect(start, dialect{candidate, true}).even
		}
		layouts = append(layouts, l)
	}
	if len(layouts) == 1 {
		return layouts[0], nil
	}
	layouts = slices.DeleteFunc(layouts, func(l layout) bool { return l.width < 2 })
	layouts = append(layouts, tryDialect(start, dialect{}))
	slices.SortStableFunc(layouts, func(a, b layout) int { return b.rank(k) - a.rank(k) })
	if best := layouts[0]; len(layouts) > 1 && best.even && layouts[1].rank(k) == best.rank(k) && layouts[1].line == best.line {
		return layout{}, fmt.Errorf("both %q and %q split it into a table: set dataset.delimiter", best.delimiter, layouts[1].delimiter)
	}
	return layouts[0], nil
}

// rank is higher for a likelier layout.
func (l layout) rank(k kind) (rank int) {
	table := l.width > 1 && (l.even || !l.titled)
	for _, sign := range []bool{l.usual, table, k == kindTSV && l.delimiter == "\t", l.delimiter == "" || l.even, !l.titled} {
		if rank *= 2; sign {
			rank++
		}
	}
	return rank
}

func tryDialect(start []byte, d dialect) layout {
	asIs := func(raw []byte) ([]byte, error) { return raw, nil }
	t := newCSVTable(input{Reader: bufio.NewReader(bytes.NewReader(start)), repair: asIs}, d)
	if !t.start() {
		return layout{dialect: d}
	}
	rows := t.ahead
	if len(start) > sampleSize/2 {
		// The sample may end inside a quoted cell.
		if cut := slices.IndexFunc(rows, func(r record) bool { return r.fault != nil }); cut > 0 {
			rows = rows[:cut]
		}
	}
	l := layout{dialect: d, line: t.header.line, width: len(t.header.cells), usual: t.header.usualNames() > 0, titled: t.titled}
	l.plain = !slices.ContainsFunc(t.header.cells, func(name string) bool { return name != "" && !plainName().MatchString(name) })
	l.even = len(rows) > 0 && !slices.ContainsFunc(rows, func(r record) bool { return len(r.cells) != l.width || r.fault != nil })
	l.spaced = l.width > 1 && t.header.cells[1] != "" && !slices.ContainsFunc(t.header.cells[1:], isTight) && isSpaced(start, d.delimiter, l.line)
	return l
}

func isTight(cell string) bool { return cell != "" && cell[0] != ' ' }

var quotedText = text.Pattern(`"[^"]*("|$)`)

// isSpaced reports whether, from a line on, a space or a quote follows each delimiter outside quotes.
func isSpaced(start []byte, delimiter string, line int) bool {
	lines := strings.SplitN(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(start)), "\n", line)
	for row := range strings.SplitSeq(quotedText().ReplaceAllString(lines[len(lines)-1], " "), "\n") {
		if slices.ContainsFunc(strings.Split(row, delimiter)[1:], isTight) {
			return false
		}
	}
	return true
}
