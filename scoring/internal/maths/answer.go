package maths

import (
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

// maxBoxes bounds the boxes that make up one answer.
const maxBoxes = 16

var (
	boxStart  = text.Pattern(`^\\(?:boxed|fbox)(?:\s*\{|[ \t]*([-\d\\][^\s$]*|\b[a-zA-Z]\b)|\s*$)`)
	marker    = text.Pattern(`(?i)\banswer\**:|\bthe (?:final )?answer is\b:?`)
	exclaimed = text.Pattern(`^(\(-?[\d.,]+\))!$`)
	gapWord   = text.Pattern(`\\?\pL{2,}`)
)

// Answer returns the final answer in a text: the content of its last \boxed{} (or \fbox, `\boxed 5`).
// Boxes side by side are one list, and a last box that is never closed gives no answer.
// Without a box, the answer is the line after the last "Answer:" or "the answer is", or else the whole text.
func Answer(text string) (answer string, boxed bool) {
	boxes, cut := findBoxes(text)
	switch {
	case cut:
		return "", false
	case len(boxes) > 0:
		return lastRun(text, boxes), true
	}
	marks := marker().FindAllStringIndex(text, -1)
	if marks == nil {
		return strings.TrimSpace(text), false
	}
	line, _, _ := strings.Cut(strings.TrimLeft(text[marks[len(marks)-1][1]:], "* \t\r\n"), "\n")
	return endSentence(strings.TrimRight(line, "* \t\r")), false
}

// endSentence drops the mark from "(36)!", which at the end of prose is no factorial.
func endSentence(s string) string { return exclaimed().ReplaceAllString(s, "$1") }

type box struct {
	start, end int
	content    string
}

// findBoxes returns the outermost closed boxes, and whether the last to open is never closed.
func findBoxes(text string) (boxes []box, cut bool) {
	type opening struct{ start, content, depth int }
	var open []opening
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			switch m := boxStart().FindStringSubmatch(text[i:]); {
			case m == nil:
				i++ // an escaped brace does not nest
			case m[1] != "":
				boxes, cut = append(boxes, box{i, i + len(m[0]), m[1]}), false
				i += len(m[0]) - 1
			default:
				depth++
				open, cut = append(open, opening{i, i + len(m[0]), depth}), true
				i += len(m[0]) - 1
			}
		case '{':
			depth++
		case '}':
			if n := len(open) - 1; n >= 0 && open[n].depth == depth {
				for len(boxes) > 0 && boxes[len(boxes)-1].start > open[n].start {
					boxes = boxes[:len(boxes)-1]
				}
				boxes = append(boxes, box{open[n].start, i + 1, strings.TrimSpace(text[open[n].content:i])})
				open, cut = open[:n], false
			}
			depth--
		}
	}
	return boxes, cut
}

// lastRun joins the last box with those beside it, unless they only repeat it.
func lastRun(text string, boxes []box) string {
	last := boxes[len(boxes)-1].content
	run := []string{last}
	for i := len(boxes) - 1; i > 0 && beside(text[boxes[i-1].end:boxes[i].start]); i-- {
		if run = append(run, boxes[i-1].content); len(run) > maxBoxes {
			return ""
		}
	}
	slices.Reverse(run)
	list := strings.Join(run, ", ")
	differs := func(s string) bool { return !Equal(s, last) && !Equal(last, s) }
	if len(list) > maxLength || slices.ContainsFunc(run, differs) {
		return list
	}
	return last
}

// beside reports whether the gap between two boxes is a mere join or a short hedge,
// rather than prose after which the second replaces the first.
func beside(gap string) bool {
	const short = 12
	words := gapWord().FindAllString(gap, short+1)
	prose := false
	for _, word := range words {
		switch strings.ToLower(word) {
		case "or", "maybe", "perhaps", "possibly", "alternatively", "otherwise":
			return len(words) <= short
		case "and", "also", `\text`, `\mbox`, `\quad`, `\qquad`, `\lor`, `\vee`:
		default:
			prose = true
		}
	}
	return !prose
}
