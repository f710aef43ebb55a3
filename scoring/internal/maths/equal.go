// Package maths finds the final answer to a maths problem in a reply, and compares it with a target.
// In doubt it rejects: what it cannot read is equal only to the same symbols in the same order.
package maths

import (
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

// maxLength bounds, in bytes, what is parsed, and with it the depth of nesting and the size of a set.
const maxLength = 1000

var leadIn = text.Pattern(`(?i)^(?:it|that)(?: is|'s) +`)

// Equal reports whether an answer, in LaTeX or plain text, means the same as the target.
// It is not symmetric: the answer may not leave more undone than the target does,
// so 1024 meets the target 2^{10}, but 2^{10} does not meet 1024.
func Equal(answer, target string) bool {
	answer, target = strings.TrimSpace(answer), strings.TrimSpace(target)
	if answer == target || len(answer) > maxLength || len(target) > maxLength {
		return answer == target && answer != ""
	}
	if lead := leadIn().FindString(answer); lead != "" {
		answer = endSentence(answer[len(lead):])
	}
	a, t := lex(answer), lex(target)
	if slices.Equal(a, t) {
		return len(a) > 0
	}
	got, want := read(a), read(t)
	return !got.failed && !want.failed && agree(got.names, want.names) && agree(got.units, want.units) && same(got.value, want.value)
}

// agree allows one side to leave its names or units out, but not to have others.
func agree(a, b map[string]bool) bool { return len(a) == 0 || len(b) == 0 || maps.Equal(a, b) }

func same(answer, target value) bool {
	if answer.kind != target.kind {
		switch {
		case answer.named:
			return same(answer.items[1], target)
		case target.named:
			return same(answer, target.items[1])
		}
		// The choice \text{(C)} may be written as the letter C.
		return (answer.kind == phrase && target.kind == quantity || answer.kind == quantity && target.kind == phrase) &&
			strings.EqualFold(answer.text, target.text)
	}
	switch answer.kind {
	case quantity:
		return sameQuantity(answer, target)
	case phrase:
		return answer.text == target.text
	case set, union, equation:
		return sameInAnyOrder(answer.items, target.items)
	default:
		return answer.text == target.text && slices.EqualFunc(answer.items, target.items, same)
	}
}

func sameInAnyOrder(answers, targets []value) bool {
	left := slices.Clone(targets)
	for _, answer := range answers {
		i := slices.IndexFunc(left, func(target value) bool { return same(answer, target) })
		if i < 0 {
			return false
		}
		left = slices.Delete(left, i, i+1)
	}
	return len(left) == 0
}

func sameQuantity(answer, target value) bool {
	got, want := answer.amount, target.amount
	switch {
	case answer.unit == target.unit:
	case answer.unit == percent && target.unit == (unit{}) && want.proportion():
		got = got.with(quo, whole(100))
	case target.unit == percent && answer.unit == (unit{}) && got.proportion():
		want = want.with(quo, whole(100))
	case answer.unit == (unit{}) && (target.unit.kind == measure || target.unit.kind == base):
	case target.unit == (unit{}) && answer.unit.kind == measure:
	default:
		return false
	}
	return answer.form.within(target.form) && got.equal(want)
}
