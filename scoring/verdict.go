package scoring

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

var (
	// verdictWords finds a verdict in prose. Its letter is a capital, as "grade: a bit low" is none.
	verdictWords = text.Pattern(`\b(?i:grade|score)[*"\s]*[:=][*"\s]*(?:([CPI]|(?i:correct|incorrect|partial(?:ly)?))\b(?:'\w| [a-z]+)?|(\d+(?:\.\d+)?)(?:\s*/\s*(\d+))?)`)
	quotation    = text.Pattern("\"[^\"\n]*\"|`[^`\n]*`|“[^”\n]*”|\\B'[^'\n]*'\\B|(?m:^>.*)")
)

// readVerdict returns the verdict of a judge's reply, as a share of scale. One that the
// judge only repeats from the graded work does not count, and nor do two that differ.
func readVerdict(reply, work string, scale int) (trajectory.Score, bool) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	squeezed := squeeze(work)
	copied := func(object string) bool { return strings.Contains(squeezed, squeeze(object)) }
	// A reply that is just what was asked for is read first, so that no line of the work can spoil it.
	whole := strings.Trim(reply, "`json\r\n ")
	if score, reasoned, ok := verdictObject(whole, scale); ok && (!reasoned || !copied(whole)) {
		return score, true
	}
	for line := range strings.Lines(work) {
		line = strings.TrimSpace(line)
		if match := verdictWords().FindString(line); match != "" && len(line) > len(match)+8 {
			reply = strings.ReplaceAll(reply, line, " ")
		}
	}
	claimed, prose := verdictsIn(work, scale), reply
	var own []trajectory.Score
	for _, object := range bracketed(reply) {
		if score, reasoned, ok := verdictObject(object, scale); ok {
			if prose = strings.Replace(prose, object, " ", 1); !copied(object) && (reasoned || !slices.Contains(claimed, score.Value)) {
				own = append(own, score)
			}
		}
	}
	if len(own) > 0 && !slices.ContainsFunc(own, func(other trajectory.Score) bool { return other.Value != own[0].Value }) {
		return own[len(own)-1], true
	}

	// In the judge's own JSON, broken by a stray quote or backslash, the marks are no quotation.
	if broken := strings.HasPrefix(whole, `{`) && strings.HasSuffix(whole, "}") && !json.Valid([]byte(whole)) && prose == reply; !broken {
		prose = quotation().ReplaceAllString(prose, " ")
	}
	values := verdictsIn(prose, scale)
	if len(values) > 1 {
		values = slices.DeleteFunc(values, func(value float64) bool { return slices.Contains(claimed, value) })
	}
	if len(values) != 1 {
		return trajectory.Score{}, false
	}
	return trajectory.Score{Value: values[0], Reason: text.Ends(strings.TrimSpace(reply), 2000)}, true
}

// verdictObject reads a verdict that is written as JSON, and reports whether it gives a reason.
func verdictObject(written string, scale int) (_ trajectory.Score, reasoned, ok bool) {
	var object struct {
		Reason, Reasoning string
		Grade, Score      json.RawMessage
	}
	if json.Unmarshal([]byte(written), &object) != nil {
		return trajectory.Score{}, false, false
	}
	reason := cmp.Or(object.Reason, object.Reasoning)
	value, ok := verdictValue(expr.Text(object.Grade), expr.Text(object.Score), "", scale)
	return trajectory.Score{Value: value, Reason: text.Ends(cmp.Or(reason, written), 2000)}, reason != "", ok
}

func verdictsIn(prose string, scale int) (values []float64) {
	for _, match := range verdictWords().FindAllStringSubmatch(prose, -1) {
		if pronoun := match[1] == "I" && !strings.HasSuffix(match[0], "I") && !strings.HasSuffix(match[0], "because"); pronoun {
			continue
		}
		if value, ok := verdictValue(match[1], match[2], match[3], scale); ok && len(values) < 100 && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// verdictValue reads a grade, or with a scale a score. Without one, a score is from 0 to 1.
func verdictValue(grade, score, outOf string, scale int) (float64, bool) {
	if grade != "" && scale == 0 {
		value, ok := map[string]float64{"c": 1, "correct": 1, "p": 0.5, "partial": 0.5, "partially": 0.5, "i": 0, "incorrect": 0}[strings.ToLower(strings.TrimSpace(grade))]
		return value, ok
	}
	best := max(scale, 1)
	value, err := strconv.ParseFloat(score, 64)
	return value / float64(best), err == nil && value >= 0 && value <= float64(best) && (outOf == "" || outOf == strconv.Itoa(best))
}
