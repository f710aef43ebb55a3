// Package text cuts, cleans and compares strings that came from outside.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Valid replaces NUL and broken UTF-8, which JSON and model servers do not carry.
func Valid(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Head returns at most the first n bytes of s, without a partial last character.
func Head(s string, n int) string {
	s = s[:min(n, len(s))]
	for i := len(s) - 1; i >= 0 && i > len(s)-utf8.UTFMax; i-- {
		if utf8.RuneStart(s[i]) {
			if !utf8.FullRuneInString(s[i:]) {
				return s[:i]
			}
			break
		}
	}
	return s
}

// Tail returns at most the last n bytes of s, without a partial first character.
func Tail(s string, n int) string {
	s = s[max(0, len(s)-n):]
	for i := 1; i < utf8.UTFMax && s != "" && !utf8.RuneStart(s[0]); i++ {
		s = s[1:]
	}
	return s
}

// Page returns about n bytes of s from an offset, and the offset of the rest, which is 0 if there is none.
func Page(s string, offset, n int) (part string, next int) {
	rest := Tail(s, max(0, len(s)-offset))
	if part = Head(rest, max(n, utf8.UTFMax)); len(part) < len(rest) {
		next = len(s) - len(rest) + len(part)
	}
	return part, next
}

// Ends keeps about n bytes of s, from its two ends, and marks the cut.
func Ends(s string, n int) string {
	if len(s) <= n {
		return s
	}
	head, tail := Head(s, n/2), Tail(s, n/2)
	return fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Line fits s into one line of about n bytes, for a message or a table.
func Line(s string, n int) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(s) {
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		if line.WriteString(word[:min(len(word), n+1)]); line.Len() > n {
			return Printable(Head(line.String(), n) + "...")
		}
	}
	return Printable(line.String())
}

// Printable spells out control characters, so that s cannot drive a terminal.
// Newlines and tabs stay.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Nearest returns the name that word most resembles, or "" if none is close.
func Nearest(word string, names []string) string {
	word = strings.ToLower(Head(word, 100))
	best, least := "", max(2, len(word)/3)+1
	for _, name := range names {
		lower := strings.ToLower(Head(name, 100))
		d := levenshtein.ComputeDistance(word, lower)
		if d > 1 && min(len(word), len(lower)) > 2 && (strings.Contains(lower, word) || strings.Contains(word, lower)) {
			d = 1
		}
		if d < least && d < len(word) {
			best, least = name, d
		}
	}
	return best
}

// Suggest says which of names was probably meant by word, or else lists them.
func Suggest(word string, names []string) string {
	if near := Nearest(word, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(names) == 0 {
		return "there are none"
	}
	return "choose from " + Line(strings.Join(names, ", "), 400)
}

// Count writes n with its noun, in the plural where needed.
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ly") || strings.HasSuffix(noun, "ry"):
		return fmt.Sprintf("%d %sies", n, noun[:len(noun)-1])
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
