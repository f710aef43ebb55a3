package datasets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
)

// The ways in which a target can name a choice.
const (
	byLetter   = "letter"
	byIndex    = "index"    // from 0
	byPosition = "position" // from 1
	byText     = "text"
)

var namings = []string{byLetter, byIndex, byPosition, byText}

func letter(i int) string { return string(rune('A' + i)) }

// lettered returns what follows a question that has these choices.
func lettered(choices []string) (list string) {
	for i, choice := range choices {
		list += "\n" + letter(i) + ". " + choice
	}
	if list == "" {
		return ""
	}
	return "\n" + list + "\n\nEnd your reply with the letter of your choice, like this: \"Answer: X\"."
}

// fillChoices gives a task its choices, and turns its target into the right one's letter.
func (m *mapping) fillChoices(task *Task, row *expr.Scope, given, target json.RawMessage) error {
	var choices, labels []string
	if given == nil {
		choices = letterColumns(row)
	} else {
		choices, labels = readChoices(given)
	}
	// Columns called options, or A and B, may be about something else. Their target shows whether they are.
	meant := m.choices.template != nil || m.TargetIs != "" || row.Column("choices") != nil && len(choices) > 0
	if len(choices) < 2 || len(choices) > 26 {
		if meant {
			return errors.New(`the choices must be a list of 2 to 26 texts: build it with dataset.choices, as in "{{ [first, second] }}"`)
		}
		return nil
	}
	if target == nil || strings.TrimSpace(*task.Target) == "" {
		if meant {
			task.Choices = choices
		}
		return nil
	}
	naming := m.TargetIs
	if given == nil && naming == "" {
		naming = byLetter
	}
	readings := readTarget(strings.TrimSpace(*task.Target), choices, labels, naming, target[0] != '"' && bytes.ContainsRune(given, '"'))
	switch shown := text.Line(*task.Target, 40); {
	case len(readings) == 1:
		task.Choices, task.Target = choices, new(letter(readings[0]))
	case len(readings) > 1:
		return fmt.Errorf("the target %q could mean choice %s or %s: say how targets name a choice, with dataset.target_is: %s",
			shown, letter(readings[0]), letter(readings[1]), strings.Join(namings, ", "))
	case meant || given != nil && isInteger(*task.Target):
		return fmt.Errorf("the target %q names none of the %d choices: mend it, or if targets count from 1, set dataset.target_is: position", shown, len(choices))
	}
	return nil
}

func isInteger(s string) bool {
	_, err := strconv.Atoi(s)
	return err == nil
}

// readChoices takes a list, texts beside their labels as ARC has them, or an object by letter.
func readChoices(raw json.RawMessage) (choices, labels []string) {
	if choices, ok := expr.List(raw); ok {
		return choices, nil
	}
	object, err := expr.NewScope([]byte(expr.Text(raw)))
	if err != nil {
		return nil, nil
	}
	if choices, ok := expr.List(object.Field("text")); ok {
		labels, _ = expr.List(object.Field("label"))
		return choices, labels[:min(len(labels), len(choices))]
	}
	return letterColumns(object), nil
}

func letterColumns(row *expr.Scope) (choices []string) {
	for len(choices) < 26 {
		choice := expr.Text(firstOf(row, letter(len(choices))))
		if strings.TrimSpace(choice) == "" {
			break
		}
		choices = append(choices, choice)
	}
	return choices
}

// readTarget returns each choice that a target may mean. counts says that it is a number, and the choices are text.
func readTarget(target string, choices, labels []string, naming string, counts bool) (readings []int) {
	found := map[string]int{
		byLetter: slices.Index(labels, target),
		byText:   slices.IndexFunc(choices, func(choice string) bool { return strings.TrimSpace(choice) == target }),
	}
	if bare := strings.ToUpper(strings.Trim(target, "().")); found[byLetter] < 0 && len(bare) == 1 {
		found[byLetter] = int(bare[0]) - 'A'
	}
	if n, err := strconv.Atoi(target); err == nil {
		found[byIndex], found[byPosition] = n, n-1
	}
	valid := func(way string) bool { i, ok := found[way]; return ok && i >= 0 && i < len(choices) }
	ways := []string{byIndex, byText}
	switch {
	case naming != "":
		ways = []string{naming}
	case valid(byLetter) && target == strings.ToUpper(target): // even if some choice is a letter too
		ways = []string{byLetter}
	case valid(byIndex) && counts:
		ways = []string{byIndex}
	case !valid(byText):
		ways = []string{byIndex, byLetter}
	}
	for _, way := range ways {
		if valid(way) && !slices.Contains(readings, found[way]) {
			readings = append(readings, found[way])
		}
	}
	return readings
}
