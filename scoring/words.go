package scoring

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// alternatives returns the texts of a target that is a list of them, and else the target itself.
func alternatives(target string) ([]string, error) {
	list, ok := expr.List([]byte(jsontext.String(target)))
	if !ok || len(list) > 0 && !strings.ContainsAny(target, `"'`) { // [1, 2] is one answer
		return []string{strings.TrimSpace(target)}, nil
	}
	if list = slices.DeleteFunc(list, func(s string) bool { return strings.TrimSpace(s) == "" }); len(list) == 0 {
		return nil, errNoTarget
	}
	return list, nil
}

func newContains(config Config) (scorer, error) {
	tidy := func(s string) string {
		if s = strings.Join(strings.Fields(strings.ReplaceAll(s, "−", "-")), " "); config.IgnoreCase {
			return strings.ToLower(s)
		}
		return s
	}
	return newMatcher(config, func(output, target string) (trajectory.Score, error) {
		targets, err := alternatives(target)
		answer := tidy(output)
		found := slices.ContainsFunc(targets, func(t string) bool { return standsIn(answer, tidy(t)) })
		return compared(found, output, target), err
	})
}

// standsIn reports whether part is in s as words or numbers of their own: 25 is not in 125, -25 or 25.5.
func standsIn(s, part string) bool {
	first, _ := utf8.DecodeRuneInString(part)
	last, _ := utf8.DecodeLastRuneInString(part)
	for from := 0; ; from++ {
		i := strings.Index(s[from:], part)
		if i < 0 {
			return false
		}
		from += i
		before, size := utf8.DecodeLastRuneInString(s[:from])
		further, _ := utf8.DecodeLastRuneInString(s[:from-size])
		after, size := utf8.DecodeRuneInString(s[from+len(part):])
		beyond, _ := utf8.DecodeRuneInString(s[from+len(part)+size:])
		inNumber := func(edge, next, other rune) bool {
			return unicode.IsDigit(edge) && strings.ContainsRune(".,/", next) && unicode.IsDigit(other)
		}
		signed := unicode.IsDigit(first) && (before == '-' || before == '.') && !inWord(further) || unicode.Is(unicode.Sc, before) && further == '-'
		joined := inWord(first) && inWord(before) || inWord(last) && inWord(after) || first == '-' && unicode.IsDigit(before)
		if !joined && !signed && !inNumber(first, before, further) && !inNumber(last, after, beyond) {
			return true
		}
	}
}

// inWord is false for the scripts that put no spaces between words.
func inWord(r rune) bool { return (unicode.IsLetter(r) || unicode.IsDigit(r)) && !unspaced(r) }

func unspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func newRegex(config Config) (scorer, error) {
	if config.Pattern == "" {
		return nil, errors.New("pattern is missing: give a regular expression, such as `pattern: 'Answer: (\\w+)'`")
	}
	pattern, err := parse("pattern", config.Pattern, func(source string) (*expr.Template, error) { return expr.ParseQuoted(source, regexp.QuoteMeta) })
	if err != nil {
		return nil, err
	}
	targetOf, err := newTargeter(config)
	return answerer(func(task *datasets.Task, output string) (trajectory.Score, error) {
		source, err := pattern.of(task, "")
		if err != nil {
			return trajectory.Score{}, err
		}
		if source == "" {
			return trajectory.Score{}, errors.New("pattern is empty for this row, which would pass anything: fill it in")
		}
		if config.IgnoreCase {
			source = "(?i)" + source
		}
		compiled, err := regexp.Compile(source)
		if err != nil {
			return trajectory.Score{}, fmt.Errorf("pattern: %w (the syntax is RE2's, which has no lookaround)", err)
		}
		target, err := targetOf(task, output)
		if compiled.NumSubexp() == 0 || errors.Is(err, errNoTarget) && task.Target == nil {
			return verdict(compiled.MatchString(output), "answer %q, pattern %q", text.Line(output, 100), text.Line(source, 100)), nil
		}
		captured := ""
		if all := compiled.FindAllStringSubmatch(output, -1); all != nil {
			groups := all[len(all)-1][1:]
			captured = groups[max(0, slices.IndexFunc(groups, func(group string) bool { return group != "" }))]
		}
		return equalText(captured, target, config.IgnoreCase), err
	}), err
}

func newF1(config Config) (scorer, error) {
	return newMatcher(config, func(output, target string) (trajectory.Score, error) {
		targets, err := alternatives(target)
		best := trajectory.Score{Reason: compared(false, output, target).Reason}
		for _, t := range targets {
			best.Value = max(best.Value, f1(words(output), words(t)))
		}
		return best, err
	})
}

// words splits as SQuAD's scorer does: in lower case, without punctuation or articles.
// A text that has nothing else keeps its articles.
func words(s string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(s) {
		switch {
		case unspaced(r):
			spaced.WriteString(" " + string(r) + " ")
		case !unicode.IsPunct(r) && (r > unicode.MaxASCII || !unicode.IsSymbol(r)):
			spaced.WriteRune(r)
		}
	}
	all := strings.Fields(spaced.String())
	if kept := slices.DeleteFunc(slices.Clone(all), func(w string) bool { return w == "a" || w == "an" || w == "the" }); len(kept) > 0 {
		return kept
	}
	return all
}

func f1(answer, target []string) float64 {
	left, shared := map[string]int{}, 0
	for _, word := range target {
		left[word]++
	}
	for _, word := range answer {
		if left[word]--; left[word] >= 0 {
			shared++
		}
	}
	return float64(2*shared) / float64(max(len(answer)+len(target), 1))
}
