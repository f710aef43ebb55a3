package rows

import (
	"slices"
	"strings"
	"unicode"
)

// sampleRows is how many rows are looked at to find the header.
const sampleRows = 50

// PromptColumns are the usual names of a prompt, the likeliest first.
var PromptColumns = []string{"prompt", "question", "instruction", "problem", "problem_statement", "messages"}

var otherColumns = []string{"id", "task_id", "instance_id", "target", "answer"}

// columnName trims a header's cell, of invisible characters too.
func columnName(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

// filled returns the cells that are not blank, trimmed.
func (r record) filled() (cells []string) {
	for _, cell := range r.cells {
		if cell = columnName(cell); cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

// usualNames counts the cells that name a usual column, if one of them names a prompt.
func (r record) usualNames() int {
	prompts, others := 0, 0
	for _, cell := range r.filled() {
		if cell = strings.ToLower(cell); slices.Contains(PromptColumns, cell) {
			prompts++
		} else if slices.Contains(otherColumns, cell) {
			others++
		}
	}
	if prompts == 0 {
		return 0
	}
	return prompts + others
}

// findHeader returns the index of the header among a table's first rows, none of them blank.
// A wrong guess among unusual names is not silent: the job then names a column that is missing.
func findHeader(rows []record) int {
	if i := slices.IndexFunc(rows, func(r record) bool { return r.usualNames() > 0 }); i >= 0 {
		width := len(rows[i].filled())
		if width == 1 && i+1 < len(rows) {
			if next := rows[i+1]; next.usualNames() > 1 || next.usualNames() == 1 && len(next.filled()) > 1 && apart(rows[i], next) {
				return i + 1 // under a title like "Question"
			}
		}
		// Under a full row, a usual name among others is more likely a value.
		full := func(r record) bool {
			return (len(r.filled()) >= width || r.isIndexed()) && !r.isComment() && !r.isPhrase()
		}
		if rows[i].usualNames() >= max(2, width) || !slices.ContainsFunc(rows[:i], full) || i == 1 && width == 1 && apart(rows[0], rows[1]) {
			return i
		}
	}
	for i, r := range rows {
		width := len(r.filled())
		wider := slices.IndexFunc(rows[i:], func(below record) bool { return len(below.filled()) > width })
		title := wider > 0 && !r.isIndexed() && (apart(r, rows[i+1]) || width == 1 && (r.isPhrase() || len(r.cells) > 1))
		if !title && !r.isComment() {
			return i
		}
	}
	return 0
}

func apart(above, below record) bool { return below.line > above.line+1 }

func (r record) isComment() bool {
	cells := r.filled()
	return len(cells) > 0 && (strings.HasPrefix(cells[0], "# ") || len(cells) == 1 && cells[0][0] == '#')
}

// isIndexed reports whether only the first cell is empty, as in the header that pandas writes.
func (r record) isIndexed() bool {
	return r.cell(0) == "" && len(r.filled()) == len(r.cells)-1 && !r.isPhrase()
}

// isPhrase reports whether the row is one cell of several words.
func (r record) isPhrase() bool {
	cells := r.filled()
	return len(cells) == 1 && strings.Contains(cells[0], " ")
}
