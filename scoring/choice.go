package scoring

import (
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

func newChoice(config Config) (scorer, error) {
	targetOf, err := newTargeter(config)
	return answerer(func(task *datasets.Task, output string) (trajectory.Score, error) {
		target, err := targetOf(task, output)
		if err != nil {
			return trajectory.Score{}, err
		}
		want := strings.ToUpper(strings.Trim(target, " ()."))
		if len(want) != 1 || want < "A" || want > "Z" {
			return trajectory.Score{}, fmt.Errorf(`the target %q is no letter, and the row has no choices: name them with dataset.choices: "{{ COLUMN }}"`, text.Line(target, 60))
		}
		got := chosen(output, task.Choices)
		if got == "" {
			return verdict(false, "no one choice in the answer, target %s", want), nil
		}
		return verdict(got == want, "answer %s, target %s", got, want), nil
	}), err
}

var (
	statedChoice  = text.Pattern(`(?:(?i:\b(?:answer|choice|option)(?: is|\s*:)[\s:]*(?:(?:option|choice) )?)|\\boxed\{)\s*[(\[]?([A-Za-z])\b([^\n]{0,24})`)
	loneLetter    = text.Pattern(`^[(\[]?([A-Za-z])[)\].]*$`)
	leadingLetter = text.Pattern(`(?m)^\(?([A-Z])[.):] `)
	hedge         = text.Pattern(`^[)\]}]?(?:\s*(?:,|/|&|or|and))+\s*(?:\\boxed\{)?[(\[]?[A-Z](?:[)\]},.]|\s*$| or | and )`)
)

// chosen returns the letter that a reply settles on, or "" if it names none or several.
func chosen(output string, choices []string) string {
	output = strings.TrimSpace(strings.NewReplacer("*", "", "$", "", "`", "", `\text{`, "", `\textbf{`, "", "\r", "").Replace(output))
	all := statedChoice().FindAllStringSubmatch(output, -1)
	for _, match := range slices.Backward(all) {
		// "The answer is a guess" and "Answer: I think" name no choice.
		letter, rest := match[1], match[2]
		word := (letter == "a" || letter == "I") && len(rest) > 1 && strings.ContainsRune(" '", rune(rest[0])) || letter >= "a" && strings.Trim(rest, ")]}. ") != ""
		switch {
		case hedge().MatchString(rest):
			return ""
		case !word:
			return strings.ToUpper(letter)
		}
	}
	if match := loneLetter().FindStringSubmatch(strings.TrimSpace(output[strings.LastIndexByte(output, '\n')+1:])); match != nil && !loneLetter().MatchString(secondLast(output)) {
		return strings.ToUpper(match[1])
	}
	if listed := leadingLetter().FindAllStringSubmatch(output, 2); len(listed) == 1 && strings.HasPrefix(output, listed[0][0]) {
		return listed[0][1]
	}
	if i := slices.IndexFunc(choices, func(choice string) bool {
		return output != "" && strings.EqualFold(strings.Trim(choice, " ."), strings.Trim(output, "."))
	}); i >= 0 {
		return string(rune('A' + i))
	}
	return ""
}

func secondLast(s string) string {
	lines := strings.Split(s, "\n")
	if len(lines) < 2 {
		return ""
	}
	return strings.TrimSpace(lines[len(lines)-2])
}
